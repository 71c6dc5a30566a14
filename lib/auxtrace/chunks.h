/* The parts of a trace that can be decoded alone. Only the decoder knows where it may be cut. */
#pragma once

#include "auxtrace/trace.h"

struct chunk {
    u64 start, end;
    u64 previous; /* the start of the run's chunk before it, or its own if it is the first */
    u64 first_moment;
    size_t order; /* of its first piece */
    const struct run *run;
};

struct chunks {
    VEC(struct chunk) list;
};

/* A run's chunks must be added one after another, in their order. */
void chunks_add(struct chunks *chunks, const struct trace *trace, const struct run *run, u64 start,
                u64 end, u64 first_moment);

/* Puts them in the file's order, which keeps each stream's. */
void chunks_sort(struct chunks *chunks);

/* Call it when a chunk has been read. */
void chunks_release(const struct chunks *chunks, const struct trace *trace, size_t number);

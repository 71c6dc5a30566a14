/*
 * An opened Intel PT trace. It is cut into chunks at PSB packets, where decoding can start afresh,
 * and only the bytes near each cut are read to find them.
 */
#pragma once

#include <stdatomic.h>

#include "decoders/pt/config.h"
#include "decoders/pt/trace.h"

struct chunk {
    u64 start, end;
    u64 previous; /* the start of the run's chunk before it, or its own if it is the first */
    u64 first_moment;
    size_t order; /* of its first piece */
    const struct run *run;
};

/* What a sample's moment is. */
enum moments {
    MOMENTS_ARE_TIMES,
    MOMENTS_ARE_OFFSETS,
    /* The recording's other records have times and the trace has none, so it follows them all. */
    MOMENTS_COME_LAST,
};

struct flow;

struct pt_source {
    struct source source;
    struct pt_setup setup;
    struct trace trace;
    VEC(struct chunk) chunks; /* in the file's order, which keeps each stream's */
    enum moments moments;
    const struct tasks *tasks;
    const struct catalog *catalog;
    struct code_reader code;
    unsigned jobs;
    struct flow **flows;   /* by worker, made on first use */
    _Atomic u64 gap_bytes; /* of the scan that is under way */
};

/* Makes chunks of about `size` bytes, and notes the bytes that no PSB comes before. */
void cut_into_chunks(struct pt_source *pt, u64 size, struct notes *notes);

/* For a source whose moments are not times. */
u64 moment_of_position(const struct pt_source *pt, u64 position);

/* Call it when a chunk has been read. */
void release_chunk(const struct pt_source *pt, size_t number);

/* What the ways of scanning share: the list of all chunks, and the workers that decode them. */
#pragma once

#include <stdatomic.h>

#include "model/scan.h"

struct crew_chunk {
    struct source *source;
    size_t number; /* in the source */
    size_t rank;   /* among all chunks, in input order */
    u64 first_moment;
};

struct crew_member {
    struct sink sink;
    struct scan_worker worker;
    struct crew *crew;
    void *destination; /* of the chunk in hand */
};

struct crew {
    const struct scan *scan;
    unsigned jobs;
    VEC(struct crew_chunk) chunks;
    struct crew_member **members; /* made on first use; the one after scan->jobs is for consuming */
    void (*take)(struct crew_member *member, const struct sample *sample);
    /* Optional: gets the trace events that the scan does not accept. */
    void (*take_refused)(struct crew_member *member, const struct sample *sample);
    atomic_size_t done;
};

void crew_start(struct crew *crew, const struct scan *scan,
                void (*take)(struct crew_member *member, const struct sample *sample));
struct crew_member *crew_member(struct crew *crew, unsigned worker);
void crew_decode(struct crew *crew, unsigned worker, size_t index, void *destination);
/* Hands the workers' notes to the recording. */
void crew_finish(struct crew *crew);

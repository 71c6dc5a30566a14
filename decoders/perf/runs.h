/*
 * Nearly all of a large file is runs of samples, of which the first pass needs only the extent and
 * the times. Workers find those ahead of it, each from a guess at a record boundary in its segment.
 * A wrong guess does no harm: the first pass takes a run only if it arrives at that very offset.
 */
#pragma once

#include "decoders/perf/perf.h"

/* Small enough that a chunk and its text stay in a core's own cache. */
enum {
    CHUNK_SIZE = 192 << 10
};

/* Samples, and perhaps FINISHED_ROUNDs, of about a chunk at most. */
struct run {
    size_t begin, end;
    u64 first_time, last_time;
};

/* All zero is empty. */
struct runs {
    VEC(struct run) list; /* in the order of their beginnings */
    size_t passed;
};

/* Finds none unless every event has its time in the same place. */
void find_runs(struct runs *runs, const struct perf_data *perf, const struct mapped *file,
               size_t begin, size_t end);

/* The run that starts at `offset`, or NULL. Offsets must not decrease. */
static inline const struct run *run_at(struct runs *runs, size_t offset)
{
    while (runs->passed < runs->list.count && runs->list.items[runs->passed].begin < offset)
        runs->passed++;
    bool found = runs->passed < runs->list.count && runs->list.items[runs->passed].begin == offset;
    return found ? &runs->list.items[runs->passed] : NULL;
}

/*
 * A pipe is settled round by round. perf empties every CPU's buffer in each round, so once a round
 * has ended, nothing can follow that is older than the end of the round before it. Chunks that end
 * before that horizon have all their mappings, and are scanned and forgotten in batches.
 */
#pragma once

#include "decoders/perf/reader.h"

struct rounds {
    struct record_reader reader;
    bool is_live;
    const char *whole_because; /* once set, the next batch is all the rest */
    u64 settled_bytes;         /* of the chunks that the next batch has so far */
    u64 unsettled_bytes;
    size_t counted;        /* chunks, in those two sums */
    size_t settled;        /* chunks */
    size_t modules_judged; /* provisional ones */
};

/* Reads the first batch, or everything. The input's feed is at the first record. */
bool rounds_start(struct perf_data *perf, const struct open_request *request, struct error *error);
/* As a source's `advance`, less the work that opening does too. */
bool rounds_advance(struct perf_data *perf, const char *whole_because, struct error *error);
void rounds_free(struct rounds *rounds);

/* Whether more is to come. */
static inline bool is_arriving(const struct perf_data *perf)
{
    return perf->rounds && !perf->rounds->reader.has_ended;
}

/* Whether samples are printed as they come. */
static inline bool is_printed(const struct perf_data *perf)
{
    return perf->rounds && perf->rounds->is_live;
}

/* The chunks before this one can be decoded. */
static inline size_t settled_chunks(const struct perf_data *perf)
{
    return is_arriving(perf) ? perf->rounds->settled : perf->chunks.count;
}

/* No record that is not in those has an earlier moment. */
u64 rounds_horizon(const struct perf_data *perf);

/* The first pass: reads everything but the samples, and cuts the records into chunks. */
#pragma once

#include "decoders/perf/runs.h"

struct indexer {
    struct perf_data *perf;
    struct perf_chunk chunk;
    u64 clock;
    struct parsed_sample *parsed;
    struct runs runs;
    size_t events_searched; /* how many there were when the runs were found; 0 before that */
    size_t events_with_raw; /* those before this one need no first RAW data, or have it */
};

struct indexer indexer_at(struct perf_data *perf, const struct record_file *file, size_t offset);
void indexer_free(struct indexer *indexer);

bool index_record(struct indexer *indexer, const struct record *record, struct error *error);
/* Returns whether the records since the last one make a chunk. */
bool indexer_end_chunk(struct indexer *indexer, size_t end);

/* All of that, for records in a mapping. */
bool index_records(struct perf_data *perf, struct record_file *file, size_t begin, size_t end,
                   struct error *error);

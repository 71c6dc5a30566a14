/*
 * The first pass over records that are not in a mapping: those of a pipe or a wrapper, and those
 * that perf record -z compressed. Each chunk becomes a piece, which can be had again.
 */
#pragma once

#include "base/pieces.h"
#include "decoders/perf/perf.h"

/* Records from where a feed stands up to `end`, which may be NO_END. */
struct stretch {
    struct record_file *file;
    struct feed *feed;
    u64 end;
};

struct record_reader {
    struct perf_data *perf;
    struct stretch outer;
    struct stretch plain; /* the same, until a compressed record comes */
    size_t chunk_size;
    size_t needed; /* by a record that is longer than that */
    u64 limit;     /* of the pieces in memory */
    const char *reason;
    bool is_starved; /* the last step found no record by its deadline */
    bool has_ended;
};

/* The feed stays the caller's. It can be made again if the file has `content`. */
void record_reader_start(struct record_reader *reader, struct perf_data *perf,
                         struct stretch records);
/* Indexes a chunk at most. Less comes if the deadline does first. */
bool record_reader_step(struct record_reader *reader, u64 deadline, struct error *error);
bool record_reader_finish(struct record_reader *reader, struct error *error);
void record_reader_close(struct record_reader *reader);

/* Of a pipe: how much it may hold in memory, and why it would need a spool for more. */
void record_reader_set_limit(struct record_reader *reader, u64 in_memory, const char *reason);

/* Maps the trace data that all readers have set aside. */
bool map_traces(struct perf_data *perf, struct error *error);

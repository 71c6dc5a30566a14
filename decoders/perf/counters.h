/*
 * Samples that carry counter values, as with {cycles,instructions}:S. A sample stands for what each
 * counter gained since it was last read, and that reading may lie in any earlier chunk. So a pass
 * of its own gives each chunk the values from which its counters start. Memory is one value for
 * each counter that a chunk reads.
 */
#pragma once

#include "decoders/perf/perf.h"

struct counter_state {
    u64 value;
    const struct perf_event *event; /* NULL until it is looked up */
};

/* The counters of one chunk, as it is decoded. */
struct counters {
    MAP(struct counter_key, struct counter_state) states;
};

/* The values in one sample. */
struct readings {
    const u8 *next;
    u64 left;
    size_t stride, id_offset;
    u64 thread;
};

struct increase {
    const struct perf_event *event;
    u64 amount;
};

/* After finish_events: decides which events' values are used. */
void choose_counters(struct perf_data *perf);
/* Makes the pass over these chunks, which follow those of the last call. */
void index_counters(struct perf_data *perf, size_t first, size_t end);
void read_id_index(struct perf_data *perf, struct cursor *body);

void counters_start(struct counters *counters, const struct perf_data *perf,
                    const struct perf_chunk *chunk);

/* Of a sample whose event `reads_counters`. None if it is too short for them. */
struct readings readings_of(const struct perf_data *perf, const struct perf_event *event,
                            struct span body);
/* Takes the next reading. One that cannot be used has no event, and is counted in `notes`. */
struct increase next_increase(struct counters *counters, const struct perf_data *perf,
                              struct readings *readings, struct notes *notes, u64 offset);

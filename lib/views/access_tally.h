/*
 * What the memory and fetch views share. A group counts its samples, the answers to some questions
 * ("did it miss?") and its latencies. A rate is taken of the samples that gave an answer.
 */
#pragma once

#include "views/tally.h"

/* A view's own counters follow. */
enum {
    ACCESS_SAMPLES,
    ACCESS_LATENCIES, /* a histogram, made on first use */
    ACCESS_COUNTERS,
};

/* A question takes a counter for each answer, and two columns: the yeses, and their rate. */
enum {
    ANSWER_COUNTERS = 3,
    RATE_COLUMNS = 2
};

/* The columns that add_latency_columns adds. */
enum {
    LATENCY_COLUMNS = 8
};

void count_latency(u64 *counters, u64 cycles);

/* For hashmap_merge, on `count` counters in all. */
void combine_accesses(u64 *into, u64 *from, size_t count);
void access_tally_destroy(void *state);

void set_rate(struct table *table, size_t row, size_t first, const u64 *answers);

void add_latency_columns(struct table *table);
void set_latencies(struct table *table, size_t row, size_t first, const u64 *counters);

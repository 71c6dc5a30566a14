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

enum {
    MAX_MARKS = 7
};

/* What one sample adds to its group, beside being counted. */
struct access_marks {
    u8 counters[MAX_MARKS]; /* each gains 1; 0 stands for none */
    bool has_latency;
    u64 latency;
};

/* These serve as a view's create, merge and destroy. The state begins with a tally. */
void *access_tally_new(const struct view_setup *setup, unsigned counter_count);
void access_tally_merge(void *into, void *from);
void access_tally_destroy(void *state);

void access_tally_add(void *state, struct scan_worker *worker, const struct sample *sample,
                      struct access_marks marks);
/* The tally, with all that has been added. */
const struct tally *access_tally_settle(void *state);

void set_rate(struct table *table, size_t row, size_t first, const u64 *answers);

void add_latency_columns(struct table *table);
void set_latencies(struct table *table, size_t row, size_t first, const u64 *counters);

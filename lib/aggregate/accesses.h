/*
 * Sampled loads, stores and instruction fetches, by group: the answers to some questions ("did it
 * miss?") and the latencies. A rate is taken of the samples that gave an answer.
 */
#pragma once

#include "aggregate/groups.h"
#include "base/histogram.h"

struct answers {
    u64 counts[ANSWER_YES + 1]; /* by enum answer */
};

/* What the groups of both kinds begin with. All that follows it is counters. */
struct access_counts {
    struct histogram *latencies; /* NULL until there is one */
    u64 samples;
};

struct memory_counts {
    struct access_counts all;
    u64 loads, stores, contended;
    struct answers l1_miss, tlb_miss, tlb_walk;
    u64 levels[LEVEL_COUNT];
};

struct fetch_counts {
    struct access_counts all;
    struct answers completed, cache_miss, op_cache_miss, l2_miss, l3_miss, tlb_miss, tlb_walk;
};

/* Their context is a struct group_setup, and their result a struct groups of the counts above. */
extern const struct consumer_type memory_consumer, fetch_consumer;
/* The first of those, for a grouping by data. It also takes samples that have only an address, such
 * as page faults. */
extern const struct consumer_type data_consumer;

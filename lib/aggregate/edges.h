/*
 * How often did each branch and range run? One count for all recordings of a run, from branch
 * stacks, traces and edge tables alike. It keeps only the details that somebody has required.
 */
#pragma once

#include "aggregate/repeats.h"
#include "aggregate/step_cache.h"
#include "scan/consumer.h"

struct edges *edges_new(unsigned jobs);
void edges_free(struct edges *edges);

/* Before the first scan. `details` are EDGES_* bits, and may be 0. */
void edges_require(struct edges *edges, unsigned details);
/* NULL if nobody has required anything. */
struct consumer *edges_consumer(struct edges *edges);

/* Call it after the last scan, before any of the visits. These come in no order. */
void edges_seal(struct edges *edges);
bool edges_are_empty(const struct edges *edges);
/* Those that were left out for want of EDGES_CALL_STACKS. */
u64 edges_call_stack_entries(const struct edges *edges);
/* Gives the memory back, for a caller that has made its last visit. */
void edges_release(struct edges *edges);

/* For visits that go a partition at a time, and the number of workers that those are worth. */
const struct step_table *edges_table(const struct edges *edges);
unsigned edges_jobs(const struct edges *edges);
void edges_visit_steps(const struct edges *edges, step_visitor *visit, void *context);

/* A way to sum steps under keys. Steps with one key must have one target. */
struct step_summer {
    size_t sum_size; /* whole words */
    /* These run on many threads. The first returns false to leave the step out. */
    bool (*choose_key)(const void *context, const struct step *step, struct pair_key *key);
    void (*add)(void *sum, const struct step *step, const struct step_counts *counts);
    void (*complete)(const void *context, struct pair_key key, void *sum); /* optional */
    /* On one thread at a time, once for each key. */
    void (*take)(void *context, struct pair_key key, const void *sum);
};

void edges_sum(const struct edges *edges, const struct step_summer *summer, void *context);

/* Each step's branch and range, as an edge table has them. One edge may come in several parts. */
typedef void edge_visitor(void *context, u32 event, const struct edge *edge);
void edges_visit_parts(const struct edges *edges, edge_visitor *visit, void *context);

struct cycles {
    u64 total, timed; /* over the `timed` executions that have a count */
};

struct branch_count {
    u32 event;
    struct place from, to;
    bool is_taken, has_prediction, is_on_call_stack;
    enum branch_type type; /* the lowest of those that its entries gave */
    u64 count, mispredicts;
    struct cycles after_hit, after_miss; /* with EDGES_PENALTIES */
};

/* An unknown type is 0, and wraps round to lose against any other. */
static inline enum branch_type lower_type(enum branch_type a, enum branch_type b)
{
    return (enum branch_type)(MIN((u32)a - 1, (u32)b - 1) + 1);
}

/* Each branch once. */
void edges_visit_branches(const struct edges *edges,
                          void (*visit)(void *context, const struct branch_count *branch),
                          void *context);

struct range_count {
    u32 event;
    struct place start, end;
    u64 count;
    struct cycles cycles;
};

/* Each range that really ran, once. Returns how many executions of others it left out. */
u64 edges_visit_ranges(const struct edges *edges, const struct repeats *repeats,
                       void (*visit)(void *context, const struct range_count *range),
                       void *context);

/*
 * Which functions belong in a line profile: those that ran, and those at either end of a call. They
 * are found first, so that each unit's lines are read only once.
 */
#pragma once

#include "export/line_counts.h"

struct wanted_function {
    const struct outline *outline;
    const char *name; /* pooled */
    bool has_run;     /* it or another of its name */
    u64 entries;
    struct slice calls; /* that it made */
};

/* One whose target the profile lists. */
struct wanted_call {
    const struct outline *caller;
    u64 from, count;
    const char *callee; /* pooled */
};

struct wanted {
    VEC(struct wanted_function) functions; /* those of one unit are together */
    VEC(struct wanted_call) calls;
    u64 weight;                            /* of all blocks */
    const struct symbol *heaviest_unknown; /* of the functions that debug information lacks */
    bool has_declared_lines;

    const struct line_rules *rules;
    struct pool *pool;
    MAP(const struct declaration *, const char *) names;
};

struct wanted find_wanted(const struct target *target, const struct executions *executions,
                          const struct line_rules *rules, struct pool *names);
void wanted_free(struct wanted *wanted);

/* By the rules, and pooled. NULL if it has none. */
const char *wanted_name(struct wanted *wanted, const struct declaration *function,
                        const struct symbol *symbol);

/* Its share in what ran: its samples, or else its bytes times their executions. */
static inline u64 block_weight(const struct executions *executions,
                               const struct executed_block *block)
{
    return multiply_saturating(block->count,
                               executions->from_samples ? 1 : block->end - block->start);
}

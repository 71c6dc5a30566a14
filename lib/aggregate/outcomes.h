/*
 * Which way did this branch go? LBR records only taken branches, but a range that runs through a
 * branch shows that it was not taken. So both counts come from the ranges, and need no binary.
 */
#pragma once

#include "aggregate/edges.h"

/* Whether the step has a range that really ran. */
static inline bool step_range_ran(const struct repeats *repeats, const struct step *step)
{
    if ((step->flags & (STEP_HAS_RANGE | STEP_SPANS_KERNEL)) != STEP_HAS_RANGE)
        return false;
    return step->flags & STEP_IS_REPEAT ? range_really_ran(repeats, step->to, step->end, true)
                                        : judge_range(step->to, step->end, false) == RANGE_RAN;
}

/* Such a record's source need not be a branch, and says nothing of which way one went. */
static inline bool step_is_interrupt(const struct step *step)
{
    enum branch_type type = branch_type(step_branch_flags(step->flags));
    return type == BRANCH_INTERRUPT || type == BRANCH_SYSTEM_ERROR;
}

struct outcomes {
    u64 taken, not_taken;
    u64 judged, mispredicts; /* among the branch's records that say whether it was predicted */
    bool has_both_ways;      /* the hardware also records it when it is not taken */
};

/* How many of its executions were mispredicted: at least so many, unless it `has_both_ways`. */
static inline double outcomes_misses(const struct outcomes *outcomes)
{
    u64 covered = outcomes->taken + (outcomes->has_both_ways ? outcomes->not_taken : 0);
    return outcomes->judged
               ? (double)outcomes->mispredicts / (double)outcomes->judged * (double)covered
               : 0;
}

struct branch_site {
    u32 event;
    struct place place;
    struct outcomes outcomes;
};

/* All zero is empty. */
struct branch_sites {
    VEC(struct branch_site) list;
};

/* Work for one thread, which others need not wait for. */
struct chore {
    void (*run)(void *context);
    void *context;
};

/* Sorts the sites, drops the doubles, and counts all their outcomes in one sweep of the edges. If
 * there are any, one of its workers first does the chore, which may be NULL. */
void count_outcomes(struct branch_sites *sites, const struct edges *edges,
                    const struct repeats *repeats, const struct chore *chore);
/* After that. NULL for a site that is not among them. */
const struct outcomes *outcomes_at(const struct branch_sites *sites, u32 event, struct place place);

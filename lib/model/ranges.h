/*
 * Did this range really run? Between two neighbouring entries of a branch history, code ran
 * straight: from the older one's target up to and including the newer one's source. The newer
 * entry's cycles belong to that range. Whatever counts ranges takes them, and their verdicts, from
 * here.
 */
#pragma once

#include "model/locator.h"

enum range_verdict {
    RANGE_RAN,
    /* A branch is missing or doubled between the two, so nothing is known of the code there. */
    RANGE_BACKWARD,
    RANGE_ACROSS_FILES,
    /*
     * Some CPUs log the newest branch twice as they freeze the LBR, which looks like one turn of
     * a loop. Only the whole recording can tell which it was: see aggregate/repeats.h.
     */
    RANGE_REPEATED,
};

struct range {
    u32 newer; /* the entry that closes it */
    struct place start, end;
    bool is_repeat; /* it lies between the two newest entries, which are equal */
    enum range_verdict verdict;
};

static inline enum range_verdict judge_range(struct place start, struct place end, bool is_repeat)
{
    return start.module != end.module  ? RANGE_ACROSS_FILES
           : start.offset > end.offset ? RANGE_BACKWARD
           : is_repeat                 ? RANGE_REPEATED
                                       : RANGE_RAN;
}

/* Of a row of an edge table that is a range. */
static inline enum range_verdict judge_edge(const struct edge *edge)
{
    return judge_range(edge->from, edge->to, edge->is_repeat);
}

/* Filtered stacks and call stacks have no ranges. */
static inline bool stack_is_history(const struct branch_stack *stack)
{
    return stack->kind == STACK_HISTORY || stack->kind == STACK_CONTINUED;
}

/* False for padding, and for a branch that AMD's LBR logged on a path that was then abandoned. */
static inline bool branch_was_executed(const struct branch_stack *stack, u32 index)
{
    return !branch_is_padding(&stack->entries[index]) &&
           branch_speculation(branch_flags(stack, index)) != SPECULATION_WRONG_PATH;
}

static inline bool same_branch(const struct branch *a, const struct branch *b)
{
    return a->from == b->from && a->to == b->to;
}

static inline bool newest_is_repeated(const struct branch_stack *stack)
{
    return stack->kind == STACK_HISTORY && stack->count >= 2 &&
           !branch_is_padding(stack->entries) &&
           same_branch(&stack->entries[0], &stack->entries[1]);
}

/*
 * Finds the entry that closes the range which `older` opens; that may be one of the stack's
 * context. False if it opens none: nothing is known across padding, and a range that ends in the
 * context was an earlier stack's.
 */
static inline bool range_closer(const struct branch_stack *stack, u32 older, u32 *newer)
{
    if (!stack_is_history(stack) || !branch_was_executed(stack, older))
        return false;
    for (*newer = older; (*newer)-- && !branch_is_padding(&stack->entries[*newer]);)
        if (branch_was_executed(stack, *newer))
            return *newer < stack->count;
    return false;
}

static inline bool closes_repeat(const struct branch_stack *stack, u32 newer)
{
    return !newer && newest_is_repeated(stack);
}

/* The same, with the range's places and its verdict. The locator must have entered the sample. */
static inline bool range_after(const struct branch_stack *stack, struct locator *locator, u32 older,
                               struct range *range)
{
    if (!range_closer(stack, older, &range->newer))
        return false;
    range->start = locate(locator, stack->entries[older].to);
    range->end = locate(locator, stack->entries[range->newer].from);
    range->is_repeat = closes_repeat(stack, range->newer);
    range->verdict = judge_range(range->start, range->end, range->is_repeat);
    return true;
}

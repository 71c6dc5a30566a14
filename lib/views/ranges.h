/*
 * Between two neighbouring entries of a branch history, code ran straight: from the older one's
 * target up to and including the newer one's source. The newer entry's cycles belong to that range.
 */
#pragma once

#include "model/sample.h"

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

/* Finds the branch that was executed before entry `index`. Nothing is known across padding. */
static inline bool previous_branch(const struct branch_stack *stack, u32 index, u32 *previous)
{
    for (*previous = index + 1; *previous < stack->count + stack->context; ++*previous) {
        if (branch_was_executed(stack, *previous))
            return true;
        if (branch_is_padding(&stack->entries[*previous]))
            break;
    }
    return false;
}

static inline bool same_branch(const struct branch *a, const struct branch *b)
{
    return a->from == b->from && a->to == b->to;
}

/*
 * Some CPUs log the newest branch twice as they freeze the LBR. A forward branch cannot follow
 * itself, so that is proof. A backward one may be a loop, which would show deeper in stacks too.
 */
static inline bool newest_is_repeated(const struct branch_stack *stack)
{
    return stack->kind == STACK_HISTORY && stack->count >= 2 &&
           !branch_is_padding(stack->entries) &&
           same_branch(&stack->entries[0], &stack->entries[1]);
}

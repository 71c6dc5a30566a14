/*
 * Self and inclusive amounts by a grouping, from the stack tree. A sample counts once for a group,
 * however many of its frames are in it.
 */
#pragma once

#include "aggregate/groups.h"
#include "aggregate/stacks.h"

struct inclusive_amounts {
    struct amount self, inclusive;
    /* By line: of the lines of own code that this one was inlined at, the one with the most weight.
     */
    struct source_line inlined_at;
};

/* What to require of the stack tree. */
struct stack_shape inclusive_shape(const struct grouping *grouping);

/* Gives each group once, in no order. It frees the tree, which must have that shape. */
void visit_inclusive(struct stack_tree tree, const struct group_setup *setup,
                     void (*visit)(void *context, const u64 *key,
                                   const struct inclusive_amounts *amounts),
                     void *context);

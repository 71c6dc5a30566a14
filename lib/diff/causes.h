/* In a comparison of trees: the frames that explain the change, and the order that shows them. */
#pragma once

#include "diff/judge.h"

#define NO_PARENT UINT32_MAX

/* A row of the result. Parents come before their children. */
struct compared_node {
    u32 parent;
    struct judgement judgement;
    const char *label;
};

/* Marks each event's causes, gives each a headline, and returns the chief one of all, or
 * NO_PARENT. */
u32 find_causes(const struct comparer *comparer, const struct compared_node *nodes,
                struct notes *headlines);

/* Depth first, and the way to the biggest change first. Keeps the rows that are to be shown. */
void arrange_tree(const struct comparer *comparer, const struct compared_node *nodes);

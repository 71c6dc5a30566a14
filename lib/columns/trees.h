/* A stack tree as the rows of a table: depth first, and the heaviest first. */
#pragma once

#include "aggregate/stack_tree.h"
#include "columns/groups.h"

struct tree_rows {
    struct symbols *symbols;
    const struct grouping *grouping; /* that of the tree's roots */
    size_t shown;                    /* each event's most rows, or 0 for all */
    /* Rows are chosen by their weight, times this for each level. At 1 the hottest path is followed
     * to its end; at less, more functions are shown less deeply. */
    double depth_discount;
    bool has_self_at_top_only;
};

/* Adds the columns, the rows and the totals. A root's total is all of its samples. */
void add_tree(struct table *table, const struct stack_tree *tree, const struct tree_rows *rows);

/* What the branches and mispredicts views share: true rates, and rows for groups of branches. */
#pragma once

#include "columns/branches.h"
#include "views/view.h"

#define BRANCH_GROUP_KEYS \
    (GROUP_KEYS(GROUP_DSO) | GROUP_KEYS(GROUP_FUNCTION) | GROUP_KEYS(GROUP_LINE))

/* Where a table has these columns. */
struct branch_layout {
    size_t outcomes, count, mispredicts, mispredict_rate;
    size_t subject; /* the first of the branch's or the group's, which come last */
};

/* For the branches that the table has rows for. */
void add_true_rates(const struct view_run *run, struct table *table,
                    const struct branch_layout *layout);

/*
 * Adds the grouping's columns, and a row for each group of sources that has any of the table's
 * weight. Returns whether the records can have any.
 */
bool add_branch_groups(const struct view_run *run, struct table *table,
                       const struct branch_layout *layout);

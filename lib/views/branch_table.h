/* What the branches and mispredicts views share: true rates, and rows for groups of branches. */
#pragma once

#include "columns/branches.h"
#include "table/leaders.h"
#include "views/view.h"

#define BRANCH_GROUP_KEYS                                                          \
    (GROUP_KEYS(GROUP_DSO) | GROUP_KEYS(GROUP_FUNCTION) | GROUP_KEYS(GROUP_LINE) | \
     GROUP_KEYS(GROUP_TIME))

/* Where a table has these columns. */
struct branch_layout {
    size_t outcomes, count, mispredicts, mispredict_rate;
    size_t subject; /* the first of the branch's or the group's, which come last */
};

struct branch_filler {
    struct symbols *symbols;
    struct leaders *leaders;
    bool has_predictions, has_call_stacks; /* set by `add_row` */
};

/* Requires these details of the edges, unless the rows are by time. The view must release with
 * free. */
void request_branches(struct view_run *run, unsigned details);

/*
 * Adds the branch's columns, offers each branch to `add_row`, whose context is a branch_filler, and
 * gives the rows their true rates. Returns the filler's `has_predictions`.
 */
bool add_branch_rows(const struct view_run *run, struct table *table,
                     const struct branch_layout *layout,
                     void (*add_row)(void *filler, const struct branch_count *branch));

/*
 * Adds the grouping's columns, and a row for each group of sources that has any of the table's
 * weight. Returns whether the records can have any.
 */
bool add_branch_groups(struct view_run *run, struct table *table,
                       const struct branch_layout *layout);

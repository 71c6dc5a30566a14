/*
 * What --by and --sort ask of a view. As in perf, a --sort word may be a key to break the rows down
 * by; any other names a column to order them by.
 */
#pragma once

#include "views/view.h"

struct arrangement {
    struct grouping grouping;
    u64 interval;                 /* 0 unless the rows are by time */
    VEC(struct span) order_words; /* as typed, until the columns are known */
    VEC(char *) order;            /* column names */
    bool needs_names;             /* one of them is filled from symbols */
};

/* What the view gives for no samples at all: just its columns. */
struct table *empty_table(const struct view *view, struct view_run run, struct grouping grouping);

bool arrange_view(struct arrangement *arrangement, const struct view *view,
                  const struct view_run *run, struct error *error);
/* For a view that `has_event_columns`, arrange_view leaves this until its table has them. */
bool arrange_order(struct arrangement *arrangement, const struct view *view,
                   const struct table *columns, struct error *error);
void arrangement_free(struct arrangement *arrangement);

/* Rows by time are in time order unless a column was named, and `top` then counts in each interval.
 */
void arrange_rows(const struct arrangement *arrangement, struct table *table, size_t top);

/* The columns of the views that count and time intervals. */
#pragma once

#include "aggregate/interval_groups.h"
#include "columns/groups.h"

enum interval_column {
    INTERVAL_COUNT,
    INTERVAL_TIMED,
    INTERVAL_UNPAIRED,
    INTERVAL_TOTAL,
    INTERVAL_MEDIAN,
    INTERVAL_P99,
    INTERVAL_MAX,
    INTERVAL_HISTOGRAM,
    INTERVAL_COLUMNS,
};

/*
 * Ranks the rows by `weight`, or by their count if nothing was timed, which a remark then says.
 * Returns the first column.
 */
size_t add_interval_columns(struct table *table, const struct interval_groups *groups,
                            enum interval_column weight);

enum {
    LONGEST_COLUMNS = 3
};

/* Where to find a row's longest interval in a dump: its time, CPU and thread. */
void add_longest_columns(struct table *table);
void set_longest(struct table *table, size_t row, size_t first,
                 const struct interval_row *intervals);

typedef void interval_describer(const struct interval_groups *groups, struct table *table,
                                size_t row, const u64 *own_key);

/*
 * Adds the grouping's columns and then all rows to a table that has none, so that their indexes
 * agree. `describe`, if given, fills in the view's own columns.
 */
void add_interval_rows(struct table *table, const struct interval_groups *groups,
                       size_t interval_columns, interval_describer *describe);

/* Adds and fills in the function in which most of each row's intervals began, and how many did. */
void add_origin_columns(struct table *table, const struct interval_groups *groups,
                        const char *prefix, const char *title);

/* The columns of a comparison that are no keys, and the gate on them. */
#pragma once

#include "diff/judge.h"

enum {
    SHARE_COLUMNS = 0,
    /* People see amounts as durations or as counts, whichever the event has. */
    TIME_COLUMNS = SHARE_COLUMNS + SIDES,
    TIME_DIFFERENCE_COLUMN = TIME_COLUMNS + SIDES,
    COUNT_COLUMNS,
    COUNT_DIFFERENCE_COLUMN = COUNT_COLUMNS + SIDES,
    CHANGE_COLUMN,
    NOISE_COLUMN,
    VERDICT_COLUMN,
    REGRESSION_COLUMN,
    MARK_COLUMN,
    CAUSE_MARK_COLUMN,
    SIZE_COLUMN,
    WEIGHT_COLUMNS,
    OBSERVATIONS_COLUMNS = WEIGHT_COLUMNS + SIDES,
    DIFFERENCE_COLUMN = OBSERVATIONS_COLUMNS + SIDES,
    CAUSE_COLUMN,
    FIGURE_COLUMNS,
};

void add_figure_columns(struct table *table, const struct comparison_options *options);

/* Returns whether the row is over the limit. */
bool set_figures(const struct comparer *comparer, struct table *table, size_t row,
                 const struct folded_row *folded, const struct judgement *judgement);

/* "from 1.00 s to 1.50 s", in shares unless `as_amounts`. */
void put_from_and_to(struct buffer *out, const struct comparer *comparer, const struct table *table,
                     size_t row, bool as_amounts);

/* Whether the change is over the limit, if need be within noise. */
bool exceeds_limit(const struct comparison_options *options, const struct judgement *judgement);

/* A row with a higher rank is shown before one with a lower. */
u64 rank_of(const struct comparer *comparer, const struct judgement *judgement);

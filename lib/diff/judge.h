/* How far one row changed, and whether that is more than chance. */
#pragma once

#include "diff/state.h"

/* What the rows of a side that fold to one key add up to. */
struct folded_side {
    u64 weight, observations, rows;
    u64 overlap; /* of inclusive rows: weight that may be part of `weight`, or come on top of it */
};

struct folded_row {
    struct folded_side sides[SIDES];
    bool is_coarse; /* neighbouring code folds to the same key */
};

struct judgement {
    double change, noise; /* in percentage points */
    double old, new;      /* the percentages whose difference that is */
    bool is_bounded;      /* a side may have more weight here than it shows */
    const char *verdict;
};

struct judgement judge(const struct comparer *comparer, u32 event, const struct folded_row *row,
                       double deviations);

/* Without the noise and the verdict, which take the longest and do not rank a row. */
struct judgement judge_change(const struct comparer *comparer, u32 event,
                              const struct folded_row *row);

static inline bool is_beyond_noise(const struct judgement *judgement)
{
    return judgement->change > judgement->noise || -judgement->change > judgement->noise;
}

/*
 * All callers of a function that became slower grow by as much as it does. The change stands out
 * most against the function itself, which is the lightest row to hold all of it. This is the
 * chi-square term, which weighs the one against the other.
 */
static inline double prominence(const struct judgement *judgement)
{
    double sum = judgement->old + judgement->new;
    return sum > 0 ? judgement->change * judgement->change / sum : 0;
}

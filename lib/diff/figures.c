#include "diff/figures.h"

#include <math.h>

enum {
    SHOWN_DIFFERENCE = COLUMN_NO_DATA | COLUMN_SIGNED
};

static const struct column_spec columns[FIGURE_COLUMNS] = {
    {"old_share", "Old", COLUMN_PERCENT},
    {"new_share", "New", COLUMN_PERCENT},
    {"old_time", "Old", COLUMN_DURATION, COLUMN_NO_DATA},
    {"new_time", "New", COLUMN_DURATION, COLUMN_NO_DATA},
    {"time_difference", "Difference", COLUMN_DURATION, SHOWN_DIFFERENCE},
    {"old_count", "Old", COLUMN_COUNT, COLUMN_NO_DATA},
    {"new_count", "New", COLUMN_COUNT, COLUMN_NO_DATA},
    {"count_difference", "Difference", COLUMN_COUNT, SHOWN_DIFFERENCE},
    {"change", "Change", COLUMN_PERCENT},
    {"noise", "Noise", COLUMN_PERCENT, COLUMN_OPTIONAL},
    {"verdict", "Verdict", COLUMN_TEXT},
    {"regression", NULL, COLUMN_COUNT},
    {"mark", "Limit", COLUMN_TEXT, COLUMN_NO_DATA},
    {"cause_mark", "Cause", COLUMN_TEXT, COLUMN_NO_DATA},
    {"size", NULL, COLUMN_REAL, COLUMN_NO_DATA},
    {"old_weight", NULL, COLUMN_COUNT},
    {"new_weight", NULL, COLUMN_COUNT},
    {"old_observations", NULL, COLUMN_COUNT},
    {"new_observations", NULL, COLUMN_COUNT},
    {"difference", NULL, COLUMN_COUNT, COLUMN_ADDED | COLUMN_SIGNED},
    {"cause", NULL, COLUMN_COUNT, COLUMN_ADDED},
};

void add_figure_columns(struct table *table, const struct comparison_options *options)
{
    table_add_columns(table, columns, FIGURE_COLUMNS);
    if (!options->is_absolute)
        return;
    for (enum side side = OLD; side < SIDES; side++)
        table->columns.items[SHARE_COLUMNS + side].spec.title = NULL;
    table->columns.items[CHANGE_COLUMN].spec.title = "Of total";
}

static bool is_time(const struct comparer *comparer, u32 event)
{
    const char *weight = weight_name(comparer, NEW);
    size_t size = strlen(weight);
    return comparer->events.items[event].is_time || !strcmp(weight + size - MIN(size, 3), "_ns");
}

static void set_amounts(const struct comparer *comparer, struct table *table, size_t row)
{
    size_t shown = is_time(comparer, table->rows.items[row]) ? TIME_COLUMNS : COUNT_COLUMNS;
    u64 weights[SIDES];
    unsigned known = 0;
    for (enum side side = OLD; side < SIDES; side++) {
        if (!table_has(table, row, WEIGHT_COLUMNS + side))
            continue;
        table_set(table, row, shown + side,
                  weights[side] = table_get(table, row, WEIGHT_COLUMNS + side));
        known++;
    }
    i64 difference;
    if (known < SIDES || __builtin_sub_overflow(weights[NEW], weights[OLD], &difference))
        return;
    table_set(table, row, shown + SIDES, (u64)difference);
    table_set(table, row, DIFFERENCE_COLUMN, (u64)difference);
}

/* Rounded, so that changes which print alike are ordered by their keys on any machine. Shares add
 * up to nothing, so a row that grew has its mirror image in one that shrank: growth goes first. */
static double size_of(const struct comparer *comparer, const struct judgement *judgement)
{
    const struct comparison_options *options = comparer->options;
    if (!includes_callees(comparer))
        return round(1e6 * fabs(judgement->change));
    bool by_prominence = options->is_absolute && !comparer->is_tree;
    return round(1e6 * (by_prominence ? prominence(judgement) : fabs(judgement->change))) +
           (judgement->change > 0 ? 0.5 : 0);
}

static bool has_change(const struct judgement *judgement)
{
    return !judgement->is_bounded || fabs(judgement->change) > 0;
}

u64 rank_of(const struct comparer *comparer, const struct judgement *judgement)
{
    return has_change(judgement) ? (u64)fmin(size_of(comparer, judgement), 0x1p63) + 1 : 0;
}

bool exceeds_limit(const struct comparison_options *options, const struct judgement *judgement)
{
    /* The allowance keeps rounding from carrying a change that equals the limit over it. */
    return options->has_limit && judgement->change > options->limit + 1e-9;
}

bool set_figures(const struct comparer *comparer, struct table *table, size_t row,
                 const struct folded_row *folded, const struct judgement *judgement)
{
    const struct population *whole = comparer->events.items[table->rows.items[row]].sides;
    for (enum side side = OLD; side < SIDES; side++) {
        const struct folded_side *own = &folded->sides[side];
        if (!own->rows && whole[side].hidden > 0)
            continue;
        table_set_real(table, row, SHARE_COLUMNS + side,
                       100 * (double)own->weight / whole[side].weight);
        table_set(table, row, WEIGHT_COLUMNS + side, own->weight);
        table_set(table, row, OBSERVATIONS_COLUMNS + side, own->observations);
    }
    if (comparer->options->is_absolute)
        set_amounts(comparer, table, row);
    if (has_change(judgement)) {
        table_set_real(table, row, CHANGE_COLUMN, judgement->change);
        table_set_real(table, row, NOISE_COLUMN, judgement->noise);
        table_set_real(table, row, SIZE_COLUMN, size_of(comparer, judgement));
    }
    table_set_text(table, row, VERDICT_COLUMN, judgement->verdict);
    bool is_over = exceeds_limit(comparer->options, judgement) && is_beyond_noise(judgement);
    if (comparer->options->has_limit)
        table_set(table, row, REGRESSION_COLUMN, is_over);
    if (is_over)
        table_set_text(table, row, MARK_COLUMN, "OVER");
    return is_over;
}

void put_from_and_to(struct buffer *out, const struct comparer *comparer, const struct table *table,
                     size_t row, bool as_amounts)
{
    for (enum side side = OLD; side < SIDES; side++) {
        put_text(out, side == OLD ? "from " : " to ");
        if (!as_amounts)
            put_format(out, "%.2f%%", table_get_real(table, row, SHARE_COLUMNS + side));
        else if (is_time(comparer, table->rows.items[row]))
            put_duration(out, table_get(table, row, WEIGHT_COLUMNS + side));
        else
            put_grouped(out, table_get(table, row, WEIGHT_COLUMNS + side));
    }
}

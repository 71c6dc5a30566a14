/* Every branch, with how often it was recorded and how often mispredicted. */
#include "views/branch_counts.h"

enum {
    SHARE_COLUMN,
    COUNT_COLUMN,
    MISPREDICTS_COLUMN,
    RATE_COLUMN,
    BRANCH_COLUMNS
};

static const struct column_spec columns[BRANCH_COLUMNS] = {
    {"share", "Share", COLUMN_PERCENT},
    {"count", "Count", COLUMN_COUNT},
    {"mispredicts", "Mispred", COLUMN_COUNT},
    {"mispredict_rate", "Rate", COLUMN_PERCENT},
};

static void *create(const struct view_setup *setup)
{
    return branch_counts_new(setup, false);
}

static void add_row(const struct tally *tally, struct table *table, const u64 *key,
                    const u64 *counters)
{
    size_t row =
        add_branch_row(table, BRANCH_COLUMNS, tally->setup->catalog, key, counters[BRANCH_TRAITS]);
    table_set(table, row, COUNT_COLUMN, counters[BRANCH_COUNT]);
    if (counters[BRANCH_TRAITS] & TRAIT_HAS_PREDICTION) {
        table_set(table, row, MISPREDICTS_COLUMN, counters[BRANCH_MISPREDICTS]);
        table_set_ratio(table, row, RATE_COLUMN, counters[BRANCH_MISPREDICTS],
                        counters[BRANCH_COUNT]);
    }
}

static bool finish(void *state, struct table *table)
{
    const struct tally *tally = branch_counts_finish(state);
    table_add_columns(table, columns, BRANCH_COLUMNS);
    add_branch_columns(table);
    table->weight = table->observations = COUNT_COLUMN;
    table->share = SHARE_COLUMN;
    tally_rows(tally, table, add_row);
    return tally->counters.count;
}

const struct view branches_view = {
    .name = "branches",
    .title = "Hottest branches",
    .kinds = KINDS_WITH_BRANCHES,
    .needs = HAS_BRANCHES,
    .lack = "branch records",
    .remedy = BRANCH_REMEDY,
    .filters_rows = true,
    .summary_rank = 70,
    .create = create,
    .add = branch_counts_add,
    .merge = branch_counts_merge,
    .finish = finish,
    .destroy = branch_counts_destroy,
};

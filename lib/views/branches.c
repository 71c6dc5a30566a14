/* Every branch, with how often it ran, was taken and was mispredicted. */

#include "views/branch_table.h"

enum {
    SHARE_COLUMN,
    FIRST_OUTCOME_COLUMN,
    COUNT_COLUMN = FIRST_OUTCOME_COLUMN + OUTCOME_COLUMNS,
    MISPREDICTS_COLUMN,
    RATE_COLUMN,
    BRANCH_COLUMNS
};

static const struct column_spec columns[] = {
    {"count", "Count", COLUMN_COUNT},
    {"mispredicts", "Mispred", COLUMN_COUNT},
    {"mispredict_rate", "Rate", COLUMN_PERCENT},
};

static void request(struct view_run *run)
{
    request_branches(run, EDGES_RANGES);
}

static void add_row(void *context, const struct branch_count *branch)
{
    struct branch_filler *filler = context;
    struct table *table = filler->leaders->table;
    filler->has_call_stacks |= branch->is_on_call_stack;
    if (!leaders_admit(filler->leaders, branch->event, branch->count, branch->count))
        return;
    size_t row = add_branch_row(table, BRANCH_COLUMNS, filler->symbols, branch);
    table_set(table, row, COUNT_COLUMN, branch->count);
    if (branch->has_prediction) {
        table_set(table, row, MISPREDICTS_COLUMN, branch->mispredicts);
        table_set_ratio(table, row, RATE_COLUMN, branch->mispredicts, branch->count);
    }
}

static bool finish(struct view_run *run, struct table *table)
{
    const struct branch_layout layout = {FIRST_OUTCOME_COLUMN, COUNT_COLUMN, MISPREDICTS_COLUMN,
                                         RATE_COLUMN, BRANCH_COLUMNS};
    table_add_column(table, (struct column_spec){"share", "Share", COLUMN_PERCENT});
    add_outcome_columns(table);
    table_add_columns(table, columns, ARRAY_SIZE(columns));
    table->weight = table->observations = COUNT_COLUMN;
    table->share = SHARE_COLUMN;
    if (run->grouping.keys)
        return add_branch_groups(run, table, &layout);

    add_branch_rows(run, table, &layout, add_row);
    return table->rows.count;
}

const struct view branches_view = {
    .name = "branches",
    .title = "Hottest branches",
    .kinds = KINDS_WITH_BRANCHES,
    .needs = HAS_BRANCHES,
    .suits = HAS_EXECUTED_BRANCHES,
    .lack = "branch records",
    .remedy = BRANCH_REMEDY,
    .filters_rows = true,
    .summary_rank = 70,
    .group_keys = BRANCH_GROUP_KEYS,
    .request = request,
    .finish = finish,
    .release = free,
};

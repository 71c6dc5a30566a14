/*
 * The branches that were mispredicted most often. The pipeline refills while the next block runs,
 * so where there are cycle counts, that block's time after a miss and after a hit gives the cost.
 */

#include "views/branch_table.h"

enum {
    SHARE_COLUMN,
    FIRST_OUTCOME_COLUMN,
    MISPREDICTS_COLUMN = FIRST_OUTCOME_COLUMN + OUTCOME_COLUMNS,
    COUNT_COLUMN,
    RATE_COLUMN,
    PENALTY_COLUMN,
    LOST_COLUMN,
    BRANCH_COLUMNS
};

static const struct column_spec columns[] = {
    {"mispredicts", "Mispred", COLUMN_COUNT},
    {"count", "Count", COLUMN_COUNT, COLUMN_OPTIONAL},
    {"mispredict_rate", "Rate", COLUMN_PERCENT},
    {"penalty", "Penalty", COLUMN_REAL, COLUMN_OPTIONAL},
    {"lost_cycles", NULL, COLUMN_COUNT},
};

static void request(struct view_run *run)
{
    request_branches(run, EDGES_RANGES | EDGES_CYCLES | EDGES_PENALTIES);
}

static double mean(struct cycles cycles)
{
    return (double)cycles.total / (double)cycles.timed;
}

static void add_row(void *context, const struct branch_count *branch)
{
    struct branch_filler *filler = context;
    struct table *table = filler->leaders->table;
    filler->has_predictions |= branch->has_prediction;
    filler->has_call_stacks |= branch->is_on_call_stack && branch->mispredicts;
    if (!branch->mispredicts ||
        !leaders_admit(filler->leaders, branch->event, branch->mispredicts, branch->mispredicts))
        return;
    size_t row = add_branch_row(table, BRANCH_COLUMNS, filler->symbols, branch);
    table_set(table, row, MISPREDICTS_COLUMN, branch->mispredicts);
    table_set(table, row, COUNT_COLUMN, branch->count);
    table_set_ratio(table, row, RATE_COLUMN, branch->mispredicts, branch->count);
    if (!branch->after_hit.timed || !branch->after_miss.timed)
        return;
    double penalty = mean(branch->after_miss) - mean(branch->after_hit);
    table_set_real(table, row, PENALTY_COLUMN, penalty);
    table_set(table, row, LOST_COLUMN,
              (u64)MIN(MAX(penalty, 0) * (double)branch->mispredicts, 1e19));
}

static bool finish(struct view_run *run, struct table *table)
{
    const struct branch_layout layout = {FIRST_OUTCOME_COLUMN, COUNT_COLUMN, MISPREDICTS_COLUMN,
                                         RATE_COLUMN, BRANCH_COLUMNS};
    table_add_column(table, (struct column_spec){"share", "Share", COLUMN_PERCENT});
    add_outcome_columns(table);
    table_add_columns(table, columns, ARRAY_SIZE(columns));
    table->weight = table->observations = MISPREDICTS_COLUMN;
    table->share = SHARE_COLUMN;
    if (run->grouping.keys)
        return add_branch_groups(run, table, &layout);

    bool has_predictions = add_branch_rows(run, table, &layout, add_row);
    if (!table->rows.count && has_predictions)
        remark(&table->notes, "No recorded branch was mispredicted.");
    return has_predictions;
}

const struct view mispredicts_view = {
    .name = "mispredicts",
    .title = "Most mispredicted branches",
    .kinds = KINDS_WITH_BRANCHES,
    .needs = HAS_BRANCHES,
    .suits = HAS_PREDICTIONS | HAS_EXECUTED_BRANCHES,
    .lack = "branch records that say whether the branch was predicted",
    .remedy = BRANCH_REMEDY,
    .filters_rows = true,
    .summary_rank = 80,
    .group_keys = BRANCH_GROUP_KEYS,
    .request = request,
    .finish = finish,
    .release = free,
};

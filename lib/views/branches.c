/* Every branch, with how often it was recorded and how often mispredicted. */

#include "columns/branches.h"
#include "table/leaders.h"
#include "views/view.h"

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

static void request(struct view_run *run)
{
    edges_require(run->shared->edges, call_stack_details(run));
}

struct filler {
    struct symbols *symbols;
    struct leaders *leaders;
    bool has_call_stacks;
};

static void add_row(void *context, const struct branch_count *branch)
{
    struct filler *filler = context;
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
    table_add_columns(table, columns, BRANCH_COLUMNS);
    add_branch_columns(table);
    table->weight = table->observations = COUNT_COLUMN;
    table->share = SHARE_COLUMN;

    AUTO_LEADERS leaders = leaders_start(table, run->shown);
    struct filler filler = {run->symbols, &leaders};
    edges_visit_branches(run->shared->edges, add_row, &filler);
    if (filler.has_call_stacks)
        remark_on_call_stacks(table);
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
    .request = request,
    .finish = finish,
};

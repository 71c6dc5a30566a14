/* Who calls whom, and where indirect branches go. */
#include "aggregate/calls.h"
#include "columns/places.h"
#include "table/leaders.h"
#include "views/view.h"

enum {
    SHARE_COLUMN,
    COUNT_COLUMN,
    TYPE_COLUMN,
    SITE_SHARE_COLUMN,
    TARGETS_COLUMN,
    FROM_COLUMNS,
    TO_COLUMNS = FROM_COLUMNS + PLACE_COLUMNS,
};

static const struct column_spec columns[FROM_COLUMNS] = {
    {"share", "Share", COLUMN_PERCENT},        {"count", "Count", COLUMN_COUNT},
    {"type", "Type", COLUMN_TEXT, COLUMN_KEY}, {"site_share", "Of site", COLUMN_PERCENT},
    {"targets", NULL, COLUMN_COUNT},
};

/* On a page, the flame graph has the calls of call stacks already. */
static bool reads_stacks(const struct view_run *run)
{
    return !run->is_implied;
}

static void request(struct view_run *run)
{
    edges_require(run->shared->edges, CALLS_EDGE_DETAILS);
    if (reads_stacks(run))
        stacks_require(run->shared->stacks, CALLS_STACK_SHAPE);
    if (symbols_catalog(run->symbols)->revision == REVISION_FIRST)
        stacks_keep_skid(run->shared->stacks);
}

/* A sample has many pairs of frames, so their shares are of the samples and not of each other. */
static void add_frames(struct calls *calls, const struct view_run *run, struct table *table)
{
    AUTO_STACK_TREE tree = stacks_fold(run->shared->stacks, CALLS_STACK_SHAPE);
    calls_add_frames(calls, &tree);
    vec_each (node, &tree.nodes)
        table->events.items[node_event(&tree, node)].whole += node->depth ? 0 : node->total.samples;
}

static void add_row(struct table *table, struct symbols *symbols, struct pair_key key,
                    const struct call_count *call)
{
    size_t row = table_add_row(table, pair_event(key));
    bool is_indirect = pair_is_marked(key);
    table_set(table, row, COUNT_COLUMN, call->count);
    table_set_text(table, row, TYPE_COLUMN, branch_type_name(call->type));
    table_set_ratio(table, row, SITE_SHARE_COLUMN, call->count, call->site_count);
    if (is_indirect)
        table_set(table, row, TARGETS_COLUMN, call->site_targets);
    (is_indirect ? set_instruction : set_function_start)(table, row, FROM_COLUMNS, symbols,
                                                         pair_first(key));
    (call->type == BRANCH_INDIRECT_JUMP ? set_instruction : set_function_start)(
        table, row, TO_COLUMNS, symbols, pair_second(key));
}

static bool finish(struct view_run *run, struct table *table)
{
    table_add_columns(table, columns, FROM_COLUMNS);
    add_place_columns(table, "from", "Caller", SHOW_LINE);
    add_place_columns(table, "to", "Callee", 0);
    table->weight = table->observations = COUNT_COLUMN;
    table->share = SHARE_COLUMN;

    struct calls calls = {0};
    if (reads_stacks(run))
        add_frames(&calls, run, table);
    bool has_frames = map_count(&calls.pairs);
    calls_add_branches(&calls, run->shared->edges, run->symbols);
    if (calls.has_inferred_types)
        remark(&table->notes,
               "The branches have no types, so calls are inferred from symbols or returns; "
               "perf record -j any,save_type records them.");
    else if (has_frames)
        remark(&table->notes,
               "Rows with no type come from call stacks: they count samples, not calls.");

    AUTO_LEADERS leaders = leaders_start(table, run->shown);
    map_each (call, &calls.pairs) {
        if (call->value.type)
            table->events.items[pair_event(call->key)].whole = 0;
        if (leaders_admit(&leaders, pair_event(call->key), call->value.count, call->value.count))
            add_row(table, run->symbols, call->key, &call->value);
    }
    map_free(&calls.pairs);
    return run->shared->totals.seen & (HAS_BRANCHES | HAS_STACK);
}

const struct view calls_view = {
    .name = "calls",
    .title = "Calls, and the targets of indirect branches",
    .kinds = KINDS_WITH_BRANCHES,
    .needs = HAS_BRANCHES | HAS_STACK,
    .lack = "branch records or call stacks",
    .remedy = BRANCH_REMEDY,
    .filters_rows = true,
    .request = request,
    .finish = finish,
};

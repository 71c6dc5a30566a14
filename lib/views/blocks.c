/* Straight-line ranges: how often each ran, and for how many cycles. */
#include "columns/places.h"
#include "table/leaders.h"
#include "views/view.h"

enum {
    SHARE_COLUMN,
    COUNT_COLUMN,
    CYCLES_COLUMN,
    MEAN_COLUMN,
    SIZE_COLUMN,
    WEIGHT_COLUMN,
    START_COLUMNS,
    END_COLUMNS = START_COLUMNS + PLACE_COLUMNS,
};

static const struct column_spec columns[START_COLUMNS] = {
    {"share", "Share", COLUMN_PERCENT},
    {"count", "Executions", COLUMN_COUNT},
    {"cycles", "Cycles", COLUMN_COUNT},
    {"mean_cycles", "Mean", COLUMN_REAL},
    {"bytes", "Bytes", COLUMN_COUNT, COLUMN_OPTIONAL},
    {"weight", NULL, COLUMN_COUNT},
};

static void request(struct view_run *run)
{
    edges_require(run->shared->edges, EDGES_RANGES | EDGES_CYCLES);
}

struct ranges {
    VEC(struct range_count) list;
    bool *is_timed; /* by event */
    bool any_is_timed;
};

static void keep_range(void *context, const struct range_count *range)
{
    struct ranges *ranges = context;
    vec_push(&ranges->list, *range);
    if (range->cycles.timed)
        ranges->any_is_timed = ranges->is_timed[range->event] = true;
}

static void add_row(struct table *table, struct symbols *symbols, const struct range_count *range,
                    u64 weight)
{
    size_t row = table_add_row(table, range->event);
    table_set(table, row, WEIGHT_COLUMN, weight);
    table_set(table, row, COUNT_COLUMN, range->count);
    if (range->cycles.timed)
        table_set(table, row, CYCLES_COLUMN, range->cycles.total);
    table_set_ratio(table, row, MEAN_COLUMN, range->cycles.total, range->cycles.timed);
    table_set(table, row, SIZE_COLUMN, range->end.offset - range->start.offset);
    set_instruction(table, row, START_COLUMNS, symbols, range->start);
    set_instruction(table, row, END_COLUMNS, symbols, range->end);
}

static bool finish(struct view_run *run, struct table *table)
{
    table_add_columns(table, columns, START_COLUMNS);
    add_place_columns(table, "start", "Start", SHOW_LINE);
    add_place_columns(table, "end", "End", 0);
    table->weight = WEIGHT_COLUMN;
    table->observations = COUNT_COLUMN;
    table->share = SHARE_COLUMN;

    AUTO_FREE bool *is_timed = xcalloc(table->events.count, sizeof *is_timed);
    struct ranges ranges = {.is_timed = is_timed};
    u64 left_out =
        edges_visit_ranges(run->shared->edges, &run->shared->totals.repeats, keep_range, &ranges);
    AUTO_LEADERS leaders = leaders_start(table, run->shown);
    vec_each (range, &ranges.list) {
        u64 weight = is_timed[range->event] ? range->cycles.total : range->count;
        if (leaders_admit(&leaders, range->event, weight, range->count))
            add_row(table, run->symbols, range, weight);
    }
    vec_free(&ranges.list);

    if (table->rows.count && !ranges.any_is_timed)
        remark(&table->notes, "There are no cycle counts, so blocks are ranked by executions.");
    remark_count(&table->notes, "Ranges left out as backward, repeated or crossing files", left_out,
                 ".");
    return table->rows.count || left_out;
}

const struct view blocks_view = {
    .name = "blocks",
    .title = "Hottest straight-line blocks",
    .kinds = KINDS_WITH_BRANCHES,
    .needs = HAS_BRANCHES,
    .suits = HAS_HISTORY,
    .lack = "unfiltered branch history",
    .remedy = BRANCH_REMEDY,
    .filters_rows = true,
    .request = request,
    .finish = finish,
};

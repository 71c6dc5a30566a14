/* How often each function of a trace was called, how long the calls took, and when the slowest was.
 */
#include "aggregate/durations.h"

#include "columns/intervals.h"
#include "views/view.h"

enum {
    SELF_COLUMN = INTERVAL_COLUMNS,
    LONGEST_COLUMN,
    SPAN_COLUMN = LONGEST_COLUMN + LONGEST_COLUMNS,
};

static void request(struct view_run *run)
{
    /* A trace says which function ran, but not when it was in which inlined one. */
    run->grouping.by_inlined = false;
    view_consume(run, &durations_consumer, NULL);
    vec_push(&run->shared->calls.observers, durations_observer(&run->consumer));
}

static void describe(const struct interval_groups *groups, struct table *table, size_t row,
                     UNUSED const u64 *key)
{
    const struct interval_row *calls = &groups->rows.items[row];
    if (!calls->durations.count)
        return;
    table_set(table, row, SELF_COLUMN, calls->self);
    set_longest(table, row, LONGEST_COLUMN, calls);
    AUTO_BUFFER span = {0};
    put_seconds(&span, calls->longest_time, 9);
    put_char(&span, ',');
    put_seconds(&span, calls->longest_time + calls->durations.max, 9);
    table_set_text(table, row, SPAN_COLUMN, buffer_text(&span));
}

static bool finish(struct view_run *run, struct table *table)
{
    const struct interval_groups *groups = consumer_result(&run->consumer);
    size_t first = add_interval_columns(table, groups, INTERVAL_TOTAL);
    bool shows_times = table->columns.items[first + INTERVAL_TOTAL].spec.title;
    table_add_column(table,
                     (struct column_spec){"self_ns", shows_times ? "Self" : NULL, COLUMN_DURATION});
    add_longest_columns(table);
    bool has_thread = false;
    vec_each (row, &groups->rows)
        has_thread |= row->durations.count && row->longest_tid != -1;
    if (has_thread && !(run->grouping.keys & GROUP_KEYS(GROUP_THREAD)))
        table->columns.items[table_find_column(table, "longest_tid")].spec.title = "Slowest TID";
    table_add_column(table,
                     (struct column_spec){"longest_span", shows_times ? "Slowest (--time)" : NULL,
                                          COLUMN_TEXT, COLUMN_OPTIONAL});
    const size_t sortable[] = {first + INTERVAL_COUNT, first + INTERVAL_MAX, SELF_COLUMN};
    for (size_t i = 0; run->is_on_page && i < ARRAY_SIZE(sortable); i++)
        table->columns.items[sortable[i]].spec.flags |= COLUMN_RANKS;
    add_interval_rows(table, groups, first, describe);
    return groups->rows.count;
}

const struct view durations_view = {
    .name = "durations",
    .title = "Calls and their durations",
    .kinds = KINDS(KIND_CALLS),
    .needs = HAS_TRANSFERS,
    .lack = "calls from an instruction trace",
    .remedy = "perf record -e intel_pt/cyc/u -- COMMAND",
    .group_keys = GROUP_KEYS(GROUP_FUNCTION) | GROUP_KEYS_OF_TASKS | GROUP_KEYS(GROUP_CPU) |
                  GROUP_KEYS(GROUP_MODE) | GROUP_KEYS(GROUP_TIME),
    .fixed_group_keys = GROUP_KEYS(GROUP_FUNCTION),
    .request = request,
    .finish = finish,
};

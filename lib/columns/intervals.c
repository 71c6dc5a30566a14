#include "columns/intervals.h"

size_t add_interval_columns(struct table *table, const struct interval_groups *groups,
                            enum interval_column weight)
{
    struct column_spec specs[INTERVAL_COLUMNS] = {
        {"count", "Count", COLUMN_COUNT},
        {"timed", NULL, COLUMN_COUNT},
        {"unpaired", "Unpaired", COLUMN_COUNT, COLUMN_OPTIONAL},
        {"total_ns", "Total", COLUMN_DURATION},
        {"median_ns", "Median", COLUMN_DURATION},
        {"p99_ns", "p99", COLUMN_DURATION},
        {"max_ns", "Max", COLUMN_DURATION},
        {"duration_histogram", NULL, COLUMN_HISTOGRAM, COLUMN_NO_DATA},
    };
    bool timed = false, paired = false, unpaired = false;
    vec_each (row, &groups->rows) {
        timed |= row->durations.count > 0;
        paired |= row->count > row->unpaired;
        unpaired |= row->unpaired > 0;
    }
    bool counts_only = groups->rows.count && !timed;
    if (!unpaired)
        specs[INTERVAL_UNPAIRED].title = NULL;
    if (counts_only) {
        for (size_t column = INTERVAL_TOTAL; column <= INTERVAL_MAX; column++)
            specs[column].title = NULL;
        remark(&table->notes,
               paired ? "There are no times: the trace has no timing packets, or nothing "
                        "to turn them into nanoseconds."
                      : "There are no times: the trace shows no end to any of these.");
    }
    size_t first = table_add_columns(table, specs, INTERVAL_COLUMNS);
    table->weight = first + (counts_only ? INTERVAL_COUNT : weight);
    table->observations = first + INTERVAL_COUNT;
    table->share = NO_COLUMN;
    return first;
}

static void set_interval_cells(struct table *table, size_t row, size_t first,
                               const struct interval_row *intervals)
{
    const struct histogram *durations = &intervals->durations;
    table_set(table, row, first + INTERVAL_COUNT, intervals->count);
    table_set(table, row, first + INTERVAL_TIMED, durations->count);
    table_set(table, row, first + INTERVAL_UNPAIRED, intervals->unpaired);
    if (!durations->count)
        return;
    table_set(table, row, first + INTERVAL_TOTAL, durations->sum);
    table_set(table, row, first + INTERVAL_MEDIAN, histogram_percentile(durations, 50));
    table_set(table, row, first + INTERVAL_P99, histogram_percentile(durations, 99));
    table_set(table, row, first + INTERVAL_MAX, durations->max);
    table_set_histogram(table, row, first + INTERVAL_HISTOGRAM, durations);
}

void add_longest_columns(struct table *table)
{
    static const struct column_spec specs[LONGEST_COLUMNS] = {
        {"longest_time", NULL, COLUMN_ID},
        {"longest_cpu", NULL, COLUMN_ID},
        {"longest_tid", NULL, COLUMN_ID},
    };
    table_add_columns(table, specs, LONGEST_COLUMNS);
}

void set_longest(struct table *table, size_t row, size_t first,
                 const struct interval_row *intervals)
{
    if (!intervals->durations.count)
        return;
    table_set(table, row, first, intervals->longest_time);
    if (intervals->longest_cpu != -1)
        table_set(table, row, first + 1, (u64)intervals->longest_cpu);
    if (intervals->longest_tid != -1)
        table_set(table, row, first + 2, (u64)intervals->longest_tid);
}

void add_interval_rows(struct table *table, const struct interval_groups *groups,
                       size_t interval_columns, interval_describer *describe)
{
    const struct grouper *grouper = &groups->numbers.grouper;
    size_t group_columns = add_group_columns(table, grouper->grouping);
    AUTO_FREE const u64 **keys = xcalloc(groups->rows.count, sizeof *keys);
    groups_each (key, &groups->numbers)
        keys[*(size_t *)groups_value(&groups->numbers, key) - 1] = key;
    for (size_t row = 0; row < groups->rows.count; row++) {
        add_group_row(table, group_columns, grouper->grouping, grouper->resolver.symbols,
                      keys[row]);
        set_interval_cells(table, row, interval_columns, &groups->rows.items[row]);
        if (describe)
            describe(groups, table, row, keys[row] + grouping_words(grouper->grouping));
    }
}

void add_origin_columns(struct table *table, const struct interval_groups *groups,
                        const char *prefix, const char *title)
{
    struct symbols *symbols = groups->numbers.grouper.resolver.symbols;
    if (groups->numbers.grouper.code_key != GROUP_KEY_COUNT)
        return;
    size_t first = add_place_columns(table, prefix, title, 0);
    /* The place describes the row and does not identify it: in another run it may differ. */
    for (size_t column = first; column < table->columns.count; column++)
        table->columns.items[column].spec.flags &= ~(unsigned)COLUMN_KEY;
    AUTO_FREE char *name = xasprintf("%s_count", prefix);
    size_t count =
        table_add_column(table, (struct column_spec){name, "There", COLUMN_COUNT, COLUMN_OPTIONAL});

    AUTO_FREE struct origin *best = commonest_origins(groups, symbols);
    for (size_t row = 0; row < groups->rows.count; row++) {
        if (!best[row].count)
            continue;
        set_function_start(table, row, first, symbols, best[row].place);
        table_set(table, row, count, best[row].count);
    }
}

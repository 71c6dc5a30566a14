#include "columns/accesses.h"

enum {
    MEAN_COLUMN,
    P50_COLUMN,
    P90_COLUMN,
    P99_COLUMN,
    MAX_COLUMN,
    TOTAL_COLUMN,
    TIMED_COLUMN,
    HISTOGRAM_COLUMN,
};

static const struct column_spec latency_columns[LATENCY_COLUMNS] = {
    {"mean_latency", "Mean", COLUMN_REAL},
    {"p50_latency", "p50", COLUMN_COUNT, COLUMN_OPTIONAL},
    {"p90_latency", NULL, COLUMN_COUNT},
    {"p99_latency", "p99", COLUMN_COUNT},
    {"max_latency", NULL, COLUMN_COUNT},
    {"total_latency", NULL, COLUMN_COUNT},
    {"latency_samples", NULL, COLUMN_COUNT},
    {"latency_histogram", NULL, COLUMN_HISTOGRAM, COLUMN_NO_DATA},
};

void set_datum(struct table *table, size_t row, size_t column, struct symbols *symbols, datum what)
{
    AUTO_BUFFER text = {0};
    if (put_datum(&text, symbols, what))
        table_set_text(table, row, column, buffer_text(&text));
    table_set_text(table, row, column + 1, datum_file(symbols_catalog(symbols), what));
}

void set_rate(struct table *table, size_t row, size_t first, const struct answers *answers)
{
    u64 yeses = answers->counts[ANSWER_YES], answered = answers->counts[ANSWER_NO] + yeses;
    if (answered)
        table_set(table, row, first, yeses);
    table_set_ratio(table, row, first + 1, yeses, answered);
}

void add_latency_columns(struct table *table)
{
    table_add_columns(table, latency_columns, LATENCY_COLUMNS);
}

void set_latencies(struct table *table, size_t row, size_t first, const struct histogram *latencies)
{
    if (!latencies)
        return;
    table_set_ratio(table, row, first + MEAN_COLUMN, latencies->sum, latencies->count);
    table_set(table, row, first + P50_COLUMN, histogram_percentile(latencies, 50));
    table_set(table, row, first + P90_COLUMN, histogram_percentile(latencies, 90));
    table_set(table, row, first + P99_COLUMN, histogram_percentile(latencies, 99));
    table_set(table, row, first + MAX_COLUMN, latencies->max);
    table_set(table, row, first + TOTAL_COLUMN, latencies->sum);
    table_set(table, row, first + TIMED_COLUMN, latencies->count);
    table_set_histogram(table, row, first + HISTOGRAM_COLUMN, latencies);
}

#include "views/access_tally.h"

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

static struct histogram *latencies_of(const u64 *counters)
{
    return (struct histogram *)(uintptr_t)counters[ACCESS_LATENCIES];
}

static struct histogram *make_latencies(u64 *counters)
{
    if (!counters[ACCESS_LATENCIES])
        counters[ACCESS_LATENCIES] = (uintptr_t)NEW(struct histogram);
    return latencies_of(counters);
}

static void free_latencies(const u64 *counters)
{
    if (latencies_of(counters))
        histogram_free(latencies_of(counters));
    free(latencies_of(counters));
}

void count_latency(u64 *counters, u64 cycles)
{
    histogram_add(make_latencies(counters), cycles);
}

void combine_accesses(u64 *into, u64 *from, size_t count)
{
    if (latencies_of(into) && latencies_of(from)) {
        histogram_merge(latencies_of(into), latencies_of(from));
        free_latencies(from);
        from[ACCESS_LATENCIES] = 0;
    }
    /* At most one of the two pointers is left, so adding moves it. */
    for (size_t i = 0; i < count; i++)
        into[i] += from[i];
}

void access_tally_destroy(void *state)
{
    struct tally *tally = state;
    hashmap_each (slot, &tally->counters)
        free_latencies(slot + tally->counters.key_words);
    tally_destroy(tally);
}

void set_rate(struct table *table, size_t row, size_t first, const u64 *answers)
{
    u64 answered = answers[ANSWER_NO] + answers[ANSWER_YES];
    if (answered)
        table_set(table, row, first, answers[ANSWER_YES]);
    table_set_ratio(table, row, first + 1, answers[ANSWER_YES], answered);
}

void add_latency_columns(struct table *table)
{
    table_add_columns(table, latency_columns, LATENCY_COLUMNS);
}

void set_latencies(struct table *table, size_t row, size_t first, const u64 *counters)
{
    const struct histogram *latencies = latencies_of(counters);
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

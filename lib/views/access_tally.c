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

enum {
    BATCH = 32,
    WORDS_IN_CACHE_LINE = 8
};

/* A group is several cache lines in a large table, so samples wait until their misses overlap. */
struct access_tally {
    struct tally tally;
    size_t waiting;
    struct access_marks marks[BATCH];
    u64 keys[BATCH][MAX_GROUP_WORDS];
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

void *access_tally_new(const struct view_setup *setup, unsigned counter_count)
{
    struct access_tally *state = NEW(struct access_tally);
    tally_init(&state->tally, setup, grouping_words(&setup->grouping), counter_count);
    return state;
}

/* Histograms are two more pointers away, which are fetched a step at a time in the same way. */
static void add_latencies(struct histogram *const *histograms, const u64 *latencies, size_t count)
{
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(histograms[i]->buckets.items);
    for (size_t i = 0; i < count; i++)
        histogram_add(histograms[i], latencies[i]);
}

const struct tally *access_tally_settle(void *state)
{
    struct access_tally *batch = state;
    struct hashmap *map = &batch->tally.counters;
    size_t homes[BATCH], timed = 0, count = batch->waiting;
    struct histogram *histograms[BATCH];
    u64 latencies[BATCH];
    hashmap_reserve(map, count);
    for (size_t i = 0; i < count; i++) {
        homes[i] = hashmap_home(map, batch->keys[i], map->key_words, map->slot_words);
        for (size_t word = WORDS_IN_CACHE_LINE; word < map->slot_words; word += WORDS_IN_CACHE_LINE)
            __builtin_prefetch(map->slots + homes[i] * map->slot_words + word);
    }
    for (size_t i = 0; i < count; i++) {
        const struct access_marks *marks = &batch->marks[i];
        u64 *counters =
            hashmap_put_at(map, homes[i], batch->keys[i], map->key_words, map->slot_words);
        counters[ACCESS_SAMPLES]++;
        for (size_t mark = 0; mark < MAX_MARKS; mark++)
            counters[marks->counters[mark]] += marks->counters[mark] != 0;
        if (marks->has_latency) {
            histograms[timed] = make_latencies(counters);
            __builtin_prefetch(&histograms[timed]->buckets);
            latencies[timed++] = marks->latency;
        }
    }
    add_latencies(histograms, latencies, timed);
    batch->waiting = 0;
    return &batch->tally;
}

void access_tally_add(void *state, struct scan_worker *worker, const struct sample *sample,
                      struct access_marks marks)
{
    struct access_tally *batch = state;
    struct grouper *grouper = &batch->tally.grouper;
    struct place place = {0};
    if (grouper->keys & GROUP_KEYS_OF_CODE)
        place = locate_sample(&worker->locator, sample);
    grouper_key(grouper, worker, sample, place, batch->keys[batch->waiting]);
    batch->marks[batch->waiting++] = marks;
    if (batch->waiting == BATCH)
        access_tally_settle(batch);
}

void access_tally_merge(void *into, void *from)
{
    struct hashmap *map = &((struct tally *)into)->counters;
    hashmap_each (slot, &access_tally_settle(from)->counters) {
        u64 *counters = hashmap_put(map, slot), *other = slot + map->key_words;
        if (latencies_of(other))
            histogram_merge(make_latencies(counters), latencies_of(other));
        for (size_t i = 0; i < map->slot_words - map->key_words; i++)
            counters[i] += i == ACCESS_LATENCIES ? 0 : other[i];
    }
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

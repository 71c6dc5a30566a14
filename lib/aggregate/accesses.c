#include "aggregate/accesses.h"

#include "base/prefetch.h"

enum {
    BATCH = 32,
    WORDS_IN_CACHE_LINE = CACHE_LINE / sizeof(hash_word)
};

union access {
    struct memory_access memory;
    struct fetch_access fetch;
};

/* A group is several cache lines in a large table, so samples wait until their misses overlap. */
struct access_counter {
    struct groups groups;
    bool is_fetch;
    size_t waiting;
    union access accesses[BATCH];
    u64 keys[BATCH][MAX_GROUP_WORDS];
};

static void *create(const struct group_setup *setup, bool is_fetch)
{
    struct access_counter *counter = NEW(struct access_counter);
    groups_init(&counter->groups, setup, 0,
                is_fetch ? sizeof(struct fetch_counts) : sizeof(struct memory_counts));
    counter->is_fetch = is_fetch;
    return counter;
}

static void *create_memory(void *setup)
{
    return create(setup, false);
}

static void *create_fetch(void *setup)
{
    return create(setup, true);
}

static void count_memory(struct memory_counts *counts, const struct memory_access *access)
{
    counts->loads += access->load;
    counts->stores += access->store;
    counts->contended += is_contended(access);
    counts->l1_miss.counts[access->l1_miss]++;
    counts->tlb_miss.counts[access->tlb_miss]++;
    counts->tlb_walk.counts[access->tlb_walk]++;
    counts->levels[access->level]++;
}

static void count_fetch(struct fetch_counts *counts, const struct fetch_access *fetch)
{
    counts->completed.counts[fetch->completed]++;
    counts->cache_miss.counts[fetch->cache_miss]++;
    counts->op_cache_miss.counts[fetch->op_cache_miss]++;
    counts->l2_miss.counts[fetch->l2_miss]++;
    counts->l3_miss.counts[fetch->l3_miss]++;
    counts->tlb_miss.counts[fetch->tlb_miss]++;
    counts->tlb_walk.counts[fetch->tlb_walk]++;
}

static struct histogram *latencies_of(struct access_counts *counts)
{
    if (!counts->latencies)
        counts->latencies = NEW(struct histogram);
    return counts->latencies;
}

/* Histograms are two more pointers away, which are fetched a step at a time in the same way. */
static void add_latencies(struct histogram *const *histograms, const u64 *latencies, size_t count)
{
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(histograms[i]->buckets.items);
    for (size_t i = 0; i < count; i++)
        histogram_add(histograms[i], latencies[i]);
}

static void flush(void *state)
{
    struct access_counter *counter = state;
    struct hashmap *map = &counter->groups.table;
    size_t homes[BATCH], timed = 0, count = counter->waiting;
    struct histogram *histograms[BATCH];
    u64 latencies[BATCH];

    hashmap_reserve(map, count);
    for (size_t i = 0; i < count; i++) {
        homes[i] = hashmap_home(map, counter->keys[i], map->key_words, map->slot_words);
        for (size_t word = WORDS_IN_CACHE_LINE; word < map->slot_words; word += WORDS_IN_CACHE_LINE)
            __builtin_prefetch(map->slots + homes[i] * map->slot_words + word);
    }
    for (size_t i = 0; i < count; i++) {
        const union access *access = &counter->accesses[i];
        void *counts =
            hashmap_put_at(map, homes[i], counter->keys[i], map->key_words, map->slot_words);
        ((struct access_counts *)counts)->samples++;
        if (counter->is_fetch)
            count_fetch(counts, &access->fetch);
        else
            count_memory(counts, &access->memory);
        if (counter->is_fetch || access->memory.has_latency) {
            histograms[timed] = latencies_of(counts);
            __builtin_prefetch(&histograms[timed]->buckets);
            latencies[timed++] = counter->is_fetch ? access->fetch.latency : access->memory.latency;
        }
    }
    add_latencies(histograms, latencies, timed);
    counter->waiting = 0;
}

static void take(void *state, struct scan_worker *worker, const struct sample *sample)
{
    struct access_counter *counter = state;
    grouper_key(&counter->groups.grouper, worker, sample, counter->keys[counter->waiting]);
    if (counter->is_fetch)
        counter->accesses[counter->waiting].fetch = *sample->fetch;
    else if (sample->has & HAS_MEMORY)
        counter->accesses[counter->waiting].memory = *sample->memory;
    else
        counter->accesses[counter->waiting].memory = (struct memory_access){0};
    if (++counter->waiting == BATCH)
        flush(counter);
}

/* With -d, perf gives an address of 0 to the samples that have none. */
static void take_addressed(void *state, struct scan_worker *worker, const struct sample *sample)
{
    if ((sample->has & HAS_MEMORY) || sample->address)
        take(state, worker, sample);
}

static void merge(void *state, void *other)
{
    struct groups *into = state, *from = other;
    groups_each (key, from) {
        hash_word *sums = groups_put(into, key), *more = groups_value(from, key);
        const struct histogram *latencies = ((struct access_counts *)more)->latencies;
        if (latencies)
            histogram_merge(latencies_of((struct access_counts *)sums), latencies);
        for (size_t i = offsetof(struct access_counts, samples) / 8;
             i < from->table.slot_words - from->table.key_words; i++)
            sums[i] += more[i];
    }
}

static void destroy(void *state)
{
    struct groups *groups = state;
    groups_each (key, groups) {
        struct access_counts *counts = groups_value(groups, key);
        if (counts->latencies)
            histogram_free(counts->latencies);
        free(counts->latencies);
    }
    groups_free(groups);
    free(state);
}

const struct consumer_type memory_consumer = {
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_MEMORY,
    .create = create_memory,
    .take = take,
    .flush = flush,
    .merge = merge,
    .destroy = destroy,
};

const struct consumer_type data_consumer = {
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_MEMORY | HAS_ADDRESS,
    .create = create_memory,
    .take = take_addressed,
    .flush = flush,
    .merge = merge,
    .destroy = destroy,
};

const struct consumer_type fetch_consumer = {
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_FETCH,
    .create = create_fetch,
    .take = take,
    .flush = flush,
    .merge = merge,
    .destroy = destroy,
};

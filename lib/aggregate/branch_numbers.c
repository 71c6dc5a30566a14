#include "aggregate/branch_numbers.h"

#include "base/huge.h"

enum {
    MOST_BUCKET_BITS = 17,
    /* A tag has the event and the two modules. */
    TAG_MODULE_BITS = 13,
    TAG_EVENT_BITS = 32 - 2 * TAG_MODULE_BITS,
};

void branch_numbers_init(struct branch_numbers *numbers)
{
    /* It is held so briefly and so often that a waiter had better spin than sleep. */
    *numbers = (struct branch_numbers){PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP};
}

void branch_numbers_free(struct branch_numbers *numbers)
{
    pthread_mutex_destroy(&numbers->lock);
    map_free(&numbers->numbers);
    vec_free(&numbers->branches);
    vec_free(&numbers->events);
}

static u32 shared_number(struct branch_numbers *shared, struct pair_key key)
{
    pthread_mutex_lock(&shared->lock);
    u32 *slot = map_put(&shared->numbers, key);
    if (!*slot) {
        vec_push(&shared->branches, key);
        vec_push(&shared->events, (u16)pair_event(key));
        *slot = (u32)shared->branches.count;
    }
    u32 number = *slot;
    pthread_mutex_unlock(&shared->lock);
    return number;
}

static size_t size_of(unsigned bucket_bits)
{
    return sizeof(struct cache_bucket) << bucket_bits;
}

void number_cache_init(struct number_cache *cache, struct branch_numbers *shared, size_t bytes)
{
    *cache = (struct number_cache){shared, .bucket_bits = MOST_BUCKET_BITS};
    while (size_of(cache->bucket_bits) > MAX(bytes, LEAST_CACHE_BYTES))
        cache->bucket_bits--;
}

void number_cache_free(struct number_cache *cache)
{
    if (cache->buckets)
        huge_free(cache->buckets, size_of(cache->bucket_bits));
    map_free(&cache->others);
}

/* Its tag is 0 if the key does not fit. Offsets are signed, so that a kernel's addresses do. */
static ALWAYS_INLINE struct cache_entry entry_for(struct pair_key key)
{
    u32 from = pair_first(key).module, to = pair_second(key).module, event = pair_event(key);
    u64 excess = ((key.first + BIT(31)) | (key.second + BIT(31))) >> 32 |
                 (from | to) >> TAG_MODULE_BITS | event >> TAG_EVENT_BITS;
    u32 tag = (event << TAG_MODULE_BITS | from) << TAG_MODULE_BITS | to;
    return (struct cache_entry){(u32)key.first, (u32)key.second, excess ? 0 : tag};
}

static void number_by_map(struct number_cache *cache, const struct pair_key *keys, size_t count,
                          u32 *numbers)
{
    u32 *known[MAP_BATCH];
    map_put_batch(&cache->others, keys, count, known);
    for (size_t i = 0; i < count; i++) {
        if (UNLIKELY(!*known[i]))
            *known[i] = shared_number(cache->shared, keys[i]);
        numbers[i] = *known[i];
    }
}

/* A full bucket overflows into its neighbour, and only then is another entry thrown out. */
static u32 number_on_miss(struct number_cache *cache, struct cache_bucket *bucket,
                          const struct cache_entry *entry, struct pair_key key)
{
    struct cache_bucket *neighbour = &cache->buckets[(size_t)(bucket - cache->buckets) ^ 1];
    unsigned found = ways_holding(neighbour, entry);
    if (found)
        return neighbour->tallies[__builtin_ctz(found)].counts;
    unsigned vacant = free_ways(bucket);
    if (!vacant && (vacant = free_ways(neighbour)))
        bucket = neighbour;
    unsigned way = vacant ? (unsigned)__builtin_ctz(vacant) : cache->next_victim++ % CACHE_WAYS;
    bucket->ends[way] = (struct cache_ends){entry->from, entry->to};
    bucket->tallies[way] = (struct cache_tally){shared_number(cache->shared, key), entry->tag};
    return bucket->tallies[way].counts;
}

static void number_by_buckets(struct number_cache *cache, const struct pair_key *keys, size_t count,
                              u32 *numbers)
{
    struct cache_entry entries[MAP_BATCH];
    struct cache_bucket *homes[MAP_BATCH];
    struct pair_key others[MAP_BATCH];
    size_t other_count = 0;
    for (size_t i = 0; i < count; i++) {
        entries[i] = entry_for(keys[i]);
        homes[i] = &cache->buckets[cache_index(&entries[i], cache->bucket_bits)];
        __builtin_prefetch(homes[i]);
    }
    for (size_t i = 0; i < count; i++) {
        unsigned found = ways_holding(homes[i], &entries[i]);
        if (UNLIKELY(!entries[i].tag))
            others[other_count++] = keys[i];
        else
            numbers[i] = LIKELY(found) ? homes[i]->tallies[__builtin_ctz(found)].counts
                                       : number_on_miss(cache, homes[i], &entries[i], keys[i]);
    }
    if (LIKELY(!other_count))
        return;
    u32 other_numbers[MAP_BATCH];
    number_by_map(cache, others, other_count, other_numbers);
    for (size_t i = count; i-- && other_count;)
        if (!entries[i].tag)
            numbers[i] = other_numbers[--other_count];
}

void number_branches(struct number_cache *cache, const struct pair_key *keys, size_t count,
                     u32 *numbers)
{
    if (UNLIKELY(!cache->buckets) && (cache->asked += count) >= CACHE_WARM_UP)
        cache->buckets = huge_alloc(size_of(cache->bucket_bits));
    for (size_t first = 0; first < count; first += MAP_BATCH)
        (cache->buckets ? number_by_buckets : number_by_map)(
            cache, keys + first, MIN(count - first, MAP_BATCH), numbers + first);
}

#include "base/count_cache.h"

#include "base/huge.h"
#include "base/prefetch.h"

enum {
    MOST_BUCKET_BITS = 17,
    NEIGHBOURS = 4, /* the buckets in which a key may lie */
};

_Static_assert(CACHE_BATCH == 64, "a word has a bit for each entry of a batch");

static size_t size_of(unsigned bucket_bits, bool timed)
{
    return bucket_size(timed) << bucket_bits;
}

void count_cache_init(struct count_cache *cache, size_t bytes, bool timed, cache_spill *spill)
{
    unsigned bits = MOST_BUCKET_BITS;
    while (size_of(bits, timed) > MAX(bytes, LEAST_CACHE_BYTES))
        bits--;
    *cache = (struct count_cache){
        huge_alloc(size_of(bits, timed)),
        timed,
        bits,
        .spill = spill,
        .factors = {EIGHTFOLD(FROM_FACTOR), EIGHTFOLD(TO_FACTOR), EIGHTFOLD(TAG_FACTOR)},
        .index_shift = EIGHTFOLD(32 - bits),
        .one_execution = EIGHTFOLD(1 << CACHE_COUNT_BITS),
        .filling = cache->batches};
}

void count_cache_free(struct count_cache *cache)
{
    if (cache->buckets)
        huge_free(cache->buckets, size_of(cache->bucket_bits, cache->is_timed));
    cache->buckets = NULL;
}

/* The way holds the entry's key, or is free. Its counts are spilled before they can overflow. */
static ALWAYS_INLINE void count_in_way(struct count_cache *cache, struct cache_bucket *bucket,
                                       unsigned way, const struct cache_entry *entry)
{
    struct cache_entry held = entry_at(bucket, way, cache->is_timed);
    cache->used += !held.tag;
    if (UNLIKELY(held.counts >> 31)) {
        cache->spill(cache, &held);
        held = (struct cache_entry){0};
    }
    bucket->ends[way] = (struct cache_ends){entry->from, entry->to};
    bucket->tallies[way] = (struct cache_tally){held.counts + entry->counts, entry->tag};
    if (cache->is_timed)
        timings_of(bucket)[way] =
            (struct cache_timing){held.cycles + entry->cycles, held.timed + entry->timed};
}

static ALWAYS_INLINE bool count_in_bucket(struct count_cache *cache, struct cache_bucket *bucket,
                                          const struct cache_entry *entry)
{
    /* Ways fill in order, so the first that is free or equal is the one. */
    unsigned ways = free_ways(bucket) | ways_holding(bucket, entry);
    if (ways)
        count_in_way(cache, bucket, (unsigned)__builtin_ctz(ways), entry);
    return ways;
}

/* The plain way, which waits for memory. */
static void count_at_once(struct count_cache *cache, struct cache_entry entry)
{
    u32 index = cache_index(&entry, cache->bucket_bits);
    for (u32 neighbour = 0; neighbour < NEIGHBOURS; neighbour++)
        if (count_in_bucket(cache, bucket_at(cache->buckets, index ^ neighbour, cache->is_timed),
                            &entry))
            return;
    cache->spill(cache, &entry);
}

static ALWAYS_INLINE struct cache_entry entry_of(const struct cache_batch *batch, size_t at)
{
    return entry_from(batch->ends[at], batch->tallies[at], batch->timings[at]);
}

/*
 * Takes the entries whose bits are set. Those whose buckets are full move to the
 * start of the batch, to try a neighbour in its next turn. Returns how many these are.
 */
static ALWAYS_INLINE size_t count_misses(struct count_cache *cache, struct cache_batch *batch,
                                         u64 missed, bool timed)
{
    size_t kept = 0;
    for (; missed; missed &= missed - 1) {
        size_t at = (size_t)__builtin_ctzll(missed);
        const struct cache_entry entry = entry_of(batch, at);
        if (!entry.tag ||
            count_in_bucket(cache, (void *)(cache->buckets + batch->home[at]), &entry))
            continue;
        u32 index = cache_index(&entry, cache->bucket_bits);
        u32 neighbour = (batch->home[at] / (u32)bucket_size(timed) ^ index) + 1;
        if (neighbour < NEIGHBOURS)
            set_in_batch(batch, kept++, &entry, index ^ neighbour, timed);
        else
            cache->spill(cache, (struct cache_entry[]){entry});
    }
    return kept;
}

/*
 * Returns the ways that hold the key, of which there is one or none. `all_tallies` gathers the bits
 * of all that lie there.
 */
static WIDE_INLINE unsigned count_at_home(u8 *buckets, const struct cache_batch *batch, size_t at,
                                          wide_lanes *all_tallies, bool timed)
{
    struct cache_bucket *bucket = (void *)(buckets + batch->home[at]);
    wide_lanes tallies = load_lanes(bucket->tallies), tally = spread(batch->tallies + at);
    /* Only the upper halves tell, where the tags are. */
    wide_lanes found = (wide_lanes)(load_lanes(bucket->ends) == spread(batch->ends + at)) &
                       (wide_lanes)((wide_halves)tallies == (wide_halves)tally);
    tallies += found >> 32 & tally;
    store_lanes(bucket->tallies, tallies);
    *all_tallies |= tallies;
    if (timed) {
        wide_halves halves = (wide_halves)found;
        wide_lanes both = (wide_lanes)pick_lanes(halves, halves, 1, 1, 3, 3, 5, 5, 7, 7);
        store_lanes(timings_of(bucket),
                    load_lanes(timings_of(bucket)) + (both & spread(batch->timings + at)));
    }
    return wide_top_bits(found);
}

/*
 * A batch adds at most 64 to a count below 2^15, so nothing has overflowed yet, the cycles
 * included. Counting an empty entry spills the way.
 */
__attribute__((noinline)) static void spill_large_counts(struct count_cache *cache,
                                                         const struct cache_batch *batch)
{
    for (size_t at = 0; at < CACHE_BATCH; at++) {
        struct cache_bucket *bucket = (void *)(cache->buckets + batch->home[at]);
        for (unsigned way = 0; way < CACHE_WAYS; way++) {
            struct cache_entry held = entry_at(bucket, way, false);
            if (held.counts >> 31)
                count_in_way(cache, bucket, way,
                             &(struct cache_entry){held.from, held.to, held.tag});
        }
    }
}

static ALWAYS_INLINE struct cache_batch *waiting_batch(struct count_cache *cache)
{
    return &cache->batches[cache->filling == cache->batches];
}

static ALWAYS_INLINE void prefetch_bucket(const u8 *bucket, bool timed)
{
    __builtin_prefetch(bucket);
    if (timed)
        __builtin_prefetch(bucket + sizeof(struct cache_bucket));
}

/* The waiting batch, once it is counted but for its misses, becomes the one that is filled. */
static ALWAYS_INLINE void reuse_batch(struct count_cache *cache, u64 missed, bool timed)
{
    const struct cache_batch *full = cache->filling;
    struct cache_batch *batch = cache->filling = waiting_batch(cache);
    size_t kept = count_misses(cache, batch, missed, timed);
    memcpy(batch->ends + kept, full->ends + CACHE_BATCH, HALVES * sizeof *batch->ends);
    memcpy(batch->tallies + kept, full->tallies + CACHE_BATCH, HALVES * sizeof *batch->tallies);
    memcpy(batch->home + kept, full->home + CACHE_BATCH, HALVES * sizeof *batch->home);
    if (timed)
        memcpy(batch->timings + kept, full->timings + CACHE_BATCH, HALVES * sizeof *batch->timings);
    cache->queued += kept - CACHE_BATCH;
}

static WIDE_INLINE void retire_batch(struct count_cache *cache, bool timed)
{
    const struct cache_batch *batch = waiting_batch(cache), *next = cache->filling;
    u8 *buckets = cache->buckets;
    /* Misses wait for the end, because a jump that goes wrong would stop the prefetching. */
    u8 ways[CACHE_BATCH];
    wide_lanes all_tallies = {0};
    for (size_t first = 0; first < CACHE_BATCH; first += HALVES) {
#pragma GCC unroll 8
        for (size_t i = 0; i < HALVES; i++) {
            prefetch_bucket(buckets + next->home[first + i], timed);
            ways[first + i] = (u8)count_at_home(buckets, batch, first + i, &all_tallies, timed);
        }
    }
    if (UNLIKELY(wide_top_bits(all_tallies << 32)))
        spill_large_counts(cache, batch);
    reuse_batch(cache, zero_bytes(ways) | (u64)zero_bytes(ways + CACHE_BATCH / 2) << 32, timed);
}

WITH_WIDE_INSTRUCTIONS static void retire_widely(struct count_cache *cache)
{
    if (cache->is_timed)
        retire_batch(cache, true);
    else
        retire_batch(cache, false);
}

/* The same with the vectors that every machine has. */
static ALWAYS_INLINE void retire_plainly(struct count_cache *cache, bool timed)
{
    const struct cache_batch *batch = waiting_batch(cache), *next = cache->filling;
    u8 *buckets = cache->buckets;
    u64 missed = 0;
    lanes all_counts = {0};
    for (size_t at = 0; at < CACHE_BATCH; at++) {
        prefetch_bucket(buckets + next->home[at], timed);
        struct cache_bucket *bucket = (void *)(buckets + batch->home[at]);
        const struct cache_entry entry = entry_of(batch, at);
        lanes found = match_ways(bucket, &entry), more = found & entry.counts;
        all_counts |= one_of_each_pair(bucket->tallies, false) + more;
        add_to_pairs(bucket->tallies, more, (lanes){0});
        if (timed)
            add_to_pairs(timings_of(bucket), found & entry.cycles, found & entry.timed);
        missed |= (u64)!top_bits(found) << at;
    }
    if (UNLIKELY(top_bits(all_counts)))
        spill_large_counts(cache, batch);
    reuse_batch(cache, missed, timed);
}

void count_cache_retire(struct count_cache *cache)
{
    while (cache->queued >= CACHE_BATCH)
        if (has_wide_instructions())
            retire_widely(cache);
        else
            retire_plainly(cache, cache->is_timed);
}

static void count_batch_at_once(struct count_cache *cache, const struct cache_batch *batch,
                                size_t count)
{
    for (size_t at = 0; at < count; at++)
        if (batch->tallies[at].tag)
            count_at_once(cache, entry_of(batch, at));
}

void count_cache_settle(struct count_cache *cache)
{
    count_batch_at_once(cache, waiting_batch(cache), CACHE_BATCH);
    count_batch_at_once(cache, cache->filling, cache->queued);
}

void count_cache_grow(struct count_cache *cache, size_t bytes)
{
    if (size_of(cache->bucket_bits + 1, cache->is_timed) > bytes)
        return;
    count_cache_settle(cache);
    struct count_cache old = *cache;
    count_cache_init(cache, bytes, old.is_timed, old.spill);
    /* A hash's top bits choose the bucket, so this writes in order. */
    const size_t bytes_a_slot = size_of(cache->bucket_bits, old.is_timed) / count_cache_slots(&old);
    for (size_t slot = 0; slot < count_cache_slots(&old); slot++) {
        prefetch_ahead(cache->buckets + slot * bytes_a_slot, bytes_a_slot);
        struct cache_entry entry = count_cache_entry(&old, slot);
        if (entry.tag)
            count_at_once(cache, entry);
    }
    count_cache_free(&old);
}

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
    *cache = (struct count_cache){huge_alloc(size_of(bits, timed)), timed, bits, .spill = spill};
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
    bucket->from[way] = entry->from;
    bucket->to[way] = entry->to;
    bucket->tag[way] = entry->tag;
    bucket->counts[way] = held.counts + entry->counts;
    if (cache->is_timed) {
        timing_of(bucket)->cycles[way] = held.cycles + entry->cycles;
        timing_of(bucket)->timed[way] = held.timed + entry->timed;
    }
}

static ALWAYS_INLINE bool count_in_bucket(struct count_cache *cache, struct cache_bucket *bucket,
                                          const struct cache_entry *entry)
{
    /* Ways fill in order, so the first that is free or equal is the one. */
    unsigned ways = top_bits((lanes)(bucket->tag == 0) | ways_holding(bucket, entry));
    if (ways)
        count_in_way(cache, bucket, (unsigned)__builtin_ctz(ways), entry);
    return ways;
}

/* The plain way, which waits for memory. */
static void count_at_once(struct count_cache *cache, struct cache_entry entry)
{
    u32 index = CACHE_INDEX(cache, entry.from, entry.to, entry.tag);
    for (u32 neighbour = 0; neighbour < NEIGHBOURS; neighbour++)
        if (count_in_bucket(cache, bucket_at(cache->buckets, index ^ neighbour, cache->is_timed),
                            &entry))
            return;
    cache->spill(cache, &entry);
}

static ALWAYS_INLINE struct cache_entry entry_of(const struct cache_batch *batch, size_t at)
{
    return (struct cache_entry){batch->from[at],   batch->to[at],     batch->tag[at],
                                batch->counts[at], batch->cycles[at], batch->timed[at]};
}

/*
 * Takes the entries whose bits are set, from the top. Those whose buckets are full move to the
 * start of the batch, to try a neighbour in its next turn. Returns how many these are.
 */
static ALWAYS_INLINE size_t count_misses(struct count_cache *cache, struct cache_batch *batch,
                                         u64 missed, bool timed)
{
    size_t kept = 0;
    for (size_t at; missed; missed ^= BIT(CACHE_BATCH - 1 - at)) {
        at = (size_t)__builtin_clzll(missed);
        const struct cache_entry entry = entry_of(batch, at);
        if (!entry.tag ||
            count_in_bucket(cache, (void *)(cache->buckets + batch->home[at]), &entry))
            continue;
        u32 index = CACHE_INDEX(cache, entry.from, entry.to, entry.tag);
        u32 neighbour = (batch->home[at] / (u32)bucket_size(timed) ^ index) + 1;
        if (neighbour < NEIGHBOURS)
            set_in_batch(batch, kept++, &entry, index ^ neighbour, timed);
        else
            cache->spill(cache, (struct cache_entry[]){entry});
    }
    return kept;
}

/* False if the key is not at home. `all_counts` gathers the bits of the counts that lie there. */
static ALWAYS_INLINE bool count_at_home(u8 *buckets, const struct cache_batch *batch, size_t at,
                                        lanes *all_counts, bool timed)
{
    struct cache_bucket *bucket = (void *)(buckets + batch->home[at]);
    lanes found = ways_with(bucket, spread(batch->from + at), spread(batch->to + at),
                            spread(batch->tag + at));
    *all_counts |= bucket->counts += found & spread(batch->counts + at);
    if (timed) {
        timing_of(bucket)->cycles += found & spread(batch->cycles + at);
        timing_of(bucket)->timed += found & spread(batch->timed + at);
    }
    return top_bits(found);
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
        for (unsigned large = top_bits(bucket->counts); large; large &= large - 1) {
            unsigned way = (unsigned)__builtin_ctz(large);
            count_in_way(
                cache, bucket, way,
                &(struct cache_entry){bucket->from[way], bucket->to[way], bucket->tag[way]});
        }
    }
}

static ALWAYS_INLINE void carry_over(u32 *into, const u32 *from)
{
    memcpy(into, from + CACHE_BATCH, HALVES * sizeof *into);
}

static ALWAYS_INLINE void retire_batch(struct count_cache *cache, bool timed)
{
    const struct cache_batch *next = &cache->batches[cache->filling];
    struct cache_batch *batch = &cache->batches[cache->filling ^= 1];
    u8 *buckets = cache->buckets;
    /* Misses wait for the end, because a jump that goes wrong would stop the prefetching. */
    u64 missed = 0;
    lanes all_counts = {0};
    for (size_t first = 0; first < CACHE_BATCH; first += HALVES) {
#pragma GCC unroll 8
        for (size_t i = 0; i < HALVES; i++) {
            const u8 *ahead = buckets + next->home[first + i];
            __builtin_prefetch(ahead);
            if (timed)
                __builtin_prefetch(ahead + sizeof(struct cache_bucket));
            missed += missed + !count_at_home(buckets, batch, first + i, &all_counts, timed);
        }
    }
    if (UNLIKELY(top_bits(all_counts)))
        spill_large_counts(cache, batch);
    size_t kept = count_misses(cache, batch, missed, timed);
    carry_over(batch->from + kept, next->from);
    carry_over(batch->to + kept, next->to);
    carry_over(batch->tag + kept, next->tag);
    carry_over(batch->counts + kept, next->counts);
    carry_over(batch->cycles + kept, next->cycles);
    carry_over(batch->timed + kept, next->timed);
    carry_over(batch->home + kept, next->home);
    cache->queued += kept - CACHE_BATCH;
}

WITH_WIDE_INSTRUCTIONS static void retire_widely(struct count_cache *cache)
{
    if (cache->is_timed)
        retire_batch(cache, true);
    else
        retire_batch(cache, false);
}

void count_cache_retire(struct count_cache *cache)
{
    while (cache->queued >= CACHE_BATCH)
        if (has_wide_instructions())
            retire_widely(cache);
        else
            retire_batch(cache, cache->is_timed);
}

static void count_batch_at_once(struct count_cache *cache, const struct cache_batch *batch,
                                size_t count)
{
    for (size_t at = 0; at < count; at++)
        if (batch->tag[at])
            count_at_once(cache, entry_of(batch, at));
}

void count_cache_settle(struct count_cache *cache)
{
    count_batch_at_once(cache, &cache->batches[!cache->filling], CACHE_BATCH);
    count_batch_at_once(cache, &cache->batches[cache->filling], cache->queued);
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

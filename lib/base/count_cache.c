#include "base/count_cache.h"

#include "base/huge.h"

enum {
    MOST_BUCKET_BITS = 17,
    NEIGHBOURS = 4, /* the buckets in which a key may lie */
};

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
    for (size_t at = 0; at < CACHE_BATCH; at++)
        cache->batches[1].homes[at] = bucket_at(cache->buckets, 0, timed);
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
    struct cache_entry held = entry_at(cache, bucket, way);
    cache->used += !held.tag;
    if (UNLIKELY(held.counts & BIT(CACHE_COUNT_BITS - 1))) {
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

static struct cache_bucket *neighbour_of(const struct count_cache *cache,
                                         const struct cache_entry *entry, size_t neighbour)
{
    size_t home = cache_hash(entry->from, entry->to, entry->tag) >> (32 - cache->bucket_bits);
    return bucket_at(cache->buckets, home ^ neighbour, cache->is_timed);
}

static void count_near_home(struct count_cache *cache, const struct cache_entry *entry,
                            size_t neighbour)
{
    for (; neighbour < NEIGHBOURS; neighbour++)
        if (count_in_bucket(cache, neighbour_of(cache, entry, neighbour), entry))
            return;
    cache->spill(cache, entry);
}

static ALWAYS_INLINE struct cache_entry entry_of(const struct cache_batch *batch, size_t at)
{
    return (struct cache_entry){batch->ends[at].from,      batch->ends[at].to,
                                batch->tags[at].tag,       batch->tags[at].counts,
                                batch->timings[at].cycles, batch->timings[at].timed,
                                batch->homes[at]};
}

/* For a key that is new, or whose count is getting large, or whose bucket is full. */
__attribute__((noinline)) static void retire_slowly(struct count_cache *cache,
                                                    const struct cache_batch *batch, size_t at)
{
    const struct cache_entry own = entry_of(batch, at), *entry = &own;
    if (!entry->tag || count_in_bucket(cache, entry->home, entry))
        return;
    for (size_t neighbour = 1; neighbour < NEIGHBOURS - 1; neighbour++) {
        struct cache_bucket *bucket = neighbour_of(cache, entry, neighbour);
        __builtin_prefetch(bucket);
        __builtin_prefetch((u8 *)bucket + bucket_size(cache->is_timed) - 1);
    }
    struct cache_entry *detour = &cache->detours[cache->detour_count++ % CACHE_DETOURS];
    if (detour->tag)
        count_near_home(cache, detour, 1);
    *detour = *entry;
}

static ALWAYS_INLINE void retire_batch(struct count_cache *cache, bool timed)
{
    const struct cache_batch *next = &cache->batches[cache->filling];
    struct cache_batch *batch = &cache->batches[cache->filling ^= 1];
#pragma GCC unroll 4
    for (size_t at = 0; at < CACHE_BATCH; at++) {
        __builtin_prefetch(next->homes[at]);
        if (timed)
            __builtin_prefetch(timing_of(next->homes[at]));
        const struct cache_entry entry = entry_of(batch, at);
        struct cache_bucket *bucket = entry.home;
        lanes found = ways_holding(bucket, &entry), counts = bucket->counts;
        if (UNLIKELY(!top_bits(found & ~(counts << CACHE_COUNT_BITS)))) {
            retire_slowly(cache, batch, at);
            continue;
        }
        bucket->counts = counts + (found & entry.counts);
        if (timed) {
            timing_of(bucket)->cycles += found & entry.cycles;
            timing_of(bucket)->timed += found & entry.timed;
        }
    }
    /* Four entries may have run past the batch's end. */
    memcpy(batch->ends, next->ends + CACHE_BATCH, LANES * sizeof *batch->ends);
    memcpy(batch->tags, next->tags + CACHE_BATCH, LANES * sizeof *batch->tags);
    memcpy(batch->timings, next->timings + CACHE_BATCH, LANES * sizeof *batch->timings);
    memcpy(batch->homes, next->homes + CACHE_BATCH, LANES * sizeof(struct cache_bucket *));
    cache->queued -= CACHE_BATCH;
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
    if (has_wide_instructions())
        retire_widely(cache);
    else
        retire_batch(cache, cache->is_timed);
}

void count_cache_settle(struct count_cache *cache)
{
    for (size_t at = 0; at < CACHE_BATCH; at++)
        retire_slowly(cache, &cache->batches[!cache->filling], at);
    for (size_t at = 0; at < cache->queued; at++)
        retire_slowly(cache, &cache->batches[cache->filling], at);
    for (size_t i = 0; i < CACHE_DETOURS; i++)
        if (cache->detours[i].tag)
            count_near_home(cache, &cache->detours[i], 1);
}

void count_cache_grow(struct count_cache *cache, size_t bytes)
{
    if (size_of(cache->bucket_bits + 1, cache->is_timed) > bytes)
        return;
    count_cache_settle(cache);
    struct count_cache old = *cache;
    count_cache_init(cache, bytes, old.is_timed, old.spill);
    /* A hash's top bits choose the bucket, so this writes in order. */
    for (size_t slot = 0; slot < count_cache_slots(&old); slot++) {
        struct cache_entry entry = count_cache_entry(&old, slot);
        if (entry.tag)
            count_near_home(cache, &entry, 0);
    }
    count_cache_free(&old);
}

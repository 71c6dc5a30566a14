#include "base/count_cache.h"

#include "base/huge.h"
#include "base/prefetch.h"

enum {
    MOST_BUCKET_BITS = 17,
    NEIGHBOURS = 4, /* the buckets in which a key may lie */
};

static size_t size_of(unsigned bucket_bits, bool timed)
{
    return bucket_size(timed) << bucket_bits;
}

static void choose_loop(struct count_cache *cache);

void count_cache_init(struct count_cache *cache, size_t bytes, bool timed, cache_spill *spill)
{
    unsigned bits = MOST_BUCKET_BITS;
    while (size_of(bits, timed) > MAX(bytes, LEAST_CACHE_BYTES))
        bits--;
    *cache = (struct count_cache){huge_alloc(size_of(bits, timed)), timed, bits, .spill = spill,
                                  .filling = cache->batches};
    choose_loop(cache);
    repeat(&cache->from_factor, FROM_FACTOR);
    repeat(&cache->to_factor, TO_FACTOR);
    repeat(&cache->tag_factor, TAG_FACTOR);
    repeat(&cache->index_shift, 32 - bits);
    repeat(&cache->one_execution, 1 << CACHE_COUNT_BITS);
    repeat(&cache->probe_bias, PROBE_BIAS);
    for (size_t at = 0; at < CACHE_BATCH; at++)
        set_in_batch(&cache->batches[1], at, &(struct cache_entry){0}, 0, timed);
}

void count_cache_free(struct count_cache *cache)
{
    if (cache->buckets)
        huge_free(cache->buckets, size_of(cache->bucket_bits, cache->is_timed));
    cache->buckets = NULL;
}

/* The way holds the entry's key, or is free. Its counts are spilled before they can overflow. */
static ALWAYS_INLINE void count_in_way(struct count_cache *cache, struct cache_bucket *bucket,
                                       unsigned way, const struct cache_entry *entry, bool timed)
{
    struct cache_entry held = entry_at(bucket, way, timed);
    cache->used += !held.tag;
    if (UNLIKELY(held.counts + entry->counts >= LARGE_COUNTS)) {
        cache->spill(cache, (struct cache_entry[]){entry_at(bucket, way, timed)});
        held = (struct cache_entry){0};
    }
    bucket->ends[way] = (struct cache_ends){entry->from, entry->to};
    bucket->tallies[way] = (struct cache_tally){held.counts + entry->counts, entry->tag};
    if (timed)
        timings_of(bucket)[way] =
            (struct cache_timing){held.cycles + entry->cycles, held.timed + entry->timed};
}

static ALWAYS_INLINE bool count_in_bucket(struct count_cache *cache, struct cache_bucket *bucket,
                                          const struct cache_entry *entry, bool timed)
{
    /* Ways fill in order, so the first that is free or equal is the one. */
    unsigned ways = free_ways(bucket) | ways_holding(bucket, entry);
    if (ways)
        count_in_way(cache, bucket, (unsigned)__builtin_ctz(ways), entry, timed);
    return ways;
}

/* The plain way, which waits for memory. */
static void count_at_once(struct count_cache *cache, struct cache_entry entry)
{
    u32 index = cache_index(&entry, cache->bucket_bits);
    for (u32 neighbour = 0; neighbour < NEIGHBOURS; neighbour++)
        if (count_in_bucket(cache, bucket_at(cache->buckets, index ^ neighbour, cache->is_timed),
                            &entry, cache->is_timed))
            return;
    cache->spill(cache, &entry);
}

static ALWAYS_INLINE struct cache_entry entry_of(const struct cache_batch *batch, size_t at)
{
    struct cache_tally tally = {batch->probes[at].counts,
                                PROBE_BIAS - batch->probes[at].rest_of_tag};
    return entry_from(batch->ends[at], tally, batch->timings[at]);
}

/* Returns whether the entry's bucket was full, and it has moved to `spare` to try a neighbour. */
static ALWAYS_INLINE bool count_miss(struct count_cache *cache, struct cache_batch *batch,
                                     size_t at, size_t spare, bool timed)
{
    const struct cache_entry entry = entry_of(batch, at);
    if (!entry.tag ||
        count_in_bucket(cache, (void *)(cache->buckets + batch->home[at]), &entry, timed))
        return false;
    u32 index = cache_index(&entry, cache->bucket_bits);
    u32 neighbour = (batch->home[at] / (u32)bucket_size(timed) ^ index) + 1;
    if (neighbour < NEIGHBOURS)
        set_in_batch(batch, spare, &entry, index ^ neighbour, timed);
    else
        cache->spill(cache, (struct cache_entry[]){entry});
    return neighbour < NEIGHBOURS;
}

/* Takes the entries that found no way. Returns how many are kept, at the start of the batch. */
static ALWAYS_INLINE size_t count_misses(struct count_cache *cache, struct cache_batch *batch,
                                         const u8 *ways, bool timed)
{
    _Static_assert(CACHE_BATCH % BYTES_OF_A_MASK == 0, "a batch must be whole masks");
    size_t kept = 0;
    for (size_t first = 0; first < CACHE_BATCH; first += BYTES_OF_A_MASK)
        for (u64 missed = zero_bytes(ways + first); missed; missed &= missed - 1)
            kept += count_miss(cache, batch, first + (size_t)__builtin_ctzll(missed), kept, timed);
    return kept;
}

/* Counts the entry if a way has its key, and counts that can grow. Returns the way's bit. */
typedef u8 hit_counter(struct cache_bucket *bucket, const struct cache_batch *batch, size_t at,
                       bool timed);

static inline u8 count_hit_plainly(struct cache_bucket *bucket, const struct cache_batch *batch,
                                   size_t at, bool timed)
{
    const struct cache_entry entry = entry_of(batch, at);
    lanes counts = one_of_each_pair(bucket->tallies, false) + entry.counts,
          found = match_ways(bucket, &entry) & (lanes)(counts < LARGE_COUNTS);
    add_to_pairs(bucket->tallies, found & entry.counts, (lanes){0});
    if (timed)
        add_to_pairs(timings_of(bucket), found & entry.cycles, found & entry.timed);
    return (u8)top_bits(found);
}

#ifdef __x86_64__
AVX2_TARGET static inline u8 count_hit_avx2(struct cache_bucket *bucket,
                                            const struct cache_batch *batch, size_t at, bool timed)
{
    typedef i64 signed_lanes __attribute__((vector_size(sizeof(wide_lanes))));
    wide_lanes tallies = load_lanes(bucket->tallies), probe = spread(batch->probes + at);
    wide_lanes found = (wide_lanes)(load_lanes(bucket->ends) == spread(batch->ends + at)) &
                       (wide_lanes)((signed_lanes)(tallies + probe) < PROBE_LIMIT);
    store_lanes(bucket->tallies, tallies + (found >> 32 & probe));
    if (timed)
        store_lanes(timings_of(bucket),
                    load_lanes(timings_of(bucket)) + (found & spread(batch->timings + at)));
    return (u8)_mm256_movemask_pd((__m256d)found);
}

AVX512_TARGET static inline u8 count_hit_avx512(struct cache_bucket *bucket,
                                                const struct cache_batch *batch, size_t at,
                                                bool timed)
{
    enum {
        FIRST_OR_SECOND_BY_THIRD = 0xe4
    };
    __m256i tallies = (__m256i)load_lanes(bucket->tallies),
            sums = _mm256_add_epi64(tallies, (__m256i)spread(batch->probes + at));
    __mmask8 found =
        _mm256_mask_cmplt_epi64_mask(_mm256_cmpeq_epi64_mask((__m256i)spread(batch->ends + at),
                                                             (__m256i)load_lanes(bucket->ends)),
                                     sums, _mm256_set1_epi64x(PROBE_LIMIT));
    store_lanes(bucket->tallies, (wide_lanes)_mm256_mask_ternarylogic_epi64(
                                     tallies, found, sums, _mm256_set1_epi64x(~(i64)UINT32_MAX),
                                     FIRST_OR_SECOND_BY_THIRD));
    if (timed) {
        __m256i timings = (__m256i)load_lanes(timings_of(bucket));
        store_lanes(timings_of(bucket),
                    (wide_lanes)_mm256_mask_add_epi64(timings, found, timings,
                                                      (__m256i)spread(batch->timings + at)));
    }
    return found;
}
#endif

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
static ALWAYS_INLINE void reuse_batch(struct count_cache *cache, const u8 *ways, bool timed)
{
    const struct cache_batch *full = cache->filling;
    struct cache_batch *batch = cache->filling = waiting_batch(cache);
    size_t kept = count_misses(cache, batch, ways, timed);
    memcpy(batch->ends + kept, full->ends + CACHE_BATCH, MOST_HALVES * sizeof *batch->ends);
    memcpy(batch->probes + kept, full->probes + CACHE_BATCH, MOST_HALVES * sizeof *batch->probes);
    memcpy(batch->home + kept, full->home + CACHE_BATCH, MOST_HALVES * sizeof *batch->home);
    if (timed)
        memcpy(batch->timings + kept, full->timings + CACHE_BATCH,
               MOST_HALVES * sizeof *batch->timings);
    cache->queued += kept - CACHE_BATCH;
}

static ALWAYS_INLINE void retire_batch(struct count_cache *cache, hit_counter *count_hit,
                                       bool timed)
{
    const struct cache_batch *batch = waiting_batch(cache), *next = cache->filling;
    u8 *buckets = cache->buckets;
    /* Misses wait for the end, because a jump that goes wrong would stop the prefetching. */
    u8 ways[CACHE_BATCH];
#pragma GCC unroll 8
    for (size_t at = 0; at < CACHE_BATCH; at++) {
        prefetch_bucket(buckets + next->home[at], timed);
        ways[at] = count_hit((void *)(buckets + batch->home[at]), batch, at, timed);
    }
    reuse_batch(cache, ways, timed);
}

static ALWAYS_INLINE void retire(struct count_cache *cache, hit_counter *count_hit)
{
    do {
        if (cache->is_timed)
            retire_batch(cache, count_hit, true);
        else
            retire_batch(cache, count_hit, false);
    } while (UNLIKELY(cache->queued >= CACHE_BATCH));
}

__attribute__((flatten)) static void retire_plainly(struct count_cache *cache)
{
    retire(cache, count_hit_plainly);
}

#ifdef __x86_64__
WITH_AVX2 __attribute__((flatten)) static void retire_avx2(struct count_cache *cache)
{
    retire(cache, count_hit_avx2);
}

WITH_AVX512 __attribute__((flatten)) static void retire_avx512(struct count_cache *cache)
{
    retire(cache, count_hit_avx512);
}
#endif

static void choose_loop(struct count_cache *cache)
{
    cache->retire = retire_plainly;
#ifdef __x86_64__
    if (widest_vectors() >= VECTORS_AVX2)
        cache->retire = widest_vectors() == VECTORS_AVX2 ? retire_avx2 : retire_avx512;
#endif
}

static void count_batch_at_once(struct count_cache *cache, const struct cache_batch *batch,
                                size_t count)
{
    for (size_t at = 0; at < count; at++)
        if (entry_of(batch, at).tag)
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

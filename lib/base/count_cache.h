/*
 * Counting branches is the hottest loop of the program, and it waits for memory. This cache stands
 * in front of a hash table and holds a key with its count in 16 bytes, four to a cache line, so
 * that counting costs one prefetched line and no unpredictable jump. What it cannot hold it spills.
 */
#pragma once

#include "base/lanes.h"

enum {
    CACHE_WAYS = LANES,
    CACHE_BATCH = 64,  /* a batch is counted while the buckets of the next are fetched */
    CACHE_DETOURS = 8, /* an entry whose bucket is full waits for so many more of its kind */
    CACHE_COUNT_BITS = 16,
    /* Workers divide this among their caches of one kind, so that jobs add little memory. */
    CACHES_BYTES = 48 << 20,
    LEAST_CACHE_BYTES = 1 << 20,

    /* So many branches should go straight to the table, which spares a small input the cache. */
    CACHE_WARM_UP = 1 << 12,
};

struct cache_entry {
    u32 from, to, tag; /* the key; the tag is never 0 */
    u32 counts;        /* executions in the lower half, mispredicts in the upper */
    u32 cycles, timed; /* kept only by a timed cache */
    struct cache_bucket *home;
};

static inline u64 entry_count(const struct cache_entry *entry)
{
    return bits_of(entry->counts, 0, CACHE_COUNT_BITS);
}

static inline u64 entry_mispredicts(const struct cache_entry *entry)
{
    return entry->counts >> CACHE_COUNT_BITS;
}

struct cache_bucket {
    lanes from, to, tag, counts;
};

/* In a timed cache one follows each bucket, so that the two are on one page. */
struct cache_timing {
    lanes cycles, timed;
};

static ALWAYS_INLINE size_t bucket_size(bool timed)
{
    return sizeof(struct cache_bucket) + (timed ? sizeof(struct cache_timing) : 0);
}

static ALWAYS_INLINE struct cache_bucket *bucket_at(u8 *buckets, size_t index, bool timed)
{
    return (void *)(buckets + index * bucket_size(timed));
}

static ALWAYS_INLINE struct cache_timing *timing_of(struct cache_bucket *bucket)
{
    return (void *)(bucket + 1);
}

/* A word of each entry apiece, so that wide lanes can add four entries at once. */
struct cache_batch {
    struct {
        u32 from, to;
    } ends[CACHE_BATCH + LANES];
    struct {
        u32 tag, counts;
    } tags[CACHE_BATCH + LANES];
    struct {
        u32 cycles, timed;
    } timings[CACHE_BATCH + LANES];
    struct cache_bucket *homes[CACHE_BATCH + LANES];
};

struct count_cache;
/* A key may come more than once. */
typedef void cache_spill(struct count_cache *cache, const struct cache_entry *entry);

struct count_cache {
    u8 *buckets;
    bool is_timed;
    unsigned bucket_bits;
    size_t used;
    cache_spill *spill;
    /* The other batch starts full of entries that are all zero, and so add nothing. */
    unsigned filling;
    size_t queued;
    struct cache_batch batches[2];
    size_t detour_count;
    struct cache_entry detours[CACHE_DETOURS];
};

/* Takes at most `bytes`, or LEAST_CACHE_BYTES if that is more. */
void count_cache_init(struct count_cache *cache, size_t bytes, bool timed, cache_spill *spill);
void count_cache_free(struct count_cache *cache);

/* Moves the counts into a cache of at most `bytes`. */
void count_cache_grow(struct count_cache *cache, size_t bytes);

/* Call it once, at the end. What it holds can then be read, by slot; a free slot's tag is 0. */
void count_cache_settle(struct count_cache *cache);

static inline size_t count_cache_slots(const struct count_cache *cache)
{
    return (size_t)CACHE_WAYS << cache->bucket_bits;
}

static ALWAYS_INLINE struct cache_bucket *bucket_of_slot(const struct count_cache *cache,
                                                         size_t slot)
{
    return bucket_at(cache->buckets, slot / CACHE_WAYS, cache->is_timed);
}

static ALWAYS_INLINE struct cache_entry entry_at(const struct count_cache *cache,
                                                 struct cache_bucket *bucket, unsigned way)
{
    return (struct cache_entry){bucket->from[way],
                                bucket->to[way],
                                bucket->tag[way],
                                bucket->counts[way],
                                cache->is_timed ? timing_of(bucket)->cycles[way] : 0,
                                cache->is_timed ? timing_of(bucket)->timed[way] : 0};
}

static ALWAYS_INLINE struct cache_entry count_cache_entry(const struct count_cache *cache,
                                                          size_t slot)
{
    return entry_at(cache, bucket_of_slot(cache, slot), slot % CACHE_WAYS);
}

/* When a batch is full: counts the one before it, and starts to fill that. */
void count_cache_retire(struct count_cache *cache);

static ALWAYS_INLINE lanes ways_holding(const struct cache_bucket *bucket,
                                        const struct cache_entry *entry)
{
    return (lanes)((bucket->from == entry->from) & (bucket->to == entry->to) &
                   (bucket->tag == entry->tag));
}

#define FROM_FACTOR 0x9e3779b1U
#define TO_FACTOR 0x85ebca77U
#define TAG_FACTOR 0xc2b2ae3dU

/* Its top bits choose the bucket. */
static ALWAYS_INLINE u32 cache_hash(u32 from, u32 to, u32 tag)
{
    return from * FROM_FACTOR + to * TO_FACTOR + tag * TAG_FACTOR;
}

/* Counts one execution. `missed` is 0 or 1, `cycles` fits 16 bits and is 0 if unknown. */
static ALWAYS_INLINE void count_cache_put(struct count_cache *cache, u32 from, u32 to, u32 tag,
                                          u32 missed, u32 cycles, bool timed)
{
    struct cache_batch *batch = &cache->batches[cache->filling];
    size_t at = cache->queued++;
    batch->ends[at].from = from;
    batch->ends[at].to = to;
    batch->tags[at].tag = tag;
    batch->tags[at].counts = 1 | missed << CACHE_COUNT_BITS;
    batch->homes[at] =
        bucket_at(cache->buckets, cache_hash(from, to, tag) >> (32 - cache->bucket_bits), timed);
    if (timed) {
        batch->timings[at].cycles = cycles;
        batch->timings[at].timed = cycles != 0;
    }
    if (UNLIKELY(at + 1 >= CACHE_BATCH))
        count_cache_retire(cache);
}

/* Four executions. Each lane's value fits 32 bits. */
struct four_entries {
    wide_lanes from, to, tag, missed, cycles;
    wide_lanes is_counted; /* all ones, or zeros for a lane that only fills the vector */
};

static WIDE_INLINE void count_cache_put_four(struct count_cache *cache,
                                             const struct four_entries *four, bool timed)
{
    const wide_halves end_factors = {FROM_FACTOR, TO_FACTOR, FROM_FACTOR, TO_FACTOR,
                                     FROM_FACTOR, TO_FACTOR, FROM_FACTOR, TO_FACTOR};
    wide_lanes ends = four->from | four->to << 32;
    wide_lanes terms =
        (wide_lanes)((wide_halves)ends * end_factors + (wide_halves)four->tag * TAG_FACTOR);
    wide_lanes index = (terms + (terms << 32)) >> (64 - cache->bucket_bits);
    wide_lanes counts = (1 | four->missed << CACHE_COUNT_BITS) & four->is_counted;
    struct cache_batch *batch = &cache->batches[cache->filling];
    size_t at = cache->queued;
    wide_lanes homes = (uintptr_t)cache->buckets + index * bucket_size(timed);
    store_lanes(&batch->ends[at], ends);
    store_lanes(&batch->tags[at], four->tag | counts << 32);
    store_lanes(&batch->homes[at], homes);
    if (timed)
        store_lanes(&batch->timings[at],
                    (four->cycles | ((wide_lanes)(four->cycles != 0) & BIT(32))) &
                        four->is_counted);
    cache->queued = at + LANES;
    if (UNLIKELY(at + LANES >= CACHE_BATCH))
        count_cache_retire(cache);
}

/* The hardware's own prefetching stops at each page of the input. */
static ALWAYS_INLINE void prefetch_input(const void *at)
{
    __builtin_prefetch((const void *)((uintptr_t)at + 4096), 0, 0);
}

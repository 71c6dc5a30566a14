/*
 * Counting branches is the hottest loop of the program, and it waits for memory. This cache stands
 * in front of a hash table and holds a key with its count in 16 bytes, four to a cache line, so
 * that counting costs one prefetched line and no unpredictable jump. What it cannot hold it spills.
 */
#pragma once

#include "base/types.h"

/*
 * A loop around count_cache_put is shorter with AVX2 and BMI2. Compile it a second time as
 * a WITH_WIDE_INSTRUCTIONS function, and call that one if has_wide_instructions().
 */
#ifdef __x86_64__
#include <emmintrin.h>
#define WITH_WIDE_INSTRUCTIONS __attribute__((target("avx2,bmi2"), noinline))
#define has_wide_instructions() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
#else
#define WITH_WIDE_INSTRUCTIONS
#define has_wide_instructions() false
#endif

enum {
    CACHE_WAYS = 4,
    CACHE_QUEUE_SIZE = 64, /* an entry waits for this many more while its bucket is fetched */
    CACHE_COUNT_BITS = 16,
    /* Workers divide this among their caches of one kind, so that jobs add little memory. */
    CACHES_BYTES = 48 << 20,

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

typedef u32 lanes __attribute__((vector_size(CACHE_WAYS * sizeof(u32))));

/* A bit for each lane whose top bit is set. */
static ALWAYS_INLINE unsigned top_bits(lanes vector)
{
#ifdef __x86_64__
    return (unsigned)_mm_movemask_ps((__m128)vector);
#else
    return vector[0] >> 31 | vector[1] >> 31 << 1 | vector[2] >> 31 << 2 | vector[3] >> 31 << 3;
#endif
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

struct count_cache;
/* A key may come more than once. */
typedef void cache_spill(struct count_cache *cache, const struct cache_entry *entry);

struct count_cache {
    u8 *buckets;
    bool is_timed;
    unsigned bucket_bits;
    size_t used;
    cache_spill *spill;
    /* The queue starts full of entries that are all zero, and so add nothing to a free way. */
    struct cache_entry *next;
    struct cache_entry queue[CACHE_QUEUE_SIZE];
};

/* Takes at most `bytes`, and at least 1 MB. */
void count_cache_init(struct count_cache *cache, size_t bytes, bool timed, cache_spill *spill);
void count_cache_free(struct count_cache *cache);

/* Spills everything. Call it once, at the end. */
void count_cache_drain(struct count_cache *cache);

/* For a key that is new, or whose count is getting large, or whose bucket is full. */
void count_cache_put_slowly(struct count_cache *cache, const struct cache_entry *entry);

/*
 * What a loop keeps in registers, which the compiler may not do for members of the cache: as far as
 * it knows, each store to a bucket could change them.
 */
struct cache_feed {
    struct count_cache *cache;
    u8 *buckets;
    unsigned shift;
    struct cache_entry *next;
};

static ALWAYS_INLINE struct cache_feed cache_feed_begin(struct count_cache *cache)
{
    return (struct cache_feed){cache, cache->buckets, 64 - cache->bucket_bits, cache->next};
}

static ALWAYS_INLINE void cache_feed_end(const struct cache_feed *feed)
{
    feed->cache->next = feed->next;
}

static ALWAYS_INLINE lanes ways_holding(const struct cache_bucket *bucket,
                                        const struct cache_entry *entry)
{
    return (lanes)((bucket->from == entry->from) & (bucket->to == entry->to) &
                   (bucket->tag == entry->tag));
}

static ALWAYS_INLINE void cache_feed_retire(const struct cache_feed *feed,
                                            const struct cache_entry *entry, bool timed)
{
    struct cache_bucket *bucket = entry->home;
    lanes found = ways_holding(bucket, entry), counts = bucket->counts;
    if (UNLIKELY(!top_bits(found & ~(counts << CACHE_COUNT_BITS)))) {
        count_cache_put_slowly(feed->cache, entry);
        return;
    }
    bucket->counts = counts + (found & entry->counts);
    if (timed) {
        struct cache_timing *timing = timing_of(bucket);
        timing->cycles += found & entry->cycles;
        timing->timed += found & entry->timed;
    }
}

/* Its top bits choose the bucket. */
static ALWAYS_INLINE u64 cache_hash(u32 from, u32 to, u32 tag)
{
    return (((u64)to << 32 | from) + tag) * 0x9e3779b97f4a7c15;
}

/* Counts one execution. `missed` is 0 or 1, `cycles` fits 16 bits and is 0 if unknown. */
static ALWAYS_INLINE void count_cache_put(struct cache_feed *feed, u32 from, u32 to, u32 tag,
                                          u32 missed, u32 cycles, bool timed)
{
    struct cache_bucket *home =
        bucket_at(feed->buckets, cache_hash(from, to, tag) >> feed->shift, timed);
    struct cache_entry *slot = feed->next;
    __builtin_prefetch(home);
    cache_feed_retire(feed, slot, timed);
    slot->from = from;
    slot->to = to;
    slot->tag = tag;
    slot->home = home;
    slot->counts = 1 | missed << CACHE_COUNT_BITS;
    if (timed) {
        slot->cycles = cycles;
        slot->timed = cycles != 0;
        __builtin_prefetch(timing_of(home));
    }
    feed->next = slot == &feed->cache->queue[CACHE_QUEUE_SIZE - 1] ? feed->cache->queue : slot + 1;
}

/* The hardware's own prefetching stops at each page of the input. */
static ALWAYS_INLINE void prefetch_input(const void *at)
{
    __builtin_prefetch((const void *)((uintptr_t)at + 1536));
}

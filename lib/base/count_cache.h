/*
 * Counting branches is the hottest loop of the program, and it waits for memory. This cache stands
 * in front of a hash table and holds a key with its count in 16 bytes, four to a cache line, so
 * that counting costs one prefetched line and no unpredictable jump. What it cannot hold it spills.
 */
#pragma once

#include "base/types.h"

enum {
    CACHE_WAYS = 4,
    CACHE_QUEUE_SIZE = 64, /* an entry waits for this many more while its bucket is fetched */
    CACHE_COUNT_BITS = 16,
    MOST_SPILLED = 64,
    /* So many branches should go straight to the table, which spares a small input the cache. */
    CACHE_WARM_UP = 1 << 12,
};

struct cache_entry {
    u32 from, to, tag; /* the key; the tag is never 0 */
    u32 counts;        /* executions in the lower half, mispredicts in the upper */
    u32 cycles, timed; /* kept only by a timed cache */
    size_t home;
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
typedef i32 signed_lanes __attribute__((vector_size(sizeof(lanes))));
typedef u64 wide_lanes __attribute__((vector_size(sizeof(lanes))));

struct cache_bucket {
    lanes from, to, tag, counts;
};

struct cache_timing {
    lanes cycles, timed;
};

struct count_cache {
    struct cache_bucket *buckets;
    struct cache_timing *timings; /* beside the buckets, or NULL */
    unsigned bucket_bits;
    size_t used;
    /* Gets up to MOST_SPILLED entries. A key may come more than once. */
    void (*spill)(struct count_cache *cache, const struct cache_entry *entries, size_t count);
    size_t queued; /* ever */
    struct cache_entry queue[CACHE_QUEUE_SIZE];
};

/* Takes at most `bytes`, and at least 1 MB. Set `spill` afterwards. */
void count_cache_init(struct count_cache *cache, size_t bytes, bool timed);
void count_cache_free(struct count_cache *cache);

/* Spills everything. Call it once, at the end. */
void count_cache_drain(struct count_cache *cache);

/* For a key that is new, or whose count is getting large, or whose bucket is full. */
void count_cache_put_slowly(struct count_cache *cache, const struct cache_entry *entry);

static ALWAYS_INLINE void count_cache_retire(struct count_cache *cache,
                                             const struct cache_entry *entry, bool timed)
{
    struct cache_bucket *bucket = &cache->buckets[entry->home];
    signed_lanes has_room = (signed_lanes)(bucket->counts << CACHE_COUNT_BITS) >= 0;
    lanes found = (lanes)((bucket->from == entry->from) & (bucket->to == entry->to) &
                          (bucket->tag == entry->tag) & has_room);
    if (UNLIKELY(!(((wide_lanes)found)[0] | ((wide_lanes)found)[1]))) {
        count_cache_put_slowly(cache, entry);
        return;
    }
    bucket->counts += found & entry->counts;
    if (timed) {
        cache->timings[entry->home].cycles += found & entry->cycles;
        cache->timings[entry->home].timed += found & entry->timed;
    }
}

/*
 * Counts one execution. `missed` is 0 or 1, `cycles` fits 16 bits and is 0 if unknown, and `timed`
 * is a constant. *queued stands in for cache->queued during a loop, so that it stays in a register.
 */
static ALWAYS_INLINE void count_cache_put(struct count_cache *cache, size_t *queued, u32 from,
                                          u32 to, u32 tag, u32 missed, u32 cycles, bool timed)
{
    size_t home = (((u64)from << 32 | to) + tag) * 0x9e3779b97f4a7c15 >> (64 - cache->bucket_bits);
    struct cache_entry *slot = &cache->queue[(*queued)++ % CACHE_QUEUE_SIZE];
    if (LIKELY(slot->tag))
        count_cache_retire(cache, slot, timed);
    slot->from = from;
    slot->to = to;
    slot->tag = tag;
    slot->counts = 1 | missed << CACHE_COUNT_BITS;
    slot->home = home;
    __builtin_prefetch(&cache->buckets[home]);
    if (timed) {
        slot->cycles = cycles;
        slot->timed = cycles != 0;
        __builtin_prefetch(&cache->timings[home]);
    }
}

/* The hardware's own prefetching stops at each page of the input. */
static ALWAYS_INLINE void prefetch_input(const void *at)
{
    __builtin_prefetch((const void *)((uintptr_t)at + 1536));
}

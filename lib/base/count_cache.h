/*
 * Counting branches is the hottest loop of the program, and it waits for memory. This cache stands
 * in front of a hash table and holds a key with its count in 16 bytes, four to a cache line, so
 * that counting costs one prefetched line and no unpredictable jump. What it cannot hold it spills.
 */
#pragma once

#include "base/lanes.h"

enum {
    CACHE_WAYS = LANES,
    CACHE_BATCH = 64, /* a batch is counted while the buckets of the next are fetched */
    CACHE_COUNT_BITS = 16,
    /* Workers divide this among their caches of one kind, so that jobs add little memory. */
    CACHES_BYTES = 48 << 20,
    LEAST_CACHE_BYTES = 1 << 20,

    /* So many branches should go straight to the table, which spares a small input the cache. */
    CACHE_WARM_UP = 1 << 12,
};

struct cache_entry {
    u32 from, to, tag; /* the key; the tag is never 0 */
    u32 counts;        /* executions in the upper half, mispredicts in the lower */
    u32 cycles, timed; /* kept only by a timed cache */
};

static inline u64 entry_count(const struct cache_entry *entry)
{
    return entry->counts >> CACHE_COUNT_BITS;
}

static inline u64 entry_mispredicts(const struct cache_entry *entry)
{
    return bits_of(entry->counts, 0, CACHE_COUNT_BITS);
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

enum {
    BATCH_ROOM = CACHE_BATCH + HALVES /* the last eight entries may run past a batch's end */
};

struct cache_batch {
    u32 from[BATCH_ROOM], to[BATCH_ROOM], tag[BATCH_ROOM], counts[BATCH_ROOM];
    u32 cycles[BATCH_ROOM], timed[BATCH_ROOM];
    u32 home[BATCH_ROOM]; /* the offset in bytes of the bucket to try */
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

static ALWAYS_INLINE struct cache_entry entry_at(struct cache_bucket *bucket, unsigned way,
                                                 bool timed)
{
    return (struct cache_entry){bucket->from[way],
                                bucket->to[way],
                                bucket->tag[way],
                                bucket->counts[way],
                                timed ? timing_of(bucket)->cycles[way] : 0,
                                timed ? timing_of(bucket)->timed[way] : 0};
}

static ALWAYS_INLINE struct cache_entry count_cache_entry(const struct count_cache *cache,
                                                          size_t slot)
{
    return entry_at(bucket_of_slot(cache, slot), slot % CACHE_WAYS, cache->is_timed);
}

/* When a batch is full: counts the one before it, and starts to fill that. */
void count_cache_retire(struct count_cache *cache);

static ALWAYS_INLINE lanes ways_with(const struct cache_bucket *bucket, lanes from, lanes to,
                                     lanes tag)
{
    return (lanes)((bucket->from == from) & (bucket->to == to) & (bucket->tag == tag));
}

static ALWAYS_INLINE lanes ways_holding(const struct cache_bucket *bucket,
                                        const struct cache_entry *entry)
{
    return ways_with(bucket, spread(&entry->from), spread(&entry->to), spread(&entry->tag));
}

/* A key's bucket. A macro, since it takes vectors too. */
#define CACHE_INDEX(cache, from, to, tag)                                 \
    ((0x9e3779b1U * (from) + 0x85ebca77U * (to) + 0xc2b2ae3dU * (tag)) >> \
     (32 - (cache)->bucket_bits))

static ALWAYS_INLINE void set_in_batch(struct cache_batch *batch, size_t at,
                                       const struct cache_entry *entry, u32 index, bool timed)
{
    batch->from[at] = entry->from;
    batch->to[at] = entry->to;
    batch->tag[at] = entry->tag;
    batch->counts[at] = entry->counts;
    batch->home[at] = index * (u32)bucket_size(timed);
    if (timed) {
        batch->cycles[at] = entry->cycles;
        batch->timed[at] = entry->timed;
    }
}

/* Counts one execution. `missed` is 0 or 1, `cycles` fits 16 bits and is 0 if unknown. */
static ALWAYS_INLINE void count_cache_put(struct count_cache *cache, u32 from, u32 to, u32 tag,
                                          u32 missed, u32 cycles, bool timed)
{
    size_t at = cache->queued++;
    const struct cache_entry entry = {from,   to,         tag, 1 << CACHE_COUNT_BITS | missed,
                                      cycles, cycles != 0};
    set_in_batch(&cache->batches[cache->filling], at, &entry, CACHE_INDEX(cache, from, to, tag),
                 timed);
    if (UNLIKELY(at + 1 >= CACHE_BATCH))
        count_cache_retire(cache);
}

struct eight_executions {
    wide_halves from, to, tag, missed, cycles;
    wide_halves is_counted; /* all ones, or zeros for a lane whose key has been counted already */
};

static WIDE_INLINE void count_cache_put_eight(struct count_cache *cache,
                                              const struct eight_executions *eight, bool timed)
{
    struct cache_batch *batch = &cache->batches[cache->filling];
    size_t at = cache->queued;
    wide_halves index = CACHE_INDEX(cache, eight->from, eight->to, eight->tag);
    store_halves(batch->from + at, eight->from);
    store_halves(batch->to + at, eight->to);
    store_halves(batch->tag + at, eight->tag);
    store_halves(batch->counts + at, (1 << CACHE_COUNT_BITS | eight->missed) & eight->is_counted);
    store_halves(batch->home + at, index * (u32)bucket_size(timed));
    if (timed) {
        wide_halves cycles = eight->cycles & eight->is_counted;
        store_halves(batch->cycles + at, cycles);
        store_halves(batch->timed + at, -cycles >> 31);
    }
    cache->queued = at + HALVES;
    if (UNLIKELY(at + HALVES >= CACHE_BATCH))
        count_cache_retire(cache);
}

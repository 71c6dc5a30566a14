/*
 * Counting branches is the hottest loop of the program, and it waits for memory. This cache stands
 * in front of a hash table and holds a key with its count in 16 bytes, four to a cache line, so
 * that counting costs one prefetched line and no unpredictable jump. What it cannot hold it spills.
 */
#pragma once

#include "base/lanes.h"

enum {
    CACHE_WAYS = LANES,
    CACHE_BATCH = 128, /* a batch is counted while the buckets of the next are fetched */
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

/*
 * A way is two pairs of words, and a third in a timed cache. A core loads only two vectors a cycle,
 * and with pairs it takes four loads to count an entry, where single words take eight.
 */
struct cache_ends {
    u32 from, to;
};

struct cache_tally {
    u32 counts, tag;
};

struct cache_timing {
    u32 cycles, timed;
};

struct cache_bucket {
    struct cache_ends ends[CACHE_WAYS];
    struct cache_tally tallies[CACHE_WAYS];
};

static ALWAYS_INLINE size_t bucket_size(bool timed)
{
    return sizeof(struct cache_bucket) + (timed ? CACHE_WAYS * sizeof(struct cache_timing) : 0);
}

static ALWAYS_INLINE struct cache_bucket *bucket_at(u8 *buckets, size_t index, bool timed)
{
    return (void *)(buckets + index * bucket_size(timed));
}

/* They follow each bucket, so that the two are on one page. */
static ALWAYS_INLINE struct cache_timing *timings_of(struct cache_bucket *bucket)
{
    return (void *)(bucket + 1);
}

enum {
    BATCH_ROOM = CACHE_BATCH + MOST_HALVES /* the last vector may run past a batch's end */
};

/*
 * An entry's tally, with its tag taken from PROBE_BIAS. Added to a way's tally as one signed word,
 * it comes to less than PROBE_LIMIT only if the tags are equal and the new counts are not too
 * large.
 */
struct cache_probe {
    u32 counts, rest_of_tag;
};

#define PROBE_BIAS 0x80000000U
#define PROBE_LIMIT (INT64_MIN + LARGE_COUNTS)
#define LARGE_COUNTS 0x80000000U /* below this, nothing has overflowed, the cycles included */

struct cache_batch {
    struct cache_ends ends[BATCH_ROOM];
    struct cache_probe probes[BATCH_ROOM];
    struct cache_timing timings[BATCH_ROOM];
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
    /* When a batch is full: counts the one before it, and starts to fill that. */
    void (*retire)(struct count_cache *cache);
    struct repeated from_factor, to_factor, tag_factor, index_shift, one_execution, probe_bias;
    /* The other batch starts full of entries that are all zero, and so add nothing. */
    struct cache_batch batches[2], *filling;
    size_t queued;
};

/* Takes at most `bytes`, or LEAST_CACHE_BYTES if that is more. It must not be moved afterwards. */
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

static ALWAYS_INLINE struct cache_entry entry_from(struct cache_ends ends, struct cache_tally tally,
                                                   struct cache_timing timing)
{
    return (struct cache_entry){ends.from,    ends.to,       tally.tag,
                                tally.counts, timing.cycles, timing.timed};
}

static ALWAYS_INLINE struct cache_entry entry_at(struct cache_bucket *bucket, unsigned way,
                                                 bool timed)
{
    return entry_from(bucket->ends[way], bucket->tallies[way],
                      timed ? timings_of(bucket)[way] : (struct cache_timing){0});
}

static ALWAYS_INLINE struct cache_entry count_cache_entry(const struct count_cache *cache,
                                                          size_t slot)
{
    return entry_at(bucket_of_slot(cache, slot), slot % CACHE_WAYS, cache->is_timed);
}

static ALWAYS_INLINE lanes match_ways(const struct cache_bucket *bucket,
                                      const struct cache_entry *entry)
{
    return (lanes)((one_of_each_pair(bucket->ends, false) == entry->from) &
                   (one_of_each_pair(bucket->ends, true) == entry->to) &
                   (one_of_each_pair(bucket->tallies, true) == entry->tag));
}

/* These two give a bit for each way. */
static ALWAYS_INLINE unsigned ways_holding(const struct cache_bucket *bucket,
                                           const struct cache_entry *entry)
{
    return top_bits(match_ways(bucket, entry));
}

static ALWAYS_INLINE unsigned free_ways(const struct cache_bucket *bucket)
{
    return top_bits((lanes)(one_of_each_pair(bucket->tallies, true) == 0));
}

#define FROM_FACTOR 0x9e3779b1U
#define TO_FACTOR 0x85ebca77U
#define TAG_FACTOR 0xc2b2ae3dU

/* The bucket of the entry's key. */
static ALWAYS_INLINE u32 cache_index(const struct cache_entry *entry, unsigned bucket_bits)
{
    return (FROM_FACTOR * entry->from + TO_FACTOR * entry->to + TAG_FACTOR * entry->tag) >>
           (32 - bucket_bits);
}

static ALWAYS_INLINE void set_in_batch(struct cache_batch *batch, size_t at,
                                       const struct cache_entry *entry, u32 index, bool timed)
{
    batch->ends[at] = (struct cache_ends){entry->from, entry->to};
    batch->probes[at] = (struct cache_probe){entry->counts, PROBE_BIAS - entry->tag};
    batch->home[at] = index * (u32)bucket_size(timed);
    if (timed)
        batch->timings[at] = (struct cache_timing){entry->cycles, entry->timed};
}

/* Counts one execution. `missed` is 0 or 1, `cycles` fits 16 bits and is 0 if unknown. */
static ALWAYS_INLINE void count_cache_put(struct count_cache *cache, u32 from, u32 to, u32 tag,
                                          u32 missed, u32 cycles, bool timed)
{
    size_t at = cache->queued++;
    const struct cache_entry entry = {from,   to,         tag, 1 << CACHE_COUNT_BITS | missed,
                                      cycles, cycles != 0};
    set_in_batch(cache->filling, at, &entry, cache_index(&entry, cache->bucket_bits), timed);
    if (UNLIKELY(at + 1 >= CACHE_BATCH))
        cache->retire(cache);
}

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
    while (size_of(bits, timed) > MAX(bytes, HUGE_PAGE))
        bits--;
    *cache = (struct count_cache){huge_alloc(size_of(bits, timed)), timed, bits, .spill = spill};
    cache->next = cache->queue;
    for (size_t i = 0; i < CACHE_QUEUE_SIZE; i++)
        cache->queue[i].home = bucket_at(cache->buckets, 0, timed);
}

void count_cache_free(struct count_cache *cache)
{
    if (cache->buckets)
        huge_free(cache->buckets, size_of(cache->bucket_bits, cache->is_timed));
    cache->buckets = NULL;
}

static struct cache_entry entry_at(const struct count_cache *cache, struct cache_bucket *bucket,
                                   unsigned way)
{
    return (struct cache_entry){bucket->from[way],
                                bucket->to[way],
                                bucket->tag[way],
                                bucket->counts[way],
                                cache->is_timed ? timing_of(bucket)->cycles[way] : 0,
                                cache->is_timed ? timing_of(bucket)->timed[way] : 0};
}

/* The way holds the entry's key, or is free. Its counts are spilled before they can overflow. */
static void count_in_way(struct count_cache *cache, struct cache_bucket *bucket, unsigned way,
                         const struct cache_entry *entry)
{
    struct cache_entry held = entry_at(cache, bucket, way);
    cache->used += !held.tag;
    if (held.counts & BIT(CACHE_COUNT_BITS - 1)) {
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

void count_cache_put_slowly(struct count_cache *cache, const struct cache_entry *entry)
{
    if (!entry->tag)
        return;
    size_t home = cache_hash(entry->from, entry->to, entry->tag) >> (64 - cache->bucket_bits);
    for (size_t neighbour = 0; neighbour < NEIGHBOURS; neighbour++) {
        struct cache_bucket *bucket = bucket_at(cache->buckets, home ^ neighbour, cache->is_timed);
        /* Ways fill in order, so the first that is free or equal is the one. */
        unsigned ways = top_bits((lanes)(bucket->tag == 0) | ways_holding(bucket, entry));
        if (ways) {
            count_in_way(cache, bucket, (unsigned)__builtin_ctz(ways), entry);
            return;
        }
    }
    cache->spill(cache, entry);
}

void count_cache_drain(struct count_cache *cache)
{
    for (size_t i = 0; i < CACHE_QUEUE_SIZE; i++)
        count_cache_put_slowly(cache, &cache->queue[i]);
    for (size_t index = 0; index < BIT(cache->bucket_bits); index++) {
        struct cache_bucket *bucket = bucket_at(cache->buckets, index, cache->is_timed);
        unsigned used = top_bits((lanes)(bucket->tag != 0));
        for (unsigned way = 0; used >> way; way++) {
            struct cache_entry entry = entry_at(cache, bucket, way);
            cache->spill(cache, &entry);
        }
    }
}

/* Counting as many executions at once as a vector has halves. */
#pragma once

#include "base/count_cache.h"
#include "base/halves.h"

struct executions {
    wide_halves from, to, tag, missed, cycles;
};

static HALVES_INLINE void count_cache_put_widely(struct count_cache *cache,
                                                 const struct executions *all, bool timed)
{
    struct cache_batch *batch = cache->filling;
    size_t at = cache->queued;
    wide_halves index =
        (all_of(&cache->from_factor) * all->from + all_of(&cache->to_factor) * all->to +
         all_of(&cache->tag_factor) * all->tag) >>
        all_of(&cache->index_shift);
    store_pairs(batch->ends + at, all->from, all->to);
    store_pairs(batch->probes + at, all_of(&cache->one_execution) | all->missed,
                all_of(&cache->probe_bias) - all->tag);
    store_in_pair_order(batch->home + at, index * (u32)bucket_size(timed));
    if (timed)
        store_pairs(batch->timings + at, all->cycles, -all->cycles >> 31);
    cache->queued = at + HALVES;
    if (UNLIKELY(at + HALVES >= CACHE_BATCH))
        cache->retire(cache);
}

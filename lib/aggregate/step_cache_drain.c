/* Hands what a step cache holds to the step table, a partition at a time. */
#include "aggregate/step_cache_state.h"
#include "aggregate/step_keys.h"

enum {
    BLOCK_SLOTS = 1 << 14, /* they fit a core's own cache, with a copy */
};

/* The number of slots is a power of two, and fills more than half of the least size. */
_Static_assert(BLOCK_SLOTS * sizeof(struct cache_entry) <= LEAST_CACHE_BYTES / 2,
               "the smallest cache must be a whole number of blocks");

static ALWAYS_INLINE size_t entry_size(bool timed)
{
    return bucket_size(timed) / CACHE_WAYS;
}

static ALWAYS_INLINE u8 *block_at(const struct step_cache *cache, size_t block)
{
    return (u8 *)bucket_of_slot(&cache->counts, block * BLOCK_SLOTS);
}

/* In place, since fresh memory would cost more than the sorting. */
static ALWAYS_INLINE void sort_block(struct step_cache *cache, size_t block,
                                     struct cache_entry *used, bool timed)
{
    u8 *bytes = block_at(cache, block);
    size_t count = 0;
    for (size_t index = 0; index < BLOCK_SLOTS / CACHE_WAYS; index++) {
#pragma GCC unroll 4
        for (unsigned way = 0; way < CACHE_WAYS; way++) {
            /* A free way is overwritten, to save a jump. */
            used[count] = entry_at(bucket_at(bytes, index, timed), way, timed);
            count += used[count].tag != 0;
        }
    }
    u32 next[PARTITIONS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        next[step_partition(used[i].to) + 1]++;
    struct block_starts starts = {0};
    for (unsigned partition = 1; partition <= PARTITIONS; partition++)
        starts.at[partition] = (u16)(next[partition] += next[partition - 1]);
    vec_push(&cache->blocks, starts);
    for (size_t i = 0; i < count; i++)
        memcpy(bytes + next[step_partition(used[i].to)]++ * entry_size(timed), &used[i],
               entry_size(timed));
}

_Static_assert((int)NARROW_LENGTH_SHIFT == COMMON_STEP_BITS &&
                   (int)NARROW_LENGTH_BITS >= LENGTH_BITS,
               "below its scope, a tag must be the start of a narrow key");

#define NEVER_NARROW UINT64_MAX

static void pack_scopes(struct step_cache *cache)
{
    for (u32 number = 1; number <= map_count(&cache->scope_numbers); number++) {
        const struct scope *scope = &cache->scopes[number];
        /* A narrow offset's upper half repeats the sign of its lower half. */
        struct step step =
            step_of(cache, &(struct cache_entry){scope->from.upper_half, scope->to.upper_half,
                                                 number << SCOPE_SHIFT});
        struct narrow_key key;
        cache->packed_scopes[number] = make_narrow(&step, &key) ? key.packed : NEVER_NARROW;
    }
}

void step_cache_settle(struct step_cache *cache)
{
    count_cache_settle(&cache->counts);
    pack_scopes(cache);
    AUTO_FREE struct cache_entry *used = xreallocarray(NULL, BLOCK_SLOTS, sizeof *used);
    for (size_t block = 0; block < count_cache_slots(&cache->counts) / BLOCK_SLOTS; block++)
        if (cache->counts.is_timed)
            sort_block(cache, block, used, true);
        else
            sort_block(cache, block, used, false);
}

size_t step_cache_count(const struct step_cache *cache, unsigned partition)
{
    size_t count = 0;
    vec_each (starts, &cache->blocks)
        count += (size_t)(starts->at[partition + 1] - starts->at[partition]);
    return count;
}

/* As make_narrow, in a third of the instructions. */
static ALWAYS_INLINE bool narrow_key_of(const struct step_cache *cache,
                                        const struct cache_entry *entry, struct narrow_key *key)
{
    const struct scope *scope = &cache->scopes[entry->tag >> SCOPE_SHIFT];
    const u64 packed = cache->packed_scopes[entry->tag >> SCOPE_SHIFT];
    *key = (struct narrow_key){(i32)entry->from, (i32)entry->to,
                               packed | bits_of(entry->tag, 0, SCOPE_SHIFT)};
    return packed != NEVER_NARROW &&
           !(((entry->from ^ scope->from.upper_half) | (entry->to ^ scope->to.upper_half)) >> 31);
}

static ALWAYS_INLINE void drain(const struct step_cache *cache, struct step_sealer *shared,
                                bool timed)
{
    /* A copy, whose members stay in registers. */
    struct step_sealer sealer = *shared;
    const size_t size = entry_size(timed), count = cache->blocks.count;
    for (size_t block = 0; block < count; block++) {
        const u16 *at = &cache->blocks.items[block].at[sealer.partition];
        size_t next = MIN(block + 1, count - 1);
        const u8 *entries = block_at(cache, block) + at[0] * size,
                 *ahead =
                     block_at(cache, next) + cache->blocks.items[next].at[sealer.partition] * size;
        for (size_t offset = 0, end = (at[1] - at[0]) * size; offset < end; offset += size) {
            __builtin_prefetch((const void *)((uintptr_t)ahead + offset));
            struct cache_entry entry = {0};
            memcpy(&entry, entries + offset, size);
            struct narrow_key key;
            if (LIKELY(narrow_key_of(cache, &entry, &key)))
                step_sealer_add(&sealer, key, counts_of(&entry), timed);
            else
                queue_entry(cache, sealer.queues, (struct cache_entry[]){entry});
        }
    }
    *shared = sealer;
}

void step_cache_drain(const struct step_cache *cache, struct step_sealer *sealer)
{
    if (cache->counts.is_timed)
        drain(cache, sealer, true);
    else
        drain(cache, sealer, false);
}

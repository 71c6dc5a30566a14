#include "export/step_cache.h"

#include "base/count_cache.h"
#include "views/ranges.h"

enum {
    /* A tag has the step's narrow flags, its range's length, and a number for its narrow owner. */
    LENGTH_BITS = 10,
    OWNER_SHIFT = NARROW_FLAG_BITS + LENGTH_BITS,
    OWNERS = 1 << (32 - OWNER_SHIFT),
};

struct step_cache {
    struct count_cache counts;
    struct hashmap *spill_table;
    struct hashmap owner_numbers;
    u64 owners[OWNERS]; /* from 1 */
    u32 last_owner;
};

static void spill(struct count_cache *counts, const struct cache_entry *entries, size_t count)
{
    const struct step_cache *cache = CONTAINER_OF(counts, struct step_cache, counts);
    struct hashmap *map = cache->spill_table;
    u64 keys[MOST_SPILLED][NARROW_WORDS];
    size_t homes[MOST_SPILLED];
    hashmap_reserve(map, count);
    for (size_t i = 0; i < count; i++) {
        u32 tag = entries[i].tag;
        make_narrow_key(keys[i], cache->owners[tag >> OWNER_SHIFT],
                        (u32)bits_of(tag, 0, NARROW_FLAG_BITS), entries[i].from, entries[i].to,
                        bits_of(tag, NARROW_FLAG_BITS, LENGTH_BITS));
        homes[i] = hashmap_home(map, keys[i], NARROW_WORDS, map->slot_words);
    }
    for (size_t i = 0; i < count; i++) {
        u64 *counters = hashmap_put_at(map, homes[i], keys[i], NARROW_WORDS, map->slot_words);
        counters[STEP_COUNT] += entry_count(&entries[i]);
        counters[STEP_MISPREDICTS] += entry_mispredicts(&entries[i]);
        if (counts->timings) {
            counters[STEP_CYCLES] += entries[i].cycles;
            counters[STEP_TIMED] += entries[i].timed;
        }
    }
}

struct step_cache *step_cache_new(size_t bytes, bool timed, struct step_table *overflow)
{
    struct step_cache *cache = NEW(struct step_cache);
    count_cache_init(&cache->counts, bytes, timed);
    cache->counts.spill = spill;
    cache->spill_table = &overflow->narrow;
    hashmap_init(&cache->owner_numbers, 1, 1);
    return cache;
}

void step_cache_free(struct step_cache *cache)
{
    if (!cache)
        return;
    count_cache_free(&cache->counts);
    hashmap_free(&cache->owner_numbers);
    free(cache);
}

/* 0 once all numbers are taken. */
static u32 number_owner(struct step_cache *cache, u64 owner)
{
    if (cache->last_owner && cache->owners[cache->last_owner] == owner)
        return cache->last_owner;
    u64 *number = hashmap_put(&cache->owner_numbers, &owner);
    if (!*number && cache->owner_numbers.count < OWNERS) {
        *number = cache->owner_numbers.count;
        cache->owners[*number] = owner;
    }
    return cache->last_owner = (u32)*number;
}

/* The addresses around `address` that have narrow offsets, on its side of the kernel and never 0.
 */
static struct region narrow_part(const struct region *region, u64 address)
{
    u64 position = address + region->bias + BIT(31), half = address & BIT(63);
    if (position >> 32 || !address || address >= region->end ||
        region->module >> NARROW_MODULE_BITS)
        return (struct region){0};
    u64 before = MIN(address - MAX(region->start, MAX(half, 1)), position);
    u64 after = MIN((half ? region->end : MIN(region->end, BIT(63))) - address, BIT(32) - position);
    return (struct region){address - before, address + after, region->bias, region->module};
}

static ALWAYS_INLINE u32 add_run(struct step_cache *cache, struct region region, u32 owner,
                                 const struct branch_stack *stack, u32 begin, bool timed)
{
    const u64 size = region.end - region.start, known = stack->known_flags;
    const u32 history = stack_is_history(stack) ? STEP_HAS_RANGE : 0, count = stack->count;

    const struct branch *entries = stack->entries;
    u32 range = begin ? history : 0, i = begin;
    u64 end = range ? entries[begin - 1].from : 0;
    u32 cycles = range ? (u32)branch_cycles(branch_flags(stack, begin - 1)) : 0;
    if (range && (end - region.start >= size || !branch_was_executed(stack, begin - 1) ||
                  is_kernel_address(end ^ entries[begin - 1].to)))
        return begin;
    struct cache_feed feed = cache_feed_begin(&cache->counts);
    for (; i < count; i++) {
        struct branch branch = entries[i];
        prefetch_input(&entries[i]);
        u64 flags = branch.flags & known, length = range ? end - branch.to : 0;
        if (UNLIKELY(branch.from - region.start >= size || branch.to - region.start >= size ||
                     length >> LENGTH_BITS || branch_speculation(flags) == SPECULATION_WRONG_PATH))
            break;
        u32 from = (u32)(branch.from + region.bias), to = (u32)(branch.to + region.bias);
        u32 tag = step_flags(flags) | range | (u32)length << NARROW_FLAG_BITS | owner;
        count_cache_put(&feed, from, to, tag, flags & BRANCH_MISPREDICTED, cycles, timed);
        range = history;
        end = branch.from;
        cycles = history ? (u32)branch_cycles(flags) : 0;
    }
    cache_feed_end(&feed);
    return i;
}

WITH_WIDE_INSTRUCTIONS static u32 add_run_widely(struct step_cache *cache, struct region region,
                                                 u32 owner, const struct branch_stack *stack,
                                                 u32 begin)
{
    return cache->counts.timings ? add_run(cache, region, owner, stack, begin, true)
                                 : add_run(cache, region, owner, stack, begin, false);
}

u32 step_cache_add(struct step_cache *cache, const struct region *region,
                   const struct sample *sample, u32 begin)
{
    const struct branch_stack *stack = &sample->branches;
    struct region part = narrow_part(region, stack->entries[begin].to);
    u32 owner = part.end ? number_owner(cache, narrow_owner(sample->event, part.module)) : 0;
    if (!owner)
        return begin;
    return has_wide_instructions()
               ? add_run_widely(cache, part, owner << OWNER_SHIFT, stack, begin)
               : add_run(cache, part, owner << OWNER_SHIFT, stack, begin, cache->counts.timings);
}

void step_cache_drain(struct step_cache *cache, struct step_table *table)
{
    size_t used = cache->counts.used;
    /* Most of them are new for the first worker, and known for the others. */
    hashmap_reserve(&table->narrow, used - MIN(used, table->narrow.count));
    cache->spill_table = &table->narrow;
    count_cache_drain(&cache->counts);
}

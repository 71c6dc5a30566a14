#include "export/step_cache.h"

#include "base/huge.h"
#include "views/ranges.h"

enum {
    WAYS = 4,
    NEIGHBOURS = 4, /* the buckets in which a step may lie */
    MOST_BUCKET_BITS = 17,
    /* A tag has the step's narrow flags, its range's length, and a number for its narrow owner. */
    LENGTH_BITS = 10,
    OWNER_SHIFT = NARROW_FLAG_BITS + LENGTH_BITS,
    OWNERS = 1 << (32 - OWNER_SHIFT),
    /* A count has the mispredicts in its upper half, and goes to the table before it overflows. */
    COUNT_BITS = 16,
    /* A step waits for this many more while its bucket is fetched. */
    QUEUE_SIZE = 64,
    INPUT_LOOKAHEAD = 1536,
    DRAIN_BUCKETS = 16,
};

typedef u32 lanes __attribute__((vector_size(WAYS * sizeof(u32))));
typedef i32 signed_lanes __attribute__((vector_size(WAYS * sizeof(u32))));
typedef u64 wide_lanes __attribute__((vector_size(WAYS * sizeof(u32))));

/* A free way has tag 0. */
struct bucket {
    lanes from, to, tag, count;
};

struct timing {
    lanes cycles, timed;
};

struct entry {
    u32 from, to, tag, count;
    u32 cycles, timed;
    size_t home;
};

struct step_cache {
    struct step_table *overflow;
    unsigned bucket_bits;
    struct bucket *buckets;
    struct timing *timings; /* beside the buckets, or NULL */
    size_t used;
    struct entry queue[QUEUE_SIZE];
    size_t queued; /* ever */
    struct hashmap owner_numbers;
    u64 owners[OWNERS]; /* from 1 */
    u32 last_owner;
};

static size_t size_of(unsigned bucket_bits, bool timed)
{
    return (sizeof(struct bucket) + (timed ? sizeof(struct timing) : 0)) << bucket_bits;
}

struct step_cache *step_cache_new(size_t bytes, bool timed, struct step_table *overflow)
{
    struct step_cache *cache = NEW(struct step_cache);
    unsigned bits = MOST_BUCKET_BITS;
    while (size_of(bits, timed) > MAX(bytes, HUGE_PAGE))
        bits--;
    cache->overflow = overflow;
    cache->bucket_bits = bits;
    cache->buckets = huge_alloc(size_of(bits, timed));
    cache->timings = timed ? (void *)(cache->buckets + BIT(bits)) : NULL;
    hashmap_init(&cache->owner_numbers, 1, 1);
    return cache;
}

void step_cache_free(struct step_cache *cache)
{
    if (!cache)
        return;
    huge_free(cache->buckets, size_of(cache->bucket_bits, cache->timings));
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

static void key_of(const struct step_cache *cache, const struct entry *entry, u64 *key)
{
    make_narrow_key(key, cache->owners[entry->tag >> OWNER_SHIFT],
                    (u32)bits_of(entry->tag, 0, NARROW_FLAG_BITS), entry->from, entry->to,
                    bits_of(entry->tag, NARROW_FLAG_BITS, LENGTH_BITS));
}

static void add_counts(const struct step_cache *cache, u64 *counters, const struct entry *entry)
{
    counters[STEP_COUNT] += bits_of(entry->count, 0, COUNT_BITS);
    counters[STEP_MISPREDICTS] += entry->count >> COUNT_BITS;
    if (cache->timings) {
        counters[STEP_CYCLES] += entry->cycles;
        counters[STEP_TIMED] += entry->timed;
    }
}

static struct entry entry_at(const struct step_cache *cache, size_t index, unsigned way)
{
    const struct bucket *bucket = &cache->buckets[index];
    return (struct entry){bucket->from[way],
                          bucket->to[way],
                          bucket->tag[way],
                          bucket->count[way],
                          cache->timings ? cache->timings[index].cycles[way] : 0,
                          cache->timings ? cache->timings[index].timed[way] : 0};
}

/* Adds the entry to a way that holds it or is free, or empties the way into the entry if it is
 * full. */
static bool count_in_way(struct step_cache *cache, size_t index, unsigned way, struct entry *entry)
{
    struct entry held = entry_at(cache, index, way);
    cache->used += !held.tag;
    entry->count += held.count;
    entry->cycles += held.cycles;
    entry->timed += held.timed;
    bool fits = !(entry->count & BIT(COUNT_BITS - 1));
    struct bucket *bucket = &cache->buckets[index];
    bucket->from[way] = entry->from;
    bucket->to[way] = entry->to;
    bucket->tag[way] = entry->tag;
    bucket->count[way] = fits ? entry->count : 0;
    if (cache->timings) {
        cache->timings[index].cycles[way] = fits ? entry->cycles : 0;
        cache->timings[index].timed[way] = fits ? entry->timed : 0;
    }
    return fits;
}

/* For a step that is new, or whose count is getting large, or whose bucket is full. */
static __attribute__((noinline)) void count_slowly(struct step_cache *cache, struct entry entry)
{
    for (unsigned probe = 0; probe < NEIGHBOURS * WAYS; probe++) {
        size_t index = entry.home ^ probe / WAYS;
        unsigned way = probe % WAYS;
        const struct bucket *bucket = &cache->buckets[index];
        if (bucket->tag[way] && (bucket->tag[way] != entry.tag || bucket->from[way] != entry.from ||
                                 bucket->to[way] != entry.to))
            continue;
        if (count_in_way(cache, index, way, &entry))
            return;
        break;
    }
    u64 key[NARROW_WORDS];
    key_of(cache, &entry, key);
    add_counts(cache, hashmap_put(&cache->overflow->narrow, key), &entry);
}

static ALWAYS_INLINE void count_entry(struct step_cache *cache, const struct entry *entry,
                                      bool timed)
{
    struct bucket *bucket = &cache->buckets[entry->home];
    lanes found =
        (lanes)((bucket->from == entry->from) & (bucket->to == entry->to) &
                (bucket->tag == entry->tag) & ((signed_lanes)(bucket->count << COUNT_BITS) >= 0));
    if (UNLIKELY(!(((wide_lanes)found)[0] | ((wide_lanes)found)[1]))) {
        count_slowly(cache, *entry);
        return;
    }
    bucket->count += found & entry->count;
    if (timed) {
        cache->timings[entry->home].cycles += found & entry->cycles;
        cache->timings[entry->home].timed += found & entry->timed;
    }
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
    const unsigned shift = 64 - cache->bucket_bits;
    const struct branch *entries = stack->entries;
    u32 range = begin ? history : 0, i = begin;
    u64 end = range ? entries[begin - 1].from : 0;
    u32 cycles = range ? (u32)branch_cycles(branch_flags(stack, begin - 1)) : 0;
    if (range && (end - region.start >= size || !branch_was_executed(stack, begin - 1) ||
                  is_kernel_address(end ^ entries[begin - 1].to)))
        return begin;
    size_t queued = cache->queued;
    for (; i < count; i++) {
        struct branch branch = entries[i];
        __builtin_prefetch((const void *)((uintptr_t)&entries[i] + INPUT_LOOKAHEAD));
        u64 flags = branch.flags & known, length = range ? end - branch.to : 0;
        if (UNLIKELY(branch.from - region.start >= size || branch.to - region.start >= size ||
                     length >> LENGTH_BITS || branch_speculation(flags) == SPECULATION_WRONG_PATH))
            break;
        u32 from = (u32)(branch.from + region.bias), to = (u32)(branch.to + region.bias);
        u32 tag = step_flags(flags) | range | (u32)length << NARROW_FLAG_BITS | owner;
        size_t home = (((u64)from << 32 | to) + tag) * 0x9e3779b97f4a7c15 >> shift;
        struct entry *slot = &cache->queue[queued++ % QUEUE_SIZE];
        if (LIKELY(slot->tag))
            count_entry(cache, slot, timed);
        *slot = (struct entry){from,
                               to,
                               tag,
                               1 | (u32)(flags & BRANCH_MISPREDICTED) << COUNT_BITS,
                               timed ? cycles : 0,
                               timed && cycles,
                               home};
        __builtin_prefetch(&cache->buckets[home]);
        if (timed)
            __builtin_prefetch(&cache->timings[home]);
        range = history;
        end = branch.from;
        cycles = history ? (u32)branch_cycles(flags) : 0;
    }
    cache->queued = queued;
    return i;
}

u32 step_cache_add(struct step_cache *cache, const struct region *region,
                   const struct sample *sample, u32 begin)
{
    const struct branch_stack *stack = &sample->branches;
    struct region part = narrow_part(region, stack->entries[begin].to);
    u32 owner = part.end ? number_owner(cache, narrow_owner(sample->event, part.module)) : 0;
    if (!owner)
        return begin;
    return cache->timings ? add_run(cache, part, owner << OWNER_SHIFT, stack, begin, true)
                          : add_run(cache, part, owner << OWNER_SHIFT, stack, begin, false);
}

static void drain_buckets(const struct step_cache *cache, size_t first, struct hashmap *map)
{
    struct entry entries[DRAIN_BUCKETS * WAYS];
    u64 keys[DRAIN_BUCKETS * WAYS][NARROW_WORDS];
    size_t count = 0;
    for (unsigned i = 0; i < ARRAY_SIZE(entries); i++) {
        entries[count] = entry_at(cache, first + i / WAYS, i % WAYS);
        count += entries[count].count != 0;
    }
    hashmap_reserve(map, count);
    for (size_t i = 0; i < count; i++) {
        key_of(cache, &entries[i], keys[i]);
        entries[i].home = hashmap_home(map, keys[i], NARROW_WORDS, map->slot_words);
    }
    for (size_t i = 0; i < count; i++)
        add_counts(cache,
                   hashmap_put_at(map, entries[i].home, keys[i], NARROW_WORDS, map->slot_words),
                   &entries[i]);
}

void step_cache_drain(struct step_cache *cache, struct step_table *table)
{
    for (size_t i = 0; i < MIN(cache->queued, QUEUE_SIZE); i++)
        count_slowly(cache, cache->queue[i]);
    /* Most of them are new for the first worker, and known for the others. */
    hashmap_reserve(&table->narrow, cache->used - MIN(cache->used, table->narrow.count));
    for (size_t first = 0; first < BIT(cache->bucket_bits); first += DRAIN_BUCKETS)
        drain_buckets(cache, first, &table->narrow);
}

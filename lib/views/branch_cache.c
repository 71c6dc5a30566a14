#include "views/branch_cache.h"

#include "base/huge.h"

enum {
    WAYS = 4,
    NEIGHBOURS = 4, /* the buckets in which a branch may lie */
    BUCKET_BITS = 17,
    /* So many branches go straight to the table, which spares a small input the cache's 8 MB. */
    WARM_UP = 1 << 12,
    /* A tag has two window numbers where a branch's flags have its cycles. */
    WINDOW_BITS = 9,
    FROM_WINDOW_SHIFT = 2,
    TO_WINDOW_SHIFT = FROM_WINDOW_SHIFT + WINDOW_BITS,
    /* A count has the mispredicts in its upper half, and goes to the table before it overflows. */
    COUNT_BITS = 16,
    /* A branch waits for this many more while its bucket is fetched. */
    QUEUE_SIZE = 64,
    INPUT_LOOKAHEAD = 1536,
};

#define TYPE_FLAGS (UINT32_C(15) << BRANCH_TYPE_SHIFT | UINT32_C(15) << BRANCH_NEW_TYPE_SHIFT)

typedef u32 lanes __attribute__((vector_size(WAYS * sizeof(u32))));
typedef i32 signed_lanes __attribute__((vector_size(WAYS * sizeof(u32))));
typedef u64 wide_lanes __attribute__((vector_size(WAYS * sizeof(u32))));

/* The lower halves of the offsets, and a tag for the rest. A free way has tag 0. */
struct bucket {
    lanes from, to, tag, count;
};

/* Four gigabytes of one module, for one event. */
struct window {
    u32 event, module;
    u64 base;
};

/* Addresses that lie in one region and one window. */
struct stretch {
    u64 start, size;
    u32 bias;
    u32 window;
};

struct pending {
    struct bucket *bucket;
    u32 from, to, tag, count;
};

struct branch_cache {
    struct bucket *buckets;
    struct pending queue[QUEUE_SIZE];
    size_t queued; /* ever */
    u64 branches_seen;
    size_t used;
    struct hashmap window_numbers;
    struct window windows[1 << WINDOW_BITS]; /* from 1 */
    u32 last_window;
};

struct branch_cache *branch_cache_new(void)
{
    struct branch_cache *cache = NEW(struct branch_cache);
    hashmap_init(&cache->window_numbers, 2, 1);
    return cache;
}

void branch_cache_free(struct branch_cache *cache)
{
    if (cache->buckets)
        huge_free(cache->buckets, sizeof(struct bucket) << BUCKET_BITS);
    hashmap_free(&cache->window_numbers);
    free(cache);
}

/* 0 once all numbers are taken. */
static u32 number_window(struct branch_cache *cache, struct window window)
{
    if (!memcmp(&cache->windows[cache->last_window], &window, sizeof window) && cache->last_window)
        return cache->last_window;
    u64 *number = hashmap_put(&cache->window_numbers,
                              (u64[]){(u64)window.event << 32 | window.module, window.base});
    if (!*number && cache->window_numbers.count < ARRAY_SIZE(cache->windows)) {
        *number = cache->window_numbers.count;
        cache->windows[*number] = window;
    }
    return cache->last_window = (u32)*number;
}

/* Never holds address 0, so that padding takes the slow way. Empty if its window has no number. */
static struct stretch stretch_at(struct branch_cache *cache, struct locator *locator, u32 event,
                                 u64 address)
{
    const struct region *region = locate_region(locator, address);
    if (!address || address >= region->end)
        return (struct stretch){0};
    u64 offset = address + region->bias;
    u32 window = number_window(cache, (struct window){event, region->module, offset >> 32 << 32});
    u64 before = MIN(address - MAX(region->start, 1), (u32)offset);
    u64 after = MIN(region->end - address, BIT(32) - (u32)offset);
    return (struct stretch){address - before, window ? before + after : 0, (u32)region->bias,
                            window};
}

static void add_to_table(struct hashmap *table, struct locator *locator,
                         const struct sample *sample, u32 index)
{
    u64 flags = branch_flags(&sample->branches, index), key[BRANCH_KEY_WORDS];
    if (branch_is_padding(&sample->branches.entries[index]))
        return;
    locate_branch_key(key, locator, sample->event, &sample->branches.entries[index], flags);
    count_branches(hashmap_put(table, key), flags, 1, flags & BRANCH_MISPREDICTED);
}

static void key_of(const struct branch_cache *cache, const struct pending *entry, u64 *key)
{
    const struct window *from =
        &cache->windows[bits_of(entry->tag, FROM_WINDOW_SHIFT, WINDOW_BITS)];
    const struct window *to = &cache->windows[bits_of(entry->tag, TO_WINDOW_SHIFT, WINDOW_BITS)];
    make_branch_key(key, from->event, (struct place){from->module, from->base + entry->from},
                    (struct place){to->module, to->base + entry->to}, 0);
}

static void count_entry(u64 *counters, const struct pending *entry)
{
    count_branches(counters, entry->tag, bits_of(entry->count, 0, COUNT_BITS),
                   entry->count >> COUNT_BITS);
}

/* Finds the entry's way, or gives it a free one. WAYS if the bucket has neither. */
static unsigned claim_way(struct branch_cache *cache, struct bucket *bucket,
                          const struct pending *entry)
{
    for (unsigned way = 0; way < WAYS; way++) {
        if (!bucket->tag[way]) {
            bucket->from[way] = entry->from;
            bucket->to[way] = entry->to;
            bucket->tag[way] = entry->tag;
            cache->used++;
        }
        if (bucket->from[way] == entry->from && bucket->to[way] == entry->to &&
            bucket->tag[way] == entry->tag)
            return way;
    }
    return WAYS;
}

/* For a branch that is new, or whose count is getting large, or whose bucket is full. */
static __attribute__((noinline)) void count_slowly(struct branch_cache *cache,
                                                   struct hashmap *table, struct pending entry)
{
    size_t home = (size_t)(entry.bucket - cache->buckets);
    for (size_t neighbour = 0; neighbour < NEIGHBOURS; neighbour++) {
        struct bucket *bucket = &cache->buckets[home ^ neighbour];
        unsigned way = claim_way(cache, bucket, &entry);
        if (way == WAYS)
            continue;
        entry.count += bucket->count[way];
        bool fits = !(entry.count & BIT(COUNT_BITS - 1));
        bucket->count[way] = fits ? entry.count : 0;
        if (fits)
            return;
        break;
    }
    u64 key[BRANCH_KEY_WORDS];
    key_of(cache, &entry, key);
    count_entry(hashmap_put(table, key), &entry);
}

static ALWAYS_INLINE void count_pending(struct branch_cache *cache, struct hashmap *table,
                                        const struct pending *entry)
{
    struct bucket *bucket = entry->bucket;
    signed_lanes has_room = (signed_lanes)(bucket->count << COUNT_BITS) >= 0;
    signed_lanes found = (bucket->from == entry->from) & (bucket->to == entry->to) &
                         (bucket->tag == entry->tag) & has_room;
    if (LIKELY(((wide_lanes)found)[0] | ((wide_lanes)found)[1]))
        bucket->count += (lanes)found & entry->count;
    else
        count_slowly(cache, table, *entry);
}

static ALWAYS_INLINE bool holds(struct stretch stretch, u64 address)
{
    return address - stretch.start < stretch.size;
}

static void add_stack(struct branch_cache *cache, struct hashmap *table, struct locator *locator,
                      const struct sample *sample)
{
    size_t queued = cache->queued;
    struct bucket *buckets = cache->buckets;
    const struct branch *entries = sample->branches.entries;
    u64 known_flags = sample->branches.known_flags;
    struct stretch here = {0};
    for (u32 i = 0, count = sample->branches.count; i < count; i++) {
        struct branch branch = entries[i];
        __builtin_prefetch((const void *)((uintptr_t)&entries[i] + INPUT_LOOKAHEAD));
        /* Going back in time, a target is where the source before it was. */
        if (UNLIKELY(!holds(here, branch.to)))
            here = stretch_at(cache, locator, sample->event, branch.to);
        struct stretch target = here;
        if (UNLIKELY(!holds(here, branch.from)))
            here = stretch_at(cache, locator, sample->event, branch.from);
        if (UNLIKELY(!target.size || !here.size || (branch.flags & BRANCH_NOT_TAKEN))) {
            add_to_table(table, locator, sample, i);
            continue;
        }
        u32 flags = (u32)(branch.flags & known_flags), missed = flags & BRANCH_MISPREDICTED;
        u32 from = (u32)branch.from + here.bias, to = (u32)branch.to + target.bias;
        u32 tag = (flags & (TYPE_FLAGS | BRANCH_PREDICTED)) | missed << 1 |
                  here.window << FROM_WINDOW_SHIFT | target.window << TO_WINDOW_SHIFT;
        u64 hash = (((u64)from << 32 | to) + tag) * 0x9e3779b97f4a7c15;
        struct pending *slot = &cache->queue[queued++ % QUEUE_SIZE];
        if (LIKELY(slot->bucket))
            count_pending(cache, table, slot);
        *slot = (struct pending){&buckets[hash >> (64 - BUCKET_BITS)], from, to, tag,
                                 1 | missed << COUNT_BITS};
        __builtin_prefetch(slot->bucket);
    }
    cache->queued = queued;
}

void branch_cache_add(struct branch_cache *cache, struct hashmap *table, struct locator *locator,
                      const struct sample *sample)
{
    u32 count = sample->branches.count;
    locator_enter(locator, sample);
    if (UNLIKELY(cache->branches_seen < WARM_UP)) {
        cache->branches_seen += count;
        for (u32 i = 0; i < count; i++)
            add_to_table(table, locator, sample, i);
        return;
    }
    if (UNLIKELY(!cache->buckets))
        cache->buckets = huge_alloc(sizeof(struct bucket) << BUCKET_BITS);
    add_stack(cache, table, locator, sample);
}

void branch_cache_drain(struct branch_cache *cache, struct hashmap *table)
{
    if (!cache->buckets)
        return;
    for (size_t i = 0; i < MIN(cache->queued, QUEUE_SIZE); i++)
        count_pending(cache, table, &cache->queue[i]);
    /* Most of them are new the first time, and known after that. */
    hashmap_reserve(table, cache->used - MIN(cache->used, table->count));
    const struct bucket *bucket = cache->buckets, *end = bucket + BIT(BUCKET_BITS);
    while (bucket < end) {
        struct pending entries[KEY_BATCH];
        struct key_batch batch;
        for (batch.count = 0; bucket < end && batch.count + WAYS <= KEY_BATCH; bucket++) {
            for (unsigned way = 0; way < WAYS; way++) {
                entries[batch.count] = (struct pending){NULL, bucket->from[way], bucket->to[way],
                                                        bucket->tag[way], bucket->count[way]};
                batch.count += bucket->tag[way] != 0;
            }
        }
        for (size_t i = 0; i < batch.count; i++)
            key_of(cache, &entries[i], batch.keys[i]);
        put_key_batch(table, &batch, BRANCH_COUNTERS);
        for (size_t i = 0; i < batch.count; i++)
            count_entry(batch.counters[i], &entries[i]);
    }
}

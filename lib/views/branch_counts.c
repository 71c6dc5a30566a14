#include "views/branch_counts.h"

#include "base/count_cache.h"
#include "views/ranges.h"

enum {
    CACHES_BYTES = 64 << 20, /* for all workers */
    /* A cache tag has two window numbers where a branch's flags have its cycles. */
    WINDOW_BITS = 9,
    FROM_WINDOW_SHIFT = 2,
    TO_WINDOW_SHIFT = FROM_WINDOW_SHIFT + WINDOW_BITS,
};

#define TYPE_FLAGS (UINT32_C(15) << BRANCH_TYPE_SHIFT | UINT32_C(15) << BRANCH_NEW_TYPE_SHIFT)

_Static_assert((int)MOST_SPILLED <= (int)KEY_BATCH, "a spill is one batch");

/* Four gigabytes of one module, for one event. The cache holds the lower halves of offsets. */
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

struct branch_counts {
    struct tally tally;
    bool timed;
    u64 branches_seen;
    struct count_cache cache;
    struct hashmap *spill_table;
    struct hashmap window_numbers;
    struct window windows[1 << WINDOW_BITS]; /* from 1 */
    u32 last_window;
};

void *branch_counts_new(const struct view_setup *setup, bool timed)
{
    struct branch_counts *state = NEW(struct branch_counts);
    tally_init(&state->tally, setup, BRANCH_KEY_WORDS,
               timed ? BRANCH_COUNTERS : UNTIMED_BRANCH_COUNTERS);
    hashmap_init(&state->window_numbers, 2, 1);
    state->timed = timed;
    state->spill_table = &state->tally.counters;
    return state;
}

void branch_counts_destroy(void *opaque)
{
    struct branch_counts *state = opaque;
    count_cache_free(&state->cache);
    hashmap_free(&state->window_numbers);
    tally_destroy(state);
}

static void count(u64 *counters, u64 flags, u64 times, u64 mispredicts)
{
    counters[BRANCH_COUNT] += times;
    counters[BRANCH_MISPREDICTS] += mispredicts;
    counters[BRANCH_TRAITS] |= branch_traits(flags);
}

static void count_cycles(u64 *counters, u64 flags, u64 cycles, u64 timed)
{
    counters[BRANCH_TIMED + (flags & BRANCH_MISPREDICTED)] += timed;
    counters[BRANCH_CYCLES + (flags & BRANCH_MISPREDICTED)] += cycles;
}

static void spill(struct count_cache *cache, const struct cache_entry *entries, size_t entry_total)
{
    struct branch_counts *state = CONTAINER_OF(cache, struct branch_counts, cache);
    struct key_batch batch;
    for (batch.count = 0; batch.count < entry_total; batch.count++) {
        const struct cache_entry *entry = &entries[batch.count];
        const struct window *from =
            &state->windows[bits_of(entry->tag, FROM_WINDOW_SHIFT, WINDOW_BITS)];
        const struct window *to =
            &state->windows[bits_of(entry->tag, TO_WINDOW_SHIFT, WINDOW_BITS)];
        make_branch_key(batch.keys[batch.count], from->event,
                        (struct place){from->module, from->base + entry->from},
                        (struct place){to->module, to->base + entry->to}, 0);
    }
    put_key_batch(state->spill_table, &batch, state->spill_table->slot_words - BRANCH_KEY_WORDS);
    for (size_t i = 0; i < entry_total; i++) {
        count(batch.counters[i], entries[i].tag, entry_count(&entries[i]),
              entry_mispredicts(&entries[i]));
        if (state->timed)
            count_cycles(batch.counters[i], entries[i].tag, entries[i].cycles, entries[i].timed);
    }
}

/* 0 once all numbers are taken. */
static u32 number_window(struct branch_counts *state, struct window window)
{
    const struct window *last = &state->windows[state->last_window];
    if (state->last_window && last->event == window.event && last->module == window.module &&
        last->base == window.base)
        return state->last_window;
    u64 *number = hashmap_put(&state->window_numbers,
                              (u64[]){(u64)window.event << 32 | window.module, window.base});
    if (!*number && state->window_numbers.count < ARRAY_SIZE(state->windows)) {
        *number = state->window_numbers.count;
        state->windows[*number] = window;
    }
    return state->last_window = (u32)*number;
}

/* Never holds address 0, so that padding takes the slow way. Empty if its window has no number. */
static struct stretch stretch_at(struct branch_counts *state, struct locator *locator, u32 event,
                                 u64 address)
{
    u64 offset = locate(locator, address).offset;
    const struct region *region = &locator->last;
    if (!address || address >= region->end)
        return (struct stretch){0};
    u32 window = number_window(state, (struct window){event, region->module, offset >> 32 << 32});
    u64 before = MIN(address - MAX(region->start, 1), (u32)offset);
    u64 after = MIN(region->end - address, BIT(32) - (u32)offset);
    return (struct stretch){address - before, window ? before + after : 0, (u32)region->bias,
                            window};
}

static ALWAYS_INLINE bool holds(struct stretch stretch, u64 address)
{
    return address - stretch.start < stretch.size;
}

static ALWAYS_INLINE u32 cycles_after(const struct branch_stack *stack, u32 index)
{
    return index && stack_is_history(stack) ? (u32)branch_cycles(branch_flags(stack, index - 1))
                                            : 0;
}

static void add_to_table(struct branch_counts *state, struct locator *locator,
                         const struct sample *sample, u32 index)
{
    const struct branch_stack *stack = &sample->branches;
    u64 flags = branch_flags(stack, index), cycles = cycles_after(stack, index),
        key[BRANCH_KEY_WORDS];
    if (branch_is_padding(&stack->entries[index]))
        return;
    locate_branch_key(key, locator, sample->event, &stack->entries[index], flags);
    u64 *counters = hashmap_put(&state->tally.counters, key);
    count(counters, flags, 1, flags & BRANCH_MISPREDICTED);
    if (state->timed)
        count_cycles(counters, flags, cycles, cycles != 0);
}

static ALWAYS_INLINE bool stays_within(struct stretch stretch, const struct branch *branch)
{
    return LIKELY(holds(stretch, branch->from) && holds(stretch, branch->to) &&
                  !(branch->flags & BRANCH_NOT_TAKEN));
}

static ALWAYS_INLINE void put_branch(struct cache_feed *feed, const struct branch_stack *stack,
                                     u32 index, struct stretch source, struct stretch target,
                                     bool timed)
{
    struct branch branch = stack->entries[index];
    prefetch_input(&stack->entries[index]);
    u32 flags = (u32)(branch.flags & stack->known_flags), missed = flags & BRANCH_MISPREDICTED;
    u32 windows = source.window << FROM_WINDOW_SHIFT | target.window << TO_WINDOW_SHIFT;
    /* Hits and misses share an entry, unless their cycles have to stay apart. */
    u32 tag = (flags & (TYPE_FLAGS | BRANCH_PREDICTED)) | (timed ? missed : missed << 1) | windows;
    count_cache_put(feed, (u32)branch.from + source.bias, (u32)branch.to + target.bias, tag, missed,
                    timed ? cycles_after(stack, index) : 0, timed);
}

static ALWAYS_INLINE void add_to_cache(struct branch_counts *state, struct locator *locator,
                                       const struct sample *sample, bool timed)
{
    const struct branch_stack stack = sample->branches;
    struct cache_feed feed = cache_feed_begin(&state->cache);
    for (u32 i = 0; i < stack.count;) {
        /* Going back in time, a target is where the source before it was. */
        struct stretch target = stretch_at(state, locator, sample->event, stack.entries[i].to),
                       source = target;
        if (!holds(target, stack.entries[i].from))
            source = stretch_at(state, locator, sample->event, stack.entries[i].from);
        if (!target.size || !source.size || (stack.entries[i].flags & BRANCH_NOT_TAKEN)) {
            add_to_table(state, locator, sample, i++);
            continue;
        }
        put_branch(&feed, &stack, i++, source, target, timed);
        while (i < stack.count && stays_within(source, &stack.entries[i]))
            put_branch(&feed, &stack, i++, source, source, timed);
    }
    cache_feed_end(&feed);
}

WITH_WIDE_INSTRUCTIONS static void add_widely(struct branch_counts *state, struct locator *locator,
                                              const struct sample *sample)
{
    if (state->timed)
        add_to_cache(state, locator, sample, true);
    else
        add_to_cache(state, locator, sample, false);
}

static void add_stack(struct branch_counts *state, struct locator *locator,
                      const struct sample *sample)
{
    locator_enter(locator, sample);
    if (UNLIKELY(state->branches_seen < CACHE_WARM_UP)) {
        state->branches_seen += sample->branches.count;
        for (u32 i = 0; i < sample->branches.count; i++)
            add_to_table(state, locator, sample, i);
        return;
    }
    if (UNLIKELY(!state->cache.buckets)) {
        count_cache_init(&state->cache, CACHES_BYTES / state->tally.setup->jobs, state->timed);
        state->cache.spill = spill;
    }
    if (has_wide_instructions())
        add_widely(state, locator, sample);
    else
        add_to_cache(state, locator, sample, state->timed);
}

void branch_counts_add(void *opaque, struct scan_worker *worker, const struct sample *sample)
{
    struct branch_counts *state = opaque;
    if (sample->kind != KIND_EDGE) {
        add_stack(state, &worker->locator, sample);
    } else if (!sample->edge->is_range) {
        const struct edge *edge = sample->edge;
        u64 key[BRANCH_KEY_WORDS];
        make_branch_key(key, sample->event, edge->from, edge->to, edge->flags);
        count(hashmap_put(&state->tally.counters, key), edge->flags, edge->count,
              edge->mispredicts);
    }
}

static void drain(struct branch_counts *state, struct hashmap *table)
{
    if (!state->cache.buckets)
        return;
    /* Most of them are new for the first worker, and known for the others. */
    size_t expected = state->timed ? state->cache.used / 2 : state->cache.used;
    hashmap_reserve(table, expected - MIN(expected, table->count));
    state->spill_table = table;
    count_cache_drain(&state->cache);
    count_cache_free(&state->cache);
}

static void combine(u64 *into, u64 *from)
{
    into[BRANCH_COUNT] += from[BRANCH_COUNT];
    into[BRANCH_MISPREDICTS] += from[BRANCH_MISPREDICTS];
    into[BRANCH_TRAITS] |= from[BRANCH_TRAITS];
}

static void combine_timed(u64 *into, u64 *from)
{
    combine(into, from);
    for (size_t i = UNTIMED_BRANCH_COUNTERS; i < BRANCH_COUNTERS; i++)
        into[i] += from[i];
}

void branch_counts_merge(void *opaque, void *other)
{
    struct branch_counts *into = opaque, *from = other;
    hashmap_merge(&into->tally.counters, &from->tally.counters,
                  into->timed ? combine_timed : combine);
    drain(from, &into->tally.counters);
}

const struct tally *branch_counts_finish(void *opaque)
{
    struct branch_counts *state = opaque;
    drain(state, &state->tally.counters);
    return &state->tally;
}

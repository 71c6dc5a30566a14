#include "aggregate/step_cache.h"

#include "aggregate/step_keys.h"
#include "base/count_cache.h"
#include "base/huge.h"
#include "base/map.h"
#include "base/prefetch.h"
#include "model/ranges.h"

enum {
    /* A tag has the step's common flags, its range's length, and the number of its scope. */
    LENGTH_BITS = 10,
    SCOPE_SHIFT = COMMON_STEP_BITS + LENGTH_BITS,
    SCOPES = 1 << (32 - SCOPE_SHIFT),

    BLOCK_SLOTS = 1 << 14, /* they fit a core's own cache, with a copy */
};

#define RARE_FLAGS (BRANCH_NOT_TAKEN | UINT64_C(15) << BRANCH_NEW_TYPE_SHIFT)

/* Four gigabytes of a module. The cache holds only the lower halves of offsets. */
struct window {
    u32 module, upper_half;
};

struct scope {
    u64 event;
    struct window from, to;
};

/*
 * Addresses that lie in one region, one window and one aligned block of two gigabytes. So they are
 * on one side of the kernel's border, and their lower halves tell how far apart they are.
 */
struct stretch {
    u64 start, size;
    u32 bias;
    struct window window;
};

/* Where each partition's entries begin in a block, and where the last ends. */
struct block_starts {
    u16 at[PARTITIONS + 1];
};

struct step_cache {
    struct count_cache counts;
    size_t bytes; /* that it may grow to; 0 once it has */
    unsigned details;
    struct step_queues *queues;
    MAP(struct scope, u32) scope_numbers;
    struct scope scopes[SCOPES]; /* from 1 */
    u32 last_scope;
    /* Once it is settled, each block of slots holds its entries side by side, by partition. */
    VEC(struct block_starts) blocks;
};

static struct place place_in(struct window window, u32 lower_half)
{
    return (struct place){window.module, (u64)window.upper_half << 32 | lower_half};
}

static ALWAYS_INLINE struct step step_of(const struct step_cache *cache,
                                         const struct cache_entry *entry)
{
    const struct scope *scope = &cache->scopes[entry->tag >> SCOPE_SHIFT];
    u32 end = entry->to + (u32)bits_of(entry->tag, COMMON_STEP_BITS, LENGTH_BITS);
    return (struct step){(u32)scope->event, (u32)bits_of(entry->tag, 0, COMMON_STEP_BITS),
                         place_in(scope->from, entry->from), place_in(scope->to, entry->to),
                         place_in(scope->to, end)};
}

static ALWAYS_INLINE struct step_counts counts_of(const struct cache_entry *entry)
{
    return (struct step_counts){entry_count(entry), entry_mispredicts(entry), entry->cycles,
                                entry->timed};
}

static void spill(struct count_cache *counts, const struct cache_entry *entry)
{
    struct step_cache *cache = CONTAINER_OF(counts, struct step_cache, counts);
    struct step step = step_of(cache, entry);
    struct step_counts sums = counts_of(entry);
    step_queues_add(cache->queues, &step, &sums);
}

struct step_cache *step_cache_new(size_t bytes, unsigned details, struct step_queues *queues)
{
    struct step_cache *cache = NEW(struct step_cache);
    count_cache_init(&cache->counts, MIN(bytes, HUGE_PAGE), details & EDGES_CYCLES, spill);
    cache->bytes = bytes;
    cache->details = details;
    cache->queues = queues;
    return cache;
}

/* Clearing and draining the large cache would take a small program longer than its counting. */
static void grow(struct step_cache *cache)
{
    count_cache_grow(&cache->counts, cache->bytes);
    cache->bytes = 0;
}

void step_cache_free(struct step_cache *cache)
{
    if (!cache)
        return;
    count_cache_free(&cache->counts);
    map_free(&cache->scope_numbers);
    vec_free(&cache->blocks);
    free(cache);
}

static void look_up_scope(struct step_cache *cache, struct scope scope)
{
    u32 *number = map_get(&cache->scope_numbers, scope);
    if (!number && map_count(&cache->scope_numbers) + 1 < SCOPES) {
        number = map_put(&cache->scope_numbers, scope);
        *number = (u32)map_count(&cache->scope_numbers);
        cache->scopes[*number] = scope;
    }
    cache->last_scope = number ? *number : 0;
}

static ALWAYS_INLINE bool same_window(struct window a, struct window b)
{
    return a.module == b.module && a.upper_half == b.upper_half;
}

/* As it stands in a tag. 0 once all numbers are taken. */
static ALWAYS_INLINE u32 number_scope(struct step_cache *cache, u32 event, struct window from,
                                      struct window to)
{
    const struct scope *last = &cache->scopes[cache->last_scope];
    if (!cache->last_scope || last->event != event || !same_window(last->from, from) ||
        !same_window(last->to, to))
        look_up_scope(cache, (struct scope){event, from, to});
    return cache->last_scope << SCOPE_SHIFT;
}

/* Never holds address 0, so that padding takes the slow way. May be empty. */
static ALWAYS_INLINE struct stretch stretch_at(struct locator *locator, u64 address)
{
    u64 offset = locate(locator, address).offset, in_block = address % BIT(31);
    const struct region *region = &locator->last;
    if (!address || address >= region->end)
        return (struct stretch){0};
    u64 before = MIN(MIN(address - MAX(region->start, 1), in_block), (u32)offset);
    u64 after = MIN(MIN(region->end - address, BIT(31) - in_block), BIT(32) - (u32)offset);
    return (struct stretch){
        address - before, before + after, (u32)region->bias, {region->module, (u32)(offset >> 32)}};
}

static ALWAYS_INLINE bool holds(struct stretch stretch, u64 address)
{
    return address - stretch.start < stretch.size;
}

/* The loop's variables. The details are passed apart, so that as constants they fold away. */
struct run {
    struct count_cache *counts;
    const struct branch_stack *stack;
    const struct branch *entries;
    const struct machine *machine;
    u64 known_flags;

    u32 history; /* STEP_HAS_RANGE if the stack is one */
    /* Of the range that the next entry opens: */
    u32 range, cycles;
    u64 end;
};

/* For the entry after this one. */
static ALWAYS_INLINE void close_range_at(struct run *run, u32 index)
{
    run->range = run->history;
    run->end = run->entries[index].from;
    run->cycles =
        run->history ? (u32)branch_cycles(run->entries[index].flags & run->known_flags) : 0;
}

static ALWAYS_INLINE bool put_step(struct run *run, u32 index, u32 scope, u32 from_bias,
                                   u32 to_bias, unsigned details)
{
    const bool ranges = details & EDGES_RANGES, timed = details & EDGES_CYCLES;
    struct branch branch = run->entries[index];
    prefetch_ahead(&run->entries[index], sizeof branch);
    u64 flags = branch.flags & run->known_flags,
        length = ranges && run->range ? run->end - branch.to : 0;
    if (UNLIKELY((flags & RARE_FLAGS) || length >> LENGTH_BITS ||
                 ((ranges || timed) && branch_speculation(flags) == SPECULATION_WRONG_PATH)))
        return false;

    u32 missed = flags & BRANCH_MISPREDICTED, tag = scope | common_step_flags(flags);
    if (ranges)
        tag |= run->range | (u32)length << COMMON_STEP_BITS;
    if (details & EDGES_PENALTIES)
        tag |= missed * STEP_MISSED;
    if ((details & EDGES_EVIDENCE) && !branch_type(flags))
        tag |= weigh_evidence(run->stack, index, run->machine);
    count_cache_put(run->counts, (u32)branch.from + from_bias, (u32)branch.to + to_bias, tag,
                    missed, run->cycles, timed);

    close_range_at(run, index);
    return true;
}

/* Not zero in the lanes of addresses that lie outside. */
static WIDE_INLINE wide_halves outside(struct stretch stretch, struct halves addresses)
{
    wide_halves offset = addresses.lower - (u32)stretch.start;
    return (offset | ((u32)stretch.size - 1 - offset)) >> 31 |
           (addresses.upper ^ (u32)(stretch.start >> 32));
}

/*
 * The same for the entries from `i` on, of which there must be eight, while they lie in the
 * stretch. Returns the first that it did not count.
 */
static WIDE_INLINE u32 put_steps_widely(const struct run *run, u32 i, u32 scope,
                                        const struct stretch *within, unsigned details)
{
    const bool ranges = details & EDGES_RANGES, timed = details & EDGES_CYCLES;
    const u32 count = run->stack->count, history = run->history ? UINT32_MAX : 0;
    const u32 known = (u32)run->known_flags,
              rare_upper = (u32)((run->known_flags & RARE_FLAGS) >> 32);
    const struct stretch stretch = *within;
    const struct branch *all = run->entries;
    struct count_cache *counts = run->counts;
    for (u32 at; i < count; i = at + HALVES) {
        /* The last eight may overlap those before them. */
        at = MIN(i, count - HALVES);
        const struct branch *entries = &all[at], *newer = entries - !!at;
        prefetch_ahead(entries, HALVES * sizeof *entries);
        struct halves from = member_of_eight(entries, from), to = member_of_eight(entries, to),
                      all_flags = member_of_eight(entries, flags);
        wide_halves index = HALF_ORDER + at, has_range = (wide_halves)(index != 0) & history;
        wide_halves flags = all_flags.lower & known, length = {0};
        if (ranges)
            length = (values_before(from.lower, (u32)newer->from) - to.lower) & has_range;
        wide_halves kind = flags >> BRANCH_TYPE_SHIFT & STEP_TYPE_AND_SPECULATION;
        wide_halves faults = outside(stretch, from) | outside(stretch, to) | length >> LENGTH_BITS |
                             (flags & (u32)RARE_FLAGS) | (all_flags.upper & rare_upper);
        if (ranges || timed)
            faults |=
                (wide_halves)((flags >> BRANCH_SPECULATION_SHIFT & 3) == SPECULATION_WRONG_PATH);
        if (details & EDGES_EVIDENCE)
            faults |= (wide_halves)((kind & BRANCH_EXTENDED) == 0);
        if (UNLIKELY(any_lane((wide_lanes)faults)))
            break;

        struct eight_executions eight = {from.lower + stretch.bias, to.lower + stretch.bias,
                                         .missed = flags & (u32)BRANCH_MISPREDICTED,
                                         .is_counted = (wide_halves)(index >= i)};
        eight.tag = scope | kind | length << COMMON_STEP_BITS |
                    (eight.missed | (flags & (u32)BRANCH_PREDICTED) >> 1) * STEP_HAS_PREDICTION;
        if (ranges)
            eight.tag |= has_range & STEP_HAS_RANGE;
        if (details & EDGES_PENALTIES)
            eight.tag |= eight.missed * STEP_MISSED;
        if (timed)
            eight.cycles = (values_before(flags, (u32)newer->flags & known) & has_range &
                            (u32)BRANCH_CYCLES_MASK) >>
                           BRANCH_CYCLES_SHIFT;
        count_cache_put_eight(counts, &eight, timed);
    }
    return i;
}

typedef u32 wide_loop(const struct run *run, u32 i, u32 scope, const struct stretch *within);

/* Whether the entry before `index` closes its range in the plain way that the loop assumes. */
static ALWAYS_INLINE bool begin_run(struct run *run, u32 index, struct stretch target,
                                    unsigned details)
{
    const bool ranges = details & EDGES_RANGES, timed = details & EDGES_CYCLES;
    run->range = run->cycles = 0;
    if (!(ranges || timed) || !run->history)
        return true;
    const struct branch_stack *stack = run->stack;
    if (ranges && index < 2 && newest_is_repeated(stack))
        return false;
    if (!index)
        return true;
    const struct branch *closing = &stack->entries[index - 1];
    run->range = run->history;
    run->end = closing->from;
    run->cycles = (u32)branch_cycles(branch_flags(stack, index - 1));
    return branch_was_executed(stack, index - 1) &&
           (!ranges ||
            (holds(target, closing->from) && !is_kernel_address(closing->from ^ closing->to)));
}

static ALWAYS_INLINE u32 add_runs(struct step_cache *cache, struct scan_worker *worker,
                                  const struct sample *sample, u32 i, unsigned details,
                                  wide_loop *put_widely)
{
    const struct branch_stack *stack = &sample->branches;
    const struct branch *entries = stack->entries;
    const u32 count = stack->count;
    const u32 stack_flags = stack->kind == STACK_CALLS ? STEP_ON_CALL_STACK : 0;
    struct run run = {&cache->counts,
                      stack,
                      entries,
                      worker->machine,
                      stack->known_flags,
                      stack_is_history(stack) ? STEP_HAS_RANGE : 0};
    /* What precedes the stack in its record. */
    prefetch_ahead((const void *)((uintptr_t)entries - CACHE_LINE), CACHE_LINE);
    while (i < count) {
        struct stretch target = stretch_at(&worker->locator, entries[i].to), source = target;
        bool crosses = !holds(target, entries[i].from);
        if (crosses)
            source = stretch_at(&worker->locator, entries[i].from);
        u32 scope = target.size && source.size
                        ? number_scope(cache, sample->event, source.window, target.window)
                        : 0;
        if (!scope || !begin_run(&run, i, target, details))
            break;
        scope |= stack_flags;
        const u32 first = i;
        if (put_widely && !crosses && i + HALVES <= count)
            i = put_widely(&run, i, scope, &source);
        if (i > first)
            close_range_at(&run, i - 1);
        else if (!put_step(&run, i++, scope, source.bias, target.bias, details))
            return first;
        while (!crosses && i < count &&
               LIKELY(holds(source, entries[i].from) && holds(source, entries[i].to)) &&
               put_step(&run, i, scope, source.bias, source.bias, details))
            i++;
    }
    return i;
}

/* A loop for each set of details that is asked for often. A function each keeps its variables in
 * registers. */
#define LOOP_FOR(name, details)                                                                  \
    WITH_WIDE_INSTRUCTIONS static u32 name##_widely(const struct run *run, u32 i, u32 scope,     \
                                                    const struct stretch *within)                \
    {                                                                                            \
        return put_steps_widely(run, i, scope, within, details);                                 \
    }                                                                                            \
    WITH_WIDE_INSTRUCTIONS static u32 name(struct step_cache *cache, struct scan_worker *worker, \
                                           const struct sample *sample, u32 begin)               \
    {                                                                                            \
        return add_runs(cache, worker, sample, begin, details, name##_widely);                   \
    }

enum {
    PENALTIES = EDGES_CYCLES | EDGES_PENALTIES,
    EVERYTHING = EDGES_RANGES | PENALTIES | EDGES_EVIDENCE,
};

LOOP_FOR(add_branches, 0)
LOOP_FOR(add_penalties, PENALTIES)
LOOP_FOR(add_ranges, EDGES_RANGES)
LOOP_FOR(add_timed_ranges, EDGES_RANGES | EDGES_CYCLES)
LOOP_FOR(add_ranges_and_penalties, EDGES_RANGES | PENALTIES)
LOOP_FOR(add_everything, EVERYTHING)

u32 step_cache_add(struct step_cache *cache, struct scan_worker *worker,
                   const struct sample *sample, u32 begin)
{
    static u32 (*const loops[EVERYTHING + 1])(struct step_cache *, struct scan_worker *,
                                              const struct sample *, u32) = {
        [0] = add_branches,
        [PENALTIES] = add_penalties,
        [EDGES_RANGES] = add_ranges,
        [EDGES_RANGES | EDGES_CYCLES] = add_timed_ranges,
        [EDGES_RANGES | PENALTIES] = add_ranges_and_penalties,
        [EVERYTHING] = add_everything,
    };
    if (UNLIKELY(cache->bytes && cache->counts.used > BIT(cache->counts.bucket_bits)))
        grow(cache);
    unsigned details = cache->details & EVERYTHING;
    if (has_wide_instructions() && loops[details])
        return loops[details](cache, worker, sample, begin);
    return add_runs(cache, worker, sample, begin, details, NULL);
}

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

void step_cache_settle(struct step_cache *cache)
{
    count_cache_settle(&cache->counts);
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
        for (size_t offset = 0; offset < (at[1] - at[0]) * size; offset += size) {
            __builtin_prefetch((const void *)((uintptr_t)ahead + offset));
            struct cache_entry entry = {0};
            memcpy(&entry, entries + offset, size);
            step_sealer_add(&sealer, step_of(cache, &entry), counts_of(&entry), timed);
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

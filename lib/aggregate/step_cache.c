#include "aggregate/step_cache.h"

#include "base/count_cache.h"
#include "base/huge.h"
#include "base/map.h"
#include "model/ranges.h"

enum {
    /* A tag has the step's common flags, its range's length, and the number of its scope. */
    LENGTH_BITS = 10,
    SCOPE_SHIFT = COMMON_STEP_BITS + LENGTH_BITS,
    SCOPES = 1 << (32 - SCOPE_SHIFT),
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

/* Addresses that lie in one region and one window, and on one side of the kernel's border. */
struct stretch {
    u64 start, size;
    u32 bias;
    struct window window;
};

struct step_cache {
    struct count_cache counts;
    size_t bytes; /* that it may grow to; 0 once it has */
    unsigned details;
    struct step_queues *queues;
    MAP(struct scope, u32) scope_numbers;
    struct scope scopes[SCOPES]; /* from 1 */
    u32 last_scope;
    /* Once it is settled: the slots in use, by partition. */
    u32 *slots;
    u32 starts[PARTITIONS + 1];
};

static struct place place_in(struct window window, u32 lower_half)
{
    return (struct place){window.module, (u64)window.upper_half << 32 | lower_half};
}

static ALWAYS_INLINE void pass_on(const struct step_cache *cache, const struct cache_entry *entry,
                                  struct step_queues *queues)
{
    const struct scope *scope = &cache->scopes[entry->tag >> SCOPE_SHIFT];
    u32 end = entry->to + (u32)bits_of(entry->tag, COMMON_STEP_BITS, LENGTH_BITS);
    struct step step = {(u32)scope->event, (u32)bits_of(entry->tag, 0, COMMON_STEP_BITS),
                        place_in(scope->from, entry->from), place_in(scope->to, entry->to),
                        place_in(scope->to, end)};
    step_queues_add(queues, &step,
                    &(struct step_counts){entry_count(entry), entry_mispredicts(entry),
                                          entry->cycles, entry->timed});
}

static void spill(struct count_cache *counts, const struct cache_entry *entry)
{
    struct step_cache *cache = CONTAINER_OF(counts, struct step_cache, counts);
    pass_on(cache, entry, cache->queues);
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
    free(cache->slots);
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
    u64 offset = locate(locator, address).offset, side = address & BIT(63);
    const struct region *region = &locator->last;
    if (!address || address >= region->end)
        return (struct stretch){0};
    u64 before = MIN(address - MAX(region->start, MAX(side, 1)), (u32)offset);
    u64 after =
        MIN((side ? region->end : MIN(region->end, BIT(63))) - address, BIT(32) - (u32)offset);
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
    prefetch_input(&run->entries[index]);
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

/*
 * The same for the entries from `i` on, four at a time, while all lie in the stretch as the one
 * before `i` does. Returns the first that it did not count.
 */
static WIDE_INLINE u32 put_steps_widely(const struct run *run, u32 i, u32 scope,
                                        const struct stretch *within, unsigned details)
{
    const bool ranges = details & EDGES_RANGES, timed = details & EDGES_CYCLES;
    const u32 count = run->stack->count;
    const struct stretch stretch = *within;
    const struct branch *all = run->entries;
    struct count_cache *counts = run->counts;
    const u64 known = run->known_flags, history = run->history ? UINT64_MAX : 0;
    const u64 constant = scope | (ranges ? run->history : 0), last = stretch.size - 1;
    for (u32 at; i < count; i = at + LANES) {
        /* The last four may overlap those before them. */
        at = MIN(i, count - LANES);
        const struct branch *entries = &all[at];
        prefetch_input(entries);
        prefetch_input(entries + 2);
        wide_lanes from = member_of_four(entries, from), to = member_of_four(entries, to);
        wide_lanes flags = member_of_four(entries, flags) & known;
        wide_lanes length = (member_of_four(entries - 1, from) - to) & (ranges ? history : 0);
        wide_lanes kind = flags >> BRANCH_TYPE_SHIFT & STEP_TYPE_AND_SPECULATION;
        wide_lanes source = from - stretch.start, target = to - stretch.start;
        wide_lanes faults = (source | (last - source) | target | (last - target)) >> 32 |
                            (flags & RARE_FLAGS) | length >> LENGTH_BITS;
        if (ranges || timed)
            faults |=
                (wide_lanes)((flags >> BRANCH_SPECULATION_SHIFT & 3) == SPECULATION_WRONG_PATH);
        if (details & EDGES_EVIDENCE)
            faults |= (wide_lanes)((kind & BRANCH_EXTENDED) == 0);
        if (UNLIKELY(any_lane(faults)))
            break;

        struct four_entries four = {(from + stretch.bias) & UINT32_MAX,
                                    (to + stretch.bias) & UINT32_MAX,
                                    .missed = flags & BRANCH_MISPREDICTED,
                                    .is_counted = (wide_lanes)(LANE_ORDER + at >= i)};
        four.tag = constant | kind | length << COMMON_STEP_BITS |
                   (four.missed | (flags & BRANCH_PREDICTED) >> 1) * STEP_HAS_PREDICTION;
        if (details & EDGES_PENALTIES)
            four.tag |= four.missed * STEP_MISSED;
        if (timed)
            four.cycles =
                (member_of_four(entries - 1, flags) & (known & history & BRANCH_CYCLES_MASK)) >>
                BRANCH_CYCLES_SHIFT;
        count_cache_put_four(counts, &four, timed);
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
        if (!put_step(&run, i, scope, source.bias, target.bias, details))
            break;
        if (++i + LANES <= count && put_widely && !crosses) {
            i = put_widely(&run, i, scope, &source);
            close_range_at(&run, i - 1);
        }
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

/* Each slot in use, with its partition in the low bits. A free one is overwritten, to save a jump.
 */
static size_t list_used_slots(const struct count_cache *counts, u32 *used)
{
    size_t count = 0;
    for (size_t first = 0; first < count_cache_slots(counts); first += CACHE_WAYS) {
        const struct cache_bucket *bucket = bucket_of_slot(counts, first);
#pragma GCC unroll 4
        for (unsigned way = 0; way < CACHE_WAYS; way++) {
            used[count] = (u32)(first + way) * PARTITIONS + step_partition(bucket->to[way]);
            count += bucket->tag[way] != 0;
        }
    }
    return count;
}

void step_cache_settle(struct step_cache *cache)
{
    count_cache_settle(&cache->counts);
    AUTO_FREE u32 *used = xreallocarray(NULL, count_cache_slots(&cache->counts), sizeof *used);
    size_t count = list_used_slots(&cache->counts, used);
    u32 next[PARTITIONS] = {0};
    for (size_t i = 0; i < count; i++)
        next[used[i] % PARTITIONS]++;
    for (unsigned partition = 0; partition < PARTITIONS; partition++)
        cache->starts[partition + 1] = cache->starts[partition] + next[partition];
    memcpy(next, cache->starts, sizeof next);
    cache->slots = xreallocarray(NULL, count + 1, sizeof *cache->slots);
    for (size_t i = 0; i < count; i++)
        cache->slots[next[used[i] % PARTITIONS]++] = used[i] / PARTITIONS;
}

size_t step_cache_count(const struct step_cache *cache, unsigned partition)
{
    return cache->starts[partition + 1] - cache->starts[partition];
}

void step_cache_drain(const struct step_cache *cache, unsigned partition,
                      struct step_queues *queues)
{
    const u32 look_ahead = 16, end = cache->starts[partition + 1];
    for (u32 i = cache->starts[partition]; i < end; i++) {
        const u8 *ahead =
            (u8 *)bucket_of_slot(&cache->counts, cache->slots[MIN(i + look_ahead, end - 1)]);
        __builtin_prefetch(ahead);
        __builtin_prefetch(ahead + bucket_size(cache->counts.is_timed) - 1);
        struct cache_entry entry = count_cache_entry(&cache->counts, cache->slots[i]);
        pass_on(cache, &entry, queues);
    }
}

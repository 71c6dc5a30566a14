#include "aggregate/step_loop.h"

#include "base/huge.h"

void queue_entry(const struct step_cache *cache, struct step_queues *queues,
                 const struct cache_entry *entry)
{
    struct step step = step_of(cache, entry);
    struct step_counts sums = counts_of(entry);
    step_queues_add(queues, &step, &sums);
}

static void spill(struct count_cache *counts, const struct cache_entry *entry)
{
    struct step_cache *cache = CONTAINER_OF(counts, struct step_cache, counts);
    queue_entry(cache, cache->queues, entry);
}

static void choose_loops(struct step_cache *cache);

struct step_cache *step_cache_new(size_t bytes, unsigned details, struct step_queues *queues)
{
    struct step_cache *cache = NEW_ALIGNED(struct step_cache);
    count_cache_init(&cache->counts, MIN(bytes, HUGE_PAGE), details & EDGES_CYCLES, spill);
    cache->bytes = bytes;
    cache->grows_at = count_cache_slots(&cache->counts) / CACHE_WAYS;
    cache->details = details;
    cache->queues = queues;
    choose_loops(cache);
    return cache;
}

/* Clearing and draining the large cache would take a small program longer than its counting. */
static u32 grow_and_add(struct step_cache *cache, struct scan_worker *worker,
                        const struct sample *sample, u32 begin)
{
    count_cache_grow(&cache->counts, cache->bytes);
    cache->grows_at = SIZE_MAX;
    return cache->loops.stack(cache, worker, sample, begin);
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

static u16 look_up_scope(struct step_cache *cache, struct scope scope)
{
    u32 *number = map_get(&cache->scope_numbers, scope);
    if (!number && map_count(&cache->scope_numbers) + 1 < SCOPES) {
        number = map_put(&cache->scope_numbers, scope);
        *number = (u32)map_count(&cache->scope_numbers);
        cache->scopes[*number] = scope;
    }
    return number ? (u16)*number : 0;
}

static ALWAYS_INLINE bool same_window(struct offset_window a, struct offset_window b)
{
    return a.module == b.module && a.upper_half == b.upper_half;
}

/* As it stands in a tag. 0 once all numbers are taken. */
static ALWAYS_INLINE u32 number_scope(struct step_cache *cache, u32 event,
                                      struct offset_window from, struct offset_window to)
{
    u32 mix = event * 61 + (from.module + from.upper_half) * 17 + to.module + to.upper_half;
    u16 *number = &cache->recent_scopes[mix % RECENT_SCOPES];
    const struct scope *recent = &cache->scopes[*number];
    if (!*number || recent->event != event || !same_window(recent->from, from) ||
        !same_window(recent->to, to))
        *number = look_up_scope(cache, (struct scope){event, from, to});
    return (u32)*number << SCOPE_SHIFT;
}

/* Never holds address 0, so that padding takes the slow way. May be empty. */
static ALWAYS_INLINE struct address_stretch stretch_at(struct locator *locator, u64 address)
{
    u64 offset = locate(locator, address).offset, in_block = address % BIT(31);
    const struct region *region = &locator->last;
    if (!address || address >= region->end)
        return (struct address_stretch){0};
    u64 before = MIN(MIN(address - MAX(region->start, 1), in_block), (u32)offset);
    u64 after = MIN(MIN(region->end - address, BIT(31) - in_block), BIT(32) - (u32)offset);
    return (struct address_stretch){
        address - before, before + after, (u32)region->bias, {region->module, (u32)(offset >> 32)}};
}

static ALWAYS_INLINE bool holds(struct address_stretch stretch, u64 address)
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

/* From entry `i` on, which starts in the stretch. Returns the first that it did not count. */
static AVX2_INLINE u32 put_run_widely(struct step_cache *cache, const struct locator *locator,
                                      const struct sample *sample, u32 i,
                                      const struct address_stretch *stretch, u32 scope,
                                      unsigned details)
{
    if (stretch->start != cache->setting.stretch_start ||
        !setting_suits(&cache->setting, locator, sample))
        set_lanes(&cache->setting, locator, sample, stretch, scope, details);
    return i + put_steps_widely(&cache->counts, &cache->setting, &sample->branches, i, details)
                   .branches;
}

typedef u32 wide_loop(struct step_cache *cache, const struct locator *locator,
                      const struct sample *sample, u32 i, const struct address_stretch *stretch,
                      u32 scope);

/* Whether the entry before `index` closes its range in the plain way that the loop assumes. */
static ALWAYS_INLINE bool begin_run(struct run *run, u32 index, struct address_stretch target,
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
        struct address_stretch target = stretch_at(&worker->locator, entries[i].to),
                               source = target;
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
        if (put_widely && !crosses && i + HALVES <= count &&
            holds(source, entries[i + HALVES - 1].to))
            i = put_widely(cache, &worker->locator, sample, i, &source, scope);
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

#define LOOP_FOR(name, details)                                                                 \
    WITH_AVX2 static u32 name##_widely(struct step_cache *cache, const struct locator *locator, \
                                       const struct sample *sample, u32 i,                      \
                                       const struct address_stretch *stretch, u32 scope)        \
    {                                                                                           \
        return put_run_widely(cache, locator, sample, i, stretch, scope, details);              \
    }                                                                                           \
    WITH_AVX2 static u32 name##_in_runs(struct step_cache *cache, struct scan_worker *worker,   \
                                        const struct sample *sample, u32 begin)                 \
    {                                                                                           \
        return add_runs(cache, worker, sample, begin, details, name##_widely);                  \
    }                                                                                           \
    WITH_AVX2 static u32 name(struct step_cache *cache, struct scan_worker *worker,             \
                              const struct sample *sample, u32 begin)                           \
    {                                                                                           \
        return add_stack(cache, worker, sample, begin, details, name##_in_runs);                \
    }                                                                                           \
    WITH_AVX2 static size_t name##_series(struct step_cache *cache, struct scan_worker *worker, \
                                          const struct stack_series *series, size_t begin)      \
    {                                                                                           \
        return add_series(cache, worker, series, begin, details);                               \
    }

COMMON_DETAILS(LOOP_FOR)

static u32 add_plainly(struct step_cache *cache, struct scan_worker *worker,
                       const struct sample *sample, u32 begin)
{
    return add_runs(cache, worker, sample, begin, cache->details & EVERYTHING, NULL);
}

static void choose_loops(struct step_cache *cache)
{
#define BY_DETAILS(name, details) [details] = {name, name##_series, HALVES},
    static const struct step_loops loops[EVERYTHING + 1] = {COMMON_DETAILS(BY_DETAILS)};
    const unsigned details = cache->details & EVERYTHING;
    cache->loops = cache->avx2_loops = loops[details];
    if (!cache->loops.stack || widest_vectors() == VECTORS_PLAIN)
        cache->loops = cache->avx2_loops = (struct step_loops){add_plainly};
#ifdef __x86_64__
    else if (widest_vectors() == VECTORS_AVX512)
        cache->loops = avx512_step_loops(details);
#endif
}

size_t step_cache_add_series(struct step_cache *cache, struct scan_worker *worker,
                             const struct stack_series *series, size_t begin)
{
    const struct sample *model = series->model;
    if (!cache->loops.series || cache->counts.used > cache->grows_at ||
        !cache->setting.stretch_start || !setting_suits_stack(&cache->setting, model) ||
        (model->mode != MODE_USER && model->mode != MODE_KERNEL))
        return begin;
    return (model->branches.count % cache->loops.lanes ? cache->avx2_loops : cache->loops)
        .series(cache, worker, series, begin);
}

u32 step_cache_add(struct step_cache *cache, struct scan_worker *worker,
                   const struct sample *sample, u32 begin)
{
    prefetch_before_stack(&sample->branches);
    return (UNLIKELY(cache->counts.used > cache->grows_at) ? grow_and_add : cache->loops.stack)(
        cache, worker, sample, begin);
}

#include "decoders/pt/run_cache.h"

#include "base/huge.h"

enum {
    FIRST_BITS = 16,
    MAX_RUNS = 1 << 17,
    MAX_RUN_BLOCKS = 64,
};

/* Goes along a run: first to find it, and again with a sink to deliver it. */
struct tracer {
    struct run_cache *cache;
    struct point at;
    u64 outcomes;
    struct block *callers[MAX_RUN_BLOCKS];
    unsigned calls;
    struct sink *sink;
    u64 count;
};

static size_t table_bytes(unsigned bits)
{
    return sizeof(struct counted_run) << bits;
}

struct run_cache *run_cache_new(struct block_cache *blocks, u32 event)
{
    struct run_cache *cache = NEW(struct run_cache);
    cache->blocks = blocks;
    cache->event = event;
    cache->bits = FIRST_BITS;
    cache->runs = huge_alloc(table_bytes(cache->bits));
    /* Seeded, so that no trace can be made to collide. */
    cache->multiplier = 0x9e3779b97f4a7c15 + ((uintptr_t)cache * 0xd6e8feb86659fd93 >> 24 << 1);
    vec_push(&cache->points, (struct point){0});
    return cache;
}

void run_cache_free(struct run_cache *cache)
{
    if (!cache)
        return;
    huge_free(cache->runs, table_bytes(cache->bits));
    map_free(&cache->point_numbers);
    vec_free(&cache->points);
    vec_free(&cache->calls);
    free(cache);
}

bool run_cache_is_full(const struct run_cache *cache)
{
    return MAX(cache->run_count, MAX(cache->points.count, cache->calls.count)) >= MAX_RUNS;
}

u32 run_cache_point(struct run_cache *cache, const struct point *point)
{
    u32 *number = map_put(&cache->point_numbers, *point);
    if (!*number) {
        *number = (u32)cache->points.count;
        vec_push(&cache->points, *point);
    }
    return *number;
}

static void deliver_edge(const struct tracer *tracer, struct edge edge)
{
    edge.count = tracer->count;
    deliver(tracer->sink, &(struct sample){.kind = KIND_EDGE,
                                           .has = HAS_EVENT,
                                           .event = tracer->cache->event,
                                           .source = "pt",
                                           .edge = &edge});
}

static void take_branch(struct tracer *tracer, struct block *target)
{
    const struct block *block = tracer->at.block;
    const struct opening *old = &tracer->at.opening;
    struct place from = block_place(block, block->last), to = block_place(target, target->start);
    if (tracer->sink) {
        deliver_edge(tracer, (struct edge){.from = from, .to = to, .flags = block->flags});
        if (old->from | old->to)
            deliver_edge(tracer, (struct edge){true, key_place(old->to_place), from,
                                               .entered_from = key_place(old->from_place)});
    }
    tracer->at =
        (struct point){target, {block->last, target->start, place_key(from), place_key(to)}};
}

/* The walk has its own rules for gaps, and for the kernel's border. */
static bool may_go(const struct block *block, const struct block *target)
{
    return target->kind != BLOCK_MISSING && !is_kernel_address(block->last ^ target->start);
}

/* The block that comes next, or else NULL and why. */
static struct block *look_ahead(const struct tracer *tracer, bool taken, enum run_end *end)
{
    struct block *block = tracer->at.block;
    *end = RUN_IS_STUCK;
    if (block->kind == BLOCK_INDIRECT) {
        *end = RUN_AWAITS_TIP;
    } else if (block->kind == BLOCK_RETURN) {
        struct block *caller = tracer->calls ? tracer->callers[tracer->calls - 1] : NULL;
        if (taken && caller && block_has_link(caller, false))
            return next_block(tracer->cache->blocks, caller, false);
        *end = taken ? RUN_RETURNS : RUN_IS_STUCK;
    } else if (block_has_link(block, taken)) {
        return next_block(tracer->cache->blocks, block, taken);
    } else if (taken) {
        *end = RUN_LEAVES;
    }
    return NULL;
}

static enum run_end use_outcomes(struct tracer *tracer)
{
    bool only_direct = tracer->outcomes == NO_OUTCOMES;
    for (unsigned steps = 0; steps < MAX_RUN_BLOCKS; steps++) {
        struct block *block = tracer->at.block;
        bool is_direct = block->kind >= BLOCK_DIRECT;
        if (only_direct ? !is_direct : tracer->outcomes == NO_OUTCOMES)
            return RUN_IS_DONE;
        bool taken = is_direct ? block->kind == BLOCK_DIRECT : oldest_outcome(tracer->outcomes);
        enum run_end end;
        struct block *next = look_ahead(tracer, taken, &end);
        if (!next || !may_go(block, next))
            return end;
        if (!is_direct)
            tracer->outcomes = without_oldest_outcome(tracer->outcomes);
        tracer->calls -= block->kind == BLOCK_RETURN;
        if (block->pushes)
            tracer->callers[tracer->calls++] = block;
        if (taken)
            take_branch(tracer, next);
        tracer->at.block = next;
    }
    return RUN_IS_STUCK;
}

static enum run_end trace_run(struct tracer *tracer, u32 point, u32 input)
{
    tracer->at = tracer->cache->points.items[point];
    tracer->outcomes = input & TO_BLOCK ? NO_OUTCOMES : input;
    tracer->calls = 0;
    if (!(input & TO_BLOCK))
        return use_outcomes(tracer);
    struct block *target = block_numbered(tracer->cache->blocks, input & ~(u32)TO_BLOCK);
    if (!may_go(tracer->at.block, target))
        return RUN_IS_STUCK;
    if (tracer->at.block->pushes)
        tracer->callers[tracer->calls++] = tracer->at.block;
    take_branch(tracer, target);
    return RUN_IS_DONE;
}

/* The run's slot, or else a free one. The steps grow, to get out of a point's cluster. */
static struct counted_run *slot_of(const struct run_cache *cache, u32 point, u32 input)
{
    for (size_t index = run_home(cache, point, input), step = 1;;
         index = (index + step++) & (BIT(cache->bits) - 1)) {
        struct counted_run *run = &cache->runs[index];
        if (!run->from || (run->from == point && run->input == input))
            return run;
    }
}

static void grow(struct run_cache *cache)
{
    struct counted_run *old = cache->runs;
    unsigned old_bits = cache->bits++;
    cache->runs = huge_alloc(table_bytes(cache->bits));
    for (const struct counted_run *run = old; run < old + BIT(old_bits); run++)
        if (run->from)
            *slot_of(cache, run->from, run->input) = *run;
    huge_free(old, table_bytes(old_bits));
}

static struct counted_run *add_run(struct run_cache *cache, u32 point, u32 input)
{
    if (++cache->run_count > BIT(cache->bits) / 2)
        grow(cache);
    struct tracer tracer = {cache};
    enum run_end end = trace_run(&tracer, point, input);
    struct counted_run *run = slot_of(cache, point, input);
    *run = (struct counted_run){point,
                                input,
                                run_cache_point(cache, &tracer.at),
                                tracer.at.block->kind,
                                (u8)end,
                                (u8)tracer.outcomes,
                                (u8)tracer.calls,
                                .first_call = cache->calls.count};
    if (tracer.calls == 1)
        run->call = tracer.callers[0];
    for (unsigned i = 0; tracer.calls > 1 && i < tracer.calls; i++)
        vec_push(&cache->calls, tracer.callers[i]);
    return run;
}

struct counted_run *find_run(struct run_cache *cache, u32 point, u32 input)
{
    struct counted_run *run = slot_of(cache, point, input);
    return run->from ? run : add_run(cache, point, input);
}

void run_cache_drain(struct run_cache *cache, struct sink *sink)
{
    struct tracer tracer = {cache, .sink = sink};
    for (struct counted_run *run = cache->runs; cache->run_count; run++) {
        if (!run->from)
            continue;
        tracer.count = run->count;
        if (run->count)
            trace_run(&tracer, run->from, run->input);
        *run = (struct counted_run){0};
        cache->run_count--;
    }
    map_free(&cache->point_numbers);
    cache->points.count = 1;
    cache->calls.count = 0;
}

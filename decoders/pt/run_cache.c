#include "decoders/pt/run_cache.h"

enum {
    MAX_RUNS = 1 << 17,
    MAX_RUN_BLOCKS = MAX_LISTED_TRANSFERS,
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
    struct listed_transfers listed;
};

struct run_cache *run_cache_new(struct block_cache *blocks, u32 event, bool lists_transfers)
{
    struct run_cache *cache = NEW(struct run_cache);
    cache->blocks = blocks;
    cache->event = event;
    cache->lists_transfers = lists_transfers;
    vec_push(&cache->runs, (struct counted_run){0});
    vec_push(&cache->points, (struct point){0});
    return cache;
}

void run_cache_free(struct run_cache *cache)
{
    if (!cache)
        return;
    vec_free(&cache->runs);
    map_free(&cache->run_numbers);
    map_free(&cache->point_numbers);
    vec_free(&cache->points);
    vec_free(&cache->returns);
    vec_free(&cache->transfers);
    free(cache);
}

bool run_cache_is_full(const struct run_cache *cache)
{
    return MAX(cache->runs.count, cache->points.count) >= MAX_RUNS ||
           MAX(cache->returns.count, cache->transfers.count) >= MAX_RUNS;
}

static u32 point_number(struct run_cache *cache, const struct point *point)
{
    u32 *number = map_put(&cache->point_numbers, *point);
    if (!*number) {
        *number = (u32)cache->points.count;
        vec_push(&cache->points, *point);
    }
    return *number;
}

struct counted_run *run_cache_start(struct run_cache *cache, const struct point *point)
{
    cache->runs.items[0] =
        (struct counted_run){.point = point_number(cache, point), .kind = point->block->kind};
    return cache->runs.items;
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

static void list_block(struct tracer *tracer, const struct block *next, bool taken)
{
    struct run_cache *cache = tracer->cache;
    struct block *block = tracer->at.block;
    struct listed_transfers *listed = &tracer->listed;
    if (!needs_no_packet(block))
        listed->early = MIN(listed->early, listed->count);
    listed->instructions += block->instructions;
    if (!taken || !block_may_leave_function(cache->blocks, block, next->start))
        return;
    if (!listed->count++)
        listed->first = (u32)cache->transfers.count;
    vec_push(&cache->transfers, make_transfer(block->last, next->start, block->after, block->flags,
                                              listed->instructions));
    listed->instructions = 0;
}

static void leave_block(struct tracer *tracer, struct block *next, bool taken)
{
    if (tracer->at.block->pushes)
        tracer->callers[tracer->calls++] = tracer->at.block;
    if (tracer->cache->lists_transfers)
        list_block(tracer, next, taken);
    else if (taken)
        take_branch(tracer, next);
    tracer->at.block = next;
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
        if (is_direct && block_is_endless(tracer->cache->blocks, block))
            return RUN_IS_STUCK;
        bool taken = is_direct ? block->kind == BLOCK_DIRECT : oldest_outcome(tracer->outcomes);
        enum run_end end;
        struct block *next = look_ahead(tracer, taken, &end);
        if (!next || !may_go(block, next) || area_of(block->start ^ next->start))
            return end;
        if (!is_direct)
            tracer->outcomes = without_oldest_outcome(tracer->outcomes);
        tracer->calls -= block->kind == BLOCK_RETURN;
        leave_block(tracer, next, taken);
    }
    return RUN_IS_STUCK;
}

/* NULL if it lies in another mapping. */
static struct block *target_of(struct block_cache *blocks, const struct block *block, u32 input)
{
    if (input & TO_BLOCK)
        return block_numbered(blocks, input % TO_BLOCK);
    u64 address = area_of(block->start) | input % TO_OFFSET;
    return block_shares_mapping(block, address) ? block_beside(blocks, block, address) : NULL;
}

static enum run_end trace_run(struct tracer *tracer, u32 point, u32 input)
{
    tracer->at = tracer->cache->points.items[point];
    tracer->outcomes = input < TO_OFFSET ? input : NO_OUTCOMES;
    tracer->calls = 0;
    if (input < TO_OFFSET)
        return use_outcomes(tracer);
    struct block *target = target_of(tracer->cache->blocks, tracer->at.block, input);
    if (!target)
        return RUN_LEAVES;
    if (!may_go(tracer->at.block, target))
        return RUN_IS_STUCK;
    leave_block(tracer, target, true);
    return RUN_IS_DONE;
}

static u32 add_run(struct run_cache *cache, u32 point, u32 input)
{
    struct tracer tracer = {cache, .listed.early = USES_NO_PACKET};
    enum run_end end = trace_run(&tracer, point, input);
    struct counted_run run = {.input = input,
                              .point = point_number(cache, &tracer.at),
                              .kind = tracer.at.block->kind,
                              .end = (u8)end,
                              .outcomes = (u8)tracer.outcomes,
                              .calls = (u8)tracer.calls,
                              .first_return = cache->returns.count};
    if (cache->lists_transfers)
        run.listed = tracer.listed;
    if (tracer.calls == 1)
        run.return_address = tracer.callers[0]->after;
    for (unsigned i = 0; tracer.calls > 1 && i < tracer.calls; i++)
        vec_push(&cache->returns, tracer.callers[i]->after);
    vec_push(&cache->runs, run);
    return (u32)cache->runs.count - 1;
}

u32 find_run(struct run_cache *cache, u32 point, u32 input)
{
    u32 *number = map_put(&cache->run_numbers, {point, input});
    if (!*number)
        *number = add_run(cache, point, input);
    return *number;
}

void run_cache_drain(struct run_cache *cache, struct sink *sink)
{
    struct tracer tracer = {cache, .sink = sink};
    map_each (entry, &cache->run_numbers)
        if (!cache->lists_transfers && (tracer.count = cache->runs.items[entry->value].count))
            trace_run(&tracer, entry->key.point, entry->key.input);
    map_free(&cache->run_numbers);
    map_free(&cache->point_numbers);
    cache->runs.count = cache->points.count = 1;
    cache->returns.count = cache->transfers.count = 0;
    memset(cache->recent, 0, sizeof cache->recent);
}

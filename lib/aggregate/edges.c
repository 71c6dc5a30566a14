#include "aggregate/edges.h"

#include "base/count_cache.h"
#include "base/workers.h"

struct edges {
    unsigned jobs, details;
    struct consumer consumer;
    struct step_table table;
    u64 call_stack_entries;
};

struct edge_counter {
    const struct edges *edges;
    struct step_queues queues;
    struct step_cache *cache;
    struct step_sealer sealer;
    u64 entries, call_stack_entries;
};

static void *create(void *context)
{
    struct edges *edges = context;
    struct edge_counter *counter = NEW(struct edge_counter);
    counter->edges = edges;
    step_queues_init(&counter->queues, &edges->table);
    return counter;
}

static void destroy(void *state)
{
    struct edge_counter *counter = state;
    step_cache_free(counter->cache);
    step_queues_free(&counter->queues);
    key_list_free(&counter->sealer.narrow);
    free(counter);
}

static bool touches_kernel(const struct branch *branch)
{
    return is_kernel_address(branch->from | branch->to);
}

/* BOLT takes a stack's kernel entries out before it pairs the rest. These are the pairs it gains.
 */
static void add_ranges_over_kernel(struct edge_counter *counter, struct locator *locator,
                                   const struct sample *sample)
{
    const struct branch_stack *stack = &sample->branches;
    const struct branch *newer = NULL;
    bool passed_kernel = false;
    for (u32 i = 0; i < stack->count + stack->context; i++) {
        const struct branch *branch = &stack->entries[i];
        if (branch_is_padding(branch))
            newer = NULL;
        if (!branch_was_executed(stack, i))
            continue;
        if (touches_kernel(branch)) {
            passed_kernel = true;
            continue;
        }
        if (newer && passed_kernel) {
            struct step step = {sample->event,
                                STEP_HAS_NO_BRANCH | STEP_HAS_RANGE | STEP_SPANS_KERNEL};
            step.from = locate(locator, branch->from);
            step.to = locate(locator, branch->to);
            step.end = locate(locator, newer->from);
            step_queues_add(&counter->queues, &step, &(struct step_counts){1});
        }
        newer = i < stack->count ? branch : NULL;
        passed_kernel = false;
    }
}

static u32 range_flags(const struct branch_stack *stack, const struct range *range)
{
    const struct branch *closing = &stack->entries[range->newer];
    bool enters_kernel = !is_kernel_address(closing->from) && is_kernel_address(closing->to);
    return STEP_HAS_RANGE | (range->is_repeat ? STEP_IS_REPEAT
                             : enters_kernel  ? STEP_ENTERS_KERNEL
                                              : 0);
}

/* The step that begins with any entry, the context's included. */
static void add_entry(struct edge_counter *counter, struct scan_worker *worker,
                      const struct sample *sample, u32 index)
{
    const struct branch_stack *stack = &sample->branches;
    unsigned details = counter->edges->details;
    struct step step = {sample->event, STEP_HAS_NO_BRANCH};
    struct step_counts counts = {1};
    if (index < stack->count) {
        u64 flags = branch_flags(stack, index);
        counts.mispredicts = flags & BRANCH_MISPREDICTED;
        step.flags = step_flags(flags) | (stack->kind == STACK_CALLS ? STEP_ON_CALL_STACK : 0) |
                     (counts.mispredicts && (details & EDGES_PENALTIES) ? STEP_MISSED : 0) |
                     (details & EDGES_EVIDENCE ? weigh_evidence(stack, index, worker->machine) : 0);
    }
    step.from = locate(&worker->locator, stack->entries[index].from);
    step.to = step.end = locate(&worker->locator, stack->entries[index].to);

    struct range range;
    if ((details & (EDGES_RANGES | EDGES_CYCLES)) &&
        range_after(stack, &worker->locator, index, &range)) {
        counts.cycles = branch_cycles(branch_flags(stack, range.newer));
        counts.timed = counts.cycles != 0;
        if (details & EDGES_RANGES) {
            step.end = range.end;
            step.flags |= range_flags(stack, &range);
        }
    }
    if (step.flags != STEP_HAS_NO_BRANCH)
        step_queues_add(&counter->queues, &step, &counts);
}

static u32 count_steps(const struct edges *edges, const struct branch_stack *stack)
{
    return stack->count + (edges->details & EDGES_RANGES ? stack->context : 0);
}

/* From entry `i` on, which the cache did not take. */
__attribute__((noinline)) static void add_rest(struct edge_counter *counter,
                                               struct scan_worker *worker,
                                               const struct sample *sample, u32 i)
{
    const struct edges *edges = counter->edges;
    const struct branch_stack *stack = &sample->branches;
    while (i < count_steps(edges, stack)) {
        if (!branch_is_padding(&stack->entries[i]))
            add_entry(counter, worker, sample, i);
        if (++i < stack->count && counter->cache)
            i = step_cache_add(counter->cache, worker, sample, i);
    }
    /* The cache never takes the range that follows a branch across the kernel's border. */
    if ((edges->details & EDGES_OVER_KERNEL) && stack_is_history(stack))
        add_ranges_over_kernel(counter, &worker->locator, sample);
}

static ALWAYS_INLINE void add_stack(struct edge_counter *counter, struct scan_worker *worker,
                                    const struct sample *sample, u32 begin)
{
    const struct edges *edges = counter->edges;
    const struct branch_stack *stack = &sample->branches;
    /* A small input is spared the cache. */
    if (UNLIKELY(!counter->cache) && (counter->entries += stack->count) >= CACHE_WARM_UP)
        counter->cache =
            step_cache_new(CACHES_BYTES / edges->jobs, edges->details, &counter->queues);

    locator_enter(&worker->locator, sample);
    u32 cached = counter->cache && begin < stack->count
                     ? step_cache_add(counter->cache, worker, sample, begin)
                     : begin;
    if (cached < count_steps(edges, stack))
        add_rest(counter, worker, sample, cached);
}

__attribute__((noinline)) static void add_edge(struct edge_counter *counter, u32 event,
                                               const struct edge *edge)
{
    struct step step = {event, step_flags(edge->flags), edge->from, edge->to, edge->to};
    if (edge->is_range) {
        if (!(counter->edges->details & EDGES_RANGES))
            return;
        u32 flags =
            STEP_HAS_NO_BRANCH | STEP_HAS_RANGE | (edge->spans_kernel ? STEP_SPANS_KERNEL : 0) |
            (edge->enters_kernel ? STEP_ENTERS_KERNEL : 0) | (edge->is_repeat ? STEP_IS_REPEAT : 0);
        step = (struct step){event, flags, edge->entered_from, edge->from, edge->to};
    }
    step_queues_add(
        &counter->queues, &step,
        &(struct step_counts){edge->count, edge->mispredicts, edge->cycles, edge->timed});
}

static bool counts_stack(const struct edges *edges, const struct branch_stack *stack)
{
    return stack->kind != STACK_CALLS || (edges->details & EDGES_CALL_STACKS);
}

static void take(void *state, struct scan_worker *worker, const struct sample *sample)
{
    struct edge_counter *counter = state;
    if (sample->kind == KIND_EDGE)
        add_edge(counter, sample->event, sample->edge);
    else if (counts_stack(counter->edges, &sample->branches))
        add_stack(counter, worker, sample, 0);
    else
        for (u32 i = 0; i < sample->branches.count; i++)
            counter->call_stack_entries += !branch_is_padding(&sample->branches.entries[i]);
}

static void take_series(void *state, struct scan_worker *worker, const struct stack_series *series)
{
    struct edge_counter *counter = state;
    struct sample sample = *series->model;
    const bool is_counted = counts_stack(counter->edges, &sample.branches);
    for (size_t at = 0; at < series->count; at++) {
        if (is_counted && counter->cache &&
            (at = step_cache_add_series(counter->cache, worker, series, at)) == series->count)
            return;
        become_member(&sample, &series->members[at]);
        worker->stack_sums = worker->series_sums[at];
        if (worker->stack_sums.branches)
            add_stack(counter, worker, &sample, worker->stack_sums.branches);
        else
            take(counter, worker, &sample);
        worker->series_sums[at] = worker->stack_sums;
    }
}

static const struct consumer_type edge_consumer = {
    .kinds = KINDS_WITH_BRANCHES,
    .needs = HAS_BRANCHES,
    .ignores_selection = true,
    .create = create,
    .take = take,
    .take_series = take_series,
    .destroy = destroy,
};

struct edges *edges_new(unsigned jobs)
{
    struct edges *edges = NEW(struct edges);
    edges->jobs = jobs;
    step_table_init(&edges->table, false);
    return edges;
}

void edges_free(struct edges *edges)
{
    consumer_free(&edges->consumer);
    step_table_free(&edges->table);
    free(edges);
}

void edges_release(struct edges *edges)
{
    step_table_free(&edges->table);
    step_table_init(&edges->table, edges->details & EDGES_CYCLES);
}

void edges_require(struct edges *edges, unsigned details)
{
    edges->details |= details;
    edges_release(edges);
    if (!edges->consumer.states)
        consumer_init(&edges->consumer, &edge_consumer, edges, edges->jobs);
    edges->consumer.needs_stacks = edges->details & EDGES_OVER_KERNEL;
}

struct consumer *edges_consumer(struct edges *edges)
{
    return edges->consumer.states ? &edges->consumer : NULL;
}

enum {
    /* A sealer indexes a partition of every cache, so all of them take memory as the jobs squared.
     */
    MOST_SEALERS = 16
};

struct sealing {
    VEC(struct edge_counter *) counters;
};

static void settle_counter(void *context, UNUSED unsigned worker, size_t index)
{
    struct edge_counter *counter = ((struct sealing *)context)->counters.items[index];
    if (counter->cache)
        step_cache_settle(counter->cache);
    step_queues_flush(&counter->queues);
}

static size_t count_cached(const struct sealing *sealing, unsigned partition)
{
    size_t count = 0;
    vec_each (counter, &sealing->counters)
        count += (*counter)->cache ? step_cache_count((*counter)->cache, partition) : 0;
    return count;
}

/* One partition's table at a time stays in the core's own cache, and needs no waiting for locks. */
static void seal_partition(void *context, unsigned worker, size_t index)
{
    const struct sealing *sealing = context;
    struct edge_counter *own = sealing->counters.items[worker];
    unsigned partition = (unsigned)index;
    step_sealer_start(&own->sealer, &own->queues, partition, count_cached(sealing, partition));
    vec_each (counter, &sealing->counters)
        if ((*counter)->cache)
            step_cache_drain((*counter)->cache, &own->sealer);
    step_sealer_finish(&own->sealer);
}

void edges_seal(struct edges *edges)
{
    if (!edges->consumer.states)
        return;
    struct sealing sealing = {0};
    for (unsigned worker = 0; worker <= edges->jobs; worker++) {
        struct edge_counter *counter = edges->consumer.states[worker];
        if (counter) {
            edges->call_stack_entries += counter->call_stack_entries;
            vec_push(&sealing.counters, counter);
        }
    }
    unsigned jobs = (unsigned)MIN(sealing.counters.count, MOST_SEALERS);
    run_parallel(jobs, sealing.counters.count, settle_counter, &sealing);
    size_t most = partitioned_count(&edges->table.narrow);
    for (unsigned partition = 0; partition < PARTITIONS; partition++)
        most += count_cached(&sealing, partition);
    partitioned_expect(&edges->table.narrow, most);
    run_parallel(jobs, jobs ? PARTITIONS : 0, seal_partition, &sealing);
    vec_free(&sealing.counters);
    consumer_free(&edges->consumer);
}

static size_t step_count(const struct edges *edges)
{
    return partitioned_count(&edges->table.narrow) + partitioned_count(&edges->table.wide);
}

bool edges_are_empty(const struct edges *edges)
{
    return !step_count(edges);
}

unsigned edges_jobs(const struct edges *edges)
{
    const size_t steps_worth_a_thread = 4096;
    return (unsigned)MIN(MIN(edges->jobs, PARTITIONS),
                         step_count(edges) / steps_worth_a_thread + 1);
}

u64 edges_call_stack_entries(const struct edges *edges)
{
    return edges->call_stack_entries;
}

const struct step_table *edges_table(const struct edges *edges)
{
    return &edges->table;
}

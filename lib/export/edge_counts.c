#include "export/edge_counts.h"

#include <pthread.h>

#include "base/count_cache.h"
#include "export/step_cache.h"
#include "views/branch_keys.h"
#include "views/ranges.h"

enum {
    /* Workers divide these among their caches and their tables, so that jobs add little memory. */
    CACHES_BYTES = 48 << 20,
    TABLES_BYTES = 24 << 20,
    LEAST_TABLE_BYTES = 1 << 20,
};

struct counter {
    struct step_cache *cache;
    struct step_table steps;
    u64 entries, call_stack_entries;
};

struct edge_counts {
    struct export_run *run;
    bool timed;
    size_t table_bytes;
    struct counter **counters; /* by worker, made on first use */
    pthread_mutex_t lock;
    struct step_table all;
};

static unsigned counter_count(bool timed)
{
    return timed ? STEP_COUNTERS : UNTIMED_STEP_COUNTERS;
}

struct edge_counts *edge_counts_new(struct export_run *run, bool timed)
{
    struct edge_counts *counts = NEW(struct edge_counts);
    *counts = (struct edge_counts){run, timed, MAX(TABLES_BYTES / run->jobs, LEAST_TABLE_BYTES)};
    counts->counters = xcalloc(run->jobs, sizeof *counts->counters);
    pthread_mutex_init(&counts->lock, NULL);
    step_table_init(&counts->all, counter_count(timed));
    return counts;
}

void edge_counts_release(struct edge_counts *counts)
{
    step_table_free(&counts->all);
}

void edge_counts_free(void *state)
{
    struct edge_counts *counts = state;
    for (unsigned worker = 0; worker < counts->run->jobs; worker++) {
        struct counter *counter = counts->counters[worker];
        if (!counter)
            continue;
        step_cache_free(counter->cache);
        step_table_free(&counter->steps);
        free(counter);
    }
    edge_counts_release(counts);
    pthread_mutex_destroy(&counts->lock);
    free(counts->counters);
    free(counts);
}

struct export_run *edge_counts_run(const struct edge_counts *counts)
{
    return counts->run;
}

static bool touches_kernel(const struct branch *branch)
{
    return is_kernel_address(branch->from | branch->to);
}

/* BOLT takes a stack's kernel entries out before it pairs the rest. These are the pairs it gains.
 */
static void add_kernel_spans(struct step_table *steps, struct locator *locator,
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
            struct step step = {sample->event, STEP_HAS_RANGE | STEP_SPANS_KERNEL};
            step.from = locate(locator, branch->from);
            step.to = locate(locator, branch->to);
            step.end = locate(locator, newer->from);
            step_table_add(steps, &step, (u64[STEP_COUNTERS]){1});
        }
        newer = i < stack->count ? branch : NULL;
        passed_kernel = false;
    }
}

/* Finds the branch that was executed after an entry, if the range up to it is this stack's. */
static bool next_branch(const struct branch_stack *stack, u32 index, u32 *next)
{
    if (!stack_is_history(stack) || !branch_was_executed(stack, index))
        return false;
    for (*next = index; (*next)-- && !branch_is_padding(&stack->entries[*next]);)
        if (branch_was_executed(stack, *next))
            return *next < stack->count;
    return false;
}

/* The step that begins with any entry, the context's included. */
static void add_entry(struct step_table *steps, struct locator *locator,
                      const struct sample *sample, u32 index)
{
    const struct branch_stack *stack = &sample->branches;
    const struct branch *branch = &stack->entries[index];
    u64 flags = index < stack->count ? branch_flags(stack, index) : 0;
    u64 counters[STEP_COUNTERS] = {1, flags & BRANCH_MISPREDICTED};
    struct step step = {sample->event, index < stack->count ? step_flags(flags) : 0};
    step.from = locate(locator, branch->from);
    step.to = step.end = locate(locator, branch->to);
    u32 next;
    if (next_branch(stack, index, &next)) {
        const struct branch *closing = &stack->entries[next];
        step.end = locate(locator, closing->from);
        step.flags |= STEP_HAS_RANGE;
        if (!next && newest_is_repeated(stack))
            step.flags |= STEP_IS_REPEAT;
        else if (!is_kernel_address(closing->from) && is_kernel_address(closing->to))
            step.flags |= STEP_ENTERS_KERNEL;
        counters[STEP_CYCLES] = branch_cycles(branch_flags(stack, next));
        counters[STEP_TIMED] = counters[STEP_CYCLES] != 0;
    }
    if (step.flags)
        step_table_add(steps, &step, counters);
}

static void add_stack(struct counter *counter, struct locator *locator, const struct sample *sample)
{
    struct step_table *steps = &counter->steps;
    const struct branch_stack *stack = &sample->branches;

    bool repeated = newest_is_repeated(stack), crosses_kernel = false;
    locator_enter(locator, sample);
    for (u32 i = 0; i < stack->count + stack->context;) {
        const struct branch *branch = &stack->entries[i];
        u32 reached = i;
        if (counter->cache && i < stack->count && !(repeated && i < 2)) {
            locate(locator, branch->to);
            reached = step_cache_add(counter->cache, &locator->last, sample, i);
        }
        crosses_kernel |= touches_kernel(branch);
        if (reached == i && !branch_is_padding(branch))
            add_entry(steps, locator, sample, i);
        i = MAX(reached, i + 1);
    }
    if (crosses_kernel && stack_is_history(stack))
        add_kernel_spans(steps, locator, sample);
}

static void add_edge(struct step_table *steps, u32 event, const struct edge *edge)
{
    struct step step = {event, step_flags(edge->flags), edge->from, edge->to, edge->to};
    if (edge->is_range) {
        u32 flags = STEP_HAS_RANGE | (edge->spans_kernel ? STEP_SPANS_KERNEL : 0) |
                    (edge->enters_kernel ? STEP_ENTERS_KERNEL : 0) |
                    (edge->is_repeat ? STEP_IS_REPEAT : 0);
        step = (struct step){event, flags, edge->entered_from, edge->from, edge->to};
    }
    step_table_add(steps, &step,
                   (u64[]){edge->count, edge->mispredicts, edge->cycles, edge->timed});
}

static void take(void *context, struct scan_worker *worker, const struct sample *sample)
{
    struct edge_counts *counts = context;
    struct counter *counter = counts->counters[worker->number];
    if (UNLIKELY(!counter)) {
        counter = counts->counters[worker->number] = NEW(struct counter);
        step_table_init(&counter->steps, counter_count(counts->timed));
    }
    if (sample->kind == KIND_EDGE)
        add_edge(&counter->steps, sample->event, sample->edge);
    else if (!(sample->has & HAS_BRANCHES))
        return;
    else if (sample->branches.kind == STACK_CALLS)
        for (u32 i = 0; i < sample->branches.count; i++)
            counter->call_stack_entries += !branch_is_padding(&sample->branches.entries[i]);
    else
        add_stack(counter, &worker->locator, sample);

    if (UNLIKELY(!counter->cache) && sample->kind != KIND_EDGE &&
        (counter->entries += sample->branches.count) >= CACHE_WARM_UP)
        counter->cache =
            step_cache_new(CACHES_BYTES / counts->run->jobs, counts->timed, &counter->steps);

    if (UNLIKELY(step_table_is_full(&counter->steps, counts->table_bytes))) {
        size_t count = counter->steps.narrow.count;
        pthread_mutex_lock(&counts->lock);
        step_table_merge(&counts->all, &counter->steps);
        pthread_mutex_unlock(&counts->lock);
        hashmap_reserve(&counter->steps.narrow, count);
    }
}

void edge_counts_add(void *state, struct scan scan)
{
    scan.kinds = KINDS_WITH_BRANCHES;
    scan.accept = scan.accept ? filter_accepts : NULL;
    scan_samples(&scan, take, NULL, state);
}

bool export_lacks_branches(const struct export_run *run, struct error *error)
{
    if (run->has_trace && filter_is_empty(run->filter))
        return fail(error, "the export would be empty: the trace gave no branches; it needs its "
                           "code, and a recording without branch=0 and notnt");
    return export_lacks(run, "records of executed branches", BRANCH_REMEDY, error);
}

bool edge_counts_seal(struct edge_counts *counts, struct error *error)
{
    u64 call_stack_entries = 0;
    for (unsigned worker = 0; worker < counts->run->jobs; worker++) {
        struct counter *counter = counts->counters[worker];
        if (!counter)
            continue;
        if (counter->cache)
            step_cache_drain(counter->cache, &counts->all);
        step_cache_free(counter->cache);
        counter->cache = NULL;
        step_table_merge(&counts->all, &counter->steps);
        call_stack_entries += counter->call_stack_entries;
    }
    export_remark_count(counts->run,
                        "entries of LBR call stacks left out, since they do not count executions",
                        call_stack_entries);
    return counts->all.narrow.count || counts->all.wide.count ||
           export_lacks_branches(counts->run, error);
}

struct filtered_visit {
    const struct filter *filter;
    edge_visitor *visit;
    void *context;
};

static void visit_if_accepted(void *context, u32 event, const struct edge *edge)
{
    const struct filtered_visit *inner = context;
    if (filter_accepts_place(inner->filter, edge->from) ||
        filter_accepts_place(inner->filter, edge->to))
        inner->visit(inner->context, event, edge);
}

void edge_counts_visit(const struct edge_counts *counts, edge_visitor *visit, void *context)
{
    struct filtered_visit inner = {counts->run->filter, visit, context};
    if (filter_has_places(inner.filter))
        step_table_visit(&counts->all, visit_if_accepted, &inner);
    else
        step_table_visit(&counts->all, visit, context);
}

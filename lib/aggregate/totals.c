#include "aggregate/totals.h"

#include "base/lanes.h"

static const struct note_kind backward_ranges = {
    "backward_ranges", SEVERITY_WARNING, "neighbouring branches with a backward range between them",
    "a branch is missing or doubled there, so blocks and paths leave those ranges out"};
static const struct note_kind repeated_newest = {"repeated_newest", SEVERITY_WARNING,
                                                 "samples that repeat their newest branch",
                                                 "branch counts include the repeats, as recorded"};
static const struct note_kind wrong_path = {"wrong_path_branches", SEVERITY_WARNING,
                                            "branches from a speculated path that never retired",
                                            "branch counts include them, as recorded"};

static void *create(void *keeps_activity)
{
    struct totals *totals = NEW(struct totals);
    totals->vectors = widest_vectors();
    totals->activity = keeps_activity ? NEW(struct activity) : NULL;
    return totals;
}

void totals_free(struct totals *totals)
{
    vec_free(&totals->events);
    repeats_free(&totals->repeats);
    free(totals->activity);
}

static void destroy(void *totals)
{
    totals_free(totals);
    free(totals);
}

static ALWAYS_INLINE struct event_totals *event_of(struct totals *totals, size_t event)
{
    while (UNLIKELY(totals->events.count <= event))
        vec_push(&totals->events, (struct event_totals){0});
    return &totals->events.items[event];
}

static void examine_history(struct totals *totals, struct locator *locator,
                            const struct sample *sample)
{
    const struct branch_stack *stack = &sample->branches;
    struct branch known_loop = {0};
    locator_enter(locator, sample);
    for (u32 older = 1, newer; older < stack->count; older++) {
        if (!range_closer(stack, older, &newer))
            continue;
        const struct branch *opening = &stack->entries[older], *closing = &stack->entries[newer];
        /* A filter by privilege hides the branches on the other side, which is no fault. */
        totals->backward_ranges +=
            opening->to > closing->from &&
            is_kernel_address(opening->to) == is_kernel_address(closing->from);
        struct range range;
        if (opening->from == closing->from && !same_branch(opening, &known_loop) &&
            range_after(stack, locator, older, &range)) {
            repeats_add(&totals->repeats, range.start, range.end, range.is_repeat, 1);
            known_loop = range.is_repeat ? known_loop : *opening;
        }
    }
}

static struct stack_sums sum_entries(const struct branch_stack *stack)
{
    struct stack_sums sums = {stack->count};
    u64 newer_from = UINT64_MAX;
    for (u32 i = 0; i < stack->count; i++) {
        struct branch branch = stack->entries[i];
        if (UNLIKELY(!branch.from) && branch_is_padding(&branch)) {
            sums.branches--;
            continue;
        }
        sums.mispredicts += !!(branch.flags & BRANCH_MISPREDICTED);
        sums.hits += !!(branch.flags & BRANCH_PREDICTED);
        sums.oddities += branch_speculation(branch.flags) == SPECULATION_WRONG_PATH;
        sums.oddities += branch.to > newer_from;
        sums.oddities += branch.from == newer_from;
        newer_from = branch.from;
    }
    return sums;
}

struct lane_sums {
    wide_lanes mispredicts, hits, all_flags;
    wide_lanes oddities; /* in the top bits */
    wide_lanes padding;
};

/* `entries` must have one before them. */
static AVX2_INLINE void add_four(struct lane_sums *sums, const struct branch *entries,
                                 wide_lanes is_new)
{
    wide_lanes from = member_of_four(entries, from), newer_from = member_of_four(entries - 1, from);
    wide_lanes flags = member_of_four(entries, flags) & is_new;
    sums->mispredicts += flags & BRANCH_MISPREDICTED;
    sums->hits += flags & BRANCH_PREDICTED;
    sums->all_flags |= flags;
    /* A range counts as backward only on one side of the kernel's border, where the sign tells. */
    sums->oddities |= (newer_from - member_of_four(entries, to)) | (wide_lanes)(from == newer_from);
    sums->padding |= (wide_lanes)(from == 0);
}

/* For more than LANES entries. */
WITH_AVX2 static struct stack_sums sum_entries_widely(const struct branch_stack *stack)
{
    const struct branch newest = stack->entries[0];
    const size_t last = stack->count - LANES;
    struct lane_sums sums = {0};
    size_t i = 1;
    for (; i < last; i += LANES)
        add_four(&sums, &stack->entries[i], ~(wide_lanes){0});
    add_four(&sums, &stack->entries[last], (wide_lanes)(LANE_ORDER + last >= i));
    if (UNLIKELY(!newest.from || any_lane(sums.padding)))
        return sum_entries(stack);
    wide_lanes flags = sums.all_flags;
    u64 all_flags = flags[0] | flags[1] | flags[2] | flags[3] | newest.flags;
    return (struct stack_sums){
        stack->count, (u32)(sum_of_lanes(sums.mispredicts) + (newest.flags & BRANCH_MISPREDICTED)),
        (u32)((sum_of_lanes(sums.hits) + (newest.flags & BRANCH_PREDICTED)) / BRANCH_PREDICTED),
        any_lane(sums.oddities & BIT(63)) ||
            (branch_speculation(all_flags) & SPECULATION_WRONG_PATH)};
}

/* `left` is what another consumer may have left. */
static ALWAYS_INLINE struct stack_sums sums_of(const struct totals *totals,
                                               const struct stack_sums *left,
                                               const struct branch_stack *stack)
{
    if (left->branches == stack->count)
        return *left;
    return stack->count > LANES && totals->vectors >= VECTORS_AVX2 ? sum_entries_widely(stack)
                                                                   : sum_entries(stack);
}

static __attribute__((noinline)) void examine_stack(struct totals *totals, struct locator *locator,
                                                    const struct sample *sample)
{
    const struct branch_stack *stack = &sample->branches;
    for (u32 i = 0; branch_speculation(stack->known_flags) && i < stack->count; i++)
        totals->wrong_path_branches +=
            branch_speculation(branch_flags(stack, i)) == SPECULATION_WRONG_PATH;
    if (stack->kind == STACK_HISTORY)
        examine_history(totals, locator, sample);
}

/* Of stacks of one kind and with the same known flags. */
struct stack_totals {
    u64 branches, mispredicts, hits, judged;
    u32 deepest;
};

static ALWAYS_INLINE void add_sums(struct stack_totals *all, struct stack_sums sums)
{
    all->branches += sums.branches;
    all->mispredicts += sums.mispredicts;
    all->hits += sums.hits;
    all->judged += MIN((u64)sums.mispredicts + sums.hits, sums.branches);
    all->deepest = MAX(all->deepest, sums.branches);
}

static ALWAYS_INLINE void count_stacks(struct totals *totals, struct event_totals *event,
                                       const struct branch_stack *stack, struct stack_totals all)
{
    const u64 mispredicts = stack->known_flags & BRANCH_MISPREDICTED ? all.mispredicts : 0;
    event->has_branches = true;
    event->branches += all.branches;
    event->mispredicts += mispredicts;
    u32 seen = mispredicts ? HAS_PREDICTIONS : 0;
    if (stack->known_flags & BRANCH_PREDICTED) {
        event->judged += all.judged;
        seen |= all.hits ? HAS_PREDICTIONS : 0;
    }
    if (stack->kind == STACK_CALLS)
        event->call_stack_entries += all.branches;
    totals->seen |= seen | (stack->kind == STACK_CALLS ? HAS_CALL_STACK : HAS_EXECUTED_BRANCHES) |
                    (stack_is_history(stack) && all.deepest > 1 ? HAS_HISTORY : 0);
}

static void count_stack(struct totals *totals, struct event_totals *event,
                        struct scan_worker *worker, const struct sample *sample)
{
    const struct stack_sums sums = sums_of(totals, &worker->stack_sums, &sample->branches);
    struct stack_totals all = {0};
    add_sums(&all, sums);
    count_stacks(totals, event, &sample->branches, all);
    if (sums.oddities)
        examine_stack(totals, &worker->locator, sample);
}

__attribute__((noinline)) static void count_edge(struct totals *totals, struct event_totals *event,
                                                 const struct edge *edge)
{
    bool is_judged = edge->flags & BRANCH_PREDICTION_MASK;
    totals->seen |= HAS_BRANCHES | HAS_EXECUTED_BRANCHES | (edge->is_range ? HAS_HISTORY : 0) |
                    (is_judged ? HAS_PREDICTIONS : 0);
    event->has_branches = true;
    event->branches += edge->is_range ? 0 : edge->count;
    event->mispredicts += edge->is_range ? 0 : edge->mispredicts;
    event->judged += is_judged ? edge->count : 0;
    if (edge->is_range && !edge->spans_kernel && same_place(edge->entered_from, edge->to))
        repeats_add(&totals->repeats, edge->from, edge->to, edge->is_repeat, edge->count);
}

static void add_times(struct totals *totals, u64 first, u64 last)
{
    totals->first_time = totals->seen & HAS_TIME ? MIN(totals->first_time, first) : first;
    totals->last_time = MAX(totals->last_time, last);
}

static void take(void *state, struct scan_worker *worker, const struct sample *sample)
{
    struct totals *totals = state;
    struct event_totals *event = event_of(totals, sample->event);
    event->samples += sample->kind == KIND_SAMPLE;
    event->trace_events += sample->kind == KIND_EVENT;
    if (sample->has & HAS_TIME)
        add_times(totals, sample->time, sample->time);
    if (UNLIKELY(sample->has & HAS_READING))
        event->readings++;
    else if (totals->activity && (sample->has & (HAS_TIME | HAS_WAIT)) == HAS_TIME &&
             sample->kind != KIND_FLOW)
        activity_add(totals->activity, sample->time);
    totals->kinds |= KINDS(sample->kind);
    totals->seen |= sample->mode ? HAS_MODE : 0;
    totals->seen |= sample->kind == KIND_GAP ? sample->has & ~(u32)HAS_TRACE_EVENT : sample->has;
    if (sample->kind == KIND_EDGE)
        count_edge(totals, event, sample->edge);
    else if (sample->has & HAS_BRANCHES)
        count_stack(totals, event, worker, sample);
}

/* The model has told what kind of samples they are. */
static void take_series(void *state, struct scan_worker *worker, const struct stack_series *series)
{
    struct totals *totals = state;
    struct sample sample = *series->model;
    struct stack_totals all = {0};
    for (size_t at = 0; at < series->count; at++) {
        become_member(&sample, &series->members[at]);
        add_times(totals, sample.time, sample.time);
        if (totals->activity)
            activity_add(totals->activity, sample.time);
        const struct stack_sums sums = sums_of(totals, &worker->series_sums[at], &sample.branches);
        add_sums(&all, sums);
        if (UNLIKELY(sums.oddities))
            examine_stack(totals, &worker->locator, &sample);
    }
    struct event_totals *event = event_of(totals, sample.event);
    event->samples += series->count;
    count_stacks(totals, event, &sample.branches, all);
}

static void add_counts(struct event_totals *into, const struct event_totals *from)
{
    into->samples += from->samples;
    into->readings += from->readings;
    into->branches += from->branches;
    into->call_stack_entries += from->call_stack_entries;
    into->mispredicts += from->mispredicts;
    into->judged += from->judged;
    into->trace_events += from->trace_events;
    into->has_branches |= from->has_branches;
}

static void merge(void *state, void *other)
{
    struct totals *into = state, *from = other;
    if (from->seen & HAS_TIME)
        add_times(into, from->first_time, from->last_time);
    for (size_t i = 0; i < from->events.count; i++)
        add_counts(event_of(into, i), &from->events.items[i]);
    into->kinds |= from->kinds;
    into->seen |= from->seen;
    into->backward_ranges += from->backward_ranges;
    into->wrong_path_branches += from->wrong_path_branches;
    if (into->activity && from->activity)
        activity_merge(into->activity, from->activity);
    repeats_merge(&into->repeats, &from->repeats);
}

const struct consumer_type totals_consumer = {
    .kinds = KINDS(KIND_SAMPLE) | KINDS(KIND_EDGE),
    .ignores_selection = true,
    .create = create,
    .take = take,
    .take_series = take_series,
    .merge = merge,
    .destroy = destroy,
};

struct event_totals totals_sum(const struct totals *totals)
{
    struct event_totals total = {0};
    vec_each (event, &totals->events)
        add_counts(&total, event);
    total.samples -= total.readings;
    return total;
}

static void note_doubts(const struct totals *totals, struct notes *notes)
{
    /* An edge table's were noted when it was made. */
    u64 repeats = totals->kinds & KINDS(KIND_SAMPLE) ? false_repeats(&totals->repeats) : 0;
    if (repeats)
        note(notes, &repeated_newest, repeats, NO_OFFSET);
    if (totals->backward_ranges)
        note(notes, &backward_ranges, totals->backward_ranges, NO_OFFSET);
    if (totals->wrong_path_branches)
        note(notes, &wrong_path, totals->wrong_path_branches, NO_OFFSET);
}

void totals_add_recording(struct totals *all, struct totals *one, struct recording *recording)
{
    note_doubts(one, &recording->notes);
    all->offered |= recording->offers;
    if (one->seen & HAS_TIME)
        all->duration += one->last_time - one->first_time;
    free(all->activity);
    all->activity = NULL;
    merge(all, one);
    if (!all->recordings++) {
        all->activity = one->activity;
        one->activity = NULL;
    }
}

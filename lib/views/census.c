#include "views/census.h"

#include "views/ranges.h"

enum {
    AS_NEWEST,
    DEEPER
};

static const struct note_kind backward_ranges = {
    "backward_ranges", SEVERITY_WARNING, "neighbouring branches with a backward range between them",
    "a branch is missing or doubled there, so blocks and paths leave those ranges out"};
static const struct note_kind repeated_newest = {"repeated_newest", SEVERITY_WARNING,
                                                 "samples that repeat their newest branch",
                                                 "branch counts include the repeats, as recorded"};
static const struct note_kind wrong_path = {"wrong_path_branches", SEVERITY_WARNING,
                                            "branches from a speculated path that never retired",
                                            "branch counts include them, as recorded"};

void census_init(struct census *census)
{
    *census = (struct census){.first_time = UINT64_MAX};
    hashmap_init(&census->self_loops, 2, 2);
}

void census_free(struct census *census)
{
    vec_free(&census->events);
    hashmap_free(&census->self_loops);
}

static struct event_census *event_of(struct census *census, size_t event)
{
    while (UNLIKELY(census->events.count <= event))
        vec_push(&census->events, (struct event_census){0});
    return &census->events.items[event];
}

static u64 *self_loop(struct census *census, const struct branch *branch)
{
    return hashmap_put(&census->self_loops, (u64[]){branch->from, branch->to});
}

static void examine_history(struct census *census, const struct branch_stack *stack)
{
    const struct branch *entries = stack->entries;
    bool repeated = newest_is_repeated(stack);
    if (repeated && entries[0].to > entries[0].from)
        census->impossible_repeats++;
    else if (repeated)
        self_loop(census, entries)[AS_NEWEST]++;
    u64 known_loop = 0;
    for (u32 newer = 0, older; newer < stack->count; newer++) {
        if (!branch_was_executed(stack, newer) || !previous_branch(stack, newer, &older))
            continue;
        /* A filter by privilege hides the branches on the other side, which is no fault. */
        census->backward_ranges +=
            entries[older].to > entries[newer].from &&
            is_kernel_address(entries[older].to) == is_kernel_address(entries[newer].from);
        if (newer && entries[newer].from != known_loop &&
            same_branch(&entries[newer], &entries[older])) {
            self_loop(census, &entries[newer])[DEEPER]++;
            known_loop = entries[newer].from;
        }
    }
}

/* One quick loop counts, and tells whether the stack needs a closer look. Few do. */
static void count_stack(struct census *census, struct event_census *event,
                        const struct branch_stack *stack)
{
    u64 branches = stack->count, mispredicts = 0, hits = 0, all_flags = 0, newer_from = UINT64_MAX,
        oddities = 0;
    for (u32 i = 0; i < stack->count; i++) {
        struct branch branch = stack->entries[i];
        if (UNLIKELY(!branch.from) && branch_is_padding(&branch)) {
            branches--;
            continue;
        }
        mispredicts += branch.flags & BRANCH_MISPREDICTED;
        hits += branch.flags & BRANCH_PREDICTED;
        all_flags |= branch.flags;
        oddities += branch.to > newer_from;
        oddities += branch.from == newer_from;
        newer_from = branch.from;
    }
    u64 judged = MIN(mispredicts + hits / BRANCH_PREDICTED, branches);
    census->seen |= (stack_is_history(stack) && branches > 1 ? HAS_HISTORY : 0) |
                    (all_flags & stack->known_flags & BRANCH_PREDICTION_MASK ? HAS_PREDICTIONS : 0);
    event->has_branches = true;
    event->branches += branches;
    event->judged += stack->known_flags & BRANCH_PREDICTED ? judged : 0;
    event->mispredicts += stack->known_flags & BRANCH_MISPREDICTED ? mispredicts : 0;
    for (u32 i = 0; branch_speculation(all_flags) && i < stack->count; i++)
        census->wrong_path_branches +=
            branch_speculation(branch_flags(stack, i)) == SPECULATION_WRONG_PATH;
    if (stack->kind == STACK_HISTORY && (oddities || branch_speculation(all_flags)))
        examine_history(census, stack);
}

void census_add(struct census *census, const struct sample *sample)
{
    struct event_census *event = event_of(census, sample->event);
    event->samples += sample->kind == KIND_SAMPLE;
    event->trace_events += sample->kind == KIND_EVENT;
    census->kinds |= KINDS(sample->kind);
    census->seen |= sample->mode ? HAS_MODE : 0;
    census->seen |= sample->kind == KIND_GAP ? sample->has & ~(u32)HAS_TRACE_EVENT : sample->has;
    if (sample->has & HAS_TIME) {
        census->first_time = MIN(census->first_time, sample->time);
        census->last_time = MAX(census->last_time, sample->time);
    }
    if (sample->kind == KIND_EDGE) {
        census->seen |= HAS_BRANCHES | (sample->edge->is_range ? HAS_HISTORY : 0) |
                        (sample->edge->flags & BRANCH_PREDICTION_MASK ? HAS_PREDICTIONS : 0);
        event->has_branches = true;
        event->branches += sample->edge->is_range ? 0 : sample->edge->count;
        event->mispredicts += sample->edge->is_range ? 0 : sample->edge->mispredicts;
        event->judged += sample->edge->flags & BRANCH_PREDICTION_MASK ? sample->edge->count : 0;
    } else if (sample->has & HAS_BRANCHES) {
        count_stack(census, event, &sample->branches);
    }
}

static void add_counts(struct event_census *into, const struct event_census *from)
{
    into->samples += from->samples;
    into->branches += from->branches;
    into->mispredicts += from->mispredicts;
    into->judged += from->judged;
    into->trace_events += from->trace_events;
    into->has_branches |= from->has_branches;
}

void census_merge(struct census *into, struct census *from)
{
    for (size_t i = 0; i < from->events.count; i++)
        add_counts(event_of(into, i), &from->events.items[i]);
    into->kinds |= from->kinds;
    into->seen |= from->seen;
    into->offered |= from->offered;
    into->first_time = MIN(into->first_time, from->first_time);
    into->last_time = MAX(into->last_time, from->last_time);
    into->backward_ranges += from->backward_ranges;
    into->wrong_path_branches += from->wrong_path_branches;
    into->impossible_repeats += from->impossible_repeats;
    hashmap_add(&into->self_loops, &from->self_loops);
    census_free(from);
    census_init(from);
}

struct event_census census_total(const struct census *census)
{
    struct event_census total = {0};
    vec_each (event, &census->events)
        add_counts(&total, event);
    return total;
}

bool census_suits(const struct census *census, const struct view *view)
{
    u32 has = census->seen, kinds = census->kinds;
    /* A trace's branches are not decoded just to be counted, so there the offer has to do. */
    if ((census->offered & HAS_TRACE) && (census->offered & HAS_BRANCHES)) {
        has |= HAS_BRANCHES | HAS_HISTORY;
        kinds |= KINDS(KIND_FLOW);
    }
    return (kinds & view->kinds) && (has & view->needs) && (has & view->suits) == view->suits;
}

void census_note_doubts(const struct census *census, struct notes *notes)
{
    u64 repeats = census->impossible_repeats;
    hashmap_each (slot, &census->self_loops)
        if (census->impossible_repeats && !slot[2 + DEEPER])
            repeats += slot[2 + AS_NEWEST];
    if (repeats)
        note(notes, &repeated_newest, repeats, NO_OFFSET);
    if (census->backward_ranges)
        note(notes, &backward_ranges, census->backward_ranges, NO_OFFSET);
    if (census->wrong_path_branches)
        note(notes, &wrong_path, census->wrong_path_branches, NO_OFFSET);
}

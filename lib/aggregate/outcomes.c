#include "aggregate/outcomes.h"

#include "aggregate/step_keys.h"
#include "base/workers.h"

/* Mostly few sites are asked for, and a coarse map of them spares most ranges the search. */
enum {
    CELL_BITS = 8,
    CELLS = 1 << 16,
    MOST_CELLS_TRIED = 3
};

/* All workers add to these. */
struct tally {
    _Atomic u64 ends, recorded[2]; /* the latter by whether it was taken */
    _Atomic u64 judged, mispredicts;
    _Atomic u64 kernel_entries; /* ranges that end here by a system call or an interrupt */
    _Atomic u64 crossings; /* less those of the site before: a range changes just two of these */
};

struct sweep {
    const struct step_table *steps;
    struct branch_sites *sites;
    const struct repeats *repeats;
    const struct chore *chore;
    struct tally *tallies; /* by site, and one more */
    _Atomic bool has_both_ways[MAX_EVENTS];
    bool has_site[CELLS];
};

static int compare_site(const struct branch_site *site, u32 event, struct place place)
{
    return site->event != event                 ? COMPARE(site->event, event)
           : site->place.module != place.module ? COMPARE(site->place.module, place.module)
                                                : COMPARE(site->place.offset, place.offset);
}

static int compare_sites(const void *left, const void *right)
{
    const struct branch_site *b = right;
    return compare_site(left, b->event, b->place);
}

/* The first site at or after the place, from `low` to `high`. Returns whether it is at it. */
static ALWAYS_INLINE bool find_between(const struct branch_sites *sites, u32 event,
                                       struct place place, size_t low, size_t high, size_t *index)
{
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare_site(&sites->list.items[middle], event, place) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *index = low;
    return low < sites->list.count && !compare_site(&sites->list.items[low], event, place);
}

static bool find_site(const struct branch_sites *sites, u32 event, struct place place,
                      size_t *index)
{
    return find_between(sites, event, place, 0, sites->list.count, index);
}

/* The same, if it is not before `low`. Most ranges pass only a few sites. */
static bool find_site_near(const struct branch_sites *sites, u32 event, struct place place,
                           size_t low, size_t *index)
{
    size_t high = low;
    for (; high < sites->list.count && compare_site(&sites->list.items[high], event, place) < 0;
         high += high - low + 1)
        ;
    return find_between(sites, event, place, low, MIN(high, sites->list.count), index);
}

static ALWAYS_INLINE bool may_have_site(const struct sweep *sweep, u64 start, u64 end)
{
    u64 first = start >> CELL_BITS, last = end >> CELL_BITS;
    if (last - first >= MOST_CELLS_TRIED)
        return true;
    /* Without a loop, whose length could not be predicted. */
    return sweep->has_site[first % CELLS] | sweep->has_site[(first + last) / 2 % CELLS] |
           sweep->has_site[last % CELLS];
}

static void add_step(struct sweep *sweep, const struct step *step, const struct step_counts *counts)
{
    size_t first, last;
    if ((step->flags & STEP_NOT_TAKEN) && !sweep->has_both_ways[step->event])
        sweep->has_both_ways[step->event] = true;
    if (may_have_site(sweep, step->from.offset, step->from.offset) &&
        !(step->flags & (STEP_HAS_NO_BRANCH | STEP_ON_CALL_STACK)) && !step_is_interrupt(step) &&
        find_site(sweep->sites, step->event, step->from, &first)) {
        struct tally *tally = &sweep->tallies[first];
        tally->recorded[!(step->flags & STEP_NOT_TAKEN)] += counts->count;
        tally->judged += step->flags & STEP_HAS_PREDICTION ? counts->count : 0;
        tally->mispredicts += counts->mispredicts;
    }
    if (!may_have_site(sweep, step->to.offset, step->end.offset) ||
        !step_range_ran(sweep->repeats, step))
        return;
    find_site(sweep->sites, step->event, step->to, &first);
    if (find_site_near(sweep->sites, step->event, step->end, first, &last)) {
        struct tally *tally = &sweep->tallies[last];
        *(step->flags & STEP_ENTERS_KERNEL ? &tally->kernel_entries : &tally->ends) +=
            counts->count;
    }
    if (first == last)
        return;
    sweep->tallies[first].crossings += counts->count;
    sweep->tallies[last].crossings -= counts->count;
}

static ALWAYS_INLINE void sift_step(void *sweep, const struct step *step,
                                    const struct step_counts *counts)
{
    /* Copies, so that the originals can stay in registers. */
    if (UNLIKELY((step->flags & STEP_NOT_TAKEN) ||
                 may_have_site(sweep, step->from.offset, step->from.offset) ||
                 may_have_site(sweep, step->to.offset, step->end.offset)))
        add_step(sweep, (struct step[]){*step}, (struct step_counts[]){*counts});
}

static void sweep_partition(void *context, UNUSED unsigned worker, size_t partition)
{
    struct sweep *sweep = context;
    if (!partition && sweep->chore)
        sweep->chore->run(sweep->chore->context);
    visit_steps_inline(sweep->steps, (unsigned)partition, sift_step, sweep);
}

static void sort_sites(struct branch_sites *sites)
{
    vec_sort(&sites->list, compare_sites);
    size_t kept = 0;
    vec_each (site, &sites->list)
        if (!kept || compare_sites(&sites->list.items[kept - 1], site))
            sites->list.items[kept++] = *site;
    sites->list.count = kept;
}

/*
 * A system call always enters the kernel. Whatever also goes on in another way was interrupted, and
 * ran only in the range after that. If it did nothing else, it is not known to be a branch at all.
 */
static void count_from_ranges(struct outcomes *outcomes, const struct tally *tally, u64 crossings)
{
    if (tally->ends || (tally->recorded[true] && !tally->kernel_entries)) {
        outcomes->taken = tally->ends;
        outcomes->not_taken = crossings;
    } else if (tally->recorded[true] && !crossings) {
        outcomes->taken = tally->kernel_entries;
    }
}

void count_outcomes(struct branch_sites *sites, const struct edges *edges,
                    const struct repeats *repeats, const struct chore *chore)
{
    if (!sites->list.count)
        return;
    sort_sites(sites);
    AUTO_FREE struct tally *tallies = xcalloc(sites->list.count + 1, sizeof *tallies);
    AUTO_FREE struct sweep *sweep = NEW(struct sweep);
    sweep->steps = edges_table(edges);
    sweep->sites = sites;
    sweep->repeats = repeats;
    sweep->chore = chore;
    sweep->tallies = tallies;
    vec_each (site, &sites->list)
        sweep->has_site[(site->place.offset >> CELL_BITS) % CELLS] = true;
    run_parallel(edges_jobs(edges), PARTITIONS, sweep_partition, sweep);

    u64 crossings = 0;
    for (size_t i = 0; i < sites->list.count; i++) {
        struct outcomes *outcomes = &sites->list.items[i].outcomes;
        crossings += tallies[i].crossings;
        outcomes->judged = tallies[i].judged;
        outcomes->mispredicts = tallies[i].mispredicts;
        outcomes->has_both_ways = sweep->has_both_ways[sites->list.items[i].event];
        if (outcomes->has_both_ways) {
            outcomes->taken = tallies[i].recorded[true];
            outcomes->not_taken = tallies[i].recorded[false];
        } else {
            count_from_ranges(outcomes, &tallies[i], crossings);
        }
    }
}

const struct outcomes *outcomes_at(const struct branch_sites *sites, u32 event, struct place place)
{
    size_t index;
    return find_site(sites, event, place, &index) ? &sites->list.items[index].outcomes : NULL;
}

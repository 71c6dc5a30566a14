/* The step cache's loop for ordinary entries, a vector at a time, of either width. */
#pragma once

#include "aggregate/step_cache_state.h"
#include "base/count_cache_wide.h"
#include "base/prefetch.h"

/* What the loop keeps from one vector to the next. */
struct lane_run {
    struct count_cache *counts;
    const struct lane_setting *setting;
    const struct branch *entries;
    const struct branch *newer; /* it closes the first entry's range, if that has one */
    const struct lane_ranges *ranges;
    struct stack_sums sums;
};

/* Not zero in the lanes of entries that leave the stretch, or have rare flags. */
static HALVES_INLINE wide_halves unusual_entries(const struct lane_setting *setting,
                                                 struct halves from, struct halves to,
                                                 struct halves flags)
{
    return (from.upper ^ all_of(&setting->upper_half)) | (to.upper ^ all_of(&setting->upper_half)) |
           either_above(from.lower + all_of(&setting->shift), to.lower + all_of(&setting->shift),
                        all_of(&setting->last)) |
           (flags.lower & all_of(&setting->rare_lower)) |
           (flags.upper & all_of(&setting->rare_upper));
}

/* `oddities` are in the top bits. */
static HALVES_INLINE void add_to_sums(struct stack_sums *sums, wide_halves flags,
                                      wide_halves oddities)
{
    sums->mispredicts += count_with_bit(flags, BRANCH_MISPREDICTED);
    sums->hits += count_with_bit(flags, BRANCH_PREDICTED);
    sums->oddities |= top_bits_of_halves(oddities);
}

/* Counts HALVES entries, or none of them. */
static HALVES_INLINE bool put_vector(struct lane_run *run, unsigned details)
{
    const bool ranges = details & EDGES_RANGES, timed = details & EDGES_CYCLES;
    const struct lane_setting *setting = run->setting;
    prefetch_ahead(run->entries, HALVES * sizeof *run->entries);
    struct halves from = halves_of_member(run->entries, from),
                  to = halves_of_member(run->entries, to),
                  flags = halves_of_member(run->entries, flags);
    wide_halves has_range = all_of(&run->ranges->has_range),
                ends = values_before(from.lower, (u32)run->newer->from),
                length = (ends - to.lower) & has_range,
                kind = flags.lower >> BRANCH_TYPE_SHIFT & all_of(&setting->type_and_speculation);
    wide_halves wrong_path = (wide_halves)((flags.lower & all_of(&setting->speculation)) ==
                                           all_of(&setting->wrong_path));
    wide_halves faults = unusual_entries(setting, from, to, flags),
                oddities = (wide_halves)(ends == from.lower) & has_range;
    if (ranges)
        faults |= length >> LENGTH_BITS;
    else
        oddities |= length; /* the top bit is set if it runs backward */
    if (ranges || timed)
        faults |= wrong_path;
    else
        oddities |= wrong_path;
    if (details & EDGES_EVIDENCE)
        faults |= (wide_halves)((kind & BRANCH_EXTENDED) == 0); /* it has no type */
    if (UNLIKELY(any_half(faults)))
        return false;
    add_to_sums(&run->sums, flags.lower, oddities);

    struct executions all = {from.lower + all_of(&setting->bias), to.lower + all_of(&setting->bias),
                             .missed = flags.lower & all_of(&setting->missed)};
    all.tag = all_of(&run->ranges->tag) | kind |
              (~(wide_halves)((flags.lower & all_of(&setting->prediction)) == 0) &
               all_of(&setting->has_prediction));
    if (ranges)
        all.tag |= length << COMMON_STEP_BITS;
    if (details & EDGES_PENALTIES)
        all.tag |= all.missed * STEP_MISSED;
    if (timed)
        all.cycles = (values_before(flags.lower, (u32)run->newer->flags) & has_range &
                      all_of(&setting->cycles)) >>
                     BRANCH_CYCLES_SHIFT;
    count_cache_put_widely(run->counts, &all, timed);
    return true;
}

/*
 * Counts the stack's entries from `begin` on, while they come in whole vectors that the setting
 * suits. Returns their sums, with their number.
 */
static HALVES_INLINE struct stack_sums put_steps_widely(struct count_cache *counts,
                                                        const struct lane_setting *setting,
                                                        const struct branch_stack *stack, u32 begin,
                                                        unsigned details)
{
    const struct branch *first = stack->entries + begin;
    struct lane_run run = {counts, setting, first, first - !!begin,
                           begin ? &setting->later : &setting->first};
    const u32 most = (stack->count - begin) / HALVES * HALVES;
    for (; run.sums.branches < most && put_vector(&run, details); run.sums.branches += HALVES) {
        run.entries += HALVES;
        run.newer = run.entries - 1;
        run.ranges = &setting->later;
    }
    return run.sums;
}

/* Most stacks lie wholly where the last one did, and need no look at their first address. */
static HALVES_INLINE u32 add_stack(struct step_cache *cache, struct scan_worker *worker,
                                   const struct sample *sample, u32 i, unsigned details,
                                   step_loop *add_rest)
{
    const struct branch_stack *stack = &sample->branches;
    if (LIKELY(!i && cache->setting.stretch_start &&
               setting_suits(&cache->setting, &worker->locator, sample) &&
               !((details & EDGES_RANGES) && newest_is_repeated(stack)))) {
        worker->stack_sums = put_steps_widely(&cache->counts, &cache->setting, stack, 0, details);
        i = worker->stack_sums.branches;
    }
    return LIKELY(i == stack->count) ? i : add_rest(cache, worker, sample, i);
}

/* What precedes a stack in its record, which the loops pass over. */
static ALWAYS_INLINE void prefetch_before_stack(const struct branch_stack *stack)
{
    prefetch_ahead((const void *)((uintptr_t)stack->entries - CACHE_LINE), CACHE_LINE);
}

/* As step_cache_add_series. */
static HALVES_INLINE size_t add_series(struct step_cache *cache, struct scan_worker *worker,
                                       const struct stack_series *series, size_t at,
                                       unsigned details)
{
    const struct lane_setting *setting = &cache->setting;
    struct branch_stack stack = series->model->branches;
    for (; at < series->count; at++) {
        const struct series_member *member = &series->members[at];
        const struct region *region = recent_region(&worker->locator, member->pid, member->time);
        stack.entries = member->entries;
        prefetch_before_stack(&stack);
        if (UNLIKELY(!region || !setting_suits_region(setting, region) ||
                     ((details & EDGES_RANGES) && newest_is_repeated(&stack))))
            break;
        worker->series_sums[at] = put_steps_widely(&cache->counts, setting, &stack, 0, details);
        if (UNLIKELY(worker->series_sums[at].branches < stack.count))
            break;
    }
    return at;
}

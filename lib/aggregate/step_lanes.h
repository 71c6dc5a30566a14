/* The step cache's loop for ordinary entries, eight at a time. */
#pragma once

#include "aggregate/step_cache.h"
#include "base/count_cache.h"
#include "base/prefetch.h"
#include "model/ranges.h"

/* A tag has the step's common flags, its range's length, and the number of its scope. */
enum {
    LENGTH_BITS = 10,
    SCOPE_SHIFT = COMMON_STEP_BITS + LENGTH_BITS,
};

#define RARE_FLAGS (BRANCH_NOT_TAKEN | UINT64_C(15) << BRANCH_NEW_TYPE_SHIFT)

/* Four gigabytes of a module. The cache holds only the lower halves of offsets. */
struct offset_window {
    u32 module, upper_half;
};

/*
 * Addresses that lie in one region, one window and one aligned block of two gigabytes. So they are
 * on one side of the kernel's border, and their lower halves tell how far apart they are.
 */
struct address_stretch {
    u64 start, size;
    u32 bias;
    struct offset_window window;
};

/* All that the wide loop must know beside the entries. Most stacks have that of the one before. */
struct lane_setting {
    /* What it was made from: */
    struct region region;
    u64 known_flags;
    u64 stretch_start; /* 0 until it is first set */
    u32 event;
    enum stack_kind kind;

    /* With `shift` added, the stretch's lower halves run from INT32_MIN to `last`. */
    eightfold upper_half, shift, last, bias;
    /* These are less the flags that the hardware does not record. */
    eightfold rare_lower, rare_upper, speculation, type_and_speculation, prediction, missed, cycles;
    eightfold wrong_path, has_prediction;
    /* For a stack's first eight entries, of which the newest opens no range, and for later ones. */
    struct lane_ranges {
        eightfold has_range, tag;
    } first, later;
};

/* Whether the setting is right for all of the sample's entries that lie in its stretch. */
static ALWAYS_INLINE bool setting_suits(const struct lane_setting *setting,
                                        const struct locator *locator, const struct sample *sample)
{
    return !memcmp(&setting->region, &locator->last, sizeof setting->region) &&
           setting->known_flags == sample->branches.known_flags &&
           setting->event == sample->event && setting->kind == sample->branches.kind;
}

static WIDE_INLINE void set_flags(struct lane_setting *setting, u64 known)
{
    setting->known_flags = known;
    setting->rare_lower = EIGHTFOLD(known & RARE_FLAGS);
    setting->rare_upper = EIGHTFOLD((known & RARE_FLAGS) >> 32);
    setting->speculation = EIGHTFOLD(known & 3 << BRANCH_SPECULATION_SHIFT);
    setting->type_and_speculation =
        EIGHTFOLD(known >> BRANCH_TYPE_SHIFT & STEP_TYPE_AND_SPECULATION);
    setting->prediction = EIGHTFOLD(known & BRANCH_PREDICTION_MASK);
    setting->missed = EIGHTFOLD(known & BRANCH_MISPREDICTED);
    setting->cycles = EIGHTFOLD(known & BRANCH_CYCLES_MASK);
    setting->wrong_path = EIGHTFOLD(SPECULATION_WRONG_PATH << BRANCH_SPECULATION_SHIFT);
    setting->has_prediction = EIGHTFOLD(STEP_HAS_PREDICTION);
}

/* The stretch must be of the locator's last region. */
static WIDE_INLINE void set_lanes(struct lane_setting *setting, const struct locator *locator,
                                  const struct sample *sample,
                                  const struct address_stretch *stretch, u32 scope,
                                  unsigned details)
{
    if (!setting->stretch_start || setting->known_flags != sample->branches.known_flags)
        set_flags(setting, sample->branches.known_flags);
    setting->region = locator->last;
    setting->stretch_start = stretch->start;
    setting->event = sample->event;
    setting->kind = sample->branches.kind;
    setting->upper_half = EIGHTFOLD(stretch->start >> 32);
    setting->shift = EIGHTFOLD(BIT(31) - stretch->start);
    setting->last = EIGHTFOLD(BIT(31) + stretch->size - 1);
    setting->bias = EIGHTFOLD(stretch->bias);
    wide_halves later = EIGHTFOLD(stack_is_history(&sample->branches) ? UINT32_MAX : 0),
                first = later & (wide_halves)(HALF_ORDER != 0);
    u32 range = details & EDGES_RANGES ? STEP_HAS_RANGE : 0;
    setting->first = (struct lane_ranges){first, scope | (first & range)};
    setting->later = (struct lane_ranges){later, scope | (later & range)};
}

/* What the loop keeps from one eight to the next. */
struct lane_run {
    struct count_cache *counts;
    const struct lane_setting *setting;
    const struct branch *entries;
    const struct branch *newer; /* it closes the first entry's range, if that has one */
    const struct lane_ranges *ranges;
    struct stack_sums sums;
};

/* Not zero in the lanes of entries that leave the stretch, or have rare flags. */
static WIDE_INLINE wide_halves unusual_entries(const struct lane_setting *setting,
                                               struct halves from, struct halves to,
                                               struct halves flags)
{
    return (from.upper ^ setting->upper_half) | (to.upper ^ setting->upper_half) |
           either_above(from.lower + setting->shift, to.lower + setting->shift, setting->last) |
           (flags.lower & setting->rare_lower) | (flags.upper & setting->rare_upper);
}

/* `oddities` are in the top bits. */
static WIDE_INLINE void add_to_sums(struct stack_sums *sums, wide_halves flags,
                                    wide_halves oddities)
{
    sums->mispredicts += count_with_bit(flags, BRANCH_MISPREDICTED);
    sums->hits += count_with_bit(flags, BRANCH_PREDICTED);
    sums->oddities |= top_bits_of_halves(oddities);
}

/* Counts eight entries, or none of them. */
static WIDE_INLINE bool put_eight_steps(struct lane_run *run, unsigned details)
{
    const bool ranges = details & EDGES_RANGES, timed = details & EDGES_CYCLES;
    const struct lane_setting *setting = run->setting;
    prefetch_ahead(run->entries, HALVES * sizeof *run->entries);
    struct halves from = member_of_eight(run->entries, from),
                  to = member_of_eight(run->entries, to),
                  flags = member_of_eight(run->entries, flags);
    wide_halves has_range = run->ranges->has_range,
                ends = values_before(from.lower, (u32)run->newer->from),
                length = (ends - to.lower) & has_range,
                kind = flags.lower >> BRANCH_TYPE_SHIFT & setting->type_and_speculation;
    wide_halves wrong_path =
        (wide_halves)((flags.lower & setting->speculation) == setting->wrong_path);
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
    if (UNLIKELY(any_lane((wide_lanes)faults)))
        return false;
    add_to_sums(&run->sums, flags.lower, oddities);

    struct eight_executions eight = {from.lower + setting->bias, to.lower + setting->bias,
                                     .missed = flags.lower & setting->missed};
    eight.tag =
        run->ranges->tag | kind |
        (~(wide_halves)((flags.lower & setting->prediction) == 0) & setting->has_prediction);
    if (ranges)
        eight.tag |= length << COMMON_STEP_BITS;
    if (details & EDGES_PENALTIES)
        eight.tag |= eight.missed * STEP_MISSED;
    if (timed)
        eight.cycles =
            (values_before(flags.lower, (u32)run->newer->flags) & has_range & setting->cycles) >>
            BRANCH_CYCLES_SHIFT;
    count_cache_put_eight(run->counts, &eight, timed);
    return true;
}

/*
 * Counts the stack's entries from `begin` on, while they come in eights that the setting suits.
 * Returns their sums, with their number.
 */
static WIDE_INLINE struct stack_sums put_steps_widely(struct count_cache *counts,
                                                      const struct lane_setting *setting,
                                                      const struct branch_stack *stack, u32 begin,
                                                      unsigned details)
{
    const struct branch *first = stack->entries + begin;
    struct lane_run run = {counts, setting, first, first - !!begin,
                           begin ? &setting->later : &setting->first};
    const u32 most = (stack->count - begin) / HALVES * HALVES;
    for (; run.sums.branches < most && put_eight_steps(&run, details);
         run.sums.branches += HALVES) {
        run.entries += HALVES;
        run.newer = run.entries - 1;
        run.ranges = &setting->later;
    }
    return run.sums;
}

/* What the step cache's wide loops must know beside the entries. */
#pragma once

#include "aggregate/step_cache.h"
#include "base/count_cache.h"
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

/* Most stacks have that of the one before. */
struct lane_setting {
    /* What it was made from: */
    struct region region;
    u64 known_flags;
    u64 stretch_start; /* 0 until it is first set */
    u32 event;
    enum stack_kind kind;

    /* With `shift` added, the stretch's lower halves run from INT32_MIN to `last`. */
    struct repeated upper_half, shift, last, bias;
    /* These are less the flags that the hardware does not record. */
    struct repeated rare_lower, rare_upper, speculation, type_and_speculation, prediction, missed,
        cycles;
    struct repeated wrong_path, has_prediction;
    /* For a stack's first vector, of which the newest opens no range, and for later ones. */
    struct lane_ranges {
        struct repeated has_range, tag;
    } first, later;
};

static ALWAYS_INLINE bool setting_suits_region(const struct lane_setting *setting,
                                               const struct region *region)
{
    return !memcmp(&setting->region, region, sizeof *region);
}

static ALWAYS_INLINE bool setting_suits_stack(const struct lane_setting *setting,
                                              const struct sample *sample)
{
    return setting->known_flags == sample->branches.known_flags &&
           setting->event == sample->event && setting->kind == sample->branches.kind;
}

/* Whether the setting is right for all of the sample's entries that lie in its stretch. */
static ALWAYS_INLINE bool setting_suits(const struct lane_setting *setting,
                                        const struct locator *locator, const struct sample *sample)
{
    return setting_suits_region(setting, &locator->last) && setting_suits_stack(setting, sample);
}

static AVX2_INLINE void set_flags(struct lane_setting *setting, u64 known)
{
    setting->known_flags = known;
    repeat(&setting->rare_lower, known & RARE_FLAGS);
    repeat(&setting->rare_upper, (known & RARE_FLAGS) >> 32);
    repeat(&setting->speculation, known & 3 << BRANCH_SPECULATION_SHIFT);
    repeat(&setting->type_and_speculation, known >> BRANCH_TYPE_SHIFT & STEP_TYPE_AND_SPECULATION);
    repeat(&setting->prediction, known & BRANCH_PREDICTION_MASK);
    repeat(&setting->missed, known & BRANCH_MISPREDICTED);
    repeat(&setting->cycles, known & BRANCH_CYCLES_MASK);
    repeat(&setting->wrong_path, SPECULATION_WRONG_PATH << BRANCH_SPECULATION_SHIFT);
    repeat(&setting->has_prediction, STEP_HAS_PREDICTION);
}

/* The stretch must be of the locator's last region. */
static AVX2_INLINE void set_lanes(struct lane_setting *setting, const struct locator *locator,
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
    repeat(&setting->upper_half, stretch->start >> 32);
    repeat(&setting->shift, BIT(31) - stretch->start);
    repeat(&setting->last, BIT(31) + stretch->size - 1);
    repeat(&setting->bias, stretch->bias);
    const u32 has_range = stack_is_history(&sample->branches) ? UINT32_MAX : 0;
    repeat(&setting->later.has_range, has_range);
    repeat(&setting->later.tag,
           scope | (has_range && (details & EDGES_RANGES) ? STEP_HAS_RANGE : 0));
    setting->first = setting->later;
    setting->first.has_range.lanes[0] = 0;
    setting->first.tag.lanes[0] = scope;
}

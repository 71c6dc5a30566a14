/*
 * How many samples came when, in fixed memory and without knowing the span ahead. Buckets are a
 * power of two wide and aligned to it, and double whenever the span outgrows them. The final width
 * depends only on the span, so the result is the same in any order.
 */
#pragma once

#include "base/types.h"

enum {
    ACTIVITY_BUCKETS = 2048
};

/* All zero is empty. */
struct activity {
    u64 count;
    u64 first, last;
    unsigned shift;
    u64 buckets[ACTIVITY_BUCKETS]; /* a ring, by time >> shift */
};

void activity_cover(struct activity *activity, u64 first, u64 last);

static inline void activity_add(struct activity *activity, u64 time)
{
    if (UNLIKELY(!activity->count || time < activity->first ||
                 (time >> activity->shift) - (activity->first >> activity->shift) >=
                     ACTIVITY_BUCKETS))
        activity_cover(activity, time, time);
    activity->last = MAX(activity->last, time);
    activity->count++;
    activity->buckets[(time >> activity->shift) % ACTIVITY_BUCKETS]++;
}

void activity_merge(struct activity *into, const struct activity *from);

/*
 * Divides the span into at most `*count` intervals of a round length, which it returns, and
 * estimates the samples in each. `*count` must be at least 2.
 */
u64 activity_by_interval(const struct activity *activity, double *samples, size_t *count);

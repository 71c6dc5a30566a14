#include "aggregate/activity.h"

static size_t buckets_used(const struct activity *activity)
{
    return activity->count
               ? (activity->last >> activity->shift) - (activity->first >> activity->shift) + 1
               : 0;
}

/* `into` covers the span of `from` already, so its buckets are at least as wide. */
static void pour(struct activity *into, const struct activity *from)
{
    for (size_t i = 0; i < buckets_used(from); i++) {
        u64 bucket = (from->first >> from->shift) + i;
        into->buckets[(bucket >> (into->shift - from->shift)) % ACTIVITY_BUCKETS] +=
            from->buckets[bucket % ACTIVITY_BUCKETS];
    }
}

void activity_cover(struct activity *activity, u64 first, u64 last)
{
    first = activity->count ? MIN(activity->first, first) : first;
    last = MAX(activity->last, last);
    unsigned shift = activity->shift;
    while ((last >> shift) - (first >> shift) >= ACTIVITY_BUCKETS)
        shift++;
    if (shift != activity->shift) {
        const struct activity finer = *activity;
        *activity = (struct activity){finer.count, .shift = shift};
        pour(activity, &finer);
    }
    activity->first = first;
    activity->last = last;
}

void activity_merge(struct activity *into, const struct activity *from)
{
    if (!from->count)
        return;
    activity_cover(into, from->first, from->last);
    pour(into, from);
    into->count += from->count;
}

/* The least of 1, 2, 5, 10, 20 and so on that is above `least`, which is below 10^19. */
static u64 round_length(u64 least)
{
    u64 decade = 1;
    while (decade <= least / 10)
        decade *= 10;
    return decade * (!least ? 1 : least < 2 * decade ? 2 : least / 5 < decade ? 5 : 10);
}

u64 activity_by_interval(const struct activity *activity, double *samples, size_t *count)
{
    u64 span = activity->last - activity->first, length = round_length(span / *count);
    *count = span / length + 1;
    memset(samples, 0, *count * sizeof *samples);
    for (size_t i = 0; i < buckets_used(activity); i++) {
        u64 bucket = (activity->first >> activity->shift) + i, start = bucket << activity->shift;
        u64 from = MAX(start, activity->first) - activity->first;
        u64 to = MIN(start + (BIT(activity->shift) - 1), activity->last) - activity->first;
        /* A bucket on a border is shared by the length that lies on either side. */
        double all = (double)activity->buckets[bucket % ACTIVITY_BUCKETS];
        double late = all * (double)MIN(to % length + 1, to - from + 1) / (double)(to - from + 1);
        samples[to / length] += late;
        samples[from / length] += all - late;
    }
    return length;
}

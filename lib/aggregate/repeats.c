#include "aggregate/repeats.h"

void repeats_add(struct repeats *repeats, struct place start, struct place end, bool is_repeat,
                 u64 count)
{
    enum range_verdict verdict = judge_range(start, end, is_repeat);
    if (verdict == RANGE_RAN)
        map_put(&repeats->loops, pair_key(0, start, end, false))->deeper += count;
    else if (verdict == RANGE_REPEATED)
        map_put(&repeats->loops, pair_key(0, start, end, false))->as_newest += count;
    else if (is_repeat)
        repeats->impossible += count;
}

void repeats_merge(struct repeats *into, struct repeats *from)
{
    into->impossible += from->impossible;
    from->impossible = 0;
    map_merge(&into->loops, &from->loops, NULL);
}

void repeats_free(struct repeats *repeats)
{
    map_free(&repeats->loops);
}

bool range_really_ran(const struct repeats *repeats, struct place start, struct place end,
                      bool is_repeat)
{
    enum range_verdict verdict = judge_range(start, end, is_repeat);
    if (verdict != RANGE_REPEATED)
        return verdict == RANGE_RAN;
    const struct loop_sightings *loop = map_get(&repeats->loops, pair_key(0, start, end, false));
    return !repeats->impossible || (loop && loop->deeper);
}

u64 false_repeats(const struct repeats *repeats)
{
    u64 count = repeats->impossible;
    map_each (loop, &repeats->loops)
        if (repeats->impossible && !loop->value.deeper)
            count += loop->value.as_newest;
    return count;
}

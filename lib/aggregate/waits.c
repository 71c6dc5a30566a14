#include "aggregate/waits.h"

/* Each makes a row, and a wait can be any number of intervals long. */
enum {
    MOST_CUTS = 1 << 18
};

struct delivery {
    struct sink *sink;
    const struct time_intervals *intervals;
    struct wait_doubts *doubts;
    u64 cuts;
    bool has_any;
};

static void deliver_by_interval(struct delivery *delivery, const struct sample *wait)
{
    const struct time_intervals *intervals = delivery->intervals;
    u64 first = interval_number(intervals, wait->time), end = wait->time + wait->period;
    u64 cuts = interval_number(intervals, end - 1) - first;
    if (cuts > MOST_CUTS - delivery->cuts) {
        delivery->doubts->uncut++;
        cuts = 0;
    }
    delivery->cuts += cuts;
    struct sample part = *wait;
    for (u64 i = 0; i <= cuts; i++, part.time += part.period) {
        u64 border = i < cuts ? intervals->start + (first + i + 1) * intervals->length : end;
        part.period = border - part.time;
        deliver(delivery->sink, &part);
    }
}

static void take(void *context, const struct sample *wait)
{
    struct delivery *delivery = context;
    if (delivery->intervals->length)
        deliver_by_interval(delivery, wait);
    else
        deliver(delivery->sink, wait);
    delivery->has_any = true;
}

static bool derive(void *context, const struct scan *scan, struct sink *sink)
{
    struct waits *waits = context;
    struct wait_doubts unheard = {0};
    struct delivery delivery = {sink, &scan->recording->intervals,
                                scan->is_quiet ? &unheard : &waits->doubts};
    struct scan own = *scan;
    own.is_quiet |= !scan->wants_only_derived;
    scan_switches(own, &(struct switch_scan){waits->symbols, waits->since, waits->until,
                                             .take = take, &delivery, delivery.doubts});
    return delivery.has_any;
}

void waits_join_scan(struct waits *waits, struct scan *scan, u64 since, u64 until)
{
    const struct scheduling *scheduling = &scan->recording->scheduling;
    if (!scheduling->wait_end || scheduling->samples_waits)
        return;
    if (waits->demand < (scheduling->samples_switches ? WAITS_WITH_STACKS : WAITS_ALL)) {
        waits->were_passed_over |= scheduling->samples_switches;
        return;
    }
    waits->were_joined = true;
    waits->event = scheduling->wait_event;
    waits->since = since;
    waits->until = until;
    scan->wants_only_derived = waits->are_the_subject;
    scan->derive = derive;
    scan->derive_context = waits;
}

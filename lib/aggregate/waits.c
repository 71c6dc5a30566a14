#include "aggregate/waits.h"

struct delivery {
    struct sink *sink;
    bool has_any;
};

static void take(void *context, const struct sample *wait)
{
    struct delivery *delivery = context;
    deliver(delivery->sink, wait);
    delivery->has_any = true;
}

static bool derive(void *context, const struct scan *scan, struct sink *sink)
{
    struct waits *waits = context;
    struct wait_doubts unheard = {0};
    struct delivery delivery = {sink};
    struct scan own = *scan;
    own.is_quiet |= !scan->wants_only_derived;
    scan_switches(own,
                  &(struct switch_scan){waits->symbols, waits->since, waits->until, .take = take,
                                        &delivery, scan->is_quiet ? &unheard : &waits->doubts});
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

#include "aggregate/waits.h"

static void take(void *sink, const struct sample *wait)
{
    deliver(sink, wait);
}

static void derive(void *context, const struct scan *scan, struct sink *sink)
{
    struct waits *waits = context;
    struct wait_doubts unheard = {0};
    scan_switches(*scan,
                  &(struct switch_scan){waits->symbols, waits->since, waits->until, .take = take,
                                        sink, scan->is_quiet ? &unheard : &waits->doubts});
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
    scan->derive = derive;
    scan->derive_context = waits;
}

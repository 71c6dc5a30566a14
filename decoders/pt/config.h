/* How a trace was recorded: from a perf.data's attribute and AUXTRACE_INFO, or from the options. */
#pragma once

#include "auxtrace/clock.h"
#include "decoders/pt/filters.h"

/* Zero is unknown, and leaves out the packets that need that value. */
struct timing {
    u32 mtc_period;
    u32 ratio_numerator, ratio_denominator; /* TSC ticks to crystal ticks */
    u32 nominal_ratio;                      /* the highest core:bus ratio without turbo */
    struct tick_rate tsc;
};

struct pt_setup {
    u32 event;
    struct timing timing;
    bool has_branches; /* TIP packets, and a FUP in each PSB */
    bool has_flow;     /* TNT packets as well */
    bool has_event_trace;
    bool snapshots;
    u8 errata;
    struct address_filters filters;
};

extern const struct option_spec pt_options[];

/* Both also add the facts that `info` shows. */
bool setup_from_options(struct pt_setup *setup, struct recording *recording,
                        const struct settings *settings, struct error *error);
bool setup_from_aux(struct pt_setup *setup, struct recording *recording, const struct aux_data *aux,
                    const struct settings *settings, struct error *error);

static inline bool timing_gives_nanoseconds(const struct timing *timing)
{
    return tick_rate_is_known(&timing->tsc);
}

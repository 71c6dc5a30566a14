/*
 * When did each thread run, and where did it wait? Switches are paired by thread, in time order, by
 * a scan of their own. Memory follows the number of threads and of losses.
 */
#pragma once

#include "scan/scan.h"
#include "symbols/symbols.h"

/* What could not be paired, or only in part. */
struct wait_doubts {
    u64 across_losses;
    u64 endless;    /* the thread ran again, at a time that is not known */
    u64 unfinished; /* when the recording ended */
    u64 stackless, reasonless;
    u64 uncut; /* into the intervals of --by time */
    bool are_estimates;
};

struct switch_scan {
    struct symbols *symbols;
    u64 since, until; /* what lies outside is cut off */
    bool wants_runs;
    /*
     * Gets each wait and run as a sample of the recording's `wait_event`, on one thread at a time.
     * Its time is the start, and its period the length. A wait has HAS_WAIT and a call chain.
     */
    void (*take)(void *context, const struct sample *sample);
    void *context;
    struct wait_doubts *doubts; /* added to */
};

void scan_switches(struct scan scan, const struct switch_scan *switches);

void remark_on_waits(const struct wait_doubts *doubts, struct notes *remarks);

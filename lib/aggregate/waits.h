/* Adds the waits that switches imply to a scan's samples, as if perf had recorded them. */
#pragma once

#include "aggregate/switches.h"

enum wait_demand {
    WAITS_UNWANTED,
    WAITS_WITH_STACKS, /* those of a recording that samples its switches */
    WAITS_ALL,
};

struct waits {
    struct symbols *symbols;
    enum wait_demand demand;
    bool are_the_subject; /* of the view that was asked for, so its picture shows nothing else */
    u64 since, until;
    struct wait_doubts doubts;
    bool were_joined;
    bool were_passed_over; /* some that have stacks */
    u32 event;             /* if they were joined */
};

static inline void waits_require(struct waits *waits, enum wait_demand demand)
{
    waits->demand = MAX(waits->demand, demand);
}

/* Unless nobody wants them, or the recording has none. They are cut to the span. */
void waits_join_scan(struct waits *waits, struct scan *scan, u64 since, u64 until);

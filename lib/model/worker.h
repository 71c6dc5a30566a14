/* What the thread that handles a sample knows beside it. */
#pragma once

#include "model/data_origin.h"
#include "model/machine.h"
#include "model/recording.h"

struct scan_worker {
    unsigned number;
    const struct recording *recording;
    const struct machine *machine;
    struct notes *notes; /* join the recording's at the end */
    struct buffer *out;  /* in a scan in time order: where the sample's text goes */
    /* Of the sample in hand: */
    bool is_selected; /* its instruction is one of those that the scan selects */
    enum {
        STACK_IS_NEW,
        STACK_IS_COUNTED,
        STACK_IS_WALKED, /* and counted */
    } stack_state;
    /* A consumer that goes through the branch stack anyway may leave these for the totals. They
     * are of use if `branches` is the stack's count. */
    struct stack_sums stack_sums;
    /* The same for a series. Only the edge count writes these, and keeps its place by them. */
    struct stack_sums series_sums[LONGEST_SERIES];
    struct locator locator;
    struct data_origins data_origins;
};

void scan_worker_init(struct scan_worker *worker, unsigned number,
                      const struct recording *recording, struct notes *notes);

/* How often each branch was recorded and mispredicted: the state of the two views that show that.
 */
#pragma once

#include "views/branch_keys.h"

enum {
    BRANCH_COUNT,
    BRANCH_MISPREDICTS,
    BRANCH_TRAITS,
    UNTIMED_BRANCH_COUNTERS,
    /* Of the block that followed the branch: after a hit, and in the next counter after a miss. */
    BRANCH_TIMED = UNTIMED_BRANCH_COUNTERS,
    BRANCH_CYCLES = BRANCH_TIMED + 2,
    BRANCH_COUNTERS = BRANCH_CYCLES + 2,
};

void *branch_counts_new(const struct view_setup *setup, bool timed);

/* These serve as a view's add, merge and destroy. */
void branch_counts_add(void *opaque, struct scan_worker *worker, const struct sample *sample);
void branch_counts_merge(void *opaque, void *other);
void branch_counts_destroy(void *opaque);

/* Call it once, at the end. */
const struct tally *branch_counts_finish(void *opaque);

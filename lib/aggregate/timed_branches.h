/*
 * Branch records by group, for a grouping by time, of which the shared edges know nothing. It has
 * no ranges, so it cannot tell how often a branch was not taken.
 */
#pragma once

#include "aggregate/groups.h"

struct timed_branch_setup {
    struct group_setup groups;
    bool keeps_sources; /* each key ends with the module and offset of the branch's source */
};

struct timed_branches {
    u64 count, judged, mispredicts;
};

/* Its state starts with a struct groups, whose values are struct timed_branches. */
extern const struct consumer_type timed_branches_consumer;

/*
 * On a hybrid CPU, one `-e cycles` becomes an event for each kind of core, and the program ran on
 * all of them. An export therefore counts events that differ only in their core PMU as the first of
 * them.
 */
#pragma once

#include "base/map.h"
#include "query/filter.h"

/* All zero is empty. */
struct joined_cores {
    VEC(u32) leaders;        /* by event: the one that it counts as */
    VEC(const char *) names; /* by event: its own, or for a leader of others their common one */
    MAP(const char *, u32) by_name; /* leaders, plus one */
    struct pool pool;
};

/* Takes in the events that are new. Those that --event refuses stay alone. */
void cores_join(struct joined_cores *cores, const struct catalog *catalog,
                const struct filter *filter);
/* The leaders, for a scan. NULL if each event is its own, which lets the scan take short cuts. */
const u32 *cores_leaders(const struct joined_cores *cores);
/* Says what was added up, if anything was. */
void cores_remark(const struct joined_cores *cores, const struct catalog *catalog,
                  struct notes *remarks);
void cores_free(struct joined_cores *cores);

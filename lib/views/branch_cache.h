/*
 * Counting branches is the hottest loop of the program, and it waits for memory. This cache stands
 * in front of the table of branches and holds each in 16 bytes, four to a cache line, so that a
 * branch costs one prefetched line and no unpredictable jump. What it cannot hold goes to the
 * table.
 */
#pragma once

#include "views/branch_keys.h"

/* The table's counters. */
enum {
    BRANCH_COUNT,
    BRANCH_MISPREDICTS,
    BRANCH_TRAITS,
    BRANCH_COUNTERS
};

struct branch_cache;

struct branch_cache *branch_cache_new(void);
void branch_cache_free(struct branch_cache *cache);

/* Counts the sample's branches, in the cache or in `table`. */
void branch_cache_add(struct branch_cache *cache, struct hashmap *table, struct locator *locator,
                      const struct sample *sample);

/* Adds all that the cache holds to `table`. Call it once, at the end. */
void branch_cache_drain(struct branch_cache *cache, struct hashmap *table);

static inline void count_branches(u64 *counters, u64 flags, u64 count, u64 mispredicts)
{
    counters[BRANCH_COUNT] += count;
    counters[BRANCH_MISPREDICTS] += mispredicts;
    counters[BRANCH_TRAITS] |= branch_traits(flags);
}

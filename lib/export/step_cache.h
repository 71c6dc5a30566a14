/* Puts ordinary steps through a count cache, in front of a worker's table. */
#pragma once

#include "export/steps.h"
#include "model/layout.h"

struct step_cache;

/* Takes about `bytes` at most. What it cannot hold goes to `overflow`. */
struct step_cache *step_cache_new(size_t bytes, bool timed, struct step_table *overflow);
void step_cache_free(struct step_cache *cache);

/*
 * Counts a stack's entries from `begin` on, while they and their ranges are ordinary: executed,
 * short, and within the region. Returns the first that it did not count.
 */
u32 step_cache_add(struct step_cache *cache, const struct region *region,
                   const struct sample *sample, u32 begin);

/* Adds all that it holds to `table`. Call it once, and before the overflow is used. */
void step_cache_drain(struct step_cache *cache, struct step_table *table);

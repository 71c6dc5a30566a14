/* Puts ordinary steps through a count cache, in front of a worker's queues. This is the hottest
 * loop. */
#pragma once

#include "aggregate/steps.h"
#include "model/worker.h"

/* What the edge count keeps beside how often each branch was recorded and mispredicted. */
enum edge_details {
    EDGES_RANGES = 1 << 0,
    EDGES_CYCLES = 1 << 1,      /* those that followed each branch */
    EDGES_PENALTIES = 1 << 2,   /* with the cycles: after a miss and after a hit apart */
    EDGES_EVIDENCE = 1 << 3,    /* of which branches are calls */
    EDGES_CALL_STACKS = 1 << 4, /* the entries of LBR call stacks, marked as such */
    EDGES_OVER_KERNEL = 1 << 5, /* with the ranges: those that BOLT pairs across kernel entries */
};

/* Takes about `bytes` at most. What it cannot hold goes to `queues`. */
struct step_cache *step_cache_new(size_t bytes, unsigned details, struct step_queues *queues);
void step_cache_free(struct step_cache *cache);

/*
 * Counts the stack's entries from `begin` on, while they are ordinary: taken and executed, and with
 * a short range that plainly ran. Returns the first that it did not count. The worker's locator
 * must have entered the sample. It may fill in the worker's `stack_sums`.
 */
u32 step_cache_add(struct step_cache *cache, struct scan_worker *worker,
                   const struct sample *sample, u32 begin);

/*
 * Counts the members from `begin` on, while each is ordinary throughout and lies where the last
 * did. Returns the first that it did not finish. The worker's `series_sums` tell how far it came in
 * that one, and must be zero before.
 */
size_t step_cache_add_series(struct step_cache *cache, struct scan_worker *worker,
                             const struct stack_series *series, size_t begin);

/* Call it once, at the end. It may still add to its queues. */
void step_cache_settle(struct step_cache *cache);
/* After that, these are safe from many threads. */
size_t step_cache_count(const struct step_cache *cache, unsigned partition);
void step_cache_drain(const struct step_cache *cache, struct step_sealer *sealer);

/* The aggregates that the views or the export of one run share, so that each is counted once. */
#pragma once

#include "aggregate/call_scan.h"
#include "aggregate/edges.h"
#include "aggregate/stacks.h"
#include "aggregate/totals.h"

struct aggregates {
    struct edges *edges;
    struct stacks *stacks;
    struct call_audience calls; /* of a trace, which take a scan of their own */
    struct totals totals;       /* filled by whoever runs a totals_consumer */
};

static inline void aggregates_init(struct aggregates *aggregates, struct symbols *symbols,
                                   struct unwinder *unwinder, unsigned jobs)
{
    *aggregates =
        (struct aggregates){edges_new(jobs), stacks_new(symbols, unwinder, jobs), {symbols}};
}

static inline void aggregates_free(struct aggregates *aggregates)
{
    edges_free(aggregates->edges);
    stacks_free(aggregates->stacks);
    vec_free(&aggregates->calls.observers);
    totals_free(&aggregates->totals);
}

/* Adds the consumers of those that have been required. */
static inline void aggregates_enlist(struct aggregates *aggregates, struct consumers *consumers)
{
    if (edges_consumer(aggregates->edges))
        vec_push(&consumers->list, edges_consumer(aggregates->edges));
    if (stacks_consumer(aggregates->stacks))
        vec_push(&consumers->list, stacks_consumer(aggregates->stacks));
}

/* After the last scan. Calling it again does nothing. */
static inline void aggregates_seal(struct aggregates *aggregates)
{
    edges_seal(aggregates->edges);
    stacks_seal(aggregates->stacks);
}

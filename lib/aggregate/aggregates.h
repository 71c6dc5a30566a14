/* The aggregates that the views or the export of one run share, so that each is counted once. */
#pragma once

#include "aggregate/call_scan.h"
#include "aggregate/edges.h"
#include "aggregate/stacks.h"
#include "aggregate/totals.h"
#include "aggregate/traced_stacks.h"
#include "aggregate/waits.h"

struct aggregates {
    struct edges *edges;
    struct stacks *stacks;
    struct call_audience calls; /* of a trace, which take a scan of their own */
    bool wants_traced_stacks;   /* a trace may stand in for samples in the stack tree */
    struct waits waits;
    struct unwinder *unwinder;
    struct totals totals; /* filled by whoever runs a totals_consumer */
};

static inline void aggregates_init(struct aggregates *aggregates, struct symbols *symbols,
                                   struct unwinder *unwinder, unsigned jobs)
{
    *aggregates = (struct aggregates){edges_new(jobs),
                                      stacks_new(symbols, unwinder, jobs),
                                      {symbols},
                                      .waits = {symbols},
                                      unwinder};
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

/* KIND_CALLS, if anybody may want those of this recording. */
static inline u32 aggregates_call_kinds(const struct aggregates *aggregates,
                                        const struct recording *recording)
{
    bool is_wanted = aggregates->calls.observers.count || aggregates->wants_traced_stacks;
    return is_wanted && (recording->offers & HAS_TRANSFERS) ? KINDS(KIND_CALLS) : 0;
}

/* After each recording's scan of samples. Where there are any, a trace adds no stacks to theirs. */
static inline void aggregates_scan_calls(struct aggregates *aggregates, struct scan scan,
                                         struct call_filter filter)
{
    struct call_audience *calls = &aggregates->calls;
    struct traced_stacks traced = {aggregates->stacks, &calls->filter};
    size_t others = calls->observers.count;
    calls->filter = filter;
    if (aggregates->wants_traced_stacks && !stacks_have_samples(aggregates->stacks))
        vec_push(&calls->observers, traced_stacks_observer(&traced));
    scan_calls(scan, calls);
    calls->observers.count = others;
}

/* After the last scan. Calling it again does nothing. */
static inline void aggregates_seal(struct aggregates *aggregates)
{
    edges_seal(aggregates->edges);
    stacks_seal(aggregates->stacks);
}

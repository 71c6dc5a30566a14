/*
 * Whatever wants samples is a consumer: an aggregate, an exporter or a printer. It has a state for
 * each worker, so that it takes no lock for a sample, and any number of consumers share one scan.
 * A sample is valid only during the call, so nothing that a consumer keeps may point into the
 * input.
 */
#pragma once

#include "model/worker.h"

struct consumer_type {
    u32 kinds; /* of the samples that it takes */
    u32 needs; /* unless 0, it takes samples with any of these HAS_* bits, and every edge and gap */
    /* One state, which gets each stream's trace events and gaps in order. Those that a filter
     * refused come too, marked `is_refused`, since another event may end with them. */
    bool is_ordered;
    /* It also takes the samples that the scan does not select. */
    bool ignores_selection;

    /* Called on the worker, when its first sample comes. Without it and `destroy`, the context is
     * every worker's state. */
    void *(*create)(void *context);
    void (*take)(void *state, struct scan_worker *worker, const struct sample *sample);
    /*
     * Optional, in place of `take` for each sample of a series, so whoever replaces `take` in a
     * copy must clear it. Only scan_samples uses it, when the scan has no `accept`, `select` or
     * `counted_events`, and every consumer that took the sample before the series has it.
     */
    void (*take_series)(void *state, struct scan_worker *worker, const struct stack_series *series);
    /* Optional, for each state: the recording's scan has ended. */
    void (*end_recording)(void *state, struct notes *notes);
    /* Optional, for all states in parallel: no more samples will come. */
    void (*flush)(void *state);
    /* Optional. `from` is only destroyed afterwards. */
    void (*merge)(void *into, void *from);
    void (*destroy)(void *state);
};

struct consumer {
    const struct consumer_type *type;
    void *context;
    unsigned jobs;
    void **states;     /* by worker; the one after `jobs` is the ordered one */
    bool needs_stacks; /* it takes edges, but a trace's counts would not tell it enough */
};

struct consumers {
    VEC(struct consumer *) list;
};

/* Whether the recording can have samples for it. */
static inline bool consumer_suits(const struct consumer_type *type,
                                  const struct recording *recording)
{
    return !type->needs || (type->needs & recording->offers);
}

void consumer_init(struct consumer *consumer, const struct consumer_type *type, void *context,
                   unsigned jobs);
/* All zero may be freed too. */
void consumer_free(struct consumer *consumer);

static inline void *consumer_new_state(const struct consumer *consumer)
{
    return consumer->type->create ? consumer->type->create(consumer->context) : consumer->context;
}

/* Made on first use. */
static inline void *consumer_state(struct consumer *consumer, const struct scan_worker *worker)
{
    void **state = &consumer->states[worker->number];
    if (UNLIKELY(!*state))
        *state = consumer_new_state(consumer);
    return *state;
}

/* Whether any sample has reached it. */
bool consumer_was_fed(const struct consumer *consumer);
/* Merges the states into one, which is a fresh one if there were none. The consumer keeps it. */
void *consumer_result(struct consumer *consumer);

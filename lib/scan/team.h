/* What the ways of scanning share: the list of all chunks, and the workers that decode them. */
#pragma once

#include "scan/scan.h"

struct team_chunk {
    struct source *source;
    size_t number; /* in the source */
    size_t rank;   /* among all chunks, in input order */
    u64 first_moment, last_moment;
};

struct taker {
    void (*take)(void *state, struct scan_worker *worker, const struct sample *sample);
    void (*take_series)(void *state, struct scan_worker *worker, const struct stack_series *series);
    void *state;
};

struct team_member {
    struct sink sink;
    struct scan_worker worker;
    struct team *team;
    void *destination; /* of the chunk in hand */
    /* The unordered consumers that took the last sample, and all that decided it. */
    VEC(struct taker) takers;
    u64 takers_reason;
};

struct team {
    const struct scan *scan;
    unsigned jobs;
    VEC(struct team_chunk) chunks;
    /* The consumers that this recording has samples for, and the kinds that they take. */
    struct consumers unordered, ordered;
    u32 kinds;
    bool takes_counts; /* as a sink does */
    bool takes_series; /* `take` would only pass such samples to team_deliver */

    struct team_member *
        *members; /* made on first use; the one after scan->jobs is for ordered consumers */
    /* Gets every decoded sample, and passes it to team_deliver. */
    void (*take)(struct sink *sink, const struct sample *sample);
    atomic_size_t done;
};

void team_start(struct team *team, const struct scan *scan, struct consumer *const *consumers,
                size_t count);
/* Replaces the chunks by those of the next batch. False if the scan has had its last. */
bool team_advance(struct team *team);
struct team_member *team_member(struct team *team, unsigned worker);
void team_decode(struct team *team, unsigned worker, size_t index, void *destination);
/* Tests the sample, and gives it to the unordered consumers. Returns whether it was accepted. */
bool team_deliver(struct team_member *member, const struct sample *sample);
/* Ends the recording for the consumers, and hands the workers' notes to it. */
void team_finish(struct team *team);

static inline bool consumer_wants(const struct consumer_type *type, const struct sample *sample)
{
    return (type->kinds & KINDS(sample->kind)) &&
           (!type->needs || (sample->has & type->needs) || sample->kind == KIND_EDGE ||
            sample->kind == KIND_GAP);
}

static inline void consumer_take(struct consumer *consumer, struct scan_worker *worker,
                                 const struct sample *sample)
{
    consumer->type->take(consumer_state(consumer, worker), worker, sample);
}

/* Plain samples in one binary: what a profile is made from when there is no branch history. */
#pragma once

#include "export/pairs.h"
#include "export/usage.h"

struct sampled {
    struct address_pairs addresses; /* by `from`, each once; `to` is 0 */
    u32 event;
};

/* Before the first scan. Samples that have branch history are not counted. */
void sampled_request(struct export_run *run);
/* Before anything is filtered by --symbol. */
void sampled_offer_places(struct export_run *run);

/* Of all events, in the binary. */
u64 count_plain_samples(const struct usage *usage);

/* Chooses an event. The usage must be new, and is filled. */
struct sampled take_plain_samples(struct usage *usage);

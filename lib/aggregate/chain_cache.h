/*
 * Threads wait in few places, so the same call chains come again and again. This remembers what was
 * made of each, which saves a lookup for every frame. It forgets at a fixed size.
 */
#pragma once

#include "model/worker.h"

struct known_chain {
    bool is_known; /* the caller sets all of these */
    bool is_truncated;
    u32 node;
};

struct chain_slot {
    u32 start, count; /* of its key, in `words` */
    struct known_chain chain;
};

/* All zero is empty. It serves one recording. */
struct chain_cache {
    struct chain_slot *slots;
    VEC(u64) words;
};

void chain_cache_free(struct chain_cache *cache);

/* For a sample of the host whose stack is its call chain. Valid until the next call. */
struct known_chain *chain_cache_find(struct chain_cache *cache, struct locator *locator,
                                     const struct sample *sample, u32 root);

/*
 * Programs run and wait under few callers, so the same call chains come again and again. This
 * remembers what was made of each, which saves a lookup for every frame. It forgets at a fixed
 * size.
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

/* It serves one recording, and after it has been freed, the next. */
struct chain_cache {
    unsigned slot_bits;
    struct chain_slot *slots;
    VEC(u64) words;
    u64 hits, misses; /* since it last forgot */
    u64 rest;         /* lookups to pass over */
};

struct chain_cache chain_cache_for(unsigned jobs);
void chain_cache_free(struct chain_cache *cache);

/*
 * For a sample whose stack is its chain. Unless `start` is 0, the chain's words before that one and
 * the sample's instruction make no difference. Valid until the next call. NULL for a while after
 * the cache has proved useless.
 */
struct known_chain *chain_cache_find(struct chain_cache *cache, struct locator *locator,
                                     const struct sample *sample, u32 root, u32 start);

/*
 * A pool keeps one copy of each distinct string, so that equal strings have equal addresses and a
 * pointer can serve as a hash key. All zero is empty. It is not thread-safe.
 */
#pragma once

#include "base/hashmap.h"

struct pool {
    struct hashmap strings;
    struct pool_block *newest;
};

/* NUL-terminated, 8-byte aligned, and valid until the pool is freed. `bytes` may hold NULs. */
const char *pool_intern(struct pool *pool, struct span bytes);

/* NULL if the pool lacks it. Safe from many threads while none adds. */
const char *pool_find(const struct pool *pool, struct span bytes);

/* The length of a pooled string, NULs included. */
size_t pooled_size(const char *pooled);

void pool_free(struct pool *pool);

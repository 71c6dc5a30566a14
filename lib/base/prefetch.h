/* For loops that go through memory in order. The hardware's own prefetching stops at each page. */
#pragma once

#include "base/types.h"

enum {
    CACHE_LINE = 64,
    PREFETCH_DISTANCE = 4096
};

/* Asks for what lies some way beyond these bytes. None of it need exist. */
static ALWAYS_INLINE void prefetch_ahead(const void *start, size_t size)
{
#pragma GCC unroll 8
    for (size_t at = 0; at < size; at += CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)start + PREFETCH_DISTANCE + at));
}

/* The first bytes, which such a loop never asks for. */
static inline void prefetch_start(struct span bytes)
{
    for (size_t at = 0; at < MIN(bytes.size, PREFETCH_DISTANCE); at += CACHE_LINE)
        __builtin_prefetch(bytes.data + at);
}

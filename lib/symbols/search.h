/* Binary search in an array of structures that begin with the u64 by which they are sorted. */
#pragma once

#include "base/types.h"

static inline const void *last_at_or_below(const void *items, size_t count, size_t item_size,
                                           u64 key)
{
    const char *base = items;
    if (!count || *(const u64 *)items > key)
        return NULL;
    while (count > 1) {
        const char *middle = base + count / 2 * item_size;
        base = *(const u64 *)middle <= key ? middle : base;
        count -= count / 2;
    }
    return base;
}

/* NULL if every item lies above `key`. */
#define vec_floor(vec, key) last_at_or_below((vec)->items, (vec)->count, sizeof *(vec)->items, key)

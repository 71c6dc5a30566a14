/* Zeroed memory in huge pages, for large tables that are read at random: it saves their TLB misses.
 */
#pragma once

#include "base/alloc.h"

enum {
    HUGE_PAGE = 2 << 20
};

ALLOCATOR void *huge_alloc(size_t size);
/* The same, but only the pages that get written take memory. */
ALLOCATOR void *huge_reserve(size_t size);
void huge_free(void *block, size_t size);

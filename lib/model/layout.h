/*
 * A layout is one address space at one moment: a set of disjoint regions. Layouts are persistent
 * trees that share their unchanged parts, so keeping every past one is cheap and fork costs
 * nothing.
 */
#pragma once

#include "base/vec.h"

enum region_flags {
    REGION_DATA = 1 << 0,      /* not executable */
    REGION_FILE_CODE = 1 << 1, /* executable, and of a file */
    REGION_HUGE = 1 << 2,      /* anonymous, and made of huge pages or fit to be */
};

#define HUGE_PAGE_SIZE BIT(21)

/* Addresses from `start` up to but not including `end`; an offset is the address plus `bias`. */
struct region {
    u64 start, end;
    u64 bias;
    u32 module;
    u32 flags;
};

/* Each change copies a dozen nodes, so they share their regions. */
struct layout_node {
    u32 region;
    u32 left, right;
};

/* All zero is empty. A layout is named by a number, and 0 is the empty one. */
struct layouts {
    VEC(struct layout_node) nodes;
    VEC(struct region) regions;
    size_t frozen; /* nodes before this one belong to layouts that must not change */
    u64 seed;
};

void layouts_free(struct layouts *layouts);

/* Returns `layout` with `region` laid over it. Reuses its nodes unless it has been frozen. */
u32 layout_insert(struct layouts *layouts, u32 layout, struct region region);

/* Keeps all layouts made so far as they are. */
static inline void layouts_freeze(struct layouts *layouts)
{
    layouts->frozen = layouts->nodes.count;
}

/*
 * Narrows *found to the region that holds `address` and gives it that region's module and bias.
 * If there is none, returns false and narrows *found to the hole around the address.
 */
bool layout_find(const struct layouts *layouts, u32 layout, u64 address, struct region *found);

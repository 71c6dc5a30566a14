/*
 * Whose variables may lie at a data address. A file's zeroed variables are in anonymous memory, and
 * many recordings map only code, so the answer is the nearest mapping of code that could own it.
 */
#pragma once

#include "model/catalog.h"
#include "model/locator.h"

struct data_origin {
    struct region region; /* that holds the address */
    u32 layout;
    i32 pid;
    u32 mapping;     /* the module that names the region */
    u32 stack_above; /* the same for its end, if it is a hole that the stack grows into; or 0 */
    bool has_owner;
    struct region code; /* of the owner */
};

/* For one locator. All zero is empty. */
struct data_origins {
    struct data_origin cache[32];
};

/* The module that names the memory at an address of the region. */
static inline u32 data_mapping(const struct data_origin *origin, u64 address)
{
    const u64 usual_stack_limit = 8 << 20;
    return origin->stack_above && origin->region.end - address <= usual_stack_limit
               ? origin->stack_above
               : origin->mapping;
}

/* In the process that the locator has entered. Valid until the next call. */
const struct data_origin *find_data_origin(struct data_origins *origins, struct locator *locator,
                                           const struct catalog *catalog, u64 address);

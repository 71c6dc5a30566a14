/*
 * An image's compilation units, by address. What each says about lines and inlined calls is read
 * when it is first needed, under the image's lock, and copied out of libdw, so that later lookups
 * take no lock.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/image.h"

struct unit {
    struct image *image;
    Dwarf_Die die; /* of a split unit, the skeleton */
    bool is_split;
    _Atomic(struct line_table *) lines;
    _Atomic(struct unit_functions *) functions;
};

/* Addresses that belong to the item with this index. */
struct code_range {
    u64 start, end;
    size_t index;
};

struct code_ranges {
    VEC(struct code_range) list;
};

/* NULL if none covers the link-time address. */
struct unit *unit_at(struct image *image, u64 address);
void units_free(struct units *units);
/* The compiler and its flags, as in "GNU C17 12.2.0 -O2"; or NULL. It lasts as long as the image.
 */
const char *unit_producer(struct unit *unit);

/* For all below, the caller holds the image's lock. */

/* Appends the ranges of a DIE's code. False if they cannot be read. */
bool read_code_ranges(struct image *image, Dwarf_Die *die, size_t index,
                      struct code_ranges *ranges);
/* Sorts them for code_range_at. Of ranges that start alike, the lowest index wins. */
void sort_code_ranges(struct code_ranges *ranges);
/* Needs no lock. NULL if none holds the address. */
const struct code_range *code_range_at(const struct code_ranges *ranges, u64 address);

/* The DIE whose children describe the unit's code: its own, or that in its .dwo file. */
bool unit_root(struct unit *unit, Dwarf_Die *root);

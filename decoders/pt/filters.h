/* The address filters that a trace was recorded with: outside their ranges, tracing was off. */
#pragma once

#include "model/catalog.h"

enum {
    MAX_FILTERS = 8 /* CPUs have two or four */
};

struct address_filter {
    u64 start, size;
    struct span path; /* of the file that `start` is an offset in; empty for an address */
    bool stops;       /* tracing ends for good inside it */
};

/* All zero is none. The paths point into the text that was parsed. */
struct address_filters {
    struct address_filter list[MAX_FILTERS];
    size_t count;
};

/*
 * Takes perf's form, as in "filter 0x1000/0x80@/bin/ls,stop 0xffffffff81000000/0x10", where the
 * word "filter" may be left out. False, and leaves none, unless all of it is valid.
 */
bool filters_parse(struct address_filters *filters, struct span text);

/* Whether a branch to this address, which is at this place, turns tracing off. */
bool filters_exclude(const struct address_filters *filters, const struct catalog *catalog,
                     u64 address, struct place place);

/*
 * A table with millions of rows, of which a comparison shows twenty, is not worth spelling out. It
 * can instead have a row for each function, or for a file's code that has none, and its real rows
 * as arcs between those. Such a row has only the first of the table's places, and the weight of
 * all ends that lie in it. The events' totals are those of the arcs.
 */
#pragma once

#include "base/vec.h"

enum {
    ARC_ENDS = 2
};

/* Several may stand for one row, and then add up. */
struct arc {
    u32 ends[ARC_ENDS];    /* the numbers of rows, from 1; or 0 for a place that is unknown */
    u64 offsets[ARC_ENDS]; /* from the start of the function, or else in the file */
    u32 event;
    u32 mark;   /* the table's one key that is no place, which comes before them */
    u64 weight; /* and its observations */
};

struct arc_block {
    VEC(struct arc) list;
};

struct arcs {
    VEC(struct arc_block) blocks;
    size_t number_column; /* of the table: since its rows get sorted, each has its number there */
};

static inline void arcs_free(struct arcs *arcs)
{
    if (!arcs)
        return;
    vec_each (block, &arcs->blocks)
        vec_free(&block->list);
    vec_free(&arcs->blocks);
    free(arcs);
}

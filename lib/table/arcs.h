/*
 * A table with millions of rows, of which a comparison shows twenty, is not worth spelling out. It
 * can instead have a row for each function, or for a file's code that has none, and its real rows
 * as arcs between those. Such a row has only the first of the table's places, whose name it borrows
 * from the symbols, and the weight of all ends that lie in it. The rows are not sorted, but the
 * files first appear in the order that sorting would give. The events' totals are those of the
 * arcs.
 */
#pragma once

#include "base/huge.h"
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
    struct arc *items;
    size_t count;
};

struct arcs {
    VEC(struct arc_block) blocks;
    struct arc *store; /* of all blocks */
    size_t room;
    /* Of the table. A function has one number, which is below `numbers`, for all events. */
    size_t number_column, numbers;
};

static inline struct arcs *arcs_new(size_t room)
{
    struct arcs *arcs = NEW(struct arcs);
    arcs->store = huge_reserve((room + 1) * sizeof *arcs->store);
    arcs->room = room;
    return arcs;
}

static inline void arcs_free(struct arcs *arcs)
{
    if (!arcs)
        return;
    huge_free(arcs->store, (arcs->room + 1) * sizeof *arcs->store);
    vec_free(&arcs->blocks);
    free(arcs);
}

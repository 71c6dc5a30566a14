/* Pairs of link-time addresses with counts: what optimizers call branches and ranges. */
#pragma once

#include "base/vec.h"

struct address_pair {
    u64 from, to;
    u64 count;
    union {
        u64 mispredicts;  /* of a branch */
        u64 entered_from; /* of a range that is not checked against the code */
        struct {          /* of one that is */
            bool enters_kernel;
            u8 last_length; /* of the instruction at `to`; 0 if an interrupt came before it ran */
        };
    };
};

struct address_pairs {
    VEC(struct address_pair) list;
};

/* By `from` and then `to`. */
void sort_pairs(struct address_pairs *pairs);

static inline bool same_pair(const struct address_pair *a, const struct address_pair *b)
{
    return a->from == b->from && a->to == b->to;
}

/* Adds up the neighbours that have the same addresses. Not for ranges whose entries still matter.
 */
void merge_pairs(struct address_pairs *pairs);

/*
 * Samples by the place of their instruction, in one table for all workers. Most samples of a large
 * input have no stack, and counting them so leaves the symbols to one lookup for each place.
 */
#pragma once

#include "aggregate/amount.h"
#include "base/partitioned.h"
#include "symbols/resolve.h"

struct __attribute__((may_alias)) leaf {
    u16 event, traits; /* see aggregate/stacks.h */
    u32 module;
    u64 offset;
    struct amount amount;
};

static inline struct place leaf_place(const struct leaf *leaf)
{
    return (struct place){leaf->module, leaf->offset};
}

static inline void leaves_init(struct partitioned *leaves)
{
    partitioned_init(leaves, offsetof(struct leaf, amount), sizeof(struct leaf));
}

/* A function's places mostly share a partition. */
static inline void leaves_add(struct partition_queues *queues, struct leaf leaf)
{
    *(struct leaf *)queues_add(queues, partition_of(leaf.offset >> 12)) = leaf;
}

void leaves_seal(struct partitioned *leaves, unsigned jobs);

typedef void leaf_visitor(void *context, const struct leaf *leaf);
/* After that, and in no order. */
void leaves_visit(const struct partitioned *leaves, leaf_visitor *visit, void *context);

/* Which leaves are wanted, and which frames of their places: RESOLVE_* bits. */
struct leaf_choice {
    const bool *traits; /* by their number */
    struct symbols *symbols;
    unsigned details;
    unsigned jobs;
};

/* Looks the places up on all workers. One leaf may then stand for many that have its frames. */
void leaves_visit_by_frames(const struct partitioned *leaves, const struct leaf_choice *choice,
                            leaf_visitor *visit, void *context);

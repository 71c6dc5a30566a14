/*
 * Caller to callee, by function. An indirect branch keeps its own site, so that its targets can be
 * compared. Without branch records, the neighbouring frames of call stacks stand in.
 */
#pragma once

#include "aggregate/aggregates.h"

struct call_count {
    u64 count;
    enum branch_type type; /* BRANCH_UNKNOWN for a pair of frames, whose count is of samples */
    u64 site_count, site_targets; /* of an indirect branch */
};

/* All zero is empty. */
struct calls {
    MAP(struct pair_key, struct call_count) pairs; /* those of indirect branches are marked */
    bool has_inferred_types;
};

#define CALLS_EDGE_DETAILS EDGES_EVIDENCE
#define CALLS_STACK_SHAPE                                                        \
    ((struct stack_shape){STACKS_BY_FUNCTION | STACKS_WITH_UNNAMED, TRAIT_STACK, \
                          TRAIT_BRANCH_RECORDS})

void calls_add_branches(struct calls *calls, const struct edges *edges, struct symbols *symbols);
/* Takes a tree of the shape above. A pair counts once for a sample, however often it recurses. */
void calls_add_frames(struct calls *calls, const struct stack_tree *tree);

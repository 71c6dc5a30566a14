/* Who called this? A stack tree, read from the bottom. */
#pragma once

#include "aggregate/stack_tree.h"

/*
 * By node: its total, less the samples in which its function is on the stack again further in. So a
 * sample counts for the innermost call of a function that recurses. Without `is_chosen`, all
 * functions are chosen; the others get nothing. The caller frees the result.
 */
struct amount *innermost_amounts(const struct stack_tree *calls, struct symbols *symbols,
                                 bool (*is_chosen)(const void *context, struct function function),
                                 const void *context);

/* Some of a node's samples, to be followed up to its root. */
struct ascent {
    u32 from;
    struct amount amount;
    double scale; /* turns weight into priority; the same for all ascents of one function */
    u32 reached;  /* set by invert_calls: the outermost node of its result that they count for */
};

struct inversion {
    size_t most; /* nodes to keep, or 0 for all */
    /* These multiply the priority: once for the caller of a caller, and for each one after that. */
    double first_discount, discount;
};

/* Functions, and under each its callers. A top node's own amount is that of its ascents' nodes. */
struct inverted_calls {
    struct stack_tree tree;
    VEC(double) priorities; /* by node */
    double floor;           /* nodes that are not above it may lack their callers */
};

/*
 * A whole inverted tree has a node for each frame of each stack, so this follows only the ascents
 * that can still be among the foremost.
 */
struct inverted_calls invert_calls(const struct stack_tree *calls, struct ascent *ascents,
                                   size_t count, struct inversion inversion);
void inverted_calls_free(struct inverted_calls *inverted);

/* The highest priority that must go if at most `most` are to stay (0: all); or else -1. None may be
 * negative. */
double priority_floor(const double *priorities, size_t count, size_t most);

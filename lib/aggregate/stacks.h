/*
 * Which stacks were seen? One tree for all recordings of a run. Each reader first requires a shape:
 * the samples that it wants, and how finely. The tree is built as finely as the finest of them, and
 * each reader then gets it folded to its own shape. A sample with no stack counts as one frame.
 */
#pragma once

#include "aggregate/stack_times.h"
#include "scan/consumer.h"
#include "unwind/stack.h"

enum stack_traits {
    TRAIT_INSTRUCTION = 1 << 0, /* the sample has an address of its own */
    TRAIT_STACK = 1 << 1,
    TRAIT_AMONG_STACKS = 1 << 2,   /* it or others of its recording have one */
    TRAIT_BRANCH_RECORDS = 1 << 3, /* of executed branches */
    TRAIT_SELECTED = 1 << 4,
    TRAIT_HISTORY = 1 << 5, /* those are of every taken branch, and there is at least one */
    TRAIT_WAIT = 1 << 6,    /* its weight is time off the CPU */
    TRAIT_BLOCKED = 1 << 7,
    TRAIT_PREEMPTED = 1 << 8,
    TRAIT_SETS = 1 << 9,
};

/* With none of these there are only roots. */
enum stack_details {
    STACKS_BY_FILE = 1 << 0,
    STACKS_BY_FUNCTION = 1 << 1,  /* and code that has no symbol by file */
    STACKS_WITH_INLINED = 1 << 2, /* these two go with STACKS_BY_FUNCTION */
    STACKS_WITH_UNNAMED = 1 << 3, /* code that has no symbol by place */
    STACKS_BY_PLACE = 1 << 4,     /* a caller's place lies within its call instruction */
    STACKS_BY_COMMAND = 1 << 5,
    STACKS_WITH_LEAVES = 1 << 6, /* for stacks_visit_leaves */
};

struct stack_shape {
    unsigned details;
    unsigned with, without; /* the traits that a sample must have, and must not */
    u32 group_keys; /* none of code. All shapes of a run that have any must have the same. */
};

struct stacks *stacks_new(struct symbols *symbols, struct unwinder *unwinder, unsigned jobs);
void stacks_free(struct stacks *stacks);

/* Before the first scan. */
void stacks_require(struct stacks *stacks, struct stack_shape shape);
/* For readers that must see stacks as the first revision of the rules did. */
void stacks_keep_skid(struct stacks *stacks);
/* For stacks_fold_with_times. */
void stacks_require_times(struct stacks *stacks);
/* NULL if nobody has required anything. */
struct consumer *stacks_consumer(struct stacks *stacks);
/* Whether any sample has come that a reader wants. */
bool stacks_have_samples(const struct stacks *stacks);
/*
 * Between scans or on a scan's own thread: a stack of whole functions, outermost first, that a
 * trace shows to have run. Its samples are instructions, and its weight is time if `thread` has
 * one.
 */
void stacks_add_traced(struct stacks *stacks, struct scan_worker *worker,
                       const struct sample *thread, const struct function *functions, size_t count,
                       struct amount amount);
/* Call it after the last scan, before all below. */
void stacks_seal(struct stacks *stacks);

/* Gives the memory back, for a caller that has made its last fold. */
void stacks_release(struct stacks *stacks);

/* The tree has its totals, and its roots no traits. */
struct stack_tree stacks_fold(const struct stacks *stacks, struct stack_shape shape);
/* Also tells when the nodes' own samples came. The caller frees the list. */
struct stack_tree stacks_fold_with_times(const struct stacks *stacks, struct stack_shape shape,
                                         struct timed_amounts *times);
/* Whether any of the shape's samples had a stack. */
bool stacks_were_seen(const struct stacks *stacks, struct stack_shape shape);
enum stack_unit {
    UNIT_SAMPLES,
    UNIT_TRACED_INSTRUCTIONS,
    UNIT_TRACED_NANOSECONDS,
    UNIT_TRACED_MIXED,
};

/* What an event's weights are. It can still be asked after stacks_release. */
enum stack_unit stacks_unit(const struct stacks *stacks, u32 event);
/* Says so, for each event whose stacks came from a trace. */
void stacks_remark_on_units(const struct stacks *stacks, struct notes *remarks);
/* The samples that had neither a stack nor an instruction, and so are in no tree. */
u64 stacks_placeless(const struct stacks *stacks);

/* The samples' own instructions. One may come in several parts. */
void stacks_visit_leaves(const struct stacks *stacks, struct stack_shape shape,
                         void (*visit)(void *context, u32 event, struct place place,
                                       struct amount amount),
                         void *context);

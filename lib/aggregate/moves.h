/*
 * The part of following calls that needs no stack, and so runs on all workers: a transfer becomes a
 * move, which knows the function that it leads to. If no observer cares about order, a call that
 * returns within its batch is reported here, and only the others go on to the threads' stacks.
 */
#pragma once

#include "aggregate/call_observer.h"

enum move_kind {
    MOVE_NONE, /* it brings only time and instructions */
    MOVE_CALL,
    MOVE_RETURN,
    MOVE_JUMP,
    MOVE_INDIRECT_JUMP,
    MOVE_INTERRUPT, /* or a system call */
    MOVE_INTERRUPT_RETURN,
    MOVE_START,
};

/* Of a move's target. */
enum {
    TARGET_IS_ENTRY = 1 << 0,   /* the first instruction of a function */
    TARGET_IS_NAMED = 1 << 1,   /* in a function that has a name, and is not another's cold part */
    TARGET_IS_COLD = 1 << 2,    /* in such a part */
    TARGET_IS_PROGRAM = 1 << 3, /* where a program starts */
    TARGET_IS_CHOSEN = 1 << 4,  /* by --dso and --symbol */
    TARGET_IS_UNDER = 1 << 5,   /* named by --under */
};

struct target_function {
    struct function function;
    u64 start, size; /* addresses; the size is 0 without a symbol */
    unsigned traits;
};

struct move {
    struct function function;
    u64 to;   /* 0 if it is not known */
    u64 back; /* where the code goes on if the move is undone: after a call, at an interrupt */
    u64 time;
    u64 nested; /* the time since the move before that went to calls already reported */
    u32 instructions;
    u8 kind, traits;
    u8 type; /* an enum branch_type */
    bool stops;
};

/* In a worker's `out`, this comes before each sample's moves. */
struct move_batch {
    u8 sample[offsetof(struct sample, trace_event)];
    struct trace_event event; /* if the sample has one */
    u64 first_address;        /* where the thread was before the first move; 0 if unknown */
    u64 count;
};

/* Its context is a struct call_audience. A copy may also take KIND_EVENT. */
extern const struct consumer_type moves_consumer;

/* The locator must have entered the thread. */
struct target_function find_target_function(const struct call_audience *audience,
                                            struct locator *locator, u64 address);

/*
 * One thread's call stack, as its moves imply it. A trace holds no stack pointer, so a move is
 * matched to a frame by its return address, or failing that by its function. Where neither fits,
 * the frames are given up rather than paired wrongly.
 */
#pragma once

#include "aggregate/moves.h"

struct call_frame {
    struct function function;
    struct function current; /* whose code it is running, which differs in a cold part */
    u64 back;                /* where it returns to; 0 if unknown */
    u64 begin, nested;
    i32 cpu;
    u32 mark; /* for the observer that takes runs or pauses; 0 in a new frame */
    bool was_entered;
    bool was_found;       /* by a return to it, so it lies under frames that came before it */
    bool is_interruption; /* a handler: `back` is where the code under it was stopped */
    bool is_kernel, is_chosen, is_under;
};

struct thread_stack {
    const struct call_audience *audience;
    struct scan_worker *worker;
    struct sample thread; /* its members before `ip` say who it is, and where it last ran */
    VEC(struct call_frame) frames; /* outermost first */
    u64 time;
    u64 since;            /* when it last started afresh */
    u32 number, restarts; /* together they name its present frames, alike in each scan */
    bool is_running, has_history;
    /* Since it stopped: */
    u64 resume;
    struct place resume_place;
    enum branch_type stop_type;
    bool has_cause;
    struct trace_event cause;
    void *runs; /* for the observer that takes runs */
};

/* The worker's locator must have entered the thread. */
void thread_stack_move(struct thread_stack *stack, const struct move *move);

/* The thread has taken over a CPU whose tracing stayed on. `address` may be 0, for unknown. */
void thread_stack_switch_in(struct thread_stack *stack, u64 address, u64 time);

/* Whether the filters let this frame's call be reported. */
bool thread_stack_accepts(const struct thread_stack *stack, const struct call_frame *frame);

/* At a gap or an end: reports the open calls as not ended, and starts afresh. */
void thread_stack_forget(struct thread_stack *stack);

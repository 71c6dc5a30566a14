/* The distinct call stacks of all recordings of a run, with their samples and periods. */
#pragma once

#include "export/exporter.h"

struct counted_stack {
    u32 event;
    const char *comm; /* NULL if the thread has no name */
    size_t depth;
    const u64 *frames; /* innermost first; read them through stack_frame */
    u64 samples, period;
};

/* A caller's place lies within its call instruction. */
static inline struct place stack_frame(const struct counted_stack *stack, size_t index)
{
    return (struct place){(u32)stack->frames[2 * index], stack->frames[2 * index + 1]};
}

/* With `by_function`, the offset of a place in no known function. */
#define NO_FUNCTION UINT64_MAX

struct stack_counter;

struct stack_counts {
    struct export_run *run;
    bool by_function;                /* each place is moved to the start of its function */
    struct stack_counter **counters; /* by worker */
    /* Once sealed: */
    VEC(struct counted_stack) stacks; /* in an order that depends only on the input */
    u64 *samples;                     /* by event */
};

struct stack_counts *stack_counts_new(struct export_run *run, bool by_function);

/* These serve as an exporter's add and destroy. */
void stack_counts_add(void *state, struct scan scan);
void stack_counts_free(void *state);

/* Call once, after the last recording. Fails if there is nothing. */
bool stack_counts_seal(struct stack_counts *counts, struct error *error);

/* "exported 366 samples in 41 stacks" */
void remark_on_stacks(struct export_run *run, u64 samples, u64 stacks);

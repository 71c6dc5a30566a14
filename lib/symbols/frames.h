/*
 * A sample's call stack, from whichever of these it has: a call chain, an LBR call stack, or user
 * registers and stack to unwind. Each worker has a walker of its own.
 */
#pragma once

#include "model/scan.h"
#include "symbols/symbols.h"

struct frame {
    u64 address; /* as recorded; 0 if the input gives only a place */
    struct place place;
    enum mode mode;
    bool is_return; /* the address is that of the instruction after a call */
};

struct frames {
    const struct frame *items; /* innermost first */
    size_t count;
};

struct stack_walker;

struct stack_walker *stack_walker_new(struct symbols *symbols);
void stack_walker_free(struct stack_walker *walker);

static inline bool sample_has_stack(const struct sample *sample)
{
    return (sample->has & (HAS_CHAIN | HAS_USER_STATE)) ||
           ((sample->has & HAS_BRANCHES) && sample->branches.kind == STACK_CALLS);
}

/*
 * Valid until the next call. A sample with no stack gives its own instruction alone. Stacks that
 * cannot be unwound to their end are counted in the worker's notes.
 */
struct frames walk_stack(struct stack_walker *walker, struct scan_worker *worker,
                         const struct sample *sample);

/* Where to look up the frame's function and line: a call can be the last thing in its function. */
static inline struct place frame_call_site(const struct frame *frame)
{
    return (struct place){frame->place.module,
                          frame->place.offset - (frame->is_return && frame->place.offset)};
}

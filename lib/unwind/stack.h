/*
 * A sample's call stack, from whichever of these it has: a call chain, an LBR call stack, or user
 * registers and stack to unwind. It is worked out once for a sample, however many ask.
 */
#pragma once

#include "model/worker.h"
#include "symbols/symbols.h"

struct frame {
    u64 address; /* as recorded; 0 if the input gives only a place */
    struct place place;
    enum mode mode;
    bool is_return;  /* the address is that of the instruction after a call */
    bool is_unwound; /* it was not recorded, but found from the registers */
};

struct stack {
    const struct frame *frames; /* innermost first */
    size_t count;
    bool is_truncated; /* the outermost frame has callers that are not known */
};

/* It keeps a state for each worker, and so serves all of them. */
struct unwinder *unwinder_new(struct symbols *symbols, unsigned jobs);
void unwinder_free(struct unwinder *unwinder);

/* Stacks then start where the interrupt came, as perf prints them, and not at the sample's
 * instruction. */
void unwinder_keep_skid(struct unwinder *unwinder);
/* Notes what share of the stacks since the last call was truncated. `notes` may be NULL. */
void unwinder_end_scan(struct unwinder *unwinder, struct notes *notes);

static inline bool sample_has_stack(const struct sample *sample)
{
    return (sample->has & (HAS_CHAIN | HAS_USER_STATE)) ||
           ((sample->has & HAS_BRANCHES) && sample->branches.kind == STACK_CALLS);
}

/*
 * Valid until the worker's next sample. One with no stack gives its own instruction alone. Why
 * stacks could not be unwound to their end is counted in the worker's notes.
 */
struct stack walk_stack(struct unwinder *unwinder, struct scan_worker *worker,
                        const struct sample *sample);

/* Whether the stack follows from the instruction, the call chain and the address space alone. */
static inline bool stack_is_chain(const struct sample *sample)
{
    const u32 both = HAS_IP | HAS_CHAIN;
    return (sample->has & (both | HAS_PLACE | HAS_USER_STATE | HAS_BRANCHES)) == both &&
           sample->chain.count && !mode_is_guest(sample->mode);
}

/*
 * For such a stack. If it starts with the sample's own instruction, and needs no repair that
 * depends on that, the chain's words from this one on decide all of the callers. Otherwise 0.
 */
u32 start_of_callers(const struct scan_worker *worker, const struct sample *sample);

/* In place of walk_stack, for a caller that already knows the sample's stack. */
void unwinder_count_stack(struct unwinder *unwinder, struct scan_worker *worker, bool is_truncated);

static inline struct place frame_call_site(const struct frame *frame)
{
    return call_site(frame->place, frame->is_return);
}

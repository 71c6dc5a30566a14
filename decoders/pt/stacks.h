/*
 * Gathers taken branches into continued stacks. A stack's addresses are all located by its sample's
 * process and moment, so a new one starts whenever the thread or its mappings change.
 */
#pragma once

#include "decoders/pt/chunk_state.h"
#include "model/locator.h"

enum {
    STACK_BRANCHES = 128,
    STACK_CONTEXT = MAX_PATH_LENGTH - 1,
};

struct stacker {
    /* Filled downwards from STACK_BRANCHES, since the newest comes first. The context follows. */
    struct branch entries[STACK_BRANCHES + STACK_CONTEXT];
    size_t room;
    u32 context;
    struct chunk_state *chunk_state;
    struct sample sample;
    bool in_guest;
    u64 anchor; /* the clock's, when the sample was stamped */
    struct locator locator;
};

/* The locator must have been initialised. */
void stacker_start(struct stacker *stacker, struct chunk_state *chunk_state);

void stacker_flush(struct stacker *stacker);

/* The next branch does not continue from the last. */
void stacker_break(struct stacker *stacker);

/* Catches up with the time and the thread. True if the locator now sees other mappings. */
bool stacker_restamp(struct stacker *stacker);

/* Whether a new stamp would still have the same thread and mappings. */
bool stacker_stamp_holds(const struct stacker *stacker);

/* Both are for a stacker that has just been flushed. Padding stands for no branch. */
struct branch stacker_last_branch(const struct stacker *stacker);
void stacker_continue_from(struct stacker *stacker, struct branch branch);

static inline bool stacker_is_stale(const struct stacker *stacker)
{
    return stacker->anchor != stacker->chunk_state->clock.anchor ||
           stacker->in_guest != stacker->chunk_state->in_guest;
}

static inline size_t stacker_depth(const struct stacker *stacker)
{
    return STACK_BRANCHES - stacker->room + stacker->context;
}

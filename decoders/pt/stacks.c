#include "decoders/pt/stacks.h"

#define KNOWN_FLAGS (UINT64_C(15) << BRANCH_TYPE_SHIFT | BRANCH_IN_TRANSACTION | BRANCH_ABORT)

void stacker_start(struct stacker *stacker, struct chunk_state *chunk_state)
{
    stacker->room = STACK_BRANCHES;
    stacker->context = 0;
    stacker->chunk_state = chunk_state;
    stacker_restamp(stacker);
}

void stacker_flush(struct stacker *stacker)
{
    u32 count = (u32)(STACK_BRANCHES - stacker->room);
    if (!count)
        return;
    const struct branch *newest = stacker->entries + stacker->room;
    struct sample *sample = &stacker->sample;
    if (!stacker->chunk_state->rehearsing) {
        sample->has |= HAS_BRANCHES;
        sample->branches =
            (struct branch_stack){newest, count, stacker->context, STACK_CONTINUED, KNOWN_FLAGS};
        /* The source, because the stack ends where the flow leaves a privilege level. */
        set_sample_ip(sample, newest->from, stacker->in_guest);
        deliver(stacker->chunk_state->sink, sample);
    }
    stacker->context = MIN(count + stacker->context, (u32)STACK_CONTEXT);
    memmove(stacker->entries + STACK_BRANCHES, newest, stacker->context * sizeof *newest);
    stacker->room = STACK_BRANCHES;
}

void stacker_break(struct stacker *stacker)
{
    stacker_flush(stacker);
    stacker->context = 0;
}

bool stacker_restamp(struct stacker *stacker)
{
    struct chunk_state *chunk_state = stacker->chunk_state;
    struct sample now;
    now.domain = 0;
    chunk_state_stamp(chunk_state, KIND_FLOW, &now);
    struct locator_scope before = stacker->locator.scope;
    locator_select(&stacker->locator, now.pid, now.moment, chunk_state->in_guest);
    bool remapped = memcmp(&before, &stacker->locator.scope, sizeof before) != 0;
    if (now.tid != stacker->sample.tid || chunk_state->in_guest != stacker->in_guest)
        stacker_break(stacker);
    else if (remapped)
        stacker_flush(stacker);
    memcpy(&stacker->sample, &now, offsetof(struct sample, ip));
    stacker->sample.source = now.source;
    stacker->in_guest = chunk_state->in_guest;
    stacker->anchor = chunk_state->clock.anchor;
    return remapped;
}

bool stacker_stamp_holds(const struct stacker *stacker)
{
    const struct chunk_state *chunk_state = stacker->chunk_state;
    u64 until = MIN(stacker->locator.valid.until, chunk_state->thread.valid.until);
    return stacker->sample.tid == chunk_state->thread.tid &&
           stacker->in_guest == chunk_state->in_guest &&
           (until == UINT64_MAX || chunk_state_moment(chunk_state) < until);
}

struct branch stacker_last_branch(const struct stacker *stacker)
{
    return stacker->context ? stacker->entries[STACK_BRANCHES] : (struct branch){0};
}

void stacker_continue_from(struct stacker *stacker, struct branch branch)
{
    stacker->entries[STACK_BRANCHES] = branch;
    stacker->context = !branch_is_padding(&branch);
}

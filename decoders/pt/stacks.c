#include "decoders/pt/stacks.h"

#define KNOWN_FLAGS (UINT64_C(15) << BRANCH_TYPE_SHIFT | BRANCH_IN_TRANSACTION | BRANCH_ABORT)

void stacker_start(struct stacker *stacker, struct playback *playback)
{
    stacker->room = STACK_BRANCHES;
    stacker->context = 0;
    stacker->playback = playback;
    stacker_restamp(stacker);
}

void stacker_flush(struct stacker *stacker)
{
    u32 count = (u32)(STACK_BRANCHES - stacker->room);
    if (!count)
        return;
    const struct branch *newest = stacker->entries + stacker->room;
    struct sample *sample = &stacker->sample;
    if (!stacker->playback->rehearsing) {
        sample->has |= HAS_BRANCHES;
        sample->branches =
            (struct branch_stack){newest, count, stacker->context, STACK_CONTINUED, KNOWN_FLAGS};
        /* The source, because the stack ends where the flow leaves a privilege level. */
        set_sample_ip(sample, newest->from, stacker->in_guest);
        deliver(stacker->playback->sink, sample);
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
    struct playback *playback = stacker->playback;
    struct sample now;
    now.domain = 0;
    playback_stamp(playback, KIND_FLOW, &now);
    struct locator_scope before = stacker->locator.scope;
    locator_select(&stacker->locator, now.pid, now.moment, playback->in_guest);
    bool remapped = memcmp(&before, &stacker->locator.scope, sizeof before) != 0;
    if (now.tid != stacker->sample.tid || playback->in_guest != stacker->in_guest)
        stacker_break(stacker);
    else if (remapped)
        stacker_flush(stacker);
    memcpy(&stacker->sample, &now, offsetof(struct sample, ip));
    stacker->sample.source = now.source;
    stacker->in_guest = playback->in_guest;
    stacker->anchor = playback->clock.anchor;
    return remapped;
}

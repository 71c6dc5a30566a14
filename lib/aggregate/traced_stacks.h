/*
 * Gives a trace's stacks to the stack tree, weighted by the time for which they ran, or without
 * times by their instructions. A trace starts in mid-stack and shows the outer callers only as it
 * returns to them, so each thread's stacks are held back until nothing more can be learnt of those.
 */
#pragma once

#include "aggregate/call_observer.h"
#include "aggregate/stacks.h"

struct traced_stacks {
    struct stacks *stacks;
    const struct call_filter *filter;
};

struct call_observer traced_stacks_observer(struct traced_stacks *traced);

/*
 * Which calls did each thread make, and when? Workers decode a trace and turn it into moves
 * (moves.h). Those are merged in the order of time, because a thread's trace is spread over the
 * streams of all CPUs that it ran on, and played on that thread's stack (thread_stack.h).
 */
#pragma once

#include "aggregate/call_observer.h"

/* Does nothing unless the audience has an observer and the recording has control flow. It sets the
 * scan's tests aside: the audience's filter takes their place. Returns whether there were gaps. */
bool scan_calls(struct scan scan, struct call_audience *audience);

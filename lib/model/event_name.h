/*
 * The parts of an event's name. perf spells one event in several ways: cycles:u, cpu/cycles/u and
 * cpu/cycles:u/. On a hybrid CPU it opens one event for each kind of core, with that core's PMU in
 * the name.
 */
#pragma once

#include "base/buffer.h"

struct event_name {
    struct span pmu; /* empty if it names none */
    struct span base;
    struct span modifiers;
};

/* The parts point into `name`. What fits no spelling, such as sched:sched_switch, is all base. */
struct event_name split_event_name(const char *name);

/* Less the terms that only say how to sample it: cycles/period=9/u gives the parts of cycles:u. */
struct event_name counted_event_name(const char *name);

/* Whether its periods are nanoseconds. */
bool event_is_clock(const char *name);

/* Leaves out a PMU that is a kind of core, so that one event has one name on all of them. */
void put_event_of_any_core(struct buffer *out, struct event_name name);
/* Whether a user's word means the event. It may leave out the modifiers, the core PMU and the
 * terms of sampling. */
bool event_is_called(const char *event, struct span word);
/* With whichever PMU it has. */
void put_event_in_full(struct buffer *out, struct event_name name);

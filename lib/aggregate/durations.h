/* How often each function of a trace was entered, and how long those calls took. */
#pragma once

#include "aggregate/call_observer.h"
#include "aggregate/interval_groups.h"

/*
 * It takes no samples: its states are fed by durations_observer. Its context is a struct
 * group_setup with GROUP_FUNCTION, and its state can be read as a struct interval_groups.
 */
extern const struct consumer_type durations_consumer;

struct call_observer durations_observer(struct consumer *consumer);

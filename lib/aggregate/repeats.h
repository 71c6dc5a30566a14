/*
 * Settles the ranges whose verdict is RANGE_REPEATED. A forward branch cannot follow itself, so one
 * that is repeated proves that this CPU logs its newest branch twice. Given such proof, a repeated
 * backward branch is a loop only if it also follows itself deeper in some stack.
 */
#pragma once

#include "aggregate/pair_key.h"
#include "base/map.h"
#include "model/ranges.h"

/* How often a branch followed itself. */
struct loop_sightings {
    u64 as_newest, deeper;
};

/* All zero is empty. */
struct repeats {
    u64 impossible;
    MAP(struct pair_key, struct loop_sightings) loops;
};

/* Takes a range that lies between two executions of one branch instruction. */
void repeats_add(struct repeats *repeats, struct place start, struct place end, bool is_repeat,
                 u64 count);
/* Empties `from`. */
void repeats_merge(struct repeats *into, struct repeats *from);
void repeats_free(struct repeats *repeats);

/* The last word on a range, whatever its verdict. */
bool range_really_ran(const struct repeats *repeats, struct place start, struct place end,
                      bool is_repeat);
/* How many stacks had a newest entry that was logged twice. */
u64 false_repeats(const struct repeats *repeats);

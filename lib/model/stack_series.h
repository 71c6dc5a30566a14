/*
 * A large recording of branch stacks is long series of samples that are much the same. Handing them
 * over one by one takes a third as long as counting their branches does, so those who need only the
 * stacks may get many at once.
 */
#pragma once

#include "model/sample.h"

enum {
    LONGEST_SERIES = 32
};

struct series_member {
    const struct branch *entries;
    u64 time;
    i32 pid;
};

/*
 * Samples of KIND_SAMPLE that follow `model`, which has been delivered already. They have its mode,
 * its event, its `has` and its stack but for the entries. That stack has no context. Their other
 * members are not given.
 */
struct stack_series {
    const struct sample *model;
    size_t count;
    const struct series_member *members;
};

/* Turns a copy of the model into one of them. */
static inline void become_member(struct sample *sample, const struct series_member *member)
{
    sample->branches.entries = member->entries;
    sample->moment = sample->time = member->time;
    sample->pid = member->pid;
}

/*
 * How often each run of consecutive taken branches was seen. Branches are numbered, so that a
 * path's key is a few small numbers and not three words a step. A path ends where a range did not
 * run.
 */
#pragma once

#include "aggregate/repeats.h"
#include "scan/consumer.h"

enum {
    DEFAULT_PATH_LENGTH = 4
};

/* Its context is a struct paths. */
extern const struct consumer_type paths_consumer;

/* `length` is from 2 to MAX_PATH_LENGTH. */
struct paths *paths_new(unsigned length, unsigned jobs);
void paths_free(struct paths *paths);

struct path_counts {
    u64 count, mispredicts;
};

struct path {
    u32 event;
    unsigned length;
    const u32 *numbers; /* newest first */
    struct path_counts counts;
    bool is_judged; /* in some execution, some branch had a prediction */
};

/* Takes the consumer's result. Gives each path once, in no order. */
void paths_visit(void *result, const struct repeats *repeats,
                 void (*visit)(void *context, const struct path *path), void *context);
/* The source and the target of the branch with this number. */
struct pair_key paths_branch(const struct paths *paths, u32 number);

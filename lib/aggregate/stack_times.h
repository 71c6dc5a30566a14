/*
 * When was each stack seen? Amounts by stack and interval, in one table that all workers share. As
 * in activity.h, intervals are a power of two long and double whenever the span outgrows them, so
 * the span need not be known ahead.
 */
#pragma once

#include "aggregate/stack_tree.h"

enum {
    MOST_INTERVALS = 128
};

struct stack_times *stack_times_new(struct symbols *symbols, unsigned jobs);
void stack_times_free(struct stack_times *times);

/* On a worker. Waits are left out, since they last for many intervals. */
void stack_times_add(struct stack_times *times, const struct scan_worker *worker,
                     const struct sample *sample, u32 node);
/* The same for a sample that is in no tree. It counts for its real function. */
void stack_times_add_alone(struct stack_times *times, const struct scan_worker *worker,
                           const struct sample *sample, struct place place);

struct timed_amount {
    u32 node, interval;
    struct amount amount;
};

/* All zero is empty. One node and interval may come in several parts, and they have no order. */
struct timed_amounts {
    VEC(struct timed_amount) list;
    u64 first, last;   /* the times of the first and last sample */
    u64 start, length; /* of interval 0 */
};

/* After the last scan. `numbers` has the node of `folded` for each that was added, or NO_NODE. */
struct timed_amounts stack_times_list(struct stack_times *times, const u32 *numbers,
                                      const struct stack_tree *folded);

/* By node and then by interval, with each pair once. */
void timed_amounts_sum(struct timed_amounts *amounts);
/* Those of one interval keep their order. */
void timed_amounts_sort_by_interval(struct timed_amounts *amounts);

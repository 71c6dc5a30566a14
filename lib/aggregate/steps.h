/*
 * A step is a branch together with the range that it led into. Counting steps takes one lookup for
 * each entry of a branch stack, where branches and ranges apart would take two, and it keeps the
 * source of the branch that entered each range. Either half may be missing.
 */
#pragma once

#include "base/key_list.h"
#include "base/partitioned.h"
#include "model/machine.h"
#include "model/sample.h"

/* What later entries of the stack say about a branch whose type was not recorded. */
enum call_evidence {
    EVIDENCE_NONE,
    EVIDENCE_RECURRED,        /* it was taken again before anything returned to it: a loop's */
    EVIDENCE_RETURNED,        /* a later branch came back to just behind it */
    EVIDENCE_RETURNED_DIRECT, /* and to where a direct call would end */
};

enum {
    STEP_TYPE_AND_SPECULATION = (1 << 6) - 1, /* as recorded */
    STEP_HAS_PREDICTION = 1 << 6,
    STEP_MISSED = 1 << 7, /* only where cycles after a miss and after a hit are kept apart */
    STEP_HAS_RANGE = 1 << 8,
    STEP_EVIDENCE_SHIFT = 9,
    STEP_ON_CALL_STACK = 1 << 11,
    COMMON_STEP_BITS = 12, /* the flags from here on are rare */

    STEP_NEW_TYPE_SHIFT = 12,
    STEP_NOT_TAKEN = 1 << 16,
    STEP_HAS_NO_BRANCH = 1 << 17, /* its branch was counted elsewhere */
    STEP_SPANS_KERNEL = 1 << 18,
    STEP_ENTERS_KERNEL = 1 << 19,
    STEP_IS_REPEAT = 1 << 20,
};

struct step {
    u32 event, flags;
    struct place from, to, end; /* with no range, `end` is `to` */
};

struct step_counts {
    u64 count, mispredicts;
    u64 cycles, timed; /* of the range: the total over the `timed` executions that have a count */
};

static ALWAYS_INLINE u32 common_step_flags(u64 branch_flags)
{
    return (u32)(branch_flags >> BRANCH_TYPE_SHIFT & STEP_TYPE_AND_SPECULATION) |
           (branch_flags & BRANCH_PREDICTION_MASK ? STEP_HAS_PREDICTION : 0);
}

static inline u32 step_flags(u64 branch_flags)
{
    return common_step_flags(branch_flags) |
           (u32)bits_of(branch_flags, BRANCH_NEW_TYPE_SHIFT, 4) << STEP_NEW_TYPE_SHIFT |
           (branch_flags & BRANCH_NOT_TAKEN ? STEP_NOT_TAKEN : 0);
}

/* The way back, to flags as struct edge has them. */
static inline u64 step_branch_flags(u32 flags)
{
    return (u64)(flags & STEP_TYPE_AND_SPECULATION) << BRANCH_TYPE_SHIFT |
           bits_of(flags, STEP_NEW_TYPE_SHIFT, 4) << BRANCH_NEW_TYPE_SHIFT |
           (flags & STEP_NOT_TAKEN ? BRANCH_NOT_TAKEN : 0) |
           (flags & STEP_HAS_PREDICTION ? BRANCH_PREDICTED : 0);
}

static inline enum call_evidence step_evidence(u32 flags)
{
    return (enum call_evidence)bits_of(flags, STEP_EVIDENCE_SHIFT, 2);
}

/* As step flags. 0 for an entry that has a type, or whose stack is no history. */
u32 weigh_evidence(const struct branch_stack *stack, u32 index, const struct machine *machine);

/*
 * Most steps stay in one module and fit a narrow key of two words. A step's partition goes by its
 * target, which its branch and its range both have, so either can be summed within one partition.
 */
struct step_table {
    bool is_timed; /* without cycles, it takes a third less memory */
    struct partitioned narrow, wide;
};

/* Neighbouring code stays together, and so do its symbols. The caches know only the lower half. */
static inline unsigned step_partition(u64 target)
{
    return partition_of((u32)target >> 11);
}

void step_table_init(struct step_table *table, bool is_timed);
void step_table_free(struct step_table *table);

/* One worker's way into the table. */
struct step_queues {
    bool is_timed;
    struct partition_queues narrow, wide;
};

void step_queues_init(struct step_queues *queues, struct step_table *table);
void step_queues_add(struct step_queues *queues, const struct step *step,
                     const struct step_counts *counts);
void step_queues_flush(struct step_queues *queues);
void step_queues_free(struct step_queues *queues);

/* Seals one partition after another, each with some last steps. Free its list at the end. */
struct step_sealer {
    struct step_queues *queues;
    unsigned partition;
    struct key_list narrow;
};

/* Nobody else may add to the partition any more. `more` steps may follow, by step_sealer_add. */
void step_sealer_start(struct step_sealer *sealer, struct step_queues *queues, unsigned partition,
                       size_t more);
void step_sealer_finish(struct step_sealer *sealer);

/* Of a sealed partition. */
size_t step_table_count(const struct step_table *table, unsigned partition);

typedef void step_visitor(void *context, const struct step *step, const struct step_counts *counts);
/* Of a sealed partition, in no order. */
void step_table_visit(const struct step_table *table, unsigned partition, step_visitor *visit,
                      void *context);

/*
 * How often did each instruction of the --binary run? The ends of its ranges cut the code into
 * blocks, within which every instruction ran equally often.
 */
#pragma once

#include "export/profile.h"

struct executed_block {
    u64 start, end; /* link-time; `end` is behind its last instruction */
    u64 count;      /* never 0 */
    u64 taken;      /* how often its last instruction branched; the other times it fell through */
};

struct executions {
    VEC(struct executed_block) blocks; /* by address; none overlaps another */
    struct address_pairs branches;     /* the taken ones that lead into the binary or within it */
    /* There were no ranges: a block is one instruction, and its count is that of its samples. */
    bool from_samples;
};

/* The rules that give the true counts, and refuse plain samples. */
extern const struct profile_rules exact_rules;

/*
 * After profile_request, with rules that check ranges. As profile_make, it remarks on what was used
 * and what was not, and fails if there would be no block.
 */
bool executions_make(struct executions *executions, struct export_run *run,
                     const struct profile_rules *rules, struct error *error);
void executions_free(struct executions *executions);

#define AUTO_EXECUTIONS CLEANUP(executions_free) struct executions

/* The first block that ends behind the address, or NULL. It holds the address or lies above it. */
const struct executed_block *block_from(const struct executions *executions, u64 address);

struct instruction_runs {
    u64 count, taken;
};

/* Of the instruction with these bytes. */
struct instruction_runs runs_of(const struct executions *executions, u64 address, u64 length);

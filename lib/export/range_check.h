/*
 * Holds ranges against the binary's code. When a branch is lost or logged twice, its neighbours
 * make a range that never ran, and most of those give themselves away by crossing a call, a return
 * or a jump. Unlike aggregate/listing.h, this keeps only one function's instructions at a time,
 * since it covers the whole of a program.
 */
#pragma once

#include "code/instruction.h"
#include "export/pairs.h"
#include "symbols/target.h"

/* Each does what the one before does, and more. */
enum range_check {
    CHECK_NOTHING,    /* for a tool that checks what it is given */
    CHECK_CROSSINGS,  /* for one that moves the ends to instructions by itself */
    CHECK_AS_PROFGEN, /* both ends must be instructions, and the last counts whatever it is */
    CHECK_EXACTLY,    /* an instruction that was interrupted does not count */
};

/* The executions of the ranges that were taken out, and of those that stay unchecked. */
struct range_faults {
    u64 crossing;  /* a call, a return or a jump */
    u64 misplaced; /* an end is not where an instruction starts, or no range can end there */
    u64 unchecked; /* no function holds them, or the code that ran is not known */
};

/* A kernel rewrites its calls, jumps and no-ops as it boots, so its file does not say what ran. */
bool can_check_ranges(const struct target *target);

/* The ranges are sorted and stay so. Each has its `enters_kernel`, and gets its `last_length`. */
struct range_faults check_ranges(struct address_pairs *ranges, const struct target *target,
                                 enum range_check check, unsigned jobs);

/* At a link-time address. False if there is no code there, or it cannot be decoded. */
bool target_instruction(const struct target *target, u64 address, struct instruction *instruction);

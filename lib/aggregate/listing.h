/* Some functions' instructions, with what one event's samples and edges say of each. */
#pragma once

#include "aggregate/aggregates.h"
#include "aggregate/flow.h"

struct listed_instruction {
    struct instruction instruction;
    struct place place;
    const u8 *bytes;
    enum instruction_set set;
    bool is_entry; /* the first of a function */
    u32 unit;      /* its part's */
};

/* In the order of their places. */
struct code_listing {
    VEC(struct listed_instruction) list;
};

struct code_listing list_instructions(const struct parts *parts,
                                      const struct disassembler *disassembler);
/* The one that the place lies in, or NULL. */
const struct listed_instruction *listed_at(const struct code_listing *listing, struct place place);

struct instruction_counts {
    struct amount amount;
    u64 executions;
    struct outcomes outcomes;
    /* Of the ranges that end here and have a cycle count. */
    struct cycles cycles;
    u64 timed_instructions;
};

struct branch_target {
    size_t source; /* in the listing */
    struct place place;
    u64 count;
};

struct listing_counts {
    struct instruction_counts *instructions;
    VEC(struct branch_target) targets; /* of indirect jumps and calls: by source, commonest first */
    /* Of the observed flow if there is one, else of all direct jumps. Instruction N is node N + 1.
     */
    struct loops loops;
    struct amount amount, whole; /* the listing's samples, and all of the event's */
    bool has_flow;
    u64 ranges, misfit_ranges, misfit_samples;
};

struct listing_counts count_listing(const struct code_listing *listing,
                                    const struct aggregates *aggregates, u32 event);
void listing_counts_free(struct listing_counts *counts);

/* What count_listing needs of the stacks. */
#define LISTING_SHAPE ((struct stack_shape){STACKS_WITH_LEAVES, TRAIT_INSTRUCTION})

/* Which functions, lines and conditional branches the --binary has, and how often each ran. */
#pragma once

#include "base/pool.h"
#include "export/executions.h"

/* In the order in which a file lists them. */
enum covered_kind {
    COVERED_FUNCTION,
    COVERED_BRANCH,
    COVERED_LINE,
};

struct covered {
    const char *file; /* absolute; equal paths have equal pointers */
    enum covered_kind kind;
    u32 line;
    const char *name; /* of a function, as the linker has it */
    u64 address;      /* of a branch */
    u64 count;
    u64 taken; /* of a branch */
};

struct coverage {
    VEC(struct covered) list;  /* by file, kind and line */
    u64 blocks_without_source; /* executed ones, in no function that has debug information */
    struct pool texts;
};

/* The target's code must be of a kind that can be decoded. */
void coverage_make(struct coverage *coverage, const struct target *target,
                   const struct executions *executions);
void coverage_free(struct coverage *coverage);

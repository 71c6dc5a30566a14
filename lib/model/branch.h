/*
 * Branch stacks, kept as recorded. An entry has the layout of a little-endian perf_branch_entry, so
 * that the commonest input is borrowed and never copied.
 */
#pragma once

#include "base/types.h"

struct __attribute__((packed, may_alias)) branch {
    u64 from, to;
    u64 flags; /* read it through branch_flags */
};

#define BRANCH_MISPREDICTED BIT(0)
#define BRANCH_PREDICTED BIT(1) /* neither: unknown */
#define BRANCH_IN_TRANSACTION BIT(2)
#define BRANCH_ABORT BIT(3)
#define BRANCH_NOT_TAKEN BIT(33)

enum {
    BRANCH_CYCLES_SHIFT = 4, /* since the previous branch; 0 is unknown */
    BRANCH_TYPE_SHIFT = 20,
    BRANCH_SPECULATION_SHIFT = 24,
    BRANCH_NEW_TYPE_SHIFT = 26,
    BRANCH_PRIVILEGE_SHIFT = 30,
};

#define BRANCH_PREDICTION_MASK (BRANCH_MISPREDICTED | BRANCH_PREDICTED)
#define BRANCH_CYCLES_MASK (UINT64_C(0xffff) << BRANCH_CYCLES_SHIFT)
#define BRANCH_ALL_FLAGS (BIT(34) - 1)

/* perf's numbers. Its second type field continues the list at 16. */
enum branch_type {
    BRANCH_UNKNOWN,
    BRANCH_CONDITIONAL,
    BRANCH_JUMP,
    BRANCH_INDIRECT_JUMP,
    BRANCH_CALL,
    BRANCH_INDIRECT_CALL,
    BRANCH_RETURN,
    BRANCH_SYSCALL,
    BRANCH_SYSRET,
    BRANCH_CONDITIONAL_CALL,
    BRANCH_CONDITIONAL_RETURN,
    BRANCH_EXCEPTION_RETURN,
    BRANCH_INTERRUPT,
    BRANCH_SYSTEM_ERROR,
    BRANCH_NO_TRANSACTION,
    BRANCH_EXTENDED,
    BRANCH_TYPE_COUNT = 32,
};

enum speculation {
    SPECULATION_UNKNOWN,
    SPECULATION_WRONG_PATH, /* never retired */
    SPECULATION_NONE,
    SPECULATION_RIGHT_PATH,
};

enum stack_kind {
    STACK_HISTORY,   /* the latest taken branches: code ran straight from each to the next */
    STACK_FILTERED,  /* the latest of some kinds only, so others lie between them */
    STACK_CALLS,     /* the calls that have not returned */
    STACK_CONTINUED, /* history that carries on where the previous stack ended */
};

struct branch_stack {
    const struct branch *entries; /* newest first; an entry from 0 to 0 is padding */
    u32 count;
    /* Further entries after `count`, which an earlier stack has already counted. They let ranges
     * and paths cross from one STACK_CONTINUED to the next. */
    u32 context;
    enum stack_kind kind;

    u64 known_flags;                 /* the flag bits that this hardware really records */
    const u64 *counters;             /* one for each entry, or NULL */
    u8 counter_count, counter_width; /* the shape of those words; 0 if unknown */
    u8 capacity;                     /* the entries that the hardware has room for; 0 if unknown */
};

/* Over a stack's entries, padding aside. The flags count as they stand, known or not. */
struct stack_sums {
    u32 branches, mispredicts, hits;
    /* Not 0 if a range may run backward, a branch follow itself, or one lie on a wrong path. */
    u32 oddities;
};

enum {
    MAX_PATH_LENGTH = 16
}; /* so a continued stack needs at most 15 entries of context */

static inline u64 branch_flags(const struct branch_stack *stack, size_t index)
{
    return stack->entries[index].flags & stack->known_flags;
}

static inline bool branch_is_padding(const struct branch *branch)
{
    return !(branch->from | branch->to);
}

static inline u64 branch_cycles(u64 flags)
{
    return bits_of(flags, BRANCH_CYCLES_SHIFT, 16);
}

static inline enum branch_type branch_type(u64 flags)
{
    u64 type = bits_of(flags, BRANCH_TYPE_SHIFT, 4);
    return (enum branch_type)(
        type == BRANCH_EXTENDED ? 16 + bits_of(flags, BRANCH_NEW_TYPE_SHIFT, 4) : type);
}

static inline enum speculation branch_speculation(u64 flags)
{
    return (enum speculation)bits_of(flags, BRANCH_SPECULATION_SHIFT, 2);
}

/* These give NULL for what is unknown. */
const char *branch_type_name(enum branch_type type);
const char *branch_speculation_name(u64 flags);
const char *branch_privilege_name(u64 flags);

/*
 * Steps from a frame to its caller, given the user registers and the copy of the stack in a sample.
 * It reads nothing else: the caller finds the rules for each address.
 */
#pragma once

#include "model/sample.h"
#include "unwind/cfi.h"

enum unwind_result {
    UNWIND_STEPPED,
    UNWIND_OUTERMOST,
    UNWIND_STACK_ENDED, /* the copy is too short */
    UNWIND_NO_FILE,
    UNWIND_NO_RULES,
    UNWIND_LOST, /* the rules cannot be followed, or lead nowhere */
    UNWIND_UNSUPPORTED,
    UNWIND_RESULT_COUNT,
};

struct unwinding {
    const struct architecture *architecture;
    struct span stack;
    u64 stack_address;
    bool big_endian;
    u64 pc;
    bool is_return; /* `pc` follows a call */
    u32 known;      /* a bit for each register */
    u64 registers[MAX_REGISTERS];
};

/* False for a machine that is not supported, or without the program counter and stack pointer. */
bool unwinding_start(struct unwinding *state, u16 machine, bool big_endian,
                     const struct user_state *user);

enum unwind_result unwind_by_rules(struct unwinding *state, const struct frame_rules *rules);

/* For code that has not touched the stack since it was called. */
enum unwind_result unwind_from_entry(struct unwinding *state);

/* A guess, refused unless the frame pointer points into the copy, above the stack pointer. */
enum unwind_result unwind_by_frame_pointer(struct unwinding *state);

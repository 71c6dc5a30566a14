/*
 * What is this instruction? Its length, the kind of branch that it is, its target and its text.
 * Decoding needs no state and is safe from any thread; only the text needs a printer.
 */
#pragma once

#include "base/buffer.h"
#include "model/branch.h"

enum instruction_set {
    ISA_UNKNOWN,
    ISA_X86_64,
    ISA_X86_32,
    ISA_AARCH64,
    ISA_PPC64_LITTLE,
    ISA_PPC64_BIG,
};

/* By ELF's e_machine. */
enum instruction_set instruction_set_for(u16 elf_machine, bool big_endian);

struct instruction {
    u64 address;
    u64 target;            /* with `has_target` */
    enum branch_type type; /* BRANCH_UNKNOWN if it is no branch */
    u8 length;             /* at least 1, and no more than the bytes that were given */
    bool has_target;       /* it is a direct branch */
    bool is_data;          /* the bytes are no instruction, or only the start of one */
};

/* The set must be known, and `bytes` must not be empty. */
struct instruction decode_instruction(enum instruction_set set, struct span bytes, u64 address);

static inline bool type_is_call(enum branch_type type)
{
    return type == BRANCH_CALL || type == BRANCH_INDIRECT_CALL || type == BRANCH_CONDITIONAL_CALL;
}

static inline bool type_is_jump(enum branch_type type)
{
    return type == BRANCH_CONDITIONAL || type == BRANCH_JUMP || type == BRANCH_INDIRECT_JUMP;
}

static inline bool type_is_conditional(enum branch_type type)
{
    return type == BRANCH_CONDITIONAL || type == BRANCH_CONDITIONAL_CALL ||
           type == BRANCH_CONDITIONAL_RETURN;
}

/*
 * Whether a range may go on past it. Hardware that records one privilege level leaves system calls
 * out, and some leaves out a branch to the very next instruction.
 */
static inline bool range_may_cross(const struct instruction *instruction)
{
    return !instruction->is_data &&
           (!instruction->type || type_is_conditional(instruction->type) ||
            instruction->type == BRANCH_SYSCALL ||
            (instruction->has_target &&
             instruction->target == instruction->address + instruction->length));
}

/* A range ends at a branch, or wherever the kernel was entered. */
static inline bool range_may_end_at(enum branch_type type, bool enters_kernel)
{
    return type || enters_kernel;
}

/* An interrupt's source has not run yet: the range after the interrupt starts with it. */
static inline bool range_is_interrupted(enum branch_type last, bool enters_kernel)
{
    return enters_kernel && last != BRANCH_SYSCALL;
}

/* For one thread. */
struct instruction_printer *instruction_printer_new(bool att_syntax);
void instruction_printer_free(struct instruction_printer *printer);

/*
 * `bytes` are those that it was decoded from. A direct branch's last word is its target, as
 * 0x1234. What has no text is given as bytes.
 */
void put_instruction(struct buffer *out, struct instruction_printer *printer,
                     enum instruction_set set, struct span bytes,
                     const struct instruction *instruction);

/* The library that was needed for some text and could not be loaded, or NULL. */
const char *instruction_printer_lacks(const struct instruction_printer *printer);

/* What a trace of x86 needs to know of an instruction, beyond instruction.h. */
#pragma once

#include "code/instruction.h"

enum {
    LONGEST_X86 = 15
};

enum x86_trait {
    TRAIT_NONE,
    /* These four may change the privilege level. A breakpoint and a call of the hypervisor count as
     * far calls, though they have no type. */
    TRAIT_FAR_CALL,
    TRAIT_FAR_RETURN,
    TRAIT_FAR_JUMP,
    TRAIT_ENTERS_GUEST,
    TRAIT_ABSOLUTE_JUMP,      /* it has a target, yet is traced like an indirect one */
    TRAIT_BEGINS_TRANSACTION, /* conditional only in that an abort goes to its target */
    TRAIT_WRITES_CR3,
};

static inline bool trait_is_far(enum x86_trait trait)
{
    return trait >= TRAIT_FAR_CALL && trait <= TRAIT_ENTERS_GUEST;
}

/* `bits` is the mode: 16, 32 or 64. */
struct instruction decode_x86(unsigned bits, struct span bytes, u64 address, enum x86_trait *trait);

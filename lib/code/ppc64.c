/* POWER's lengths and branches, from their bits: Capstone 4 knows little of POWER9 and POWER10. */
#include "code/sets.h"

enum {
    OPCODE_PREFIX = 1,
    OPCODE_BC = 16,
    OPCODE_SC = 17,
    OPCODE_B = 18,
    OPCODE_EXTENDED = 19,

    EXTENDED_BCLR = 16,
    EXTENDED_RFID = 18,
    EXTENDED_RFSCV = 82,
    EXTENDED_HRFID = 274,
    EXTENDED_BCCTR = 528,
    EXTENDED_BCTAR = 560,

    LINKS = 1 << 0,
    IS_ABSOLUTE = 1 << 1,
    ALWAYS = 0x14 << 21, /* the options that ignore both the condition and the count */
};

static enum branch_type branch_kind(u32 word, bool is_always, enum branch_type jump,
                                    enum branch_type call)
{
    if (word & LINKS)
        return is_always ? call : BRANCH_CONDITIONAL_CALL;
    return is_always               ? jump
           : jump == BRANCH_RETURN ? BRANCH_CONDITIONAL_RETURN
                                   : BRANCH_CONDITIONAL;
}

static enum branch_type extended_type(u32 word, bool is_always)
{
    switch (bits_of(word, 1, 10)) {
    case EXTENDED_BCLR:
        return branch_kind(word, is_always, BRANCH_RETURN, BRANCH_INDIRECT_CALL);
    case EXTENDED_BCCTR:
    case EXTENDED_BCTAR:
        return branch_kind(word, is_always, BRANCH_INDIRECT_JUMP, BRANCH_INDIRECT_CALL);
    case EXTENDED_RFID:
    case EXTENDED_HRFID:
        return BRANCH_EXCEPTION_RETURN;
    case EXTENDED_RFSCV:
        return BRANCH_SYSRET;
    default:
        return BRANCH_UNKNOWN;
    }
}

struct instruction decode_ppc64(u32 word, u64 address)
{
    u32 opcode = word >> 26;
    bool is_always = opcode == OPCODE_B || (word & ALWAYS) == ALWAYS;
    struct instruction instruction = {address, .length = opcode == OPCODE_PREFIX ? 8 : 4};
    if (opcode == OPCODE_B || opcode == OPCODE_BC) {
        instruction.type = branch_kind(word, is_always, BRANCH_JUMP, BRANCH_CALL);
        instruction.has_target = true;
        instruction.target = (word & IS_ABSOLUTE ? 0 : address) +
                             word_displacement(word, 2, opcode == OPCODE_B ? 24 : 14);
    } else if (opcode == OPCODE_EXTENDED) {
        instruction.type = extended_type(word, is_always);
    } else if (opcode == OPCODE_SC && (word & 3)) {
        instruction.type = BRANCH_SYSCALL;
    }
    return instruction;
}

/* AArch64's branches, from their bits: Capstone 4 does not know those that authenticate. */
#include "code/sets.h"

struct encoding {
    u32 mask, bits;
    enum branch_type type;
    u8 low, width; /* of the displacement, if there is one */
};

struct instruction decode_aarch64(u32 word, u64 address)
{
    static const struct encoding encodings[] = {
        {0xfc000000, 0x14000000, BRANCH_JUMP, 0, 26},        /* b */
        {0xfc000000, 0x94000000, BRANCH_CALL, 0, 26},        /* bl */
        {0xff00000e, 0x5400000e, BRANCH_JUMP, 5, 19},        /* b.al, b.nv */
        {0xff000000, 0x54000000, BRANCH_CONDITIONAL, 5, 19}, /* b.cond, bc.cond */
        {0x7e000000, 0x34000000, BRANCH_CONDITIONAL, 5, 19}, /* cbz, cbnz */
        {0x7e000000, 0x36000000, BRANCH_CONDITIONAL, 5, 14}, /* tbz, tbnz */
        {0xfefff000, 0xd61f0000, BRANCH_INDIRECT_JUMP},      /* br, braa and the like */
        {0xfefff000, 0xd63f0000, BRANCH_INDIRECT_CALL},      /* blr, blraa */
        {0xfffff000, 0xd65f0000, BRANCH_RETURN},             /* ret, retaa */
        {0xfffff000, 0xd69f0000, BRANCH_EXCEPTION_RETURN},   /* eret, eretaa */
        {0xffe0001f, 0xd4000001, BRANCH_SYSCALL},            /* svc */
    };
    struct instruction instruction = {address, .length = 4};
    for (size_t i = 0; i < ARRAY_SIZE(encodings) && !instruction.type; i++) {
        const struct encoding *encoding = &encodings[i];
        if ((word & encoding->mask) != encoding->bits)
            continue;
        instruction.type = encoding->type;
        instruction.has_target = encoding->width;
        if (encoding->width)
            instruction.target = address + word_displacement(word, encoding->low, encoding->width);
    }
    return instruction;
}

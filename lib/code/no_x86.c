/* Stands in for x86.c where there is no Zydis. x86 code then has no instruction set. */
#include "code/sets.h"

const bool decodes_x86 = false;

struct instruction decode_x86(UNUSED enum instruction_set set, UNUSED struct span bytes,
                              u64 address)
{
    return (struct instruction){address, .length = 1, .is_data = true};
}

bool put_x86(UNUSED struct buffer *out, UNUSED enum instruction_set set, UNUSED bool att_syntax,
             UNUSED struct span bytes, UNUSED u64 address)
{
    return false;
}

/* Stands in for x86.c where there is no Zydis. x86 code then has no instruction set. */
#include "code/sets.h"

const bool decodes_x86 = false;

struct instruction decode_x86(enum instruction_set set, struct span bytes, u64 address)
{
    return (struct instruction){address, .length = 1, .is_data = true};
}

bool put_x86(struct buffer *out, enum instruction_set set, bool att_syntax, struct span bytes,
             u64 address)
{
    return false;
}

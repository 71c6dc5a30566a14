/* Stands in for zydis.c where there is no Zydis. x86 instructions are then shown as bytes. */
#include "code/sets.h"

const char *const missing_x86_library = "Zydis";

bool put_x86(UNUSED struct buffer *out, UNUSED enum instruction_set set, UNUSED bool att_syntax,
             UNUSED struct span bytes, UNUSED const struct instruction *instruction)
{
    return false;
}

/* Takes the place of instructions.c in a build without libipt, where no code can be decoded. */
#include "decoders/pt/instructions.h"

const bool can_read_instructions = false;

struct instruction_reader *instruction_reader_new(UNUSED struct code_reader code)
{
    return NULL;
}

void instruction_reader_free(UNUSED struct instruction_reader *reader)
{
}

struct block decode_block(UNUSED struct instruction_reader *reader,
                          UNUSED const struct region *region, UNUSED unsigned width, u64 address,
                          UNUSED u64 end)
{
    return (struct block){.start = address, .kind = BLOCK_MISSING};
}

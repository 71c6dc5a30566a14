/*
 * Finds where a basic block ends. libipt decodes instructions only in the course of a trace, so it
 * is given a tiny one that starts at the block.
 */
#pragma once

#include "decoders/pt/blocks.h"

/* False in a build without libipt. */
extern const bool can_read_instructions;

struct instruction_reader;

struct instruction_reader *instruction_reader_new(struct code_reader code);
void instruction_reader_free(struct instruction_reader *reader);

/* Reads no code outside the region, and stops before `end`. `width` is a MODE.Exec's two bits. */
struct block decode_block(struct instruction_reader *reader, const struct region *region,
                          unsigned width, u64 address, u64 end);

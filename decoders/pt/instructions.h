/*
 * Reads a basic block from the code as it was at one time: the kernel's patches, or else the mapped
 * file, or else a copy of the memory.
 */
#pragma once

#include "decoders/pt/blocks.h"

/* The block ends early, as a BLOCK_LONG, before the address `end` or after `most` instructions. */
struct block decode_block(struct code_reader code, const struct patches *patches,
                          const struct code_region *region, u64 address, u64 end, unsigned most);

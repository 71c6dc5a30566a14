/* The parts of instruction.h that differ by instruction set. */
#pragma once

#include "code/instruction.h"

struct instruction decode_aarch64(u32 word, u64 address);
struct instruction decode_ppc64(u32 word, u64 address);

/* Both put nothing, and are false, if they have no text for it. */
bool put_x86(struct buffer *out, enum instruction_set set, bool att_syntax, struct span bytes,
             const struct instruction *instruction);
struct capstone;
bool put_by_capstone(struct buffer *out, struct capstone *capstone, enum instruction_set set,
                     struct span bytes, u64 address);

/* NULL unless it was built without it. */
extern const char *const missing_x86_library;
extern const char capstone_library[];
/* NULL if the library cannot be loaded. */
struct capstone *capstone_open(void);
void capstone_close(struct capstone *capstone);

/* A signed field that counts four-byte words, in bytes. */
static inline u64 word_displacement(u32 word, unsigned low, unsigned width)
{
    u64 sign = BIT(width - 1);
    return ((bits_of(word, low, width) ^ sign) - sign) * 4;
}

/* xz, in which distributions store kernel modules and MiniDebugInfo. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

bool xz_expand(struct span packed, struct buffer *out, struct error *error);

/* The most that `size` compressed bytes of an ELF file are believed to stand for. */
static inline u64 expansion_limit(u64 size)
{
    return (16 << 20) + 256 * size;
}

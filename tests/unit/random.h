/* Seeded numbers for property tests, the same on every machine. */
#pragma once

#include "base/types.h"

static inline u64 next_random(u64 *state)
{
    u64 word = *state += 0x9e3779b97f4a7c15;
    word = (word ^ word >> 31) * 0xd6e8feb86659fd93;
    word = (word ^ word >> 29) * 0xd6e8feb86659fd93;
    return word ^ word >> 32;
}

/* Every length in bits is as likely as any other. */
static inline u64 random_magnitude(u64 *state)
{
    u64 word = next_random(state);
    return word >> next_random(state) % 64;
}

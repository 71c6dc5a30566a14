/* How perf turns x86's time stamp counter, or Arm's generic timer, into its records' times. */
#pragma once

#include "base/types.h"

/* All zero is unknown. */
struct tsc_conversion {
    u32 shift;
    u64 multiplier, zero;
    u64 start, mask; /* of a counter that has fewer than 64 bits; the mask is 0 otherwise */
};

static inline struct tsc_conversion tsc_conversion_of(u64 shift, u64 multiplier, u64 zero)
{
    return shift < 64 ? (struct tsc_conversion){(u32)shift, multiplier, zero}
                      : (struct tsc_conversion){0};
}

/* `zero` is often just under 2^64, and the sum is meant to wrap. */
static inline u64 convert_tsc(const struct tsc_conversion *conversion, u64 tsc)
{
    if (conversion->mask)
        tsc = conversion->start + ((tsc - conversion->start) & conversion->mask);
    u64 low = tsc & (BIT(conversion->shift) - 1);
    return conversion->zero + (tsc >> conversion->shift) * conversion->multiplier +
           (low * conversion->multiplier >> conversion->shift);
}

/*
 * Words split in halves, so that an instruction takes twice as many. A loop that is written with
 * these has the width of AVX2, or that of AVX-512 in a file that defines HALVES_OF_AVX512 first.
 *
 *   halves_of_member     one member of HALVES structs of three words; lane 0 is the first struct's
 *   values_before        gives each struct the value of the one before it, and the first `first`
 *   either_above         not zero where either value, as a signed number, is above the limit
 *   store_pairs          interleaves two vectors, in an order that takes only two instructions
 *   store_in_pair_order  stores one vector in that same order
 */
#pragma once

#ifdef HALVES_OF_AVX512
#include "base/halves_avx512.h"
#else
#include "base/halves_avx2.h"
#endif

static HALVES_INLINE wide_halves all_of(const struct repeated *word)
{
    wide_halves vector;
    memcpy(&vector, word, sizeof vector);
    return vector;
}

/* How many lanes have this one bit set. */
static HALVES_INLINE unsigned count_with_bit(wide_halves vector, u32 bit)
{
    return (unsigned)__builtin_popcount(top_bits_of_halves(vector << __builtin_clz(bit)));
}

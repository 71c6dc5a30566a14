/* What halves.h describes, eight lanes wide. */
#pragma once

#include "base/lanes.h"

#define HALVES_INLINE AVX2_INLINE

enum {
    HALVES = 8
};

typedef u32 wide_halves __attribute__((vector_size(HALVES * sizeof(u32))));

struct halves {
    wide_halves lower, upper;
};

static HALVES_INLINE unsigned top_bits_of_halves(wide_halves vector)
{
#ifdef __x86_64__
    return (unsigned)_mm256_movemask_ps((__m256)vector);
#else
    unsigned bits = 0;
    for (unsigned i = 0; i < HALVES; i++)
        bits |= vector[i] >> 31 << i;
    return bits;
#endif
}

static HALVES_INLINE bool any_half(wide_halves vector)
{
    return any_lane((wide_lanes)vector);
}

static HALVES_INLINE wide_halves either_above(wide_halves a, wide_halves b, wide_halves limit)
{
    typedef i32 signed_halves __attribute__((vector_size(sizeof a)));
#ifdef __x86_64__
    return (wide_halves)((signed_halves)_mm256_max_epi32((__m256i)a, (__m256i)b) >
                         (signed_halves)limit);
#else
    return (wide_halves)(((signed_halves)a > (signed_halves)limit) |
                         ((signed_halves)b > (signed_halves)limit));
#endif
}

static HALVES_INLINE void store_pairs(void *to, wide_halves first, wide_halves second)
{
    store_lanes(to, (wide_lanes)pick_lanes(first, second, 0, 8, 1, 9, 4, 12, 5, 13));
    store_lanes((u8 *)to + sizeof first,
                (wide_lanes)pick_lanes(first, second, 2, 10, 3, 11, 6, 14, 7, 15));
}

static HALVES_INLINE void store_in_pair_order(u32 *to, wide_halves words)
{
    store_lanes(to, (wide_lanes)pick_lanes(words, words, 0, 1, 4, 5, 2, 3, 6, 7));
}

static HALVES_INLINE struct halves halves_of(wide_lanes first, wide_lanes second)
{
#ifdef __x86_64__
    return (struct halves){(wide_halves)_mm256_shuffle_ps((__m256)first, (__m256)second, 0x88),
                           (wide_halves)_mm256_shuffle_ps((__m256)first, (__m256)second, 0xdd)};
#else
    wide_halves a = (wide_halves)first, b = (wide_halves)second;
    return (struct halves){{a[0], a[2], b[0], b[2], a[4], a[6], b[4], b[6]},
                           {a[1], a[3], b[1], b[3], a[5], a[7], b[5], b[7]}};
#endif
}

/* The structs are in the order 0, 2, 4, 6, 1, 3, 5, 7, which takes the fewest instructions. */
#define halves_of_member(first, member) \
    halves_of(member_of_four(first, member), member_of_four((first) + LANES, member))

static HALVES_INLINE wide_halves values_before(wide_halves values, u32 first)
{
    return pick_lanes(values, (wide_halves){0} + first, 8, 4, 5, 6, 0, 1, 2, 3);
}

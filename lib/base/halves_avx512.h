/* What halves.h describes, sixteen lanes wide. Only for x86. */
#pragma once

#include "base/lanes.h"

#define HALVES_INLINE AVX512_INLINE

enum {
    HALVES = 16
};

typedef u32 wide_halves __attribute__((vector_size(HALVES * sizeof(u32))));

struct halves {
    wide_halves lower, upper;
};

#define LANE_NUMBERS ((wide_halves){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})

static HALVES_INLINE unsigned top_bits_of_halves(wide_halves vector)
{
    return _mm512_movepi32_mask((__m512i)vector);
}

static HALVES_INLINE bool any_half(wide_halves vector)
{
    return _mm512_test_epi32_mask((__m512i)vector, (__m512i)vector);
}

static HALVES_INLINE wide_halves either_above(wide_halves a, wide_halves b, wide_halves limit)
{
    return (wide_halves)_mm512_max_epi32(_mm512_max_epi32((__m512i)a, (__m512i)b), (__m512i)limit) ^
           limit;
}

static HALVES_INLINE void store_pairs(void *to, wide_halves first, wide_halves second)
{
    _mm512_storeu_si512(to, _mm512_unpacklo_epi32((__m512i)first, (__m512i)second));
    _mm512_storeu_si512((u8 *)to + sizeof first,
                        _mm512_unpackhi_epi32((__m512i)first, (__m512i)second));
}

static HALVES_INLINE void store_in_pair_order(u32 *to, wide_halves words)
{
    _mm512_storeu_si512(to, (__m512i)pick_lanes(words, words, 0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7,
                                                10, 11, 14, 15));
}

/* As pick_lanes, by numbers that count modulo 32. */
static HALVES_INLINE wide_halves pick_halves(wide_halves a, wide_halves b, wide_halves numbers)
{
    return (wide_halves)_mm512_permutex2var_epi32((__m512i)a, (__m512i)numbers, (__m512i)b);
}

static HALVES_INLINE wide_halves load_once(const u8 *words)
{
    wide_halves vector = (wide_halves)_mm512_loadu_si512(words);
    /* Or gcc loads it anew for each use, and each load spans two cache lines. */
    __asm__("" : "+v"(vector));
    return vector;
}

static HALVES_INLINE wide_halves every_other_half(const u8 *words, unsigned first)
{
    return pick_halves(load_once(words), load_once(words + sizeof(wide_halves)),
                       2 * LANE_NUMBERS + first);
}

/* The compiler shares the first three picks among a struct's members. */
static HALVES_INLINE wide_halves every_sixth_half(const u8 *structs, unsigned word, bool upper)
{
    const wide_halves numbers = 3 * LANE_NUMBERS + word,
                      is_late = (wide_halves)(numbers >= 2 * HALVES);
    wide_halves early = pick_halves(every_other_half(structs, upper),
                                    every_other_half(structs + 2 * sizeof numbers, upper), numbers);
    return pick_halves(early, every_other_half(structs + 4 * sizeof numbers, upper),
                       (LANE_NUMBERS & ~is_late) | ((numbers - HALVES) & is_late));
}

static HALVES_INLINE struct halves halves_at(const void *structs, size_t offset)
{
    unsigned word = (unsigned)(offset / sizeof(u64));
    return (struct halves){every_sixth_half(structs, word, false),
                           every_sixth_half(structs, word, true)};
}

#define halves_of_member(first, member) halves_at(first, offsetof(__typeof__(*(first)), member))

static HALVES_INLINE wide_halves values_before(wide_halves values, u32 first)
{
    return (wide_halves)_mm512_alignr_epi32((__m512i)values, _mm512_set1_epi32((int)first),
                                            HALVES - 1);
}

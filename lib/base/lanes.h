/* Small vectors, for the loops that take every entry of every branch stack. */
#pragma once

#include "base/types.h"

/*
 * Such a loop is shorter with AVX2 and BMI2. Compile it a second time as a WITH_WIDE_INSTRUCTIONS
 * function, and call that one if has_wide_instructions(). That machine is little-endian. Only such
 * a function may call a WIDE_INLINE one.
 */
#ifdef __x86_64__
#include <immintrin.h>
#define WIDE_TARGET __attribute__((target("avx2,bmi2")))
#define has_wide_instructions() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
#else
#define WIDE_TARGET
#define has_wide_instructions() false
#endif
#define WITH_WIDE_INSTRUCTIONS WIDE_TARGET __attribute__((noinline))
#define WIDE_INLINE WIDE_TARGET ALWAYS_INLINE

enum {
    LANES = 4,
    HALVES = 2 * LANES
};

typedef u32 lanes __attribute__((vector_size(LANES * sizeof(u32))));
typedef u64 wide_lanes __attribute__((vector_size(LANES * sizeof(u64))));
typedef u32 wide_halves __attribute__((vector_size(HALVES * sizeof(u32))));

/* A bit for each lane whose top bit is set. */
static ALWAYS_INLINE unsigned top_bits(lanes vector)
{
#ifdef __x86_64__
    return (unsigned)_mm_movemask_ps((__m128)vector);
#else
    return vector[0] >> 31 | vector[1] >> 31 << 1 | vector[2] >> 31 << 2 | vector[3] >> 31 << 3;
#endif
}

/* The word in every lane. Of an integer in memory, gcc makes two instructions. */
static ALWAYS_INLINE lanes spread(const u32 *word)
{
#ifdef __x86_64__
    float bits;
    memcpy(&bits, word, sizeof bits);
    return (lanes)_mm_set1_ps(bits);
#else
    return (lanes){0} + *word;
#endif
}

static WIDE_INLINE bool any_lane(wide_lanes vector)
{
#ifdef __x86_64__
    return !_mm256_testz_si256((__m256i)vector, (__m256i)vector);
#else
    return vector[0] | vector[1] | vector[2] | vector[3];
#endif
}

static WIDE_INLINE u64 sum_of_lanes(wide_lanes vector)
{
    return vector[0] + vector[1] + vector[2] + vector[3];
}

static WIDE_INLINE void store_halves(u32 *to, wide_halves vector)
{
    memcpy(to, &vector, sizeof vector);
}

/* Which struct each lane of every_third_word is from. This order takes a single instruction. */
#define LANE_ORDER ((wide_lanes){0, 2, 1, 3})

static WIDE_INLINE wide_lanes every_third_word(const u8 *words)
{
    wide_lanes low, high;
    memcpy(&low, words, sizeof low);
    memcpy(&high, words + 6 * sizeof(u64), sizeof high);
#ifdef __x86_64__
    return (wide_lanes)_mm256_shuffle_pd((__m256d)low, (__m256d)high, 0xc);
#else
    return (wide_lanes){low[0], high[0], low[3], high[3]};
#endif
}

/* One member of four structs of three words. */
#define member_of_four(first, member) \
    every_third_word((const u8 *)(first) + offsetof(__typeof__(*(first)), member))

/* Eight words, split so that an instruction takes twice as many. The lanes are in HALF_ORDER. */
struct halves {
    wide_halves lower, upper;
};

#define HALF_ORDER ((wide_halves){0, 2, 4, 6, 1, 3, 5, 7})

static WIDE_INLINE struct halves halves_of(wide_lanes first, wide_lanes second)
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

#define member_of_eight(first, member) \
    halves_of(member_of_four(first, member), member_of_four((first) + LANES, member))

/* Gives each struct the value of the one before it, and the first `first`. */
static WIDE_INLINE wide_halves values_before(wide_halves values, u32 first)
{
    const wide_halves firsts = (wide_halves){0} + first;
#ifdef __clang__
    return __builtin_shufflevector(values, firsts, 8, 4, 5, 6, 0, 1, 2, 3);
#else
    return __builtin_shuffle(values, firsts, (wide_halves){8, 4, 5, 6, 0, 1, 2, 3});
#endif
}

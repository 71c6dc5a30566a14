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
    LANES = 4
};

typedef u32 lanes __attribute__((vector_size(LANES * sizeof(u32))));
typedef u64 wide_lanes __attribute__((vector_size(LANES * sizeof(u64))));
typedef u32 wide_halves __attribute__((vector_size(LANES * sizeof(u64))));

/* A bit for each lane whose top bit is set. */
static ALWAYS_INLINE unsigned top_bits(lanes vector)
{
#ifdef __x86_64__
    return (unsigned)_mm_movemask_ps((__m128)vector);
#else
    return vector[0] >> 31 | vector[1] >> 31 << 1 | vector[2] >> 31 << 2 | vector[3] >> 31 << 3;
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

static WIDE_INLINE void store_lanes(void *to, wide_lanes vector)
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

/* Small vectors, for the loops that take every entry of every branch stack. */
#pragma once

#include "base/vectors.h"

enum {
    LANES = 4,
    MOST_HALVES = 16 /* see halves.h */
};

typedef u32 lanes __attribute__((vector_size(LANES * sizeof(u32))));
typedef u64 wide_lanes __attribute__((vector_size(LANES * sizeof(u64))));

/*
 * A word that is kept in memory once for each lane, where an instruction can read it for nothing. A
 * wide loop has more constants than registers, and gcc would build each anew in three instructions.
 */
struct repeated {
    _Alignas(MOST_HALVES * sizeof(u32)) u32 lanes[MOST_HALVES];
};

static ALWAYS_INLINE void repeat(struct repeated *into, u64 word)
{
    for (size_t i = 0; i < MOST_HALVES; i++)
        into->lanes[i] = (u32)word;
}

/* A bit for each lane whose top bit is set. */
static ALWAYS_INLINE unsigned top_bits(lanes vector)
{
#ifdef __x86_64__
    return (unsigned)_mm_movemask_ps((__m128)vector);
#else
    return vector[0] >> 31 | vector[1] >> 31 << 1 | vector[2] >> 31 << 2 | vector[3] >> 31 << 3;
#endif
}

enum {
    BYTES_OF_A_MASK = 64
};

/* A bit for each of so many bytes that is 0. */
static ALWAYS_INLINE u64 zero_bytes(const u8 *bytes)
{
    u64 bits = 0;
#ifdef __x86_64__
#pragma GCC unroll 4
    for (unsigned at = 0; at < BYTES_OF_A_MASK; at += sizeof(lanes))
        bits |= (u64)(u32)_mm_movemask_epi8(
                    _mm_cmpeq_epi8(_mm_loadu_si128((const void *)(bytes + at)), (__m128i){0}))
                << at;
#else
    for (unsigned at = 0; at < BYTES_OF_A_MASK; at++)
        bits |= (u64)!bytes[at] << at;
#endif
    return bits;
}

/* Lanes of two vectors, by their numbers, which run on from the first into the second. */
#ifdef __clang__
#define pick_lanes(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define pick_lanes(a, b, ...) __builtin_shuffle(a, b, (__typeof__(a)){__VA_ARGS__})
#endif

/* Of four pairs of words, the first words or the second. */
static ALWAYS_INLINE lanes one_of_each_pair(const void *pairs, bool second)
{
    lanes low, high;
    memcpy(&low, pairs, sizeof low);
    memcpy(&high, (const u8 *)pairs + sizeof low, sizeof high);
    return second ? pick_lanes(low, high, 1, 3, 5, 7) : pick_lanes(low, high, 0, 2, 4, 6);
}

static ALWAYS_INLINE void add_to_pairs(void *pairs, lanes first, lanes second)
{
    lanes low, high;
    memcpy(&low, pairs, sizeof low);
    memcpy(&high, (const u8 *)pairs + sizeof low, sizeof high);
    low += pick_lanes(first, second, 0, 4, 1, 5);
    high += pick_lanes(first, second, 2, 6, 3, 7);
    memcpy(pairs, &low, sizeof low);
    memcpy((u8 *)pairs + sizeof low, &high, sizeof high);
}

static AVX2_INLINE wide_lanes load_lanes(const void *from)
{
    wide_lanes vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
}

static AVX2_INLINE void store_lanes(void *to, wide_lanes vector)
{
    memcpy(to, &vector, sizeof vector);
}

/* Eight bytes in every lane. */
static AVX2_INLINE wide_lanes spread(const void *from)
{
    u64 word;
    memcpy(&word, from, sizeof word);
    return (wide_lanes){0} + word;
}

static AVX2_INLINE bool any_lane(wide_lanes vector)
{
#ifdef __x86_64__
    return !_mm256_testz_si256((__m256i)vector, (__m256i)vector);
#else
    return vector[0] | vector[1] | vector[2] | vector[3];
#endif
}

static AVX2_INLINE u64 sum_of_lanes(wide_lanes vector)
{
    return vector[0] + vector[1] + vector[2] + vector[3];
}

/* Which struct each lane of every_third_word is from. This order takes a single instruction. */
#define LANE_ORDER ((wide_lanes){0, 2, 1, 3})

static AVX2_INLINE wide_lanes every_third_word(const u8 *words)
{
    wide_lanes low = load_lanes(words), high = load_lanes(words + 6 * sizeof(u64));
#ifdef __x86_64__
    return (wide_lanes)_mm256_shuffle_pd((__m256d)low, (__m256d)high, 0xc);
#else
    return (wide_lanes){low[0], high[0], low[3], high[3]};
#endif
}

/* One member of four structs of three words. */
#define member_of_four(first, member) \
    every_third_word((const u8 *)(first) + offsetof(__typeof__(*(first)), member))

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

/*
 * A word that is kept in memory eight times over, where an instruction can read it for nothing. A
 * wide loop has more constants than registers, and gcc would build each anew in three instructions.
 */
typedef wide_halves eightfold __attribute__((aligned(sizeof(wide_halves))));
#define EIGHTFOLD(word) ((wide_halves){0} + (u32)(word))

/* A bit for each lane whose top bit is set. */
static ALWAYS_INLINE unsigned top_bits(lanes vector)
{
#ifdef __x86_64__
    return (unsigned)_mm_movemask_ps((__m128)vector);
#else
    return vector[0] >> 31 | vector[1] >> 31 << 1 | vector[2] >> 31 << 2 | vector[3] >> 31 << 3;
#endif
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

static WIDE_INLINE wide_lanes load_lanes(const void *from)
{
    wide_lanes vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
}

static WIDE_INLINE void store_lanes(void *to, wide_lanes vector)
{
    memcpy(to, &vector, sizeof vector);
}

/* Eight bytes in every lane. */
static WIDE_INLINE wide_lanes spread(const void *from)
{
    u64 word;
    memcpy(&word, from, sizeof word);
    return (wide_lanes){0} + word;
}

static WIDE_INLINE unsigned wide_top_bits(wide_lanes vector)
{
#ifdef __x86_64__
    return (unsigned)_mm256_movemask_pd((__m256d)vector);
#else
    return (unsigned)(vector[0] >> 63 | vector[1] >> 63 << 1 | vector[2] >> 63 << 2 |
                      vector[3] >> 63 << 3);
#endif
}

static WIDE_INLINE unsigned top_bits_of_halves(wide_halves vector)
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

/* How many lanes have this one bit set. */
static WIDE_INLINE unsigned count_with_bit(wide_halves vector, u32 bit)
{
    return (unsigned)__builtin_popcount(top_bits_of_halves(vector << __builtin_clz(bit)));
}

/* A bit for each of 32 bytes that is 0. */
static WIDE_INLINE u32 zero_bytes(const u8 *bytes)
{
#ifdef __x86_64__
    return (u32)_mm256_movemask_epi8(_mm256_cmpeq_epi8((__m256i)load_lanes(bytes), (__m256i){0}));
#else
    u32 bits = 0;
    for (unsigned i = 0; i < sizeof(wide_lanes); i++)
        bits |= (u32)!bytes[i] << i;
    return bits;
#endif
}

/* Not zero in the lanes where either value, as a signed number, is above the limit. */
static WIDE_INLINE wide_halves either_above(wide_halves a, wide_halves b, wide_halves limit)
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

/* Eight pairs of words, in the order that takes two instructions. */
static WIDE_INLINE void store_pairs(void *to, wide_halves first, wide_halves second)
{
    store_lanes(to, (wide_lanes)pick_lanes(first, second, 0, 8, 1, 9, 4, 12, 5, 13));
    store_lanes((u8 *)to + sizeof first,
                (wide_lanes)pick_lanes(first, second, 2, 10, 3, 11, 6, 14, 7, 15));
}

static WIDE_INLINE void store_in_pair_order(u32 *to, wide_halves words)
{
    store_lanes(to, (wide_lanes)pick_lanes(words, words, 0, 1, 4, 5, 2, 3, 6, 7));
}

/* Which struct each lane of every_third_word is from. This order takes a single instruction. */
#define LANE_ORDER ((wide_lanes){0, 2, 1, 3})

static WIDE_INLINE wide_lanes every_third_word(const u8 *words)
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
    return pick_lanes(values, EIGHTFOLD(first), 8, 4, 5, 6, 0, 1, 2, 3);
}

/*
 * Numbers as text, for hot loops. Each function writes at `at` and returns the new end. It may
 * scribble on up to DIGITS_ROOM bytes, which lets it store whole vectors.
 */
#pragma once

#include "base/types.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
    DIGITS_ROOM = 24
};

static inline unsigned hex_length(u64 value)
{
    return 16 - (unsigned)__builtin_clzll(value | 1) / 4;
}

static inline void write_hex16_portable(char *at, u64 value)
{
    for (int i = 0; i < 16; i++)
        at[i] = "0123456789abcdef"[(value >> (60 - 4 * i)) & 15];
}

/* All 16 digits. Every x86-64 has SSE2, so this needs no run-time choice and can be inlined. */
static inline void write_hex16(char *at, u64 value)
{
#if defined(__SSE2__) && defined(__x86_64__)
    __m128i bytes = _mm_cvtsi64_si128((long long)__builtin_bswap64(value));
    __m128i nibbles =
        _mm_and_si128(_mm_unpacklo_epi8(_mm_srli_epi64(bytes, 4), bytes), _mm_set1_epi8(15));
    __m128i letters =
        _mm_and_si128(_mm_cmpgt_epi8(nibbles, _mm_set1_epi8(9)), _mm_set1_epi8('a' - '0' - 10));
    __m128i digits = _mm_add_epi8(_mm_add_epi8(nibbles, _mm_set1_epi8('0')), letters);
    memcpy(at, &digits, 16);
#else
    write_hex16_portable(at, value);
#endif
}

/* Lower case, with no prefix and no leading zeros. */
static inline char *write_hex(char *at, u64 value)
{
    unsigned length = hex_length(value);
    write_hex16(at, value << (64 - 4 * length));
    return at + length;
}

static inline unsigned decimal_length(u64 value)
{
    unsigned length = 1;
    for (; value >= 10000; value /= 10000)
        length += 4;
    return length + (value >= 10) + (value >= 100) + (value >= 1000);
}

/* Exactly `length` digits, with leading zeros. */
static inline char *write_digits(char *at, u64 value, unsigned length)
{
    for (unsigned i = length; i--; value /= 10)
        at[i] = (char)('0' + value % 10);
    return at + length;
}

static inline char *write_decimal(char *at, u64 value)
{
    return write_digits(at, value, decimal_length(value));
}

static inline char *write_bytes(char *at, const void *bytes, size_t size)
{
    memcpy(at, bytes, size);
    return at + size;
}

#define write_literal(at, literal) write_bytes(at, "" literal, sizeof(literal) - 1)

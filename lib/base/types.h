/* The vocabulary that every other header assumes. */
#pragma once

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t i32;
typedef int64_t i64;

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define BIT(n) (UINT64_C(1) << (n))
#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)
#define UNUSED __attribute__((unused))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(uintptr_t)(pointer)-offsetof(type, member)))

/* Bytes that belong to somebody else. */
struct span {
    const u8 *data;
    size_t size;
};

static inline struct span span_of(const char *text)
{
    return (struct span){(const u8 *)text, strlen(text)};
}

static inline bool span_starts_with(struct span span, const char *prefix)
{
    return span.size >= strlen(prefix) && (!*prefix || !memcmp(span.data, prefix, strlen(prefix)));
}

static inline bool span_equals(struct span span, const char *text)
{
    return span.size == strlen(text) && span_starts_with(span, text);
}

/* The text in a NUL-padded field, which need not hold a NUL at all. */
static inline struct span span_to_nul(struct span span)
{
    const u8 *nul = span.size ? memchr(span.data, 0, span.size) : NULL;
    return (struct span){span.data, nul ? (size_t)(nul - span.data) : span.size};
}

static inline const char *path_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

/* `width` bits (1 to 64) of `word`, from bit `low` upwards. */
static inline u64 bits_of(u64 word, unsigned low, unsigned width)
{
    return (word >> low) & (UINT64_MAX >> (64 - width));
}

static inline u64 add_saturating(u64 a, u64 b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

static inline u64 multiply_saturating(u64 a, u64 b)
{
    u64 product;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

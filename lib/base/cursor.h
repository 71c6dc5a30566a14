/*
 * All binary parsing goes through a cursor that knows its end and its byte order. A read past the
 * end gives zero and sets `overrun`, which stays set: parse a whole structure, then check once.
 */
#pragma once

#include "base/types.h"

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

/* Unaligned loads, for bytes that are known to be there. */
static inline u16 load_u16(const u8 *at, bool big_endian)
{
    u16 value;
    memcpy(&value, at, sizeof value);
    return big_endian == HOST_IS_BIG_ENDIAN ? value : __builtin_bswap16(value);
}

static inline u32 load_u32(const u8 *at, bool big_endian)
{
    u32 value;
    memcpy(&value, at, sizeof value);
    return big_endian == HOST_IS_BIG_ENDIAN ? value : __builtin_bswap32(value);
}

static inline u64 load_u64(const u8 *at, bool big_endian)
{
    u64 value;
    memcpy(&value, at, sizeof value);
    return big_endian == HOST_IS_BIG_ENDIAN ? value : __builtin_bswap64(value);
}

struct cursor {
    const u8 *at;
    size_t left;
    bool big_endian;
    bool overrun;
};

static inline struct cursor cursor_over(struct span bytes, bool big_endian)
{
    return (struct cursor){bytes.data, bytes.size, big_endian, false};
}

static inline bool cursor_has(struct cursor *cursor, u64 size)
{
    if (LIKELY(size <= cursor->left))
        return true;
    cursor->overrun = true;
    cursor->left = 0;
    return false;
}

static inline struct span cursor_bytes(struct cursor *cursor, u64 size)
{
    if (!cursor_has(cursor, size) || !size)
        return (struct span){cursor->at, 0};
    struct span bytes = {cursor->at, size};
    cursor->at += size;
    cursor->left -= size;
    return bytes;
}

/* `count` items, where the count comes from the input and the product may overflow. */
static inline struct span cursor_array(struct cursor *cursor, u64 count, size_t item_size)
{
    u64 size;
    return cursor_bytes(cursor,
                        __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

static inline struct span cursor_rest(struct cursor *cursor)
{
    return cursor_bytes(cursor, cursor->left);
}

static inline void cursor_skip(struct cursor *cursor, u64 size)
{
    cursor_bytes(cursor, size);
}

static inline u8 cursor_u8(struct cursor *cursor)
{
    return cursor_has(cursor, 1) ? *cursor_bytes(cursor, 1).data : 0;
}

static inline u16 cursor_u16(struct cursor *cursor)
{
    return cursor_has(cursor, 2) ? load_u16(cursor_bytes(cursor, 2).data, cursor->big_endian) : 0;
}

static inline u32 cursor_u32(struct cursor *cursor)
{
    return cursor_has(cursor, 4) ? load_u32(cursor_bytes(cursor, 4).data, cursor->big_endian) : 0;
}

static inline u64 cursor_u64(struct cursor *cursor)
{
    return cursor_has(cursor, 8) ? load_u64(cursor_bytes(cursor, 8).data, cursor->big_endian) : 0;
}

/* The part of `whole` that an (offset, size) pair from the input names; false if it lies outside.
 */
static inline bool span_slice(struct span whole, u64 offset, u64 size, struct span *part)
{
    if (offset > whole.size || size > whole.size - offset)
        return false;
    *part = (struct span){whole.data + offset, size};
    return true;
}

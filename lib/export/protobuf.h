/* The little of the Protocol Buffers wire format that writing a pprof profile takes. */
#pragma once

#include "base/buffer.h"

static inline void put_varint(struct buffer *out, u64 value)
{
    char *at = buffer_reserve(out, 10);
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    buffer_commit(out, at);
}

/* Zero is the default, and is left out. */
static inline void put_number_field(struct buffer *out, unsigned field, u64 value)
{
    if (!value)
        return;
    put_varint(out, field << 3);
    put_varint(out, value);
}

/* A string, a message or packed numbers. Empties `content`, for the next one. */
static inline void put_nested_field(struct buffer *out, unsigned field, struct buffer *content)
{
    put_varint(out, field << 3 | 2);
    put_varint(out, content->size);
    put_bytes(out, content->data, content->size);
    content->size = 0;
}

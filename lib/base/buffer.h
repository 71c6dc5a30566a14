/* Output under construction. All zero is empty. */
#pragma once

#include "base/digits.h"

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
};

void buffer_grow(struct buffer *buffer, size_t extra);
void buffer_free(struct buffer *buffer);

#define AUTO_BUFFER CLEANUP(buffer_free) struct buffer

/* Room for `extra` bytes, to fill with the write_* functions and then pass to buffer_commit. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (UNLIKELY(extra >= buffer->capacity - buffer->size))
        buffer_grow(buffer, extra);
    return buffer->data + buffer->size;
}

static inline void buffer_commit(struct buffer *buffer, const char *end)
{
    buffer->size = (size_t)(end - buffer->data);
}

static inline void put_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        buffer_commit(buffer, write_bytes(buffer_reserve(buffer, size), bytes, size));
}

static inline void put_text(struct buffer *buffer, const char *text)
{
    put_bytes(buffer, text, strlen(text));
}

static inline void put_char(struct buffer *buffer, char character)
{
    put_bytes(buffer, &character, 1);
}

static inline void put_decimal(struct buffer *buffer, u64 value)
{
    buffer_commit(buffer, write_decimal(buffer_reserve(buffer, DIGITS_ROOM), value));
}

static inline void put_hex(struct buffer *buffer, u64 value)
{
    buffer_commit(buffer, write_hex(buffer_reserve(buffer, DIGITS_ROOM), value));
}

/* With the 0x. */
static inline void put_address(struct buffer *buffer, u64 value)
{
    char *at = buffer_reserve(buffer, 2 + DIGITS_ROOM);
    buffer_commit(buffer, write_hex(write_literal(at, "0x"), value));
}

static inline struct span buffer_span(const struct buffer *buffer)
{
    return (struct span){(const u8 *)buffer->data, buffer->size};
}

void put_signed(struct buffer *buffer, i64 value);
void put_spaces(struct buffer *buffer, size_t count);
/* Two digits a byte. */
void put_hex_bytes(struct buffer *buffer, struct span bytes);
/* 1,234,567, whatever the locale. */
void put_grouped(struct buffer *buffer, u64 value);
/* 1 sample, or 1,234 samples. */
void put_quantity(struct buffer *buffer, u64 count, const char *one, const char *many);
/* Nanoseconds as seconds with `decimals` (1 to 9) places, rounded down. */
void put_seconds(struct buffer *buffer, u64 nanoseconds, unsigned decimals);
/* Three or four digits and a unit: 812 ns, 1.25 ms. */
void put_duration(struct buffer *buffer, u64 nanoseconds);
PRINTF_LIKE(2, 3) void put_format(struct buffer *buffer, const char *format, ...);

/* Pad what was put since `start` to `width` bytes. */
void align_left(struct buffer *buffer, size_t start, size_t width);
void align_right(struct buffer *buffer, size_t start, size_t width);

/* The content as a C string, valid until the buffer changes. */
const char *buffer_text(struct buffer *buffer);

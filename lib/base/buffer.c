#include "base/buffer.h"

#include "base/alloc.h"

void buffer_grow(struct buffer *buffer, size_t extra)
{
    buffer->capacity = MAX(buffer->size + extra + 64, buffer->capacity * 2);
    buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void put_signed(struct buffer *buffer, i64 value)
{
    if (value < 0)
        put_char(buffer, '-');
    put_decimal(buffer, value < 0 ? -(u64)value : (u64)value);
}

void put_spaces(struct buffer *buffer, size_t count)
{
    memset(buffer_reserve(buffer, count), ' ', count);
    buffer->size += count;
}

void put_hex_bytes(struct buffer *buffer, struct span bytes)
{
    char *at = buffer_reserve(buffer, 2 * bytes.size + DIGITS_ROOM);
    for (size_t i = 0; i < bytes.size; i++, at += 2)
        write_hex16(at, (u64)bytes.data[i] << 56);
    buffer_commit(buffer, at);
}

void put_grouped(struct buffer *buffer, u64 value)
{
    char digits[DIGITS_ROOM];
    size_t length = (size_t)(write_decimal(digits, value) - digits);
    for (size_t i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            put_char(buffer, ',');
        put_bytes(buffer, &digits[i], 1);
    }
}

void put_quantity(struct buffer *buffer, u64 count, const char *one, const char *many)
{
    put_grouped(buffer, count);
    put_format(buffer, " %s", count == 1 ? one : many);
}

void put_seconds(struct buffer *buffer, u64 nanoseconds, unsigned decimals)
{
    char *at = write_decimal(buffer_reserve(buffer, DIGITS_ROOM), nanoseconds / 1000000000);
    *at++ = '.';
    write_digits(at, nanoseconds % 1000000000, 9);
    buffer_commit(buffer, at + decimals);
}

void put_duration(struct buffer *buffer, u64 nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = (double)nanoseconds;
    size_t unit = 0;
    for (; value >= 1000 && unit + 1 < ARRAY_SIZE(units); unit++)
        value /= 1000;
    put_format(buffer, "%.*f %s",
               !unit || value >= 100 ? 0
               : value >= 10         ? 1
                                     : 2,
               value, units[unit]);
}

void put_format(struct buffer *buffer, const char *format, ...)
{

    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    put_text(buffer, text);
}

void align_left(struct buffer *buffer, size_t start, size_t width)
{
    size_t length = buffer->size - start;
    if (length < width)
        put_spaces(buffer, width - length);
}

void align_right(struct buffer *buffer, size_t start, size_t width)
{
    size_t length = buffer->size - start;
    if (length >= width)
        return;
    put_spaces(buffer, width - length);
    memmove(buffer->data + start + width - length, buffer->data + start, length);
    memset(buffer->data + start, ' ', width - length);
}

const char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->data;
}

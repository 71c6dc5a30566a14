#include "base/escape.h"

static bool is_continuation(u8 byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The length of the character at the start of `at`, or 0 if it is not valid UTF-8. */
static size_t decode_utf8(const u8 *at, size_t left, u32 *code)
{
    static const u32 smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = at[0];
    if (at[0] < 0x80)
        return 1;
    size_t length = at[0] >= 0xf8   ? 0
                    : at[0] >= 0xf0 ? 4
                    : at[0] >= 0xe0 ? 3
                    : at[0] >= 0xc0 ? 2
                                    : 0;
    if (!length || length > left)
        return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if (!is_continuation(at[i]))
            return 0;
        *code = *code << 6 | (at[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code < 0xe000;
    return *code >= smallest[length] && *code <= 0x10ffff && !surrogate ? length : 0;
}

static bool is_control(u32 code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

typedef signed char sixteen_bytes __attribute__((vector_size(16)));

/* Taken as signed, all that is not ASCII lies below the space. Works on one byte or on sixteen. */
#define NEEDS_A_LOOK(bytes, json)          \
    (((bytes) < ' ') | ((bytes) == 0x7f) | \
     ((((bytes) == '"') | ((bytes) == '\\') | ((bytes) == '<')) & (signed char)-(json)))

static ALWAYS_INLINE size_t plain_prefix(const u8 *at, size_t left, bool json)
{
    size_t size = 0;
    for (; left - size >= sizeof(sixteen_bytes); size += sizeof(sixteen_bytes)) {
        sixteen_bytes bytes;
        u64 halves[2];
        memcpy(&bytes, at + size, sizeof bytes);
        bytes = NEEDS_A_LOOK(bytes, json);
        memcpy(halves, &bytes, sizeof halves);
        if (halves[0] | halves[1])
            break;
    }
    while (size < left && !NEEDS_A_LOOK((signed char)at[size], json))
        size++;
    return size;
}

static ALWAYS_INLINE void put_escaped(struct buffer *buffer, struct span text, bool json)
{
    for (size_t at = 0; at < text.size;) {
        size_t plain = plain_prefix(text.data + at, text.size - at, json);
        put_bytes(buffer, text.data + at, plain);
        at += plain;
        if (at == text.size)
            break;
        u32 code;
        size_t length = decode_utf8(text.data + at, text.size - at, &code);
        if (!length || (!json && is_control(code))) {
            length = 1;
            put_text(buffer, json ? "\\\\x" : "\\x");
            put_hex_bytes(buffer, (struct span){text.data + at, 1});
        } else if (code == '"' || code == '\\') {
            put_text(buffer, code == '"' ? "\\\"" : "\\\\");
        } else if (code == '<') {
            /* Templates are full of these; only "</" and "<!" mean anything in a script element. */
            bool markup =
                at + 1 < text.size && (text.data[at + 1] == '/' || text.data[at + 1] == '!');
            put_text(buffer, markup ? "\\u003c" : "<");
        } else if (is_control(code)) {
            put_format(buffer, "\\u%04x", code);
        } else {
            put_bytes(buffer, text.data + at, length);
        }
        at += length;
    }
}

void put_printable(struct buffer *buffer, struct span text)
{
    put_escaped(buffer, text, false);
}

bool is_plain_text(struct span text)
{
    return plain_prefix(text.data, text.size, false) == text.size;
}

void put_json_string(struct buffer *buffer, struct span text)
{
    put_char(buffer, '"');
    put_escaped(buffer, text, true);
    put_char(buffer, '"');
}

static bool is_one_of(u8 byte, const char *set)
{
    return byte && strchr(set, byte);
}

void put_csv_field(struct buffer *buffer, struct span text)
{
    bool quoted = false;
    for (size_t i = 0; i < text.size && !quoted; i++)
        quoted = text.data[i] == ',' || text.data[i] == ';' || text.data[i] == '"';
    if (quoted)
        put_char(buffer, '"');
    if (text.size && is_one_of(text.data[0], "=+-@"))
        put_char(buffer, '\'');
    while (text.size) {
        const u8 *quote = memchr(text.data, '"', text.size);
        size_t size = quote ? (size_t)(quote - text.data) + 1 : text.size;
        put_printable(buffer, (struct span){text.data, size});
        if (quote)
            put_char(buffer, '"');
        text = (struct span){text.data + size, text.size - size};
    }
    if (quoted)
        put_char(buffer, '"');
}

/* The large blocks only, and not wcwidth, which would make the output depend on the locale. */
static size_t columns_of(u32 code)
{
    static const struct {
        u32 first, last, columns;
    } blocks[] = {
        {0x300, 0x36f, 0},     {0x1100, 0x115f, 2},   {0x200b, 0x200f, 0},   {0x20d0, 0x20ff, 0},
        {0x2e80, 0x303e, 2},   {0x3041, 0x3096, 2},   {0x3099, 0x309a, 0},   {0x309b, 0xa4cf, 2},
        {0xac00, 0xd7a3, 2},   {0xf900, 0xfaff, 2},   {0xfe00, 0xfe0f, 0},   {0xfe30, 0xfe6f, 2},
        {0xff01, 0xff60, 2},   {0xffe0, 0xffe6, 2},   {0x1f300, 0x1f64f, 2}, {0x1f680, 0x1f6ff, 2},
        {0x1f900, 0x1faff, 2}, {0x20000, 0x3fffd, 2},
    };
    for (size_t i = 0; i < ARRAY_SIZE(blocks) && code >= blocks[i].first; i++)
        if (code <= blocks[i].last)
            return blocks[i].columns;
    return 1;
}

static size_t columns_at(struct span text, size_t at)
{
    u32 code;
    if (text.data[at] < 0xc0)
        return !is_continuation(text.data[at]);
    return decode_utf8(text.data + at, text.size - at, &code) ? columns_of(code) : 1;
}

size_t text_width(struct span text)
{
    size_t width = plain_prefix(text.data, text.size, false);
    for (size_t i = width; i < text.size; i++)
        width += columns_at(text, i);
    return width;
}

size_t text_prefix_size(struct span text, size_t width)
{
    size_t size = plain_prefix(text.data, MIN(text.size, width), false);
    for (size_t taken = size; size < text.size && (taken += columns_at(text, size)) <= width;)
        size++;
    return size;
}

#include "base/text.h"

#include "base/alloc.h"
#include "base/cursor.h"

static void put_utf8(struct buffer *out, u32 code)
{
    unsigned following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    put_char(out, (char)((following ? 0xff80U >> following : 0) | code >> 6 * following));
    while (following--)
        put_char(out, (char)(0x80 | ((code >> 6 * following) & 0x3f)));
}

static void convert_utf16(struct buffer *out, struct span bytes, bool big_endian)
{
    struct cursor cursor = cursor_over(bytes, big_endian);
    while (cursor.left >= 2) {
        u32 code = cursor_u16(&cursor);
        if (code >> 10 == 0x36 && cursor.left >= 2 && load_u16(cursor.at, big_endian) >> 10 == 0x37)
            code = 0x10000 + ((code & 0x3ff) << 10 | (cursor_u16(&cursor) & 0x3ffU));
        put_utf8(out, code);
    }
}

static struct span drop(struct span text, size_t count)
{
    return (struct span){text.data + count, text.size - count};
}

void text_open(struct text *text, struct span bytes)
{
    *text = (struct text){.rest = bytes};
    const u8 *start = bytes.data;
    bool long_enough = bytes.size >= 4;
    /* Without a mark, UTF-16 shows by the zero half of its first ASCII characters. */
    bool little = span_starts_with(bytes, "\xff\xfe") ||
                  (long_enough && start[0] && !start[1] && start[2] && !start[3]);
    bool big = span_starts_with(bytes, "\xfe\xff") ||
               (long_enough && !start[0] && start[1] && !start[2] && start[3]);
    if (little || big) {
        convert_utf16(&text->converted, bytes, big);
        text->rest = buffer_span(&text->converted);
    }
    if (span_starts_with(text->rest, "\xef\xbb\xbf"))
        text->rest = drop(text->rest, 3);
    /* DOS tools end a file with Ctrl-Z. */
    if (text->rest.size && text->rest.data[text->rest.size - 1] == 0x1a)
        text->rest.size--;
}

void text_close(struct text *text)
{
    buffer_free(&text->converted);
}

bool text_next_line(struct text *text, struct span *line)
{
    struct span rest = text->rest;
    if (!rest.size)
        return false;
    size_t size = 0;
    while (size < rest.size && rest.data[size] != '\n' && rest.data[size] != '\r')
        size++;
    *line = (struct span){rest.data, size};
    rest = drop(rest, size);
    text->rest = drop(rest, span_starts_with(rest, "\r\n") ? 2 : rest.size > 0);
    text->line++;
    /* Files that were joined each bring their mark. */
    if (span_starts_with(*line, "\xef\xbb\xbf"))
        *line = drop(*line, 3);
    return true;
}

static bool is_space(u8 byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

struct span span_trim(struct span text)
{
    for (;;) {
        if (text.size && is_space(text.data[0]))
            text = drop(text, 1);
        else if (span_starts_with(text, "\xc2\xa0"))
            text = drop(text, 2);
        else if (text.size && is_space(text.data[text.size - 1]))
            text.size--;
        else if (text.size >= 2 && span_equals(drop(text, text.size - 2), "\xc2\xa0"))
            text.size -= 2;
        else
            return text;
    }
}

static bool is_separator(u8 byte, const char *separators)
{
    for (; *separators; separators++)
        if ((u8)*separators == byte)
            return true;
    return false;
}

struct span span_next_word(struct span *text, const char *separators)
{
    while (text->size && is_separator(text->data[0], separators))
        *text = drop(*text, 1);
    /* One comparison passes most bytes, which counts in the megabytes of a kallsyms. */
    u8 highest = 0;
    for (const char *each = separators; *each; each++)
        highest = MAX(highest, (u8)*each);
    struct span word = {text->data, 0};
    while (word.size < text->size &&
           (word.data[word.size] > highest || !is_separator(word.data[word.size], separators)))
        word.size++;
    if (word.size)
        *text = drop(*text, word.size);
    return word;
}

size_t edit_distance(struct span a, struct span b)
{
    AUTO_FREE size_t *row = xcalloc(b.size + 1, sizeof *row);
    for (size_t j = 0; j <= b.size; j++)
        row[j] = j;
    for (size_t i = 1; i <= a.size; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= b.size; j++) {
            size_t replace = diagonal + (a.data[i - 1] != b.data[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[b.size];
}

bool parse_u64(struct span text, unsigned base, u64 *value)
{
    if (base != 10 && (span_starts_with(text, "0x") || span_starts_with(text, "0X"))) {
        text = drop(text, 2);
        base = 16;
    }
    base = base ? base : 10;
    *value = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned decimal = text.data[i] - (unsigned)'0', letter = (text.data[i] | 0x20U) - 'a';
        unsigned digit = decimal < 10 ? decimal : letter < 6 ? 10 + letter : base;
        if (digit >= base || __builtin_mul_overflow(*value, base, value) ||
            __builtin_add_overflow(*value, digit, value))
            return false;
    }
    return text.size > 0;
}

bool parse_scaled(struct span text, u64 unit, u64 *value)
{
    const u8 *point = memchr(text.data, '.', text.size);
    size_t whole = point ? (size_t)(point - text.data) : text.size;
    size_t decimals = point ? text.size - whole - 1 : 0;
    u64 units = 0, fraction = 0, step = unit;
    if ((whole || !decimals) && !parse_u64((struct span){text.data, whole}, 10, &units))
        return false;
    for (size_t i = 0; i < decimals; i++)
        step /= 10;
    if (!step || (decimals && !parse_u64((struct span){point + 1, decimals}, 10, &fraction)))
        return false;
    return !__builtin_mul_overflow(units, unit, value) &&
           !__builtin_add_overflow(*value, fraction * step, value);
}

bool parse_duration_in(struct span text, u64 bare_unit, u64 *nanoseconds)
{
    const struct {
        const char *name;
        u64 size;
    } units[] = {{"", bare_unit}, {"ns", 1}, {"us", 1000}, {"ms", 1000000}, {"s", 1000000000}};
    size_t digits = 0;
    while (digits < text.size && text.data[digits] && strchr("0123456789.", text.data[digits]))
        digits++;
    for (size_t i = 0; i < ARRAY_SIZE(units); i++)
        if (span_equals((struct span){text.data + digits, text.size - digits}, units[i].name))
            return parse_scaled((struct span){text.data, digits}, units[i].size, nanoseconds);
    return false;
}

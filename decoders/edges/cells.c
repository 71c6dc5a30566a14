#include "decoders/edges/cells.h"

#include <ctype.h>

#include "base/text.h"

#define ROUNDED                                                                                   \
    "was rounded to scientific notation, as spreadsheets do to long numbers, and its digits are " \
    "lost; import the original again with this column as text"

static struct span trimmed(const u8 *begin, const u8 *end)
{
    while (begin < end && (*begin == ' ' || *begin == '\t'))
        begin++;
    while (begin < end && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    return (struct span){begin, (size_t)(end - begin)};
}

/* `at` is just inside the quotes. Returns what follows them, or NULL. */
static const u8 *take_quoted(struct cells *cells, const u8 *at, const u8 *end)
{
    u8 *start = (u8 *)cells->unquoted.data + cells->unquoted.size, *out = start;
    for (; at < end; *out++ = *at++) {
        if (*at == '"' && (++at == end || *at != '"')) {
            cells->unquoted.size += (size_t)(out - start);
            vec_push(&cells->list, trimmed(start, out));
            return at;
        }
    }
    return NULL;
}

bool split_cells(struct cells *cells, struct span line, u8 separator)
{
    cells->list.count = cells->unquoted.size = 0;
    buffer_reserve(&cells->unquoted, line.size);
    const u8 *end = line.data + line.size;
    for (const u8 *at = line.data;;) {
        while (at < end && *at == ' ')
            at++;
        bool quoted = at < end && *at == '"';
        if (quoted && !(at = take_quoted(cells, at + 1, end)))
            return false;
        const u8 *stop = at < end ? memchr(at, separator, (size_t)(end - at)) : NULL;
        struct span rest = trimmed(at, stop ? stop : end);
        if (quoted && rest.size)
            return false;
        if (!quoted)
            vec_push(&cells->list, rest);
        if (!stop)
            return true;
        at = stop + 1;
    }
}

void cells_free(struct cells *cells)
{
    vec_free(&cells->list);
    buffer_free(&cells->unquoted);
}

bool equals_ignoring_case(struct span text, const char *word)
{
    return text.size == strlen(word) && !strncasecmp((const char *)text.data, word, text.size);
}

static bool is_one_of(u8 byte, const char *set)
{
    return byte && strchr(set, byte);
}

char *unescape_cell(struct buffer *out, struct span cell)
{
    out->size = 0;
    bool is_guarded = cell.size > 1 && cell.data[0] == '\'' && is_one_of(cell.data[1], "=+-@");
    for (size_t i = is_guarded; i < cell.size; i++) {
        u64 byte;
        if (span_starts_with((struct span){cell.data + i, cell.size - i}, "\\x") &&
            cell.size - i >= 4 && parse_u64((struct span){cell.data + i + 2, 2}, 16, &byte) && byte)
            i += 3;
        else
            byte = cell.data[i];
        put_char(out, (char)byte);
    }
    buffer_text(out);
    return out->data;
}

/* 1.2E+11, 1,2e11 or 1E+11. Without a point or a sign it could be hexadecimal. */
static bool is_scientific(struct span cell)
{
    size_t i = 0;
    bool marked = false;
    for (; i < cell.size && (isdigit(cell.data[i]) || is_one_of(cell.data[i], ".,")); i++)
        marked |= !isdigit(cell.data[i]);
    return i && i + 1 < cell.size && tolower(cell.data[i]) == 'e' &&
           (marked || cell.data[i + 1] == '+');
}

static size_t digits_at(struct span text, size_t start)
{
    size_t end = start;
    while (end < text.size && isdigit(text.data[end]))
        end++;
    return end - start;
}

/* 1,234,567 or 1.234.567, also with spaces of any kind or apostrophes, but one mark throughout. */
static bool parse_grouped(struct span cell, u64 *count)
{
    static const char *const marks[] = {",", ".", " ", "'", "\u00a0", "\u202f", "\u2019"};
    size_t first = digits_at(cell, 0);
    if (first > 3 || !parse_u64((struct span){cell.data, first}, 10, count) || cell.data[0] == '0')
        return false;
    struct span rest = {cell.data + first, cell.size - first};
    const char *mark = marks[0];
    for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
        mark = span_starts_with(rest, marks[i]) ? marks[i] : mark;
    for (size_t size = strlen(mark); rest.size; rest.data += size + 3, rest.size -= size + 3) {
        u64 group;
        if (!span_starts_with(rest, mark) || digits_at(rest, size) != 3 ||
            !parse_u64((struct span){rest.data + size, 3}, 10, &group) ||
            __builtin_mul_overflow(*count, 1000, count) ||
            __builtin_add_overflow(*count, group, count))
            return false;
    }
    return true;
}

const char *parse_count_cell(struct span cell, u8 separator, u64 *count)
{
    if (LIKELY(parse_u64(cell, 10, count)))
        return NULL;
    if (is_scientific(cell))
        return ROUNDED;
    cell = span_trim(cell);
    /* A sum that went through floating point may end in a fraction of zero. */
    size_t zeros = 0;
    while (zeros < cell.size && cell.data[cell.size - 1 - zeros] == '0')
        zeros++;
    u8 point = zeros && zeros < cell.size ? cell.data[cell.size - 1 - zeros] : 0;
    if (point == '.' || point == ',') {
        struct span whole = {cell.data, cell.size - zeros - 1};
        if (zeros != 3 || (whole.size > 3 && !memchr(whole.data, point, whole.size)))
            cell = whole;
        /* Where commas separate cells, the decimal mark is no comma. */
        else if (whole.size <= 3 && !(point == ',' && separator == ','))
            return "could have a decimal mark or a thousands separator; save plain digits";
    }
    if (parse_u64(cell, 10, count) || parse_grouped(cell, count))
        return NULL;
    return cell.size ? "is not a whole number of at most 64 bits" : "is empty";
}

const char *parse_offset_cell(struct span cell, u64 *offset)
{
    cell = span_trim(cell);
    if (cell.size > 2 && cell.data[0] == '0' && tolower(cell.data[1]) == 'x' &&
        parse_u64(cell, 16, offset))
        return NULL;
    return is_scientific(cell) ? ROUNDED
                               : "is not hexadecimal with its 0x; import this column as text";
}

const char *parse_bytes_cell(struct span cell, u8 *bytes, size_t *size)
{
    cell = span_trim(cell);
    if (is_scientific(cell))
        return ROUNDED;
    if (cell.size > 2 * *size)
        return "is too long";
    *size = cell.size / 2;
    for (size_t i = 0; i < *size; i++) {
        u64 byte;
        if (!parse_u64((struct span){cell.data + 2 * i, 2}, 16, &byte))
            return "is not hexadecimal";
        bytes[i] = (u8)byte;
    }
    return cell.size % 2 ? "has an odd number of digits; a spreadsheet drops leading zeros unless "
                           "the column is imported as text"
                         : NULL;
}

#include "render/shorten.h"

#include "base/escape.h"
#include "base/text.h"
#include <ctype.h>

enum {
    DEEPEST_KEPT = 3,
    NARROWEST_AROUND = 10,
};

static bool follows_operator(struct span text, size_t at)
{
    while (at && (text.data[at - 1] == '<' || text.data[at - 1] == '>' || text.data[at - 1] == '-'))
        at--;
    return at >= 8 && !memcmp(text.data + at - 8, "operator", 8);
}

/* Replaces the contents of angle brackets that are nested deeper than `kept`. */
static void put_collapsed(struct buffer *out, struct span text, size_t kept)
{
    size_t depth = 0;
    for (size_t i = 0; i < text.size; i++) {
        /* A Rust name may start with the bracket that holds its type. */
        bool opens = text.data[i] == '<' && i && !follows_operator(text, i);
        bool closes = text.data[i] == '>' && depth && text.data[i - 1] != '-';
        depth -= closes;
        if (depth <= kept)
            put_char(out, (char)text.data[i]);
        if (opens && depth++ == kept)
            put_text(out, "..");
    }
}

static void put_short_form(struct buffer *out, struct span text, size_t width)
{
    AUTO_BUFFER collapsed = {0};
    struct span best = text;
    for (size_t kept = DEEPEST_KEPT + 1; text_width(best) > width && kept--;) {
        collapsed.size = 0;
        put_collapsed(&collapsed, text, kept);
        best = span_of(buffer_text(&collapsed));
    }
    size_t length = text_width(best), head = length <= width ? length : width / 4;
    put_bytes(out, best.data, text_prefix_size(best, head));
    if (length <= width)
        return;
    size_t tail = text_prefix_size(best, length - (width - head - 2));
    /* The cut may have fallen inside a wide character. */
    if (text_width((struct span){best.data + tail, best.size - tail}) > width - head - 2)
        tail = text_prefix_size(best, length - (width - head - 2) + 1);
    put_text(out, "..");
    put_bytes(out, best.data + tail, best.size - tail);
}

void shortener_add(struct shortener *shortener, struct span text, size_t width)
{
    if (text_width(text) <= width)
        return;
    AUTO_BUFFER form = {0};
    put_short_form(&form, text, width);
    const char *whole = pool_intern(&shortener->texts, text);
    struct lookalikes *group =
        map_put(&shortener->by_short_form, pool_intern(&shortener->texts, buffer_span(&form)));
    if (!group->first)
        *group = (struct lookalikes){whole, SIZE_MAX};
    size_t same = 0;
    while (whole[same] && whole[same] == group->first[same])
        same++;
    if (whole != group->first)
        group->common = MIN(group->common, same);
}

void shortener_free(struct shortener *shortener)
{
    pool_free(&shortener->texts);
    map_free(&shortener->by_short_form);
}

static bool is_in_word(u8 byte)
{
    return byte >= 0x80 || byte == '_' || isalnum(byte);
}

/* The start of the text, and then as much as fits from the word that holds byte `from`. */
static void put_around(struct buffer *out, struct span text, size_t from, size_t width)
{
    size_t head = width / 3, earliest = from - MIN(from, width / 4);
    while (from && (from > earliest ? is_in_word(text.data[from - 1])
                                    : from < text.size && (text.data[from] & 0xc0) == 0x80))
        from--;
    size_t head_size = text_prefix_size(text, head);
    if (from > head_size + 2) {
        put_bytes(out, text.data, head_size);
        put_text(out, "..");
        width -= head + 2;
        text = (struct span){text.data + from, text.size - from};
    }
    bool fits = text_width(text) <= width;
    put_bytes(out, text.data, fits ? text.size : text_prefix_size(text, width - 2));
    put_text(out, fits ? "" : "..");
}

void put_shortened(struct buffer *out, const struct shortener *shortener, struct span text,
                   size_t width)
{
    AUTO_BUFFER form = {0};
    put_short_form(&form, text, width);
    const struct lookalikes *group =
        map_get(&shortener->by_short_form, pool_find(&shortener->texts, buffer_span(&form)));
    if (group && group->common <= text.size && width >= NARROWEST_AROUND)
        put_around(out, text, group->common, width);
    else
        put_bytes(out, form.data, form.size);
}

void put_wrapped(struct buffer *out, struct span text, size_t start, size_t indent, size_t width)
{
    AUTO_BUFFER printable = {0};
    put_printable(&printable, text);
    struct span rest = buffer_span(&printable);
    size_t column = start;
    for (bool first = true;; first = false) {
        struct span word = span_next_word(&rest, " ");
        if (!word.size)
            break;
        if (!first && width && column + 1 + text_width(word) > width) {
            put_char(out, '\n');
            put_spaces(out, column = indent);
        } else if (!first) {
            put_char(out, ' ');
            column++;
        }
        put_bytes(out, word.data, word.size);
        column += text_width(word);
    }
    put_char(out, '\n');
}

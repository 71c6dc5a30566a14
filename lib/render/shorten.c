#include "render/shorten.h"

#include "base/escape.h"
#include "base/text.h"

enum {
    DEEPEST_KEPT = 3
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

void put_shortened(struct buffer *out, struct span text, size_t width)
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
    put_text(out, "..");
    put_bytes(out, best.data + tail, best.size - tail);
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

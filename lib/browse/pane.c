#include "browse/pane.h"

#include "base/escape.h"

/* The lines that stay in sight above the cursor: enough for a heading and its titles. */
enum {
    MARGIN = 2
};

void pane_free(struct pane *pane)
{
    buffer_free(&pane->text);
    vec_free(&pane->lines);
}

void pane_clear(struct pane *pane)
{
    pane->text.size = pane->lines.count = pane->width = 0;
}

static size_t titles_above(const struct pane *pane, enum line_role role)
{
    if (role == LINE_TITLES)
        return pane->lines.count;
    return role == LINE_TEXT || role == LINE_HEADING || !pane->lines.count
               ? NO_LINE
               : vec_last(&pane->lines)->titles;
}

void pane_add(struct pane *pane, struct span text, struct pane_line model)
{
    model.titles = titles_above(pane, model.meaning.role);
    for (size_t at = 0; at < text.size;) {
        const u8 *start = text.data + at, *end = memchr(start, '\n', text.size - at);
        struct span line = {start, end ? (size_t)(end - start) : text.size - at};
        model.start = pane->text.size;
        vec_push(&pane->lines, model);
        put_bytes(&pane->text, line.data, line.size);
        put_char(&pane->text, 0);
        if (line.size > pane->width)
            pane->width = MAX(pane->width, text_width(line));
        at += line.size + 1;
    }
}

struct pane_line pane_line(const struct pane *pane)
{
    return pane->cursor < pane->lines.count ? pane->lines.items[pane->cursor]
                                            : (struct pane_line){0};
}

static size_t less(size_t number, size_t amount)
{
    return number - MIN(number, amount);
}

/* A line before the first wraps around to beyond the last. */
static size_t stop_from(const struct pane *pane, size_t line, bool backwards)
{
    while (line < pane->lines.count &&
           (!*pane_text(pane, line) || pane->lines.items[line].meaning.role == LINE_TITLES))
        line += backwards ? SIZE_MAX : 1;
    return line < pane->lines.count ? line : NO_LINE;
}

static void settle_cursor(struct pane *pane, size_t line, bool backwards)
{
    line = MIN(line, less(pane->lines.count, 1));
    size_t stop = stop_from(pane, line, backwards);
    stop = stop != NO_LINE ? stop : stop_from(pane, line, !backwards);
    pane->cursor = stop != NO_LINE ? stop : 0;
}

void pane_reveal(struct pane *pane, size_t height)
{
    settle_cursor(pane, pane->cursor, false);
    size_t highest = less(pane->cursor + 1, height),
           lowest = MIN(less(pane->cursor, MARGIN), less(pane->lines.count, height));
    pane->top = MAX(highest, MIN(pane->top, lowest));
}

void pane_jump(struct pane *pane, size_t line, size_t height)
{
    if (line < pane->top || line >= pane->top + height)
        pane->top = less(line, height / 2);
    pane->cursor = line;
    pane_reveal(pane, height);
}

void pane_step(struct pane *pane, bool backwards, size_t height)
{
    size_t stop = stop_from(pane, pane->cursor + (backwards ? SIZE_MAX : 1), backwards);
    if (stop != NO_LINE)
        pane->cursor = stop;
    pane_reveal(pane, height);
}

/* One line less than a screen, since pinned titles may cover one. */
void pane_turn_page(struct pane *pane, bool backwards, size_t height)
{
    size_t distance = MAX(height, 2) - 1;
    pane->top = backwards ? less(pane->top, distance) : pane->top + distance;
    settle_cursor(pane, backwards ? less(pane->cursor, distance) : pane->cursor + distance,
                  backwards);
    pane_reveal(pane, height);
}

void pane_go_to_end(struct pane *pane, bool backwards, size_t height)
{
    pane->cursor = pane->top = backwards ? 0 : pane->lines.count;
    pane_reveal(pane, height);
}

size_t pane_pinned_titles(const struct pane *pane)
{
    if (pane->top >= pane->cursor || pane->top >= pane->lines.count)
        return NO_LINE;
    size_t titles = pane->lines.items[pane->top].titles;
    return titles < pane->top ? titles : NO_LINE;
}

const char *find_pattern(const char *text, const char *pattern)
{
    return strpbrk(pattern, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") ? strstr(text, pattern)
                                                          : strcasestr(text, pattern);
}

static bool names_have(struct line_meaning meaning, const char *pattern)
{
    for (size_t i = 0; i < meaning.table->columns.count; i++) {
        const struct column_spec *spec = &meaning.table->columns.items[i].spec;
        if (spec->title && spec->type == COLUMN_TEXT && table_has(meaning.table, meaning.row, i) &&
            find_pattern(table_get_text(meaning.table, meaning.row, i), pattern))
            return true;
    }
    return false;
}

size_t pane_find(const struct pane *pane, const char *pattern, size_t start, bool backwards)
{
    for (size_t line = stop_from(pane, start, backwards); line != NO_LINE;
         line = stop_from(pane, line + (backwards ? SIZE_MAX : 1), backwards)) {
        struct line_meaning meaning = pane->lines.items[line].meaning;
        const char *text = pane_text(pane, line);
        if (find_pattern(text, pattern) || (meaning.role == LINE_ROW && meaning.table &&
                                            strstr(text, "..") && names_have(meaning, pattern)))
            return line;
    }
    return NO_LINE;
}

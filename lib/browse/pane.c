#include "browse/pane.h"

#include "base/escape.h"

/* The lines that stay in sight above the cursor: enough for a heading and its titles. */
enum {
    MARGIN = 2
};

enum {
    LINES_AHEAD = 2048
};

void pane_free(struct pane *pane)
{
    buffer_free(&pane->text);
    vec_free(&pane->lines);
    free(pane->absent);
}

void pane_clear(struct pane *pane)
{
    pane->text.size = pane->lines.count = pane->written = pane->width = 0;
    free(pane->absent);
    pane->absent = NULL;
}

static size_t titles_above(const struct pane *pane, enum line_role role)
{
    if (role == LINE_TITLES)
        return pane->lines.count;
    return role == LINE_TEXT || role == LINE_HEADING || !pane->lines.count
               ? NO_LINE
               : vec_last(&pane->lines)->titles;
}

static void widen(struct pane *pane, struct span line)
{
    if (line.size > pane->width)
        pane->width = MAX(pane->width, text_width(line));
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
        widen(pane, line);
        at += line.size + 1;
    }
}

void pane_add_unwritten(struct pane *pane, struct pane_line model)
{
    model.titles = titles_above(pane, model.meaning.role);
    model.start = UNWRITTEN;
    vec_push(&pane->lines, model);
}

const char *pane_text(struct pane *pane, size_t line)
{
    struct pane_line *own = &pane->lines.items[line];
    if (own->start == UNWRITTEN) {
        own->start = pane->text.size;
        pane->write(pane, own, &pane->text);
        pane->text.data[pane->text.size - 1] = 0;
        widen(pane, span_of(pane->text.data + own->start));
    }
    return pane->text.data + own->start;
}

size_t pane_width(struct pane *pane, size_t height)
{
    for (size_t line = pane->top; line < MIN(pane->top + height, pane->lines.count); line++)
        pane_text(pane, line);
    return pane->width;
}

bool pane_write_ahead(struct pane *pane)
{
    for (size_t end = MIN(pane->written + LINES_AHEAD, pane->lines.count); pane->written < end;)
        pane_text(pane, pane->written++);
    return pane->written < pane->lines.count;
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
static size_t stop_from(struct pane *pane, size_t line, bool backwards)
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
    size_t before = pane->cursor;
    /* Going further than the distance could scroll past a line that was never shown. */
    settle_cursor(pane, backwards ? less(before, distance) : before + distance, !backwards);
    if (pane->cursor == before)
        pane_step(pane, backwards, height);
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
    for (const char *letter = pattern; *letter; letter++)
        if (*letter >= 'A' && *letter <= 'Z')
            return strstr(text, pattern);
    /* strcasestr takes several times as long, and a table can have tens of megabytes. */
    bool is_letter = *pattern >= 'a' && *pattern <= 'z';
    const char firsts[] = {*pattern, (char)(is_letter ? *pattern - 'a' + 'A' : 0), 0};
    size_t size = strlen(pattern);
    while ((text = strpbrk(text, firsts)) && strncasecmp(text, pattern, size) != 0)
        text++;
    return text;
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

static bool has_pattern(struct pane *pane, size_t line, const char *pattern)
{
    struct line_meaning meaning = pane->lines.items[line].meaning;
    const char *text = pane_text(pane, line);
    return meaning.role != LINE_TITLES &&
           (find_pattern(text, pattern) || (meaning.role == LINE_ROW && meaning.table &&
                                            strstr(text, "..") && names_have(meaning, pattern)));
}

size_t pane_find(struct pane *pane, const char *pattern, size_t start, bool backwards)
{
    if (pane->absent && span_starts_with(span_of(pattern), pane->absent))
        return NO_LINE;
    size_t count = pane->lines.count;
    for (size_t i = 0; i < count; i++) {
        size_t line = (backwards ? start + count - i : start + i) % count;
        if (has_pattern(pane, line, pattern))
            return line;
    }
    free(pane->absent);
    pane->absent = xstrdup(pattern);
    return NO_LINE;
}

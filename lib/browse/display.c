/* Draws a screen: a title bar, a pane, the command that prints it, and a line of advice. */
#include "base/escape.h"
#include "browse/browser.h"
#include "render/shorten.h"

enum {
    BAR_ROWS = 3,
    NARROWEST_TEXT = 20
};

size_t body_height(const struct browser *browser)
{
    return MAX(terminal_rows(browser->terminal), BAR_ROWS + 1) - BAR_ROWS;
}

size_t body_width(const struct browser *browser)
{
    return MAX(terminal_columns(browser->terminal), NARROWEST_TEXT + GUTTER) - GUTTER;
}

void set_message(struct browser *browser, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    browser->message.size = 0;
    put_text(&browser->message, text);
}

static enum look look_of(struct line_meaning meaning)
{
    switch (meaning.role) {
    case LINE_HEADING:
        return LOOK_BOLD;
    case LINE_TITLES:
        return LOOK_TITLES;
    case LINE_SOURCE:
        return LOOK_SOURCE;
    case LINE_FOLD:
    case LINE_FILLER:
        return LOOK_FAINT;
    default:
        return meaning.heat >= HEAT_HIGH       ? LOOK_HOT
               : meaning.heat >= HEAT_MODERATE ? LOOK_WARM
                                               : LOOK_PLAIN;
    }
}

/* Piece by piece, since drawing over a part of a wide character would confuse the terminal. */
static void draw_text(struct terminal *terminal, size_t row, const char *text, size_t left,
                      enum look look, const char *pattern)
{
    for (size_t column = 0; *text;) {
        const char *match = pattern && *pattern ? find_pattern(text, pattern) : NULL;
        size_t size = match == text ? strlen(pattern)
                      : match       ? (size_t)(match - text)
                                    : strlen(text);
        /* While it is being typed, the pattern may end within a character. */
        while ((text[size] & 0xc0) == 0x80)
            size++;
        struct span piece = {(const u8 *)text, size};
        terminal_put(terminal, row, GUTTER + column - MIN(column, left), piece,
                     left - MIN(column, left), match == text ? LOOK_MATCH : look);
        column += text_width(piece);
        text += size;
    }
}

static void draw_line(struct terminal *terminal, const struct screen_content *content, size_t row,
                      size_t number)
{
    struct pane *pane = content->pane;
    const struct pane_line *line = &pane->lines.items[number];
    bool is_current = content->has_cursor && number == pane->cursor;
    const char gutter[] = {is_current ? '>' : ' ', line->is_collapsed ? '+' : ' ', 0};
    if (is_current)
        terminal_fill(terminal, row, LOOK_BAR);
    terminal_put(terminal, row, 0, span_of(gutter), 0, is_current ? LOOK_BAR : LOOK_PLAIN);
    draw_text(terminal, row, pane_text(pane, number), pane->left,
              is_current ? LOOK_BAR : look_of(line->meaning), content->pattern);
}

static void draw_pane(struct browser *browser, const struct screen_content *content)
{
    const struct pane *pane = content->pane;
    size_t titles = pane_pinned_titles(pane);
    for (size_t i = 0; i < body_height(browser) && pane->top + i < pane->lines.count; i++)
        draw_line(browser->terminal, content, i + 1,
                  !i && titles != NO_LINE ? titles : pane->top + i);
}

/* Printable, and ending with ".." if it is wider than `width`. */
static void put_cut(struct buffer *out, const char *raw, size_t width)
{
    put_printable(out, span_of(raw));
    if (text_width(buffer_span(out)) <= width)
        return;
    out->size = text_prefix_size(buffer_span(out), MAX(width, 2) - 2);
    put_text(out, "..");
}

static void draw_title(struct browser *browser, const struct screen_content *content)
{
    struct terminal *terminal = browser->terminal;
    size_t columns = terminal_columns(terminal);
    AUTO_BUFFER corner = {0}, title = {0};
    if (content->warnings) {
        put_quantity(&corner, content->warnings, "warning", "warnings");
        put_text(&corner, ": i  ");
    }
    put_text(&corner, content->command ? "help: ?" : "");
    corner.size = 2 * corner.size < columns ? corner.size : 0;
    put_cut(&title, content->title, columns - corner.size - MIN(columns - corner.size, 2));
    terminal_fill(terminal, 0, LOOK_BAR);
    terminal_put(terminal, 0, 0, buffer_span(&title), 0, LOOK_BAR);
    terminal_put(terminal, 0, columns - corner.size, buffer_span(&corner), 0, LOOK_BAR);
}

/* A long message grows upwards over the pane. */
static void draw_message(struct browser *browser, const char *message)
{
    struct terminal *terminal = browser->terminal;
    AUTO_BUFFER text = {0};
    put_wrapped(&text, span_of(message), 0, 0, terminal_columns(terminal));
    CLEANUP(pane_free) struct pane lines = {0};
    pane_add(&lines, buffer_span(&text), (struct pane_line){0});
    size_t rows = terminal_rows(terminal), count = MIN(lines.lines.count, rows);
    for (size_t i = 0; i < count; i++) {
        terminal_fill(terminal, rows - count + i, LOOK_PLAIN);
        terminal_put(terminal, rows - count + i, 0, span_of(pane_text(&lines, i)), 0, LOOK_BOLD);
    }
}

/* Returns where the caret is. Text that is being typed keeps its end in sight. */
static size_t draw_last_line(struct browser *browser, const struct screen_content *content)
{
    struct terminal *terminal = browser->terminal;
    size_t columns = terminal_columns(terminal), row = terminal_rows(terminal) - 1;
    if (content->tone == TONE_MESSAGE) {
        draw_message(browser, content->last_line);
        return SIZE_MAX;
    }
    AUTO_BUFFER text = {0};
    put_cut(&text, content->last_line, content->tone == TONE_PROMPT ? SIZE_MAX : columns);
    size_t width = text_width(buffer_span(&text));
    size_t skipped = content->tone == TONE_PROMPT ? MAX(width + 1, columns) - columns : 0;
    terminal_fill(terminal, row, LOOK_PLAIN);
    terminal_put(terminal, row, 0, buffer_span(&text), skipped, LOOK_PLAIN);
    return content->tone == TONE_PROMPT ? width - skipped : SIZE_MAX;
}

void draw_screen(struct browser *browser, const struct screen_content *content)
{
    struct terminal *terminal = browser->terminal;
    terminal_erase(terminal);
    draw_title(browser, content);
    if (content->pane)
        draw_pane(browser, content);
    if (content->command && terminal_rows(terminal) > BAR_ROWS) {
        AUTO_BUFFER command = {0};
        put_cut(&command, content->command, terminal_columns(terminal));
        terminal_fill(terminal, terminal_rows(terminal) - 2, LOOK_BAR);
        terminal_put(terminal, terminal_rows(terminal) - 2, 0, buffer_span(&command), 0, LOOK_BAR);
    }
    terminal_show(terminal, draw_last_line(browser, content));
}

static void put_title(struct buffer *out, const struct browser *browser,
                      const struct page_spec *spec)
{
    const struct question *question = &spec->question;
    put_text(out, browser->answerer->title);
    if (spec->event)
        put_format(out, " [event %s]", spec->event);
    for (const struct setting *option = question->options;
         option < question->options + question->count; option++) {
        bool is_replaced = spec->subject.label
                               ? !strcmp(option->name, "symbol") || !strcmp(option->name, "dso")
                               : false;
        is_replaced |= spec->event && !strcmp(option->name, "event");
        if (is_filter_option(option->name) && !is_replaced)
            put_format(out, " [%s %s]", option->name, option->value);
    }
    put_format(out, ": %s",
               spec->kind == PAGE_CODE       ? "code of "
               : spec->kind == PAGE_FUNCTION ? "calls of "
               : question->view              ? question->view->name
                                             : "summary");
    size_t taken = text_width(buffer_span(out)) + strlen("12 warnings: i  help: ?  ");
    if (spec->subject.label)
        put_subject(out, &spec->subject, MAX(terminal_columns(browser->terminal), taken) - taken);
    if (spec->kind == PAGE_TABLE && question_get(question, "by"))
        put_format(out, " by %s", question_get(question, "by"));
    if (spec->order)
        put_format(out, ", sorted by %s", spec->order);
}

static size_t count_warnings(const struct notes *notes)
{
    size_t count = 0;
    vec_each (note, &notes->list)
        count += note->kind->severity >= SEVERITY_WARNING;
    return count;
}

void draw_page(struct browser *browser, const char *last_line, enum tone tone)
{
    struct screen_content content = {browser->answerer->title, .last_line = last_line, tone};
    AUTO_BUFFER title = {0}, command = {0};
    if (browser->pages.count) {
        struct page *page = current_page(browser);
        struct question question = page_command(page, pane_line(&page->pane).part);
        put_title(&title, browser, &page->spec);
        put_text(&command, "$ ");
        browser->answerer->put_command(browser->answerer, &command, &question, 0);
        content.title = buffer_text(&title);
        content.warnings = count_warnings(&page->parts->answer->notes);
        content.pane = &page->pane;
        content.has_cursor = true;
        content.pattern = browser->pattern;
        content.command = buffer_text(&command);
    }
    draw_screen(browser, &content);
}

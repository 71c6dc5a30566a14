/* What each key does, and the help, which is made from the same table. */
#include "browse/browser.h"
#include "render/shorten.h"

enum {
    SIDEWAYS_STEP = 16,
    HELP_COLUMN = 17
};

/* The pages on which a key works. */
enum {
    IN_CODE = 1 << PAGE_CODE,
    IN_TABLES = 1 << PAGE_SUMMARY | 1 << PAGE_TABLE | 1 << PAGE_FUNCTION,
    ANYWHERE = IN_CODE | IN_TABLES
};

static void leave(struct browser *browser)
{
    browser->is_leaving = true;
}

static void redraw(struct browser *browser)
{
    terminal_forget(browser->terminal);
}

static void toggle_uncut(struct browser *browser)
{
    struct page *page = current_page(browser);
    page->is_uncut = !page->is_uncut;
    page->pane.left = 0;
    refresh_page(browser);
}

/* Text that was fitted to the screen first gets back its whole names and all its columns. */
static void scroll_right(struct browser *browser)
{
    struct page *page = current_page(browser);
    struct pane *pane = &page->pane;
    if (!page->is_uncut) {
        toggle_uncut(browser);
        if (pane_width(pane, body_height(browser)) <= page->width)
            toggle_uncut(browser);
    } else if (pane->left + page->width < pane->width) {
        pane->left += SIDEWAYS_STEP;
    }
}

static void scroll_left(struct browser *browser)
{
    struct page *page = current_page(browser);
    if (page->pane.left)
        page->pane.left -= SIDEWAYS_STEP;
    else if (page->is_uncut)
        toggle_uncut(browser);
    else
        go_back(browser);
}

static void put_commands(const struct browser *browser, struct buffer *out, size_t width)
{
    const struct page *page = current_page(browser);
    for (size_t part = 0; part < page->part_count; part++) {
        struct question question = page_command(page, part);
        browser->answerer->put_command(browser->answerer, out, &question, width);
        put_text(out, "\n\n");
    }
}

static void show_commands(struct browser *browser)
{
    show_text(browser, "To print this screen", put_commands);
}

static void put_notes(const struct browser *browser, struct buffer *out, size_t width)
{
    const struct notes *notes = &current_page(browser)->parts->answer->notes;
    vec_each (note, &notes->list) {
        AUTO_BUFFER text = {0};
        put_text(&text, note->kind->severity >= SEVERITY_WARNING ? "warning: " : "note: ");
        put_note(&text, note);
        put_wrapped(out, buffer_span(&text), 0, 2, width);
    }
    put_text(out, notes->list.count ? "\n" : "Nothing was lost, skipped or doubtful.\n\n");
    put_wrapped(out, span_of("bsdecode info says how the recording was made."), 0, 0, width);
}

static void show_notes(struct browser *browser)
{
    show_text(browser, "Warnings", put_notes);
}

static void show_help(struct browser *browser);

static const struct binding {
    int keys[3];
    unsigned pages;
    void (*act)(struct browser *browser);
    const char *name, *help; /* with no name, the help lists it with the one before */
} bindings[] = {
    {{PRESSED_ENTER},
     IN_TABLES,
     follow,
     "Enter",
     "a function's callers and callees, and then its code"},
    {{PRESSED_ENTER}, IN_CODE, follow, "Enter", "follow a jump, a call or a return"},
    {{PRESSED_ESCAPE, PRESSED_BACKSPACE}, ANYWHERE, go_back, "Escape", "go back, or cancel a scan"},
    {{'q'}, IN_TABLES, leave, "q", "quit"},
    {{'q'}, IN_CODE, close_page, "q", "leave the code"},
    {{'Q', CONTROL('c')}, ANYWHERE, leave, "Q Ctrl-C", "quit, from any screen"},
    {{0}, ANYWHERE, NULL, "Up Down", "move; also PgUp, PgDn, Space, Home and End"},
    {{PRESSED_RIGHT},
     ANYWHERE,
     scroll_right,
     "Right Left",
     "scroll sideways; at the edge, Left goes back"},
    {{PRESSED_LEFT}, ANYWHERE, scroll_left},
    {{'/'}, ANYWHERE, search, "/ n N", "search; the next match; the one before"},
    {{'n'}, ANYWHERE, search_on},
    {{'N'}, ANYWHERE, search_back},
    {{'a'}, IN_TABLES, annotate_function, "a", "the function's code"},
    {{'c'}, ANYWHERE, show_calls, "c", "the function's callers and callees"},
    {{'H'}, IN_CODE, go_to_hottest, "H", "the hottest instruction"},
    {{PRESSED_TAB}, IN_CODE, go_to_next_hot, "Tab Shift-Tab", "the next hottest; the one before"},
    {{PRESSED_BACK_TAB}, IN_CODE, go_to_previous_hot},
    {{'s'}, IN_CODE, cycle_source, "s", "show instructions, source or both"},
    {{'z'}, IN_CODE, toggle_folding, "z", "fold or unfold cold instructions"},
    {{'o'}, IN_CODE, toggle_syntax, "o", "Intel or AT&T syntax"},
    {{'v'}, ANYWHERE, choose_view, "v", "choose a view"},
    {{PRESSED_TAB}, IN_TABLES, next_event, "Tab Shift-Tab", "the next event; the one before"},
    {{PRESSED_BACK_TAB}, IN_TABLES, previous_event},
    {{'e'}, ANYWHERE, choose_event, "e", "choose an event"},
    {{'s'}, IN_TABLES, choose_order, "s", "sort by a column"},
    {{'b'}, IN_TABLES, choose_breakdown, "b", "break the rows down, as by line, thread or time"},
    {{'t'}, ANYWHERE, narrow_to_thread, "t", "only one thread, or all again"},
    {{'d'}, ANYWHERE, narrow_to_file, "d", "only this file, or all again"},
    {{'T'}, ANYWHERE, narrow_to_time, "T", "only a span of time"},
    {{'k'}, ANYWHERE, narrow_to_kernel, "k", "only the kernel, or all again"},
    {{'F'}, ANYWHERE, narrow_to_function, "F", "only this function, or all again"},
    {{'u'},
     ANYWHERE,
     narrow_under_function,
     "u",
     "only what ran under this function, or all again"},
    {{'f'}, ANYWHERE, edit_filter, "f", "type any filter"},
    {{'x'}, ANYWHERE, clear_filters, "x", "remove all filters"},
    {{'+', '-'}, IN_TABLES, toggle_row, "+", "collapse or expand a row of a tree"},
    {{'C'}, IN_TABLES, collapse_all, "C E", "collapse all; expand all"},
    {{'E'}, IN_TABLES, expand_all},
    {{'I'}, IN_TABLES, toggle_inlined, "I", "with or without inlined functions"},
    {{'L'},
     IN_TABLES,
     choose_row_count,
     "L",
     "the number of rows; Down at the last one loads more"},
    {{'V'}, ANYWHERE, toggle_uncut, "V", "whole names and all columns, or fit the screen"},
    {{'p'}, ANYWHERE, show_commands, "p", "the whole command that prints this screen"},
    {{'i'}, ANYWHERE, show_notes, "i", "warnings: what was lost, and which symbols are missing"},
    {{CONTROL('l')}, ANYWHERE, redraw, "Ctrl-L", "draw the screen again"},
    {{'?', 'h', PRESSED_F1}, ANYWHERE, show_help, "? h F1", "this help"},
};

static bool applies(const struct binding *binding, const struct browser *browser)
{
    return binding->pages & 1U << current_page(browser)->spec.kind;
}

static void put_keys(const struct browser *browser, struct buffer *out, size_t width)
{
    for (const struct binding *each = bindings; each < bindings + ARRAY_SIZE(bindings); each++) {
        if (!each->name || !applies(each, browser))
            continue;
        size_t start = out->size;
        put_text(out, each->name);
        align_left(out, start, HELP_COLUMN);
        put_wrapped(out, span_of(each->help), HELP_COLUMN, HELP_COLUMN, width);
    }
}

static void show_help(struct browser *browser)
{
    show_text(browser,
              current_page(browser)->spec.kind == PAGE_CODE ? "Keys in code" : "Keys in tables",
              put_keys);
}

static bool is_at_last_row(const struct pane *pane)
{
    for (size_t line = pane->cursor + 1; line < pane->lines.count; line++)
        if (pane->lines.items[line].meaning.role == LINE_ROW)
            return false;
    return true;
}

void handle_key(struct browser *browser, int key)
{
    struct page *page = current_page(browser);
    if ((key == PRESSED_DOWN || key == PRESSED_PAGE_DOWN || key == ' ') &&
        is_at_last_row(&page->pane) && lacks_rows(page))
        load_more_rows(browser);
    if (move_in_pane(&page->pane, key, body_height(browser)))
        return;
    for (const struct binding *each = bindings; each < bindings + ARRAY_SIZE(bindings); each++) {
        for (size_t i = 0; i < ARRAY_SIZE(each->keys); i++) {
            if (each->keys[i] == key && applies(each, browser)) {
                each->act(browser);
                return;
            }
        }
    }
    set_message(browser, "That key does nothing here.  ?: help");
}

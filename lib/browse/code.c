/* Moving about in a listing, and choosing how it is shown. */
#include "browse/browser.h"
#include "columns/places.h"

static const struct table *listing_of(const struct page *page)
{
    return page->parts->answer->table;
}

static bool is_code(struct line_meaning meaning)
{
    return meaning.role == LINE_ROW || meaning.role == LINE_SUM;
}

static bool is_same_line(const struct table *table, size_t row, size_t other)
{
    size_t line = table_find_column(table, "line"), file = table_find_column(table, "source_file");
    return table_get(table, row, line) == table_get(table, other, line) &&
           table_get(table, row, file) == table_get(table, other, file);
}

size_t line_of_instruction(const struct page *page, size_t row)
{
    size_t found = 0;
    for (size_t i = 0; i < page->pane.lines.count; i++) {
        struct line_meaning meaning = page->pane.lines.items[i].meaning;
        if (meaning.role == LINE_SUM
                ? is_same_line(meaning.table, meaning.row, row)
                : (meaning.role == LINE_ROW || meaning.role == LINE_FOLD) && meaning.row <= row)
            found = i;
    }
    return found;
}

/* Every event has the same instructions, and the lines stand for the rows of one. */
static size_t row_at(const struct page *page, struct place place)
{
    const struct table *table = listing_of(page);
    size_t line = 0, first = table_find_column(table, "module"), found = NO_LINE;
    while (!page->pane.lines.items[line].meaning.table)
        line++;
    u32 event = table->rows.items[page->pane.lines.items[line].meaning.row];
    size_t bytes = table_find_column(table, "bytes");
    struct place start;
    for (size_t row = 0; row < table->rows.count; row++)
        if (table->rows.items[row] == event && get_place(table, row, first, &start) &&
            start.module == place.module && table_has(table, row, bytes) &&
            place.offset - start.offset < strlen(table_get_text(table, row, bytes)) / 2)
            found = row;
    return found;
}

/* With the source that the instruction belongs to, if both fit under the pinned titles. */
static void jump_with_source(struct browser *browser, size_t line)
{
    struct pane *pane = &current_page(browser)->pane;
    size_t height = body_height(browser), above = line;
    pane_jump(pane, line, height);
    while (above && pane->lines.items[above].meaning.role == LINE_ROW)
        above--;
    if (above && pane->lines.items[above].meaning.role == LINE_SOURCE && line - above + 1 < height)
        pane->top = MIN(pane->top, above - 1);
}

/* It undoes whatever hides the instruction. */
static void show_instruction(struct browser *browser, size_t row)
{
    struct page *page = current_page(browser);
    if (browser->code_style.content == SHOW_SOURCE)
        browser->code_style.content = SHOW_BOTH;
    fit_page(browser);
    if (page->pane.lines.items[line_of_instruction(page, row)].meaning.role == LINE_FOLD)
        browser->code_style.folds = false;
    fit_page(browser);
    jump_with_source(browser, line_of_instruction(page, row));
}

bool jump_to_place(struct browser *browser, struct place place)
{
    struct page *page = current_page(browser);
    size_t row = row_at(page, place);
    if (row == NO_LINE)
        return false;
    struct line_meaning here = pane_line(&page->pane).meaning;
    if (here.table && here.row != row)
        vec_push(&page->jumps, here);
    show_instruction(browser, row);
    return true;
}

bool jump_back(struct browser *browser)
{
    struct page *page = current_page(browser);
    if (!page->jumps.count)
        return false;
    struct line_meaning there = page->jumps.items[--page->jumps.count];
    there.table = listing_of(page);
    pane_jump(&page->pane, line_like(page, there, 0), body_height(browser));
    return true;
}

/* Of those that belong to the source line, if one is given. */
static size_t hottest_line(const struct page *page, const char *source_line)
{
    const struct table *table = listing_of(page);
    size_t column = table_find_column(table, "line"), best = NO_LINE;
    const struct pane_line *lines = page->pane.lines.items;
    for (size_t i = 0; i < page->pane.lines.count; i++) {
        if (!is_code(lines[i].meaning))
            continue;
        const char *own = table_get_text(table, lines[i].meaning.row, column);
        if ((!source_line || (own && !strcmp(own, source_line))) &&
            (best == NO_LINE || lines[i].meaning.heat > lines[best].meaning.heat))
            best = i;
    }
    return best;
}

/* The list of the hottest lines is at the top, and may well be out of sight. */
static void tell_hottest_line(struct browser *browser)
{
    const struct pane *pane = &current_page(browser)->pane;
    vec_each (line, &pane->lines) {
        if (line->meaning.role != LINE_HOTTEST)
            continue;
        const struct table *table = line->meaning.table;
        const char *name =
            table_get_text(table, line->meaning.row, table_find_column(table, "line"));
        if ((size_t)(line - pane->lines.items) <= pane->top)
            set_message(browser, "The hottest line is %s, with %.2f%%.  Home: the hottest lines",
                        name, line->meaning.heat);
        return;
    }
}

void show_spot(struct browser *browser, const struct spot *spot)
{
    struct page *page = current_page(browser);
    size_t row = spot->has_place ? row_at(page, spot->place) : NO_LINE;
    if (row != NO_LINE) {
        show_instruction(browser, row);
        return;
    }
    size_t line = hottest_line(page, spot->line);
    line = line != NO_LINE ? line : hottest_line(page, NULL);
    if (line != NO_LINE)
        jump_with_source(browser, line);
    if (!spot->line)
        tell_hottest_line(browser);
}

void open_code(struct browser *browser, const struct page_spec *from, const struct spot *spot)
{
    if (open_page(browser, &(struct page_spec){PAGE_CODE, question_for_view(&from->question, NULL),
                                               spot->subject, from->event}))
        show_spot(browser, spot);
}

void go_to_hottest(struct browser *browser)
{
    show_spot(browser, &(struct spot){0});
}

static bool is_hotter(const struct pane *pane, size_t a, size_t b)
{
    double first = pane->lines.items[a].meaning.heat, second = pane->lines.items[b].meaning.heat;
    return first != second ? first > second : a < b;
}

/* Goes through the lines that have any heat, from the hottest down, and then starts again. */
static void step_by_heat(struct browser *browser, bool backwards)
{
    struct pane *pane = &current_page(browser)->pane;
    struct line_meaning here = pane_line(pane).meaning;
    size_t next = NO_LINE, first = NO_LINE;
    for (size_t i = 0; i < pane->lines.count; i++) {
        if (!is_code(pane->lines.items[i].meaning) || pane->lines.items[i].meaning.heat <= 0)
            continue;
        if (first == NO_LINE || is_hotter(pane, i, first) != backwards)
            first = i;
        if (is_code(here) && i != pane->cursor && is_hotter(pane, pane->cursor, i) != backwards &&
            (next == NO_LINE || is_hotter(pane, i, next) != backwards))
            next = i;
    }
    if (first != NO_LINE)
        jump_with_source(browser, next != NO_LINE ? next : first);
}

void go_to_next_hot(struct browser *browser)
{
    step_by_heat(browser, false);
}

void go_to_previous_hot(struct browser *browser)
{
    step_by_heat(browser, true);
}

void cycle_source(struct browser *browser)
{
    enum listing_content *content = &browser->code_style.content;
    *content = *content == SHOW_BOTH           ? SHOW_INSTRUCTIONS
               : *content == SHOW_INSTRUCTIONS ? SHOW_SOURCE
                                               : SHOW_BOTH;
}

void toggle_folding(struct browser *browser)
{
    browser->code_style.folds = !browser->code_style.folds;
}

void toggle_syntax(struct browser *browser)
{
    struct page *page = current_page(browser);
    const char *before = browser->code_style.syntax,
               *own = question_get(&page->parts->answer->question, "syntax");
    size_t cursor = page->pane.cursor, top = page->pane.top;
    browser->code_style.syntax = own && !strcmp(own, "att") ? NULL : "att";
    if (!revise_page(browser, &page->spec))
        browser->code_style.syntax = before;
    page->pane.cursor = cursor;
    page->pane.top = top;
}

/* The pages that have been opened, of which the last is shown. */
#include "browse/browser.h"
#include "query/query.h"

/* Each answer gains a user. Returns how many there are, or 0 on failure. */
static size_t ask_for_parts(struct browser *browser, const struct page_spec *spec,
                            struct page_part *parts)
{
    struct question questions[MOST_PARTS];
    size_t count = page_questions(spec, browser->whole, browser->code_style.syntax, questions);
    for (size_t i = 0; i < count; i++) {
        parts[i] = (struct page_part){ask(browser, &questions[i])};
        if (!parts[i].answer) {
            while (i--)
                parts[i].answer->users--;
            return 0;
        }
        parts[i].answer->users++;
    }
    return count;
}

static void lay_out(struct browser *browser, struct page *page)
{
    page->width = body_width(browser);
    page->code_style = browser->code_style;
    page_lay_out(page, browser->answerer);
}

static void go_to_first_row(struct browser *browser, struct page *page)
{
    struct pane *pane = &page->pane;
    size_t line = 0;
    while (page->spec.kind != PAGE_FUNCTION && line < pane->lines.count &&
           pane->lines.items[line].meaning.role != LINE_ROW)
        line++;
    pane->top = 0;
    pane->cursor = line < pane->lines.count ? line : 0;
    pane_reveal(pane, body_height(browser));
}

bool open_page(struct browser *browser, const struct page_spec *spec)
{
    struct page *page = NEW(struct page);
    page->spec = *spec;
    page->part_count = ask_for_parts(browser, spec, page->parts);
    if (!page->part_count) {
        page_free(page);
        return false;
    }
    vec_push(&browser->pages, page);
    lay_out(browser, page);
    go_to_first_row(browser, page);
    return true;
}

/* So that the cache may sort the page's own table, if that will do. */
static bool sort_in_place(struct browser *browser, struct page *page, const struct page_spec *spec)
{
    struct question questions[MOST_PARTS];
    page_questions(spec, browser->whole, NULL, questions);
    struct query_answer *own = page->parts->answer;
    own->users--;
    bool is_sorted = cache_find(&browser->cache, questions) == own;
    own->users++;
    return is_sorted;
}

bool revise_page(struct browser *browser, const struct page_spec *spec)
{
    struct page *page = current_page(browser);
    if (spec->kind != PAGE_TABLE || !sort_in_place(browser, page, spec)) {
        struct page_part parts[MOST_PARTS];
        size_t count = ask_for_parts(browser, spec, parts);
        if (!count)
            return false;
        page_drop_parts(page);
        memcpy(page->parts, parts, count * sizeof *parts);
        page->part_count = count;
    }
    page->spec = *spec;
    lay_out(browser, page);
    go_to_first_row(browser, page);
    return true;
}

void close_page(struct browser *browser)
{
    page_free(browser->pages.items[--browser->pages.count]);
}

size_t line_like(const struct page *page, struct line_meaning old, size_t otherwise)
{
    if (!old.table)
        return otherwise;
    vec_each (line, &page->pane.lines)
        if (line->meaning.table == old.table && line->meaning.row == old.row &&
            line->meaning.role == old.role)
            return (size_t)(line - page->pane.lines.items);
    return page->spec.kind == PAGE_CODE ? line_of_instruction(page, old.row) : otherwise;
}

void refresh_page(struct browser *browser)
{
    struct page *page = current_page(browser);
    struct pane *pane = &page->pane;
    struct line_meaning old = pane_line(pane).meaning;
    size_t row_on_screen = pane->cursor - pane->top;
    lay_out(browser, page);
    pane->cursor = line_like(page, old, pane->cursor);
    pane->top = pane->cursor - MIN(pane->cursor, row_on_screen);
    pane_reveal(pane, body_height(browser));
}

void fit_page(struct browser *browser)
{
    struct page *page = current_page(browser);
    bool is_restyled = page->code_style.content != browser->code_style.content ||
                       page->code_style.folds != browser->code_style.folds;
    if (page->width != body_width(browser) || (page->spec.kind == PAGE_CODE && is_restyled))
        refresh_page(browser);
    pane_reveal(&page->pane, body_height(browser));
}

static struct page_spec spec_for(const struct question *filters, const struct view *view,
                                 const char *event)
{
    struct page_spec spec = {view ? PAGE_TABLE : PAGE_SUMMARY, question_for_view(filters, view),
                             .event = event};
    question_set(&spec.question, "top", view ? PAGE_ROWS : NULL);
    return spec;
}

struct page_spec spec_of_view(const struct browser *browser, const struct view *view)
{
    const struct page_spec *spec = &current_page(browser)->spec;
    return spec_for(&spec->question, view, spec->event);
}

bool table_at_cursor(const struct browser *browser, struct page_spec *spec)
{
    const struct page *page = current_page(browser);
    struct pane_line line = pane_line(&page->pane);
    if (page->spec.kind == PAGE_TABLE)
        *spec = page->spec;
    else if (page->spec.kind != PAGE_CODE && line.meaning.table)
        *spec = spec_for(&page->parts[line.part].answer->question,
                         find_view(line.meaning.table->view, &(struct error){0}), page->spec.event);
    else
        return false;
    return true;
}

/* Searching. What the screen lacks is looked for in the rows and lines that were left out. */
#include "browse/browser.h"
#include "query/query.h"

static bool go_to_match(struct browser *browser, size_t start, bool backwards)
{
    struct pane *pane = &current_page(browser)->pane;
    size_t line = pane_find(pane, browser->pattern, start, backwards);
    if (line != NO_LINE)
        pane_jump(pane, line, body_height(browser));
    return line != NO_LINE;
}

static bool wrap_to_match(struct browser *browser, bool backwards)
{
    return go_to_match(browser, backwards ? current_page(browser)->pane.lines.count - 1 : 0,
                       backwards);
}

/* Returns false if it failed or was cancelled, and has then said so. */
static bool load_all_rows(struct browser *browser)
{
    struct page *page = current_page(browser);
    struct page_spec spec = page->spec;
    size_t cursor = page->pane.cursor, top = page->pane.top;
    question_set(&spec.question, "top", "0");
    bool is_loaded = revise_page(browser, &spec);
    page->pane.cursor = cursor;
    page->pane.top = top;
    return is_loaded;
}

/* Whoever searches the summary is after a function, and most are not on it. */
static bool open_functions(struct browser *browser, bool with_inlined)
{
    const struct view *view = find_view("functions", &(struct error){0});
    struct page_spec spec = spec_of_view(browser, view);
    question_set(&spec.question, "top", "0");
    if (with_inlined && (browser->message.size || question_get(&spec.question, "no-inline")))
        return false;
    if (with_inlined)
        question_set(&spec.question, "inline", "");
    if (!view_suits(view, browser->whole) || !open_page(browser, &spec))
        return false;
    if (wrap_to_match(browser, false))
        return true;
    close_page(browser);
    return false;
}

static bool hides_lines(const struct browser *browser)
{
    const struct page *page = current_page(browser);
    bool hides = page->spec.kind == PAGE_CODE && browser->code_style.folds;
    for (size_t i = 0; i < page->part_count; i++)
        hides |= page->parts[i].is_collapsed != NULL;
    return hides;
}

/* From `distance` lines beyond the cursor. */
static void find(struct browser *browser, size_t distance, bool backwards)
{
    struct page *page = current_page(browser);
    if (go_to_match(browser,
                    backwards ? page->pane.cursor - distance : page->pane.cursor + distance,
                    backwards))
        return;
    bool finds_nothing = pane_find(&page->pane, browser->pattern, 0, false) == NO_LINE;
    if (finds_nothing && hides_lines(browser)) {
        browser->code_style.folds &= page->spec.kind != PAGE_CODE;
        expand_all(browser);
    }
    if (lacks_rows(page) && (finds_nothing || !backwards) &&
        (!load_all_rows(browser) || go_to_match(browser, page->pane.cursor + 1, false)))
        return;
    if (wrap_to_match(browser, backwards)) {
        if (!finds_nothing)
            set_message(browser, "The search went on from the %s", backwards ? "end" : "top");
    } else if (!(page->spec.kind == PAGE_SUMMARY &&
                 (open_functions(browser, false) || open_functions(browser, true))) &&
               !browser->message.size) {
        set_message(browser, "Not found: %s", browser->pattern);
    }
}

struct origin {
    size_t cursor, top;
};

static void return_to(struct browser *browser, const struct origin *origin)
{
    struct pane *pane = &current_page(browser)->pane;
    pane->cursor = origin->cursor;
    pane->top = origin->top;
}

static void preview(struct browser *browser, const char *text, void *origin)
{
    return_to(browser, origin);
    browser->pattern = *text ? keep_text(browser, text) : NULL;
    if (browser->pattern && !go_to_match(browser, ((struct origin *)origin)->cursor, false))
        wrap_to_match(browser, false);
}

void search(struct browser *browser)
{
    const struct pane *pane = &current_page(browser)->pane;
    struct origin origin = {pane->cursor, pane->top};
    const char *text = prompt(browser, "/", NULL, preview, &origin);
    browser->pattern = text && *text ? text : NULL;
    if (browser->pattern)
        find(browser, 0, false);
    else
        return_to(browser, &origin);
}

static void search_again(struct browser *browser, bool backwards)
{
    if (browser->pattern)
        find(browser, 1, backwards);
    else
        set_message(browser, "Nothing has been searched for.  /: search");
}

void search_on(struct browser *browser)
{
    search_again(browser, false);
}

void search_back(struct browser *browser)
{
    search_again(browser, true);
}

/* Searching. What the screen lacks is looked for in the rows and lines that were left out. */
#include "browse/browser.h"
#include "query/query.h"

static bool go_to_match(struct browser *browser, size_t start)
{
    struct pane *pane = &current_page(browser)->pane;
    size_t line = pane_find(pane, browser->pattern, start, false);
    if (line != NO_LINE)
        pane_jump(pane, line, body_height(browser));
    return line != NO_LINE;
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

static bool find_among_functions(struct browser *browser, bool with_inlined)
{
    struct page_spec spec = spec_of_view(browser, find_view("functions", &(struct error){0}));
    question_set(&spec.question, "top", "0");
    if (with_inlined)
        question_set(&spec.question, "inline", "");
    if (!open_page(browser, &spec))
        return false;
    if (go_to_match(browser, 0))
        return true;
    close_page(browser);
    return false;
}

/* Whoever searches the summary is after a function, and most are not on it. */
static bool find_function(struct browser *browser)
{
    const struct question *question = &current_page(browser)->spec.question;
    bool tries_inlined = !question_get(question, "inline") && !question_get(question, "no-inline");
    return view_suits(find_view("functions", &(struct error){0}), browser->whole) &&
           (find_among_functions(browser, false) ||
            (tries_inlined && !browser->message.size && find_among_functions(browser, true)));
}

static void show_hidden_lines(struct browser *browser)
{
    const struct page *page = current_page(browser);
    bool hides = page->spec.kind == PAGE_CODE && browser->code_style.folds;
    browser->code_style.folds &= !hides;
    for (size_t i = 0; i < page->part_count; i++)
        hides |= page->parts[i].is_collapsed != NULL;
    if (hides)
        expand_all(browser);
}

static bool has_wrapped(const struct pane *pane, size_t line, size_t distance, bool backwards)
{
    return backwards ? line + distance > pane->cursor : line < pane->cursor + distance;
}

static size_t next_match(struct browser *browser, size_t distance, bool backwards)
{
    struct pane *pane = &current_page(browser)->pane;
    size_t start =
        backwards ? pane->cursor + pane->lines.count - distance : pane->cursor + distance;
    return pane_find(pane, browser->pattern, start, backwards);
}

/* From `distance` lines beyond the cursor. A failed or cancelled scan has left its own message. */
static void find(struct browser *browser, size_t distance, bool backwards)
{
    struct page *page = current_page(browser);
    size_t line = next_match(browser, distance, backwards);
    if (line == NO_LINE)
        show_hidden_lines(browser);
    bool ran_out =
        line == NO_LINE || (distance && has_wrapped(&page->pane, line, distance, backwards));
    if (ran_out && lacks_rows(page) && !load_all_rows(browser))
        return;
    line = next_match(browser, distance, backwards);
    if (line != NO_LINE) {
        if (has_wrapped(&page->pane, line, distance, backwards))
            set_message(browser, "The search went on from the %s", backwards ? "end" : "top");
        pane_jump(&page->pane, line, body_height(browser));
    } else if (!(page->spec.kind == PAGE_SUMMARY && find_function(browser)) &&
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
    if (browser->pattern)
        go_to_match(browser, ((struct origin *)origin)->cursor);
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

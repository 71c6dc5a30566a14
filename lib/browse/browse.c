#include "browse/browser.h"
#include "browse/job.h"

struct browser *browser_new(struct answerer *answerer, struct terminal *terminal)
{
    struct browser *browser = NEW(struct browser);
    *browser = (struct browser){answerer, terminal, .cache.release = answerer->release};
    return browser;
}

static bool open_first_page(struct browser *browser, const struct question *first)
{
    struct page_spec spec = {first->view ? PAGE_TABLE : PAGE_SUMMARY, *first};
    browser->code_style.syntax = question_get(first, "syntax");
    question_set(&spec.question, "syntax", NULL);
    if (first->view && !question_get(first, "top"))
        question_set(&spec.question, "top", PAGE_ROWS);
    struct query_answer *answer = ask(browser, &spec.question);
    if (!answer)
        return false;
    answer->is_kept = true;
    browser->whole = &answer->totals;
    return open_page(browser, &spec);
}

static void draw(struct browser *browser)
{
    fit_page(browser);
    if (browser->message.size) {
        draw_page(browser, buffer_text(&browser->message), TONE_MESSAGE);
        return;
    }
    AUTO_BUFFER hint = {0};
    put_hint(browser, &hint);
    draw_page(browser, buffer_text(&hint), TONE_HINT);
}

bool browser_run(struct browser *browser, const struct question *first, struct error *error)
{
    if (!open_first_page(browser, first)) {
        *error = browser->failure;
        return !*error->message;
    }
    while (!browser->is_leaving) {
        draw(browser);
        int key = next_key(browser);
        if (key == PRESSED_NOTHING)
            continue;
        browser->message.size = 0;
        handle_key(browser, key);
    }
    return true;
}

bool browser_is_busy(const struct browser *browser)
{
    return browser->job && !job_is_done(browser->job);
}

void browser_free(struct browser *browser)
{
    struct query_answer *late = browser->job ? job_finish(browser->job, &browser->failure) : NULL;
    if (late)
        browser->answerer->release(late);
    vec_each (page, &browser->pages)
        page_free(*page);
    vec_free(&browser->pages);
    cache_free(&browser->cache);
    pool_free(&browser->texts);
    buffer_free(&browser->message);
    vec_free(&browser->typed_ahead);
    free(browser);
}

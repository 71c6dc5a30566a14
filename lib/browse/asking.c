/* Waiting for an answer: progress, cancelling, and the keys that are typed meanwhile. */
#include "browse/browser.h"
#include "browse/job.h"

enum {
    FRAME_MS = 100,
    BAR_WIDTH = 20
};

/* The time between keys goes to writing the page's rows, so a long table may end the wait early. */
static int wait_for_key(struct browser *browser)
{
    bool has_work = pane_write_ahead(&current_page(browser)->pane);
    return terminal_key(browser->terminal, -1, has_work ? 0 : -1);
}

int next_key(struct browser *browser)
{
    int *keys = browser->typed_ahead.items;
    int key = browser->typed_ahead.count ? *keys : wait_for_key(browser);
    if (browser->typed_ahead.count)
        memmove(keys, keys + 1, --browser->typed_ahead.count * sizeof *keys);
    browser->is_leaving |= key == TERMINAL_GONE;
    return key;
}

static void draw_progress(struct browser *browser)
{
    unsigned percent = job_percent(browser->job);
    AUTO_BUFFER text = {0};
    if (percent && percent < 100)
        put_format(&text, "Reading [%-*.*s] %2u%%", BAR_WIDTH, (int)(percent * BAR_WIDTH / 100),
                   "####################", percent);
    else
        put_text(&text, percent ? "Looking up names..." : "Reading...");
    put_text(&text, "  Escape cancels");
    if (browser->pages.count)
        fit_page(browser);
    draw_page(browser, buffer_text(&text), TONE_HINT);
}

/* A `q` after other keys may be a letter of a search. */
static bool interrupts(struct browser *browser, int key)
{
    browser->is_leaving |=
        key == TERMINAL_GONE || ((key == 'q' || key == 'Q') && !browser->typed_ahead.count &&
                                 (key == 'Q' || !browser->pages.count));
    return browser->is_leaving || key == PRESSED_ESCAPE || key == CONTROL('c') ||
           (key == 'q' && !browser->typed_ahead.count);
}

/* Returns false if the user gave up. The job then winds down unwatched. */
static bool wait_for_job(struct browser *browser)
{
    while (!job_is_done(browser->job)) {
        int key = terminal_key(browser->terminal, job_descriptor(browser->job), FRAME_MS);
        if (interrupts(browser, key)) {
            job_cancel(browser->job);
            browser->typed_ahead.count = 0;
            set_message(browser, "Cancelled");
            return false;
        }
        if (key != PRESSED_NOTHING)
            vec_push(&browser->typed_ahead, key);
        else if (!job_is_done(browser->job))
            draw_progress(browser);
    }
    return true;
}

static struct query_answer *collect(struct browser *browser, struct error *error)
{
    struct query_answer *answer = job_finish(browser->job, error);
    browser->job = NULL;
    if (answer)
        cache_add(&browser->cache, answer);
    return answer;
}

struct query_answer *ask(struct browser *browser, const struct question *question)
{
    struct query_answer *answer = cache_find(&browser->cache, question);
    if (answer)
        return answer;
    if (browser->job) {
        if (!wait_for_job(browser))
            return NULL;
        collect(browser, &(struct error){0});
    }
    browser->job = job_start(browser->answerer, question);
    if (!wait_for_job(browser))
        return NULL;
    answer = collect(browser, &browser->failure);
    if (!answer)
        set_message(browser, "%s", browser->failure.message);
    return answer;
}

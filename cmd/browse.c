#include <unistd.h>

#include "cmd/annotate.h"
#include "cmd/report.h"

static const struct option_spec options[] = {
    {"view", "NAME", "the table to start with (default: the summary)"},
    {"top", "N", "its rows for each event, or 0 for all (default: 500, and 5 in the summary)", 'n'},
    LISTING_OPTIONS,
    {0},
};

#ifdef HAVE_NCURSES
#include "browse/browse.h"
#include "cmd/browse_answers.h"
#include "cmd/signals.h"

static bool check_options(struct session *session, const struct view **view, struct error *error)
{
    const struct settings *settings = session->settings;
    if (settings_get(settings, "output"))
        return fail_usage(error, "browse writes no file; use bsdecode report -o FILE");
    return view_of_settings(settings, view, error) && annotate_view.check(settings, error) &&
           check_source_options(settings, error) && terminal_is_usable(error);
}

static void rescue(const void *terminal)
{
    terminal_rescue(terminal);
}

static bool browse(struct browse_answers *answers, const struct view *view)
{
    struct session *session = answers->session;
    struct text_style style = {0};
    destination_style(&session->destination, session->settings, &style, &session->error);
    catch_crashes();
    struct terminal *terminal = terminal_open(style.colour, &session->error);
    if (!terminal)
        return session_fail(session, NULL);
    call_on_abort(rescue, terminal);
    struct browser *browser = browser_new(&answers->answerer, terminal);
    struct question first = first_question(answers, view);
    bool done = browser_run(browser, &first, &session->error);
    call_on_abort(NULL, NULL);
    terminal_close(terminal);
    /* Reading a large symbol file cannot be interrupted, and the user has asked to leave. */
    if (browser_is_busy(browser))
        _exit(STATUS_DONE);
    browser_free(browser);
    return done || session_fail(session, NULL);
}

static bool run_browse(struct session *session)
{
    const struct view *view = NULL;
    if (!check_options(session, &view, &session->error))
        return session_fail(session, NULL);
    struct browse_answers answers;
    bool done = browse_answers_start(&answers, session) && browse(&answers, view);
    browse_answers_end(&answers);
    return done;
}
#else
static bool run_browse(struct session *session)
{
    error_set(&session->error, true,
              "this build has no browse, because it was made without ncursesw; bsdecode report "
              "prints the same tables");
    return session_fail(session, NULL);
}
#endif

const struct command browse_command = {
    .name = "browse",
    .usage = "[OPTION...] [FILE...]",
    .summary = "Explore the tables, callers and annotated code in the terminal",
    .options = options,
    .takes = TAKES_VIEWS | TAKES_FILTERS | TAKES_SYMBOLS,
    .run = run_browse,
};

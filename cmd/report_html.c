/* Gathers a page's tables and pictures in one pass over each recording. */
#include "cmd/messages.h"
#include "cmd/report.h"
#include "cmd/summary.h"
#include "render/html.h"
#include "views/flame.h"
#include "views/timeline.h"

enum {
    HTML_ROWS = 500,
    MAX_FLAME_FRAMES = 20000,
    MAX_TIMELINE_SPANS = 20000,
};

#define HAS_STACK (HAS_CHAIN | HAS_USER_STATE)

struct gathering {
    struct session *session;
    struct analysis *analysis;
    const struct view *view;
    struct flame *flame;
    struct span_timeline *timeline;
};

/*
 * A page has room for the views that a screen's summary never shows. The flame graph has the calls
 * of call chains already, so here these views take branches only.
 */
static bool add_all_views(struct analysis *analysis, struct view *copies, size_t top,
                          struct error *error)
{
    if (!analysis_add_summary_views(analysis, top, error))
        return false;
    for (const struct view *const *view = all_views; *view; view++, copies++) {
        *copies = **view;
        copies->needs &= ~(u32)HAS_STACK;
        if (!copies->summary_rank && !analysis_add_view(analysis, copies, top, error))
            return false;
    }
    return true;
}

static void add_pictures(struct gathering *gathering)
{
    struct session *session = gathering->session;
    const struct view *view = gathering->view;
    struct analysis_setup setup = {session->catalog, session->symbols, session->settings,
                                   session->filter, session->request.jobs};
    if (!view || (view->needs & HAS_STACK) || !strcmp(view->name, "functions"))
        gathering->flame = flame_new(gathering->analysis, &setup);
    if (!view || (view->needs & HAS_TRACE_EVENT))
        gathering->timeline = span_timeline_new(gathering->analysis, &setup, MAX_TIMELINE_SPANS);
}

static void gather(void *context, struct scan scan)
{
    struct gathering *gathering = context;
    analysis_run(gathering->analysis, scan);
    if (gathering->timeline)
        span_timeline_end_recording(gathering->timeline);
}

static void put_title(struct buffer *out, const struct arguments *arguments)
{
    put_text(out, path_basename(display_path(arguments->files.items[0])));
    if (arguments->files.count > 1)
        put_format(out, " and %zu more", arguments->files.count - 1);
}

/* A reader of the page has not seen the command line. */
static void put_filters(struct buffer *out, const struct settings *settings)
{
    const char *separator = "; only";
    vec_each (setting, &settings->given) {
        for (const struct option_spec *filter = filter_options; filter->name; filter++) {
            if (!strcmp(filter->name, setting->name)) {
                put_format(out, "%s --%s %s", separator, setting->name, setting->value);
                separator = "";
            }
        }
    }
}

static void write_page(struct gathering *gathering, const struct summary *summary)
{
    struct session *session = gathering->session;
    struct table *flame =
        gathering->flame ? flame_finish(gathering->flame, MAX_FLAME_FRAMES) : NULL;
    struct table *timeline = gathering->timeline ? span_timeline_finish(gathering->timeline) : NULL;
    AUTO_BUFFER title = {0}, headline = {0};
    put_title(&title, session->arguments);
    put_headline(&headline, analysis_census(gathering->analysis));
    put_filters(&headline, session->settings);

    render_html(&(struct page){buffer_text(&title), buffer_text(&headline),
                               session_all_notes(session), summary->overview, flame, timeline,
                               summary->tables.items, summary->tables.count},
                session->output);
    table_free(flame);
    table_free(timeline);
}

static bool finish(struct gathering *gathering)
{
    struct session *session = gathering->session;
    struct summary summary = {0};
    if (gathering->view) {
        struct table *table = session_table(session, gathering->analysis, 0);
        if (!table)
            return false;
        vec_push(&summary.tables, table);
    } else {
        summary_make(&summary, session, gathering->analysis, SIZE_MAX);
    }
    write_page(gathering, &summary);
    if (!summary.tables.count && output_flush(session->output))
        session_say_nothing_found(session, analysis_census(gathering->analysis));
    summary_free(&summary);
    return true;
}

bool report_html(struct session *session, const struct view *view)
{
    size_t view_count = 0;
    while (all_views[view_count])
        view_count++;
    AUTO_FREE struct view *copies = xcalloc(view_count + 1, sizeof *copies);
    struct gathering gathering = {session, session_analysis(session), view};
    struct error *error = &session->error;
    u64 top = HTML_ROWS;
    bool valid = settings_number(session->settings, "top", 0, UINT32_MAX, &top, error) &&
                 (view ? analysis_add_view(gathering.analysis, view, top, error)
                       : add_all_views(gathering.analysis, copies, top, error));
    add_pictures(&gathering);
    bool done = (valid || session_fail(session, NULL)) &&
                session_read(gathering.session, gather, &gathering) && finish(&gathering);
    analysis_free(gathering.analysis);
    flame_free(gathering.flame);
    span_timeline_free(gathering.timeline);
    return done;
}

/* Gathers a page's tables and pictures in one pass over each recording. */
#include "cmd/messages.h"
#include "cmd/report.h"
#include "cmd/summary.h"
#include "render/html.h"

enum {
    HTML_ROWS = 500,
    MAX_FLAME_FRAMES = 20000,
    MAX_TIMELINE_SPANS = 20000,
};

/* The pictures come after the tables among the query's views. */
struct gathering {
    struct session *session;
    struct query *query;
    const struct view *view;
    size_t table_count;
};

/* A page has room for the views that a screen's summary never shows. Its flame graph is its tree.
 */
static bool add_all_views(struct query *query, struct view_request request, struct error *error)
{
    request.is_implied = true;
    if (!query_add_summary_views(query, request, error))
        return false;
    for (const struct view *const *view = all_views; *view; view++)
        if (!(*view)->summary_rank && !(*view)->is_tree &&
            !query_add_view(query, *view, request, error))
            return false;
    return true;
}

static bool add_pictures(struct gathering *gathering, struct error *error)
{
    const struct view *view = gathering->view;
    gathering->table_count = query_view_count(gathering->query);
    bool has_flame =
        !view || (view->needs & (HAS_STACK | HAS_WAIT)) || !strcmp(view->name, "functions");
    bool has_timeline = !view || (view->needs & HAS_TRACE_EVENT);
    return (!has_flame ||
            query_add_view(gathering->query, &flame_view,
                           (struct view_request){MAX_FLAME_FRAMES, FOR_PEOPLE, true}, error)) &&
           (!has_timeline ||
            query_add_view(gathering->query, &timeline_view,
                           (struct view_request){MAX_TIMELINE_SPANS, FOR_PEOPLE, true}, error));
}

/* NULL if the page lacks it, or the samples do not give it. */
static struct table *finish_picture(struct gathering *gathering, const struct view *picture)
{
    for (size_t i = gathering->table_count; i < query_view_count(gathering->query); i++) {
        if (query_view(gathering->query, i) != picture)
            continue;
        bool fed;
        struct table *table = query_finish(gathering->query, i, &fed);
        if (fed)
            return table;
        table_free(table);
    }
    return NULL;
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
    struct table *flame = finish_picture(gathering, &flame_view);
    struct table *timeline = finish_picture(gathering, &timeline_view);
    AUTO_BUFFER title = {0}, headline = {0};
    put_title(&title, session->arguments);
    put_headline(&headline, query_totals(gathering->query));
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
        struct table *table = session_table(session, gathering->query, 0);
        if (!table)
            return false;
        vec_push(&summary.tables, table);
    } else {
        summary_make(&summary, session, gathering->query, gathering->table_count, SIZE_MAX);
    }
    write_page(gathering, &summary);
    if (!summary.tables.count && output_flush(session->output))
        session_say_nothing_found(session, query_totals(gathering->query));
    summary_free(&summary);
    return true;
}

bool report_html(struct session *session, const struct view *view)
{
    struct gathering gathering = {session, session_query(session), view};
    struct error *error = &session->error;
    u64 top = HTML_ROWS;
    bool valid = settings_number(session->settings, "top", 0, UINT32_MAX, &top, error);
    struct view_request request = {top, FOR_PEOPLE};
    valid = valid &&
            (view ? query_add_view(gathering.query, view, request, error)
                  : add_all_views(gathering.query, request, error)) &&
            add_pictures(&gathering, error);
    bool done = (valid || session_fail(session, NULL)) &&
                session_analyse(session, gathering.query) && finish(&gathering);
    query_free(gathering.query);
    return done;
}

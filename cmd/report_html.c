/* Gathers a page's tables and pictures in one pass over each recording. */
#include "cmd/messages.h"
#include "cmd/report.h"
#include "cmd/summary.h"
#include "columns/links.h"
#include "columns/sources.h"
#include "render/html.h"

/* With HTML_FRAMES, these bound the size of a page; docs/html.md lists them. */
enum {
    MOST_FUNCTIONS = 6000,
    MOST_TIMED_AMOUNTS = 60000,
    MOST_INSTRUCTIONS = 25000,
    MOST_SPANS = 20000,
};

/* The parts come after the tables among the query's views. */
struct gathering {
    struct session *session;
    struct query *query;
    const struct view *view;
    size_t table_count;
    VEC(struct table *) parts;
};

/* A page has room for the views that a screen's summary never shows. Its flame graphs stand for the
 * trees of calls. */
static bool add_all_views(struct query *query, struct view_request request, struct error *error)
{
    request.is_implied = true;
    if (!query_add_view(query, &hot_lines_view, request, error) ||
        !query_add_summary_views(query, request, error))
        return false;
    for (const struct view *const *view = all_views; *view; view++)
        if (!(*view)->summary_rank && !((*view)->is_tree && ((*view)->needs & HAS_STACK)) &&
            !query_add_view(query, *view, request, error))
            return false;
    return true;
}

static bool add_parts(struct gathering *gathering, struct error *error)
{
    const struct view *view = gathering->view;
    gathering->table_count = query_view_count(gathering->query);
    bool has_flame = !view || (view->needs & (HAS_STACK | HAS_WAIT | HAS_TRANSFERS));
    /* Those need no code, and following a trace through its code takes far longer. */
    bool is_of_events = view && (view->needs & HAS_TRACE_EVENT);
    const struct {
        const struct view *view;
        size_t most;
        bool is_wanted;
    } parts[] = {
        {&relatives_view, MOST_FUNCTIONS, !is_of_events},
        {&activity_view, MOST_TIMED_AMOUNTS, has_flame},
        {&flame_view, HTML_FRAMES, has_flame},
        {&inverted_view, HTML_FRAMES, has_flame},
        {&timeline_view, MOST_SPANS, !view || (view->needs & HAS_TRANSFERS)},
        {&event_timeline_view, MOST_SPANS, is_of_events},
        {&hot_code_view, MOST_INSTRUCTIONS, !is_of_events},
    };
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        if (parts[i].is_wanted &&
            !query_add_view(gathering->query, parts[i].view,
                            (struct view_request){parts[i].most, FOR_PAGE, true}, error))
            return false;
    return true;
}

static void add_source(struct gathering *gathering, struct table *code)
{
    struct session *session = gathering->session;
    struct source_files sources = {session->settings};
    add_source_text(code, &sources, session->symbols);
    vec_push(&gathering->parts, list_source_lines(code, &sources));
    source_files_free(&sources);
}

static void finish_parts(struct gathering *gathering)
{
    for (size_t i = gathering->table_count; i < query_view_count(gathering->query); i++) {
        const struct view *view = query_view(gathering->query, i);
        bool fed;
        struct table *table = query_finish(gathering->query, i, &fed);
        /* Why there is no code is worth telling. */
        if (!fed && !table->rows.count && view != &hot_code_view) {
            table_free(table);
            continue;
        }
        vec_push(&gathering->parts, table);
        if (view == &hot_code_view && settings_get(gathering->session->settings, "source"))
            add_source(gathering, table);
    }
}

static void link_tables(struct gathering *gathering, const struct summary *summary)
{
    CLEANUP(function_numbers_free) struct function_numbers numbers = {gathering->session->symbols};
    vec_each (table, &summary->tables)
        link_functions(*table, &numbers);
    vec_each (part, &gathering->parts)
        link_functions(*part, &numbers);
    vec_push(&gathering->parts, name_functions(&numbers));
}

static void put_title(struct buffer *out, const struct arguments *arguments)
{
    put_text(out, path_basename(display_path(arguments->files.items[0])));
    if (arguments->files.count > 1)
        put_format(out, " and %zu more", arguments->files.count - 1);
}

/* The text summary works out no waits, so they are not among its samples. */
static void put_totals(struct buffer *out, const struct query *query)
{
    struct totals totals = *query_totals(query);
    const struct waits *waits = query_waits(query);
    if (!waits->were_joined || waits->are_the_subject || waits->event >= totals.events.count) {
        put_headline(out, &totals);
        return;
    }
    AUTO_FREE struct event_totals *events = xcalloc(totals.events.count, sizeof *events);
    totals.events.items = memcpy(events, totals.events.items, totals.events.count * sizeof *events);
    u64 count = events[waits->event].samples;
    events[waits->event].samples = 0;
    put_headline(out, &totals);
    put_text(out, "; ");
    put_quantity(out, count, "wait", "waits");
}

void put_filters(struct buffer *out, const struct settings *settings)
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

static void write_page(struct gathering *gathering, struct summary *summary)
{
    struct session *session = gathering->session;
    if (summary->overview)
        vec_push(&gathering->parts, summary->overview);
    summary->overview = NULL;
    finish_parts(gathering);
    link_tables(gathering, summary);
    AUTO_BUFFER title = {0}, headline = {0};
    put_title(&title, session->arguments);
    put_totals(&headline, gathering->query);
    put_filters(&headline, session->settings);
    render_html(&(struct page){buffer_text(&title), buffer_text(&headline),
                               session_all_notes(session), NULL, summary->tables.items,
                               summary->tables.count, gathering->parts.items,
                               gathering->parts.count},
                session->output);
    vec_each (part, &gathering->parts)
        table_free(*part);
    vec_free(&gathering->parts);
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
    struct view_request request = {top, FOR_PAGE};
    valid = valid &&
            (view ? query_add_view(gathering.query, view, request, error)
                  : add_all_views(gathering.query, request, error)) &&
            add_parts(&gathering, error);
    bool done = (valid || session_fail(session, NULL)) &&
                session_analyse(session, gathering.query) && finish(&gathering);
    query_free(gathering.query);
    return done;
}

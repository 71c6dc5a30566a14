#include "cmd/report.h"

#include "cmd/baseline.h"
#include "cmd/messages.h"
#include "cmd/options.h"
#include "cmd/summary.h"
#include "columns/sources.h"

static const struct option_spec options[] = {
    {"view", "NAME", "the table to show (default: a summary)"},
    {"format", "FORMAT", "text (the default), json, csv or html"},
    {"top", "N",
     "rows for each event, or 0 for all (default: 20 as text and more of a tree, 5 in a summary, "
     "500 as html, "
     "otherwise all)",
     'n'},
    {"width", "N", "fit text into N columns, or 0 to shorten nothing (default: the terminal's)"},
    {"source", NULL, "put the source text of the hottest functions into an html page"},
    {"source-dir", "DIR", "with --source, look for files under this directory; may be repeated"},
    {"prefix-map", "OLD=NEW", "with --source, read files under OLD from NEW; may be repeated"},
    {0},
};

struct report {
    struct session *session;
    struct query *query;
    const struct view *view; /* NULL for the summary */
    enum table_format format;
    struct text_style style;
};

bool view_of_settings(const struct settings *settings, const struct view **view,
                      struct error *error)
{
    const char *name = settings_get(settings, "view");
    if (!name && settings_get(settings, "ratio"))
        name = "counters";
    /* perf's users write --sort dso and mean its default table. */
    if (!name && (settings_get(settings, "by") || settings_get(settings, "sort")))
        name = "functions";
    if (!name || !strcmp(name, "summary"))
        return true;
    *view = find_view(name, error);
    return *view;
}

static bool configure(struct report *report, struct error *error)
{
    static const char *const formats[] = {"text", "json", "csv", "html", NULL};
    const struct settings *settings = report->session->settings;
    if (!settings_choice(settings, "format", formats, &report->format, error) ||
        !view_of_settings(settings, &report->view, error))
        return false;
    bool has_source = settings_get(settings, "source");
    if (has_source && report->format != FORMAT_HTML)
        return fail_usage(error,
                          "--source goes with --format html; for text, see bsdecode annotate");
    if (!has_source &&
        (settings_get(settings, "source-dir") || settings_get(settings, "prefix-map")))
        return fail_usage(error, "--source-dir and --prefix-map go with --source");
    if (report->format == FORMAT_HTML)
        return check_source_options(settings, error);
    bool is_text = report->format == FORMAT_TEXT;
    u64 top = !report->view             ? SUMMARY_ROWS
              : !is_text                ? 0
              : report->view->text_rows ? report->view->text_rows
                                        : TEXT_ROWS;
    report->style.width = report->view ? 0 : SUMMARY_WIDTH;
    if (!settings_number(settings, "top", 0, UINT32_MAX, &top, error) ||
        !destination_style(&report->session->destination, settings, &report->style, error))
        return false;
    struct view_request request = {top, !is_text       ? FOR_PROGRAMS
                                        : report->view ? FOR_PEOPLE
                                                       : FOR_SCREEN};
    return report->view ? query_add_view(report->query, report->view, request, error)
                        : query_add_summary_views(report->query, request, error);
}

void print_table(struct session *session, const struct table *table, enum table_format format,
                 const struct text_style *style)
{
    if (format == FORMAT_JSON)
        render_json(table, NULL, 0, session_all_notes(session), session->output);
    else if (format == FORMAT_CSV)
        render_csv(table, session->output);
    else
        render_text(table, ALL_EVENTS, style, session->output);
    if (format == FORMAT_CSV)
        print_remarks(&table->notes);
}

static bool report_view(const struct report *report)
{
    struct table *table = session_table(report->session, report->query, 0);
    if (!table)
        return false;
    record_options(table, report->session->settings);
    print_table(report->session, table, report->format, &report->style);
    table_free(table);
    return true;
}

static bool report_summary(const struct report *report)
{
    struct session *session = report->session;
    struct summary summary;
    summary_make(&summary, session, report->query, query_view_count(report->query), SUMMARY_TABLES);
    record_options(summary.overview, session->settings);
    if (report->format == FORMAT_JSON)
        render_json(summary.overview, summary.tables.items, summary.tables.count,
                    session_all_notes(session), session->output);
    else if (report->format == FORMAT_CSV)
        print_table(session, summary.tables.count ? summary.tables.items[0] : summary.overview,
                    FORMAT_CSV, NULL);
    else
        summary_print(&summary, session, query_totals(report->query), &report->style);
    if (!summary.tables.count && output_flush(session->output))
        session_say_nothing_found(session, query_totals(report->query));
    summary_free(&summary);
    return true;
}

static bool run_report(struct session *session)
{
    struct report report = {session, session_query(session)};
    bool done = configure(&report, &session->error) || session_fail(session, NULL);
    if (done && report.format == FORMAT_HTML)
        done = report_html(session, report.view);
    else if (done)
        done = session_analyse(session, report.query) &&
               (report.view ? report_view(&report) : report_summary(&report));
    query_free(report.query);
    return done;
}

const struct command report_command = {
    .name = "report",
    .usage = "[--view NAME] [OPTION...] [FILE...]",
    .summary = "Show tables of what the recordings hold; several files add up",
    .options = options,
    .takes = TAKES_VIEWS | TAKES_FILTERS | TAKES_SYMBOLS,
    .run = run_report,
};

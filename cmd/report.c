#include "cmd/messages.h"
#include "cmd/options.h"
#include "cmd/summary.h"

enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_CSV
};
enum {
    TEXT_ROWS = 20
};

static const struct option_spec options[] = {
    {"view", "NAME", "the table to show (default: a summary)"},
    {"format", "FORMAT", "text (the default), json or csv"},
    {"top", "N", "rows for each event, or 0 for all (default: 20 as text, otherwise all)", 'n'},
    {"width", "N", "fit text into N columns, or 0 to shorten nothing (default: the terminal's)"},
    {0},
};

struct report {
    struct session *session;
    struct analysis *analysis;
    const struct view *view; /* NULL for the summary */
    unsigned format;
    struct text_style style;
};

static bool choose_view(struct report *report, struct error *error)
{
    const struct settings *settings = report->session->settings;
    const char *name = settings_get(settings, "view");
    /* perf's users write --sort dso and mean its default table. */
    if (!name && (settings_get(settings, "by") || settings_get(settings, "sort")))
        name = "functions";
    if (!name || !strcmp(name, "summary"))
        return true;
    report->view = find_view(name, error);
    return report->view;
}

static bool configure(struct report *report, struct error *error)
{
    static const char *const formats[] = {"text", "json", "csv", NULL};
    const struct settings *settings = report->session->settings;
    if (!settings_choice(settings, "format", formats, &report->format, error) ||
        !choose_view(report, error))
        return false;
    u64 top = !report->view ? SUMMARY_ROWS : report->format == FORMAT_TEXT ? TEXT_ROWS : 0;
    report->style.width = report->view ? 0 : SUMMARY_WIDTH;
    if (!settings_number(settings, "top", 0, UINT32_MAX, &top, error) ||
        !destination_style(&report->session->destination, settings, &report->style, error))
        return false;
    return report->view ? analysis_add_view(report->analysis, report->view, top, error)
                        : analysis_add_summary_views(report->analysis, top, error);
}

static void print_table(const struct report *report, const struct table *table)
{
    struct session *session = report->session;
    if (report->format == FORMAT_JSON)
        render_json(table, NULL, 0, &session->notes, session->output);
    else if (report->format == FORMAT_CSV)
        render_csv(table, session->output);
    else
        render_text(table, ALL_EVENTS, &report->style, session->output);
    if (report->format == FORMAT_CSV && table->remark)
        print_message("%s", table->remark);
}

static bool report_view(const struct report *report)
{
    struct table *table = session_table(report->session, report->analysis, 0);
    if (!table)
        return false;
    print_table(report, table);
    table_free(table);
    return true;
}

static bool report_summary(const struct report *report)
{
    struct session *session = report->session;
    struct summary summary;
    summary_make(&summary, session, report->analysis, SUMMARY_TABLES);
    if (report->format == FORMAT_JSON)
        render_json(summary.overview, summary.tables.items, summary.tables.count, &session->notes,
                    session->output);
    else if (report->format == FORMAT_CSV)
        print_table(report, summary.tables.count ? summary.tables.items[0] : summary.overview);
    else
        summary_print(&summary, session, analysis_census(report->analysis), &report->style);
    if (!summary.tables.count && output_flush(session->output))
        session_say_nothing_found(session, analysis_census(report->analysis));
    summary_free(&summary);
    return true;
}

static bool run_report(struct session *session)
{
    struct report report = {session, session_analysis(session)};
    bool done = (configure(&report, &session->error) || session_fail(session, NULL)) &&
                session_analyse(session, report.analysis) &&
                (report.view ? report_view(&report) : report_summary(&report));
    analysis_free(report.analysis);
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

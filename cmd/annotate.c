#include "cmd/annotate.h"

#include "cmd/messages.h"
#include "cmd/report.h"
#include "columns/sources.h"
#include "render/listing.h"

static const struct option_spec options[] = {
    {"format", "FORMAT", "text (the default), json or csv"},
    {"show", "WHAT", "both (the default), source or instructions"},
    {"all", NULL, "fold no cold stretches"},
    {"top", "N", "hottest lines to list first (default: 5)", 'n'},
    LISTING_OPTIONS,
    {"width", "N", "cut text at N columns, or 0 to cut nothing (default: the terminal's)"},
    {0},
};

struct annotation {
    struct session *session;
    struct query *query;
    enum table_format format;
    struct listing_style style;
    struct source_files sources;
};

static bool source_line(const void *sources, const char *path, unsigned number, struct span *text)
{
    return source_files_line(sources, path, number, text);
}

static bool configure(struct annotation *annotation, struct error *error)
{
    static const char *const formats[] = {"text", "json", "csv", NULL};
    static const char *const contents[] = {"both", "source", "instructions", NULL};
    const struct settings *settings = annotation->sources.settings = annotation->session->settings;
    struct listing_style *style = &annotation->style;
    *style = (struct listing_style){.folds = !settings_get(settings, "all"),
                                    .source_line = source_line,
                                    .context = &annotation->sources};
    u64 hot_lines = HOT_LINES;
    bool valid =
        settings_choice(settings, "format", formats, &annotation->format, error) &&
        settings_choice(settings, "show", contents, &style->content, error) &&
        settings_number(settings, "top", 0, UINT32_MAX, &hot_lines, error) &&
        check_source_options(settings, error) &&
        destination_style(&annotation->session->destination, settings, &style->text, error);
    style->hot_lines = hot_lines;
    return valid && query_add_view(annotation->query, &annotate_view,
                                   (struct view_request){0, FOR_PROGRAMS}, error);
}

static bool explain_empty(struct session *session, const struct table *table)
{
    AUTO_BUFFER reason = {0};
    const char *name = settings_get(session->settings, "symbol");
    if (put_remarks(&reason, &table->notes))
        error_set(&session->error, false, "%s", buffer_text(&reason));
    else if (name)
        error_set(&session->error, false,
                  "nothing was recorded in a function called '%s'; if it is a recording, give it "
                  "with -i",
                  name);
    else
        error_set(&session->error, false, "there is no code to annotate: no samples or branches %s",
                  filter_is_empty(session->filter) ? "were found" : "match the filters");
    return session_fail(session, NULL);
}

static bool print_listing(struct annotation *annotation)
{
    struct session *session = annotation->session;
    struct table *table = query_finish(annotation->query, 0, &(bool){0});
    bool has_rows = table->rows.count || explain_empty(session, table);
    if (has_rows) {
        add_source_text(table, &annotation->sources, session->symbols);
        if (annotation->format == FORMAT_TEXT)
            render_listing(table, &annotation->style, session->output);
        else
            print_table(session, table, annotation->format, NULL);
    }
    table_free(table);
    return has_rows;
}

static bool run_annotate(struct session *session)
{
    struct annotation annotation = {session, session_query(session)};
    bool done = (configure(&annotation, &session->error) || session_fail(session, NULL)) &&
                session_analyse(session, annotation.query) && print_listing(&annotation);
    source_files_free(&annotation.sources);
    query_free(annotation.query);
    return done;
}

const struct command annotate_command = {
    .name = "annotate",
    .usage = "[FUNCTION] [OPTION...] [-i FILE]...",
    .summary = "Show a function's source and instructions, with how often each ran",
    .options = options,
    .takes = TAKES_FILTERS | TAKES_SYMBOLS,
    .operand_option = "symbol",
    .run = run_annotate,
};

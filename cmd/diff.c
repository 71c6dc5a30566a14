#include "base/text.h"
#include "cmd/messages.h"
#include "cmd/report.h"
#include "diff/compare.h"
#include "diff/load.h"

static const struct option_spec options[] = {
    {"view", "NAME", "the table to compare (default: a saved report's, or one that suits both)"},
    {"fail-above", "PERCENT",
     "exit with status 1 if a share grew beyond noise, and by more percentage points than this"},
    {"offsets", NULL, "keep the places in a function apart, for two runs of one build"},
    {"format", "FORMAT", "text (the default), json or csv"},
    {"top", "N", "rows for each event, or 0 for all (default: 20 as text, otherwise all)", 'n'},
    {"width", "N", "fit text into N columns, or 0 to shorten nothing (default: the terminal's)"},
    {0},
};

static const struct note_kind damaged_origin = {"saved_from_damage", SEVERITY_DAMAGE,
                                                "the report was made from a damaged recording"};
static const struct note_kind other_revision = {
    "other_revision", SEVERITY_WARNING, "the reports were saved by versions that count differently",
    "compare the older one with the other's recording, or save it again"};

/* One side: a saved report, or a recording and its query. */
struct operand {
    const char *path;
    struct input input;
    bool is_open, is_saved;
    struct saved_report saved;
    struct query *query;
    struct table *made;
};

struct diff {
    struct session *session;
    struct operand operands[SIDES];
    VEC(const struct view *) views; /* those that may be compared, the best first */
    enum table_format format;
    u64 top;
    struct text_style style;
    struct comparison_options options;
};

static bool read_limit(const char *text, struct comparison_options *limit, struct error *error)
{
    if (!text)
        return true;
    char *end;
    limit->has_limit = true;
    limit->limit = strtod(text, &end);
    return (end > text && (!*end || !strcmp(end, "%")) && limit->limit >= 0 &&
            limit->limit < 100) ||
           fail_usage(
               error,
               "--fail-above takes percentage points from 0 to below 100, such as 2.5, not '%s'",
               text);
}

static bool asks_for_instructions(const struct settings *settings, const char *option)
{
    size_t position = 0;
    enum group_key key;
    for (const char *value; (value = settings_next(settings, option, &position));)
        for (struct span rest = span_of(value), word; (word = span_next_word(&rest, ", ")).size;)
            if (group_key_from(word, &key) && key == GROUP_INSTRUCTION)
                return true;
    return false;
}

static bool configure(struct diff *diff, struct error *error)
{
    static const char *const formats[] = {"text", "json", "csv", NULL};
    const struct settings *settings = diff->session->settings;
    const struct arguments *arguments = diff->session->arguments;
    if (arguments->files.count != SIDES)
        return fail_usage(error, "diff needs two inputs; usage: bsdecode diff [OPTION...] OLD NEW");
    if (!strcmp(arguments->files.items[OLD], "-") && !strcmp(arguments->files.items[NEW], "-"))
        return fail_usage(error, "only one side can be standard input");
    if (!settings_choice(settings, "format", formats, &diff->format, error))
        return false;
    diff->top = diff->format == FORMAT_TEXT ? TEXT_ROWS : 0;
    diff->options.keeps_offsets = settings_get(settings, "offsets") ||
                                  asks_for_instructions(settings, "by") ||
                                  asks_for_instructions(settings, "sort");
    const char *name = settings_get(settings, "view");
    if (name)
        vec_push(&diff->views, find_view(name, error));
    if (name && diff->views.items[0] && diff->views.items[0]->is_tree)
        return fail_usage(error, TREES_DO_NOT_COMPARE);
    return (!name || diff->views.items[0]) &&
           settings_number(settings, "top", 0, UINT32_MAX, &diff->top, error) &&
           read_limit(settings_get(settings, "fail-above"), &diff->options, error) &&
           destination_style(&diff->session->destination, settings, &diff->style, error);
}

static bool open_operand(struct session *session, struct operand *operand, const char *path)
{
    operand->path = path;
    operand->is_open = input_open(&operand->input, path, &session->error);
    if (!operand->is_open)
        return session_fail(session, path);
    struct span bytes = operand->input.content.bytes;
    operand->is_saved = looks_like_saved_report(bytes);
    if (!operand->is_saved)
        return true;
    if (operand->input.damage) {
        error_set(&session->error, false, "damaged at offset %" PRIu64 ": %s",
                  operand->input.damage_offset, operand->input.damage);
        return session_fail(session, path);
    }
    if (!saved_report_load(&operand->saved, bytes, REPORT_SCHEMA, &session->error))
        return session_fail(session, path);
    /* Or rows that have since been corrected would count as changes. */
    if (operand->saved.revision <= REVISION_FIRST)
        session->catalog->revision = REVISION_FIRST;
    CLEANUP(notes_free) struct notes notes = {0};
    if (operand->saved.had_damage)
        note(&notes, &damaged_origin, 0, NO_OFFSET);
    print_notes(path, &notes, SEVERITY_WARNING);
    notes_merge(&session->notes, &notes);
    return true;
}

static void close_operand(struct operand *operand)
{
    if (operand->is_open)
        input_close(&operand->input);
    saved_report_free(&operand->saved);
    query_free(operand->query);
    table_free(operand->made);
}

static const struct table *saved_table(const struct operand *operand, const struct view *view)
{
    vec_each (table, &operand->saved.tables)
        if (!strcmp((*table)->view, view->name))
            return *table;
    return NULL;
}

static int compare_ranks(const void *a, const void *b)
{
    return COMPARE((*(const struct view *const *)a)->summary_rank,
                   (*(const struct view *const *)b)->summary_rank);
}

static bool choose_views(struct diff *diff, struct error *error)
{
    const struct settings *settings = diff->session->settings;
    const struct operand *old = &diff->operands[OLD], *new = &diff->operands[NEW];
    const struct operand *saved = old->is_saved ? old : new->is_saved ? new : NULL;
    bool regroups = settings_get(settings, "by") || settings_get(settings, "sort");
    bool filters = !filter_is_empty(diff->session->filter);
    if (old->is_saved && new->is_saved && (regroups || filters))
        return fail_usage(error, "both sides are saved reports, and --by, --sort and filters act "
                                 "only on recordings");
    if (saved && filters)
        print_message("%s is compared as it was saved: filters act only on the recording",
                      display_path(saved->path));
    if (diff->views.count)
        return true;
    if (regroups && !(saved && saved->saved.tables.count == 1)) {
        vec_push(&diff->views, find_view("functions", error));
        return true;
    }
    for (const struct view *const *view = all_views; *view; view++)
        if (saved ? saved_table(saved, *view) != NULL : (*view)->summary_rank)
            vec_push(&diff->views, *view);
    vec_sort(&diff->views, compare_ranks);
    return !saved || diff->views.count ||
           fail(error, "%s: this release has no view called '%s'", display_path(saved->path),
                saved->saved.tables.items[0]->view);
}

static bool analyse_operand(struct diff *diff, struct operand *operand)
{
    struct session *session = diff->session;
    if (operand->is_saved)
        return true;
    operand->query = session_query(session);
    vec_each (view, &diff->views)
        if (!query_add_view(operand->query, *view, (struct view_request){0, FOR_PROGRAMS},
                            &session->error))
            return session_fail(session, NULL);
    operand->is_open = false;
    struct recording *recording = session_open_input(session, &operand->input);
    if (!recording)
        return false;
    query_run(operand->query, session_scan(session, recording));
    session_close(session, recording, SEVERITY_WARNING);
    return true;
}

/* NULL if it would have no rows. */
static const struct table *table_of(struct diff *diff, struct operand *operand, size_t index)
{
    bool fed = true;
    if (!operand->is_saved) {
        table_free(operand->made);
        operand->made = query_finish(operand->query, index, &fed);
    }
    const struct table *table =
        operand->is_saved ? saved_table(operand, diff->views.items[index]) : operand->made;
    return fed && table && table->rows.count ? table : NULL;
}

static bool refuse_empty(struct diff *diff, struct operand *operand)
{
    struct session *session = diff->session;
    const struct view *view = diff->views.items[0];
    if (diff->views.count > 1) {
        error_set(&session->error, false, "nothing to compare: no view has rows on both sides");
        return session_fail(session, NULL);
    }
    if (operand->query && !query_check(operand->query, 0, &session->error))
        return session_fail(session, operand->path);
    if (operand->is_saved)
        error_set(&session->error, false, "the saved report has no rows of the %s view",
                  view->name);
    else if (!filter_is_empty(session->filter))
        error_set(&session->error, false, "no rows of the %s view match the filters", view->name);
    else
        error_set(&session->error, false,
                  "nothing to compare in the %s view, which needs %s; record with: %s", view->name,
                  view->lack, view->remedy);
    return session_fail(session, operand->path);
}

static void apply_limit(struct session *session, const struct comparison *comparison, double limit)
{
    if (!comparison->regressions)
        return;
    output_flush(session->output);
    print_message("%zu %s by more than %g percentage points, beyond noise; the most: %s",
                  comparison->regressions,
                  comparison->regressions == 1 ? "share grew" : "shares grew", limit,
                  comparison->worst);
    session->status = STATUS_THRESHOLD;
}

static bool show_changes(struct diff *diff, const struct view *view,
                         const struct table *const tables[SIDES])
{
    struct session *session = diff->session;
    AUTO_FREE char *title = xasprintf("%s, old and new", view->title);
    diff->options.title = title;
    struct query_setup setup = session_query_setup(session);
    struct table *look = view_columns(&setup, view);
    diff->options.look = look;
    CLEANUP(comparison_free) struct comparison comparison;
    bool is_compared = compare_tables(&comparison, tables, &diff->options, &session->error);
    table_free(look);
    if (!is_compared)
        return session_fail(session, NULL);
    if (diff->options.has_limit && comparison.is_blind) {
        error_set(&session->error, false,
                  "--fail-above cannot judge: most of the code has symbols on one side only; "
                  "give --binary for each build, or save the report where its binary is");
        return session_fail(session, NULL);
    }
    table_sort(comparison.table, &comparison.size_column, 1, diff->top);
    print_table(session, comparison.table, diff->format, &diff->style);
    apply_limit(session, &comparison, diff->options.limit);
    return true;
}

static bool compare_operands(struct diff *diff)
{
    const struct operand *old = &diff->operands[OLD], *new = &diff->operands[NEW];
    if (old->is_saved && new->is_saved && old->saved.revision != new->saved.revision) {
        CLEANUP(notes_free) struct notes notes = {0};
        note(&notes, &other_revision, 0, NO_OFFSET);
        print_notes(NULL, &notes, SEVERITY_WARNING);
        notes_merge(&diff->session->notes, &notes);
    }
    const struct table *tables[SIDES] = {0};
    for (size_t i = 0; i < diff->views.count; i++)
        if ((tables[OLD] = table_of(diff, &diff->operands[OLD], i)) &&
            (tables[NEW] = table_of(diff, &diff->operands[NEW], i)))
            return show_changes(diff, diff->views.items[i], tables);
    return refuse_empty(diff, &diff->operands[tables[OLD] ? NEW : OLD]);
}

static bool run_diff(struct session *session)
{
    struct diff diff = {session};
    struct operand *old = &diff.operands[OLD], *new = &diff.operands[NEW];
    bool done =
        (configure(&diff, &session->error) || session_fail(session, NULL)) &&
        open_operand(session, old, session->arguments->files.items[OLD]) &&
        open_operand(session, new, session->arguments->files.items[NEW]) &&
        (choose_views(&diff, &session->error) || session_fail(session, NULL)) &&
        analyse_operand(&diff, old) && analyse_operand(&diff, new) &&
        (filter_check_events(session->filter, &session->error) || session_fail(session, NULL)) &&
        compare_operands(&diff);
    close_operand(old);
    close_operand(new);
    vec_free(&diff.views);
    return done;
}

const struct command diff_command = {
    .name = "diff",
    .usage = "[--view NAME] [OPTION...] OLD NEW",
    .summary = "Show how shares changed between two recordings or saved JSON reports",
    .options = options,
    .takes = TAKES_VIEWS | TAKES_FILTERS | TAKES_SYMBOLS,
    .max_files = SIDES,
    .run = run_diff,
};

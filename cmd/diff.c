#include "base/text.h"
#include "cmd/baseline.h"
#include "cmd/diff_html.h"
#include "cmd/messages.h"
#include "cmd/report.h"
#include "diff/compare.h"
#include "model/event_name.h"
#include "model/switches.h"
#include "render/shorten.h"

static const struct option_spec options[] = {
    {"view", "NAME", "the table to compare (default: a saved report's, or one that suits both)"},
    {"absolute", NULL, "compare times or counts, not shares: for two runs of the same work"},
    {"inclusive", NULL, "compare functions with all that they call"},
    {"fail-above", "PERCENT",
     "exit with status 1 if a row grew beyond noise, and by more than this much of the total"},
    {"offsets", NULL, "keep the places in a function apart, for two runs of one build"},
    {"format", "FORMAT", "text (the default), json, csv or html"},
    {"top", "N",
     "rows for each event, or 0 for all (default: 20 as text and more of a tree, 500 as html, "
     "otherwise all)",
     'n'},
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
    struct table *stacks; /* for the flame graph of a page */
    bool has_stacks;
};

struct diff {
    struct session *session;
    struct operand operands[SIDES];
    VEC(const struct view *) views; /* those that may be compared, the best first */
    enum table_format format;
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
    bool is_number = end > text && (!*end || !strcmp(end, "%")) && limit->limit >= 0;
    if (limit->is_absolute)
        return is_number ||
               fail_usage(error, "--fail-above takes a percentage such as 2.5, not '%s'", text);
    return (is_number && limit->limit < 100) ||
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
    static const char *const formats[] = {"text", "json", "csv", "html", NULL};
    const struct settings *settings = diff->session->settings;
    const struct arguments *arguments = diff->session->arguments;
    if (arguments->files.count != SIDES)
        return fail_usage(error, "diff needs two inputs; usage: bsdecode diff [OPTION...] OLD NEW");
    if (!strcmp(arguments->files.items[OLD], "-") && !strcmp(arguments->files.items[NEW], "-"))
        return fail_usage(error, "only one side can be standard input");
    if (!settings_choice(settings, "format", formats, &diff->format, error))
        return false;
    diff->options.is_absolute = settings_get(settings, "absolute");
    diff->options.is_inclusive = settings_get(settings, "inclusive");
    const char *name = settings_get(settings, "view");
    if (name)
        vec_push(&diff->views, find_view(name, error));
    u64 top = 0;
    return (!name || diff->views.items[0]) &&
           settings_number(settings, "top", 0, UINT32_MAX, &top, error) &&
           read_limit(settings_get(settings, "fail-above"), &diff->options, error) &&
           destination_style(&diff->session->destination, settings, &diff->style, error);
}

/* A table says only of other events that they are times. */
static void mark_clocks(struct table *table)
{
    vec_each (event, &table->events)
        event->is_time |= weighs_periods(table) && event_is_clock(event->name);
}

static bool open_operand(struct session *session, struct operand *operand, const char *path,
                         bool holds_up_pipe)
{
    operand->path = path;
    operand->is_open = session_load(session, path, &operand->input);
    if (!operand->is_open)
        return false;
    struct input *input = &operand->input;
    if (input->feed)
        input->content.bytes = feed_peek(input->feed, SAVED_REPORT_PROBE_SIZE, NO_DEADLINE);
    operand->is_saved = looks_like_saved_report(input->content.bytes);
    /* One process may be writing both pipes, one after the other. */
    if ((operand->is_saved || holds_up_pipe) &&
        !input_load(input, "both sides are opened before either is counted", &session->error))
        return session_fail(session, path);
    if (!operand->is_saved)
        return true;
    struct span bytes = input->content.bytes;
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
    vec_each (table, &operand->saved.tables)
        mark_clocks(*table);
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
    table_free(operand->stacks);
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

static bool regroups(const struct settings *settings)
{
    return settings_get(settings, "by") || settings_get(settings, "sort");
}

static bool match_options(struct diff *diff)
{
    struct session *session = diff->session;
    const struct operand *old = &diff->operands[OLD], *new = &diff->operands[NEW];
    if (old->is_saved != new->is_saved) {
        const struct operand *saved = old->is_saved ? old : new;
        return adopt_options(session, &saved->saved, saved->path);
    }
    if (!old->is_saved)
        return true;
    if (regroups(session->settings) || !filter_is_empty(session->filter)) {
        error_set(&session->error, true,
                  "both sides are saved reports, and --by, --sort and filters act only on "
                  "recordings");
        return session_fail(session, NULL);
    }
    return check_same_options(&old->saved, &new->saved, &session->error) ||
           session_fail(session, old->path);
}

static bool choose_views(struct diff *diff, struct error *error)
{
    const struct settings *settings = diff->session->settings;
    const struct operand *old = &diff->operands[OLD], *new = &diff->operands[NEW];
    const struct operand *saved = old->is_saved ? old : new->is_saved ? new : NULL;
    if (diff->views.count)
        return true;
    if ((regroups(settings) || diff->options.is_inclusive) &&
        !(saved && saved->saved.tables.count == 1)) {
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
    struct view_request request = {0, FOR_PROGRAMS, .is_compared = true,
                                   .may_use_arcs = !diff->operands[OLD].is_saved &&
                                                   !diff->operands[NEW].is_saved,
                                   .is_candidate = diff->views.count > 1};
    vec_each (view, &diff->views)
        if (!query_add_view(operand->query, *view, request, &session->error))
            return session_fail(session, NULL);
    if (diff->format == FORMAT_HTML && !request_compared_stacks(operand->query, &session->error))
        return session_fail(session, NULL);
    operand->is_open = false;
    struct recording *recording = session_open_input(session, &operand->input, PACE_BATCHES);
    if (!recording)
        return false;
    query_run(operand->query, session_scan(session, recording));
    query_seal(operand->query);
    return session_close(session, recording, SEVERITY_WARNING);
}

/* They would count a row twice. */
static void drop_parts(struct table *table)
{
    if (!table->parts_name)
        return;
    VEC(size_t) wholes = {0};
    for (size_t row = 0; row < table->rows.count; row++)
        if (!table_get(table, row, table->depth))
            vec_push(&wholes, row);
    table_select(table, wholes.items, wholes.count);
    vec_free(&wholes);
}

/* NULL if it would have no rows. */
static const struct table *table_of(struct diff *diff, struct operand *operand, size_t index)
{
    bool fed = true;
    if (!operand->is_saved) {
        table_free(operand->made);
        operand->made = query_finish(operand->query, index, &fed);
        mark_clocks(operand->made);
        drop_parts(operand->made);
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

static void apply_limit(struct session *session, const struct comparison *comparison,
                        const struct comparison_options *gate)
{
    if (!comparison->regressions)
        return;
    output_flush(session->output);
    print_message("%zu %s%s grew by more than %g%s, beyond noise; the most: %s",
                  comparison->regressions, gate->is_absolute ? "amount" : "share",
                  comparison->regressions == 1 ? "" : "s", gate->limit,
                  gate->is_absolute ? "% of the old total" : " percentage points",
                  comparison->worst);
    session->status = STATUS_THRESHOLD;
}

static void put_headlines(struct buffer *out, const struct notes *headlines, size_t width)
{
    vec_each (headline, &headlines->list)
        put_wrapped(out, span_of(headline->detail), 0, 2, width);
    put_text(out, headlines->list.count ? "\n" : "");
}

/* Shares say that untouched code shrank when other code grew, so point to what says more. */
static void suggest_amounts(struct diff *diff, struct comparison *comparison)
{
    if (diff->options.is_absolute || !comparison->has_other_total)
        return;
    bool has_trees = diff->operands[OLD].has_stacks && diff->operands[NEW].has_stacks &&
                     !table_is_tree(comparison->table);
    remark(&comparison->table->notes,
           "The totals differ, and shares hide that. If both runs did the same work, %s.",
           has_trees ? "diff --absolute --view tree points at the cause"
                     : "compare amounts with --absolute");
}

static void print_page(struct diff *diff, struct comparison *comparison)
{
    const struct table *stacks[SIDES];
    for (enum side side = OLD; side < SIDES; side++) {
        const struct operand *operand = &diff->operands[side];
        stacks[side] =
            operand->is_saved ? saved_table(operand, &companion_tree_view) : operand->stacks;
    }
    suggest_amounts(diff, comparison);
    diff_html(diff->session, comparison, stacks, diff->options);
}

static void print_comparison(struct diff *diff, struct comparison *comparison)
{
    struct session *session = diff->session;
    if (diff->format == FORMAT_HTML) {
        print_page(diff, comparison);
        return;
    }
    if (diff->format == FORMAT_JSON) {
        render_json(comparison->table, &comparison->totals, 1, session_all_notes(session),
                    session->output);
        return;
    }
    if (diff->format == FORMAT_TEXT) {
        put_headlines(&session->output->buffer, &comparison->headlines, diff->style.width);
        suggest_amounts(diff, comparison);
    } else if (diff->options.is_absolute) {
        print_remarks(&comparison->headlines);
    }
    print_table(session, comparison->table, diff->format, &diff->style);
}

static void fit_options_to(struct diff *diff, const struct view *view)
{
    const struct settings *settings = diff->session->settings;
    u64 top = diff->format == FORMAT_HTML   ? HTML_ROWS
              : diff->format != FORMAT_TEXT ? 0
              : view->is_tree               ? view->text_rows
                                            : TEXT_ROWS;
    settings_number(settings, "top", 0, UINT32_MAX, &top, &diff->session->error);
    diff->options.top = top;
    diff->options.jobs = diff->session->request.jobs;
    diff->options.hides_slight_rows = diff->format == FORMAT_TEXT && !settings_get(settings, "top");
    diff->options.is_bottom_up = view->matches_stacks;
    diff->options.is_wait = is_wait_event;
    diff->options.keeps_offsets = settings_get(settings, "offsets") ||
                                  asks_for_instructions(settings, "by") ||
                                  asks_for_instructions(settings, "sort");
}

/* The aggregates are as large as the table that was made of them. */
static void drop_query(const struct diff *diff, struct operand *operand)
{
    if (!operand->query)
        return;
    if (diff->format == FORMAT_HTML) {
        operand->stacks = query_finish(operand->query, diff->views.count, &(bool){0});
        mark_clocks(operand->stacks);
    }
    operand->has_stacks = query_totals(operand->query)->seen & HAS_STACK;
    query_free(operand->query);
    operand->query = NULL;
}

static bool show_changes(struct diff *diff, const struct view *view,
                         const struct table *const tables[SIDES])
{
    struct session *session = diff->session;
    AUTO_FREE char *title =
        xasprintf("%s%s, old and new", view->title,
                  diff->options.is_inclusive && !view->is_tree ? " with its callees" : "");
    drop_query(diff, &diff->operands[OLD]);
    drop_query(diff, &diff->operands[NEW]);
    fit_options_to(diff, view);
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
    print_comparison(diff, &comparison);
    apply_limit(session, &comparison, &diff->options);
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
    for (size_t i = 0; i < diff->views.count; i++) {
        if (!(tables[OLD] = table_of(diff, &diff->operands[OLD], i)))
            continue;
        if (i + 1 == diff->views.count)
            drop_query(diff, &diff->operands[OLD]);
        if ((tables[NEW] = table_of(diff, &diff->operands[NEW], i)))
            return show_changes(diff, diff->views.items[i], tables);
    }
    return refuse_empty(diff, &diff->operands[tables[OLD] ? NEW : OLD]);
}

static bool run_diff(struct session *session)
{
    struct diff diff = {session};
    struct operand *old = &diff.operands[OLD], *new = &diff.operands[NEW];
    const char *const *paths = session->arguments->files.items;
    bool done =
        (configure(&diff, &session->error) || session_fail(session, NULL)) &&
        open_operand(session, old, paths[OLD],
                     input_is_pipe(paths[OLD]) && input_is_pipe(paths[NEW])) &&
        open_operand(session, new, paths[NEW], false) && match_options(&diff) &&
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
    .summary = "Show what changed between two recordings or saved JSON reports",
    .options = options,
    .takes = TAKES_VIEWS | TAKES_FILTERS | TAKES_SYMBOLS,
    .max_files = SIDES,
    .run = run_diff,
};

#include "cmd/browse_answers.h"

#include "cmd/annotate.h"
#include "cmd/command_line.h"
#include "cmd/messages.h"
#include "cmd/summary.h"

struct full_answer {
    struct query_answer answer;
    const struct arguments *arguments;
    struct settings settings;
    struct summary summary;
};

static bool is_among(const struct option_spec *options, const char *name)
{
    for (; options && options->name; options++)
        if (!strcmp(options->name, name))
            return true;
    return false;
}

static bool is_changed_by_keys(const char *name)
{
    static const struct option_spec own[] = {{"view"},   {"top"},       {"syntax"},
                                             {"inline"}, {"no-inline"}, {0}};
    return is_among(own, name) || is_filter_option(name) || is_among(query_options, name);
}

/* The options of one view, or of listings, are no part of any other's command. */
static bool suits(const struct view *view, const char *name)
{
    static const struct option_spec of_listings[] = {LISTING_OPTIONS, {0}};
    if (is_among(of_listings, name))
        return view == &annotate_view;
    for (const struct view *const *each = all_views; *each; each++)
        if (is_among((*each)->options, name))
            return view == *each;
    return true;
}

struct question first_question(struct browse_answers *answers, const struct view *view)
{
    const struct settings *settings = answers->session->settings;
    struct question question = {view};
    vec_each (setting, &settings->given) {
        const char *name = setting->name, *before = question_get(&question, name);
        if (!is_changed_by_keys(name) || !strcmp(name, "view"))
            continue;
        /* Lists add up. Of any other option, the last counts. */
        bool adds = before && *before && strcmp(name, "time") != 0 &&
                    strcmp(name, "interval") != 0 &&
                    (is_filter_option(name) || is_among(query_options, name));
        AUTO_FREE char *value =
            xasprintf("%s%s%s", adds ? before : "", adds ? "," : "", setting->value);
        question_set(&question, name, pool_intern(&answers->texts, span_of(value)));
    }
    question_set(&question, wants_inlined(settings, true) ? "no-inline" : "inline", NULL);
    return question;
}

static void put_command(const struct answerer *answerer, struct buffer *out,
                        const struct question *question, size_t width)
{
    const struct browse_answers *answers = CONTAINER_OF(answerer, struct browse_answers, answerer);
    bool is_listing = question->view == &annotate_view;
    const char *start = is_listing ? "bsdecode annotate" : "bsdecode report";
    struct command_line line = {out, width, strlen(start)};
    put_text(out, start);
    if (question->view && !is_listing)
        put_argument(&line, "view", question->view->name);
    for (const struct setting *option = question->options;
         option < question->options + question->count; option++) {
        bool is_operand = is_listing && !strcmp(option->name, "symbol") && *option->value != '-';
        put_argument(&line, is_operand ? NULL : option->name,
                     *option->value ? option->value : NULL);
    }
    put_inputs(&line, answers->session->arguments);
    vec_each (setting, &answers->fixed.given)
        if (suits(question->view, setting->name) && strcmp(setting->name, "jobs") != 0)
            put_argument(&line, setting->name, *setting->value ? setting->value : NULL);
}

static void release(struct query_answer *answer)
{
    struct full_answer *full = CONTAINER_OF(answer, struct full_answer, answer);
    table_free(answer->table);
    source_files_free(&answer->sources);
    totals_free(&answer->totals);
    notes_free(&answer->notes);
    summary_free(&full->summary);
    vec_free(&full->settings.given);
    free(full);
}

static void print_summary(const struct query_answer *answer, const struct text_style *style,
                          struct output *output)
{
    const struct full_answer *full = CONTAINER_OF(answer, struct full_answer, answer);
    summary_print_tables(&full->summary, full->arguments, &answer->totals, style, output);
}

static bool add_views(struct query *query, const struct full_answer *full, struct error *error)
{
    const struct view *view = full->answer.question.view;
    u64 top = view ? 0 : SUMMARY_ROWS;
    if (!settings_number(&full->settings, "top", 0, UINT32_MAX, &top, error))
        return false;
    struct view_request request = {top, view == &annotate_view ? FOR_PROGRAMS : FOR_PEOPLE};
    return view ? query_add_view(query, view, request, error)
                : query_add_summary_views(query, (struct view_request){top, FOR_SCREEN}, error);
}

/* A scan adds to its recording's notes, so each starts from those of the opening. */
static bool scan_recordings(struct browse_answers *answers, struct query *query,
                            struct filter *filter, struct scan scan, struct notes *notes,
                            struct error *error)
{
    vec_each (open, &answers->recordings) {
        struct notes *own = &open->recording->notes;
        notes_free(own);
        notes_merge(own, &open->of_opening);
        filter_update(filter);
        scan.recording = open->recording;
        query_run(query, scan);
        unwinder_end_scan(answers->session->unwinder, own);
        notes_merge(notes, own);
        if (!answers->has_answered && !*scan.cancel)
            notes_merge(&open->to_report, own);
        if (open->recording->has_failed)
            return fail(error, "%s", open->recording->failure.message);
    }
    answers->has_answered = true;
    return !*scan.cancel;
}

/* All that the summary and the browser read. The query itself is too large to keep. */
static struct totals copy_totals(const struct totals *totals)
{
    struct totals copy = {.kinds = totals->kinds,
                          .seen = totals->seen,
                          .offered = totals->offered,
                          .duration = totals->duration};
    vec_each (event, &totals->events)
        vec_push(&copy.events, *event);
    if (totals->activity)
        *(copy.activity = NEW(struct activity)) = *totals->activity;
    return copy;
}

static bool finish_listing(struct full_answer *full, struct query *query, struct symbols *symbols,
                           struct error *error)
{
    struct query_answer *answer = &full->answer;
    answer->table = query_finish(query, 0, &(bool){0});
    answer->sources.settings = &full->settings;
    add_source_text(answer->table, &answer->sources, symbols);
    AUTO_BUFFER reason = {0};
    return answer->table->rows.count || fail(error, "%s",
                                             put_remarks(&reason, &answer->table->notes)
                                                 ? buffer_text(&reason)
                                                 : "nothing was recorded in that function");
}

static bool finish(struct full_answer *full, struct session *session, struct query *query,
                   const struct filter *filter, struct error *error)
{
    struct query_answer *answer = &full->answer;
    answer->totals = copy_totals(query_totals(query));
    if (answer->question.view == &annotate_view)
        return finish_listing(full, query, session->symbols, error);
    if (!answer->question.view) {
        summary_make(&full->summary, session, query, query_view_count(query), SUMMARY_TABLES);
        full->summary.has_selection = code_filter_has_places(filter_of_code(filter));
    } else if (!(answer->table = checked_table(query, 0, filter, error))) {
        return false;
    }
    if (answer->table ? !answer->table->rows.count && !answer->table->notes.list.count
                      : !full->summary.tables.count)
        answer->why_empty = why_nothing_found(filter, &answer->totals);
    return true;
}

static bool run_query(struct browse_answers *answers, struct full_answer *full,
                      struct query_setup setup, struct scan hooks, struct error *error)
{
    struct query *query = query_new(&setup);
    struct notes *notes = &full->answer.notes;
    bool is_done = add_views(query, full, error) &&
                   scan_recordings(answers, query, setup.filter, hooks, notes, error) &&
                   filter_check_events(setup.filter, error) &&
                   finish(full, answers->session, query, setup.filter, error);
    if (is_done) {
        symbols_explain(setup.symbols, notes);
        code_filter_explain(filter_of_code(setup.filter), notes);
    }
    query_free(query);
    return is_done;
}

static struct query_answer *answer(struct answerer *answerer, const struct question *question,
                                   struct scan hooks, struct error *error)
{
    struct browse_answers *answers = CONTAINER_OF(answerer, struct browse_answers, answerer);
    struct full_answer *full = NEW(struct full_answer);
    *full = (struct full_answer){{*question}, answers->session->arguments};
    vec_each (setting, &answers->fixed.given)
        if (suits(question->view, setting->name))
            vec_push(&full->settings.given, *setting);
    for (size_t i = 0; i < question->count; i++)
        vec_push(&full->settings.given, question->options[i]);

    struct query_setup setup = session_query_setup(answers->session);
    setup.settings = &full->settings;
    setup.filter = filter_new(setup.settings, setup.symbols, setup.unwinder, setup.jobs, error);
    bool is_done = setup.filter && run_query(answers, full, setup, hooks, error);
    filter_free(setup.filter);
    if (is_done)
        return &full->answer;
    release(&full->answer);
    return NULL;
}

static const char *title_of(struct browse_answers *answers)
{
    const struct arguments *arguments = answers->session->arguments;
    AUTO_BUFFER title = {0};
    put_text(&title, path_basename(display_path(arguments->files.items[0])));
    if (arguments->files.count > 1)
        put_format(&title, " and %zu more", arguments->files.count - 1);
    return pool_intern(&answers->texts, buffer_span(&title));
}

bool browse_answers_start(struct browse_answers *answers, struct session *session)
{
    *answers = (struct browse_answers){
        {session->symbols, NULL, answer, release, print_summary, put_command}, session};
    answers->answerer.title = title_of(answers);
    vec_each (setting, &session->settings->given)
        if (!is_changed_by_keys(setting->name))
            vec_push(&answers->fixed.given, *setting);
    session->catalog->joins_boots = true;
    vec_each (path, &session->arguments->files) {
        if (session->shows_progress && !input_is_pipe(*path))
            progress_say(&session->progress, "reading");
        struct open_recording open = {session_open(session, *path)};
        if (!open.recording)
            return false;
        notes_merge(&open.of_opening, &open.recording->notes);
        vec_push(&answers->recordings, open);
    }
    progress_erase(&session->progress);
    return true;
}

void browse_answers_end(struct browse_answers *answers)
{
    vec_each (open, &answers->recordings) {
        notes_free(&open->recording->notes);
        notes_merge_new(&open->to_report, &open->of_opening);
        open->recording->notes = open->to_report;
        notes_free(&open->of_opening);
        session_close(answers->session, open->recording, SEVERITY_WARNING);
    }
    vec_free(&answers->recordings);
    vec_free(&answers->fixed.given);
    pool_free(&answers->texts);
}

#include "cmd/session.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

#include "base/text.h"
#include "base/workers.h"
#include "cmd/messages.h"
#include "cmd/signals.h"
#include "decoders/registry.h"

bool session_fail(struct session *session, const char *path)
{
    progress_erase(&session->progress);
    session->status = print_error(path, &session->error);
    return false;
}

/* --perf with another flag is no conflict: it names the container, and the other a source in it. */
static bool select_decoder(struct open_request *request, struct error *error)
{
    for (const struct decoder *const *each = request->decoders; *each; each++) {
        const struct decoder *earlier = request->selected;
        if (!settings_get(request->settings, (*each)->name))
            continue;
        if (earlier && !earlier->is_container && !(*each)->is_container)
            return fail_usage(error, "--%s and --%s cannot be combined", earlier->name,
                              (*each)->name);
        if (!earlier || earlier->is_container)
            request->selected = *each;
    }
    return true;
}

static bool read_buffer_size(const struct settings *settings, u64 *size, struct error *error)
{
    const u64 least = 1 << 10, most = UINT64_C(64) << 30;
    const char *value = settings_get(settings, "buffer");
    if (!value)
        return true;
    struct span digits = span_of(value);
    const char *units = "KMG",
               *unit = digits.size ? strchr(units, toupper(value[digits.size - 1])) : NULL;
    digits.size -= !!unit;
    return (unit && parse_scaled(digits, BIT(10 * (unit - units + 1)), size) && *size >= least &&
            *size <= most) ||
           fail_usage(error, "--buffer takes a size from 1K to 64G, such as 256M, not '%s'", value);
}

static bool apply_settings(struct session *session, struct error *error)
{
    u64 jobs = MIN(available_cpus(), MAX_JOBS);
    if (!settings_number(session->settings, "jobs", 1, MAX_JOBS, &jobs, error) ||
        !read_buffer_size(session->settings, &session->buffer_size, error))
        return false;
    session->request =
        (struct open_request){all_decoders, .settings = session->settings, (unsigned)jobs};
    if (!select_decoder(&session->request, error))
        return false;
    session->symbols = symbols_open(session->settings, session->catalog, error);
    if (!session->symbols)
        return false;
    session->request.code = symbols_code_reader(session->symbols);
    session->unwinder = unwinder_new(session->symbols, session->request.jobs);
    session->filter = filter_new(session->settings, session->symbols, session->unwinder,
                                 session->request.jobs, error);
    return session->filter;
}

static void drop_settings(struct session *session)
{
    filter_free(session->filter);
    unwinder_free(session->unwinder);
    if (session->symbols)
        symbols_close(session->symbols);
    session->filter = NULL;
    session->unwinder = NULL;
    session->symbols = NULL;
}

bool session_add_settings(struct session *session, const struct settings *more, struct error *error)
{
    struct pool *texts = &session->amendments;
    if (session->settings != &session->amended)
        vec_each (setting, &session->settings->given)
            vec_push(&session->amended.given, *setting);
    vec_each (setting, &more->given)
        vec_push(&session->amended.given,
                 (struct setting){pool_intern(texts, span_of(setting->name)),
                                  pool_intern(texts, span_of(setting->value))});
    drop_settings(session);
    session->settings = &session->amended;
    return apply_settings(session, error);
}

bool session_start(struct session *session, const struct arguments *arguments)
{
    *session = (struct session){arguments, &arguments->settings, .catalog = catalog_new()};
    session->destination.output.fd = -1;
    session->output = &session->destination.output;
    vec_each (path, &arguments->files)
        session->unread_pipes += input_is_pipe(*path);
    survive_one_interrupt(session->unread_pipes);
    /* Scripts often inherit a pipe that means nothing, so only a person is told. */
    if (arguments->passes_over_pipe && isatty(STDERR_FILENO))
        print_message("reading " DEFAULT_FILE "; to read the pipe instead, give -i -");
    session->shows_progress = progress_start(&session->progress);
    return (apply_settings(session, &session->error) &&
            destination_open(&session->destination, arguments, &session->error)) ||
           session_fail(session, NULL);
}

static void count_pipe_as_read(struct session *session, const char *path)
{
    if (input_is_pipe(path) && session->unread_pipes && !--session->unread_pipes)
        survive_one_interrupt(false);
}

struct recording *session_open_input(struct session *session, const struct input *input,
                                     enum pace pace)
{
    struct open_request request = session->request;
    request.is_live = pace == PACE_LIVE;
    request.whole_because = settings_get(session->settings, "spool") ? "--spool was given"
                            : pace == PACE_WHOLE ? "this command needs more than one pass"
                                                 : filter_needs_whole(session->filter);
    struct recording *recording =
        recording_open(input, session->catalog, &request, &session->error);
    if (recording)
        filter_update(session->filter);
    else
        session_fail(session, input->path);
    if (recording && recording->arriving)
        session->arriving = recording;
    else
        count_pipe_as_read(session, input->path);
    return recording;
}

static void pass_on(void *context, const char *path, const char *message)
{
    struct session *session = context;
    pthread_mutex_lock(&session->progress.lock);
    progress_erase(&session->progress);
    print_message("%s: %s", display_path(path), message);
    pthread_mutex_unlock(&session->progress.lock);
}

bool session_load(struct session *session, const char *path, struct input *input)
{
    *input = (struct input){path, .buffer_size = session->buffer_size, {pass_on, session}};
    if (!input_start(input, &session->error))
        return session_fail(session, path);
    if (!session->arguments->lacks_default_file || input->content.bytes.size)
        return true;
    input_close(input);
    error_set(&session->error, false, "%s, and standard input is empty", strerror(ENOENT));
    return session_fail(session, DEFAULT_FILE);
}

struct recording *session_open_at(struct session *session, const char *path, enum pace pace)
{
    struct input input;
    return session_load(session, path, &input) ? session_open_input(session, &input, pace) : NULL;
}

struct recording *session_open(struct session *session, const char *path)
{
    return session_open_at(session, path, PACE_WHOLE);
}

struct scan session_scan(struct session *session, struct recording *recording)
{
    return (struct scan){recording, session->request.jobs,
                         .progress = session->shows_progress ? progress_update : NULL,
                         .progress_context = &session->progress};
}

bool session_close(struct session *session, struct recording *recording, enum severity least)
{
    progress_erase(&session->progress);
    output_flush(session->output);
    unwinder_end_scan(session->unwinder, &recording->notes);
    /* After a closed pipe the counts are short, and nobody is listening. */
    if (!session->output->failure)
        print_notes(recording->input.path, &recording->notes, least);
    notes_merge(&session->notes, &recording->notes);
    if (session->arriving == recording)
        count_pipe_as_read(session, recording->input.path);
    session->arriving = NULL;
    bool has_failed = recording->has_failed;
    if (has_failed) {
        session->error = recording->failure;
        session_fail(session, recording->input.path);
    }
    recording_free(recording);
    return !has_failed;
}

struct query_setup session_query_setup(struct session *session)
{
    return (struct query_setup){session->symbols, session->unwinder, session->settings,
                                session->filter, session->request.jobs};
}

struct query *session_query(struct session *session)
{
    session->catalog->joins_boots = true;
    struct query_setup setup = session_query_setup(session);
    return query_new(&setup);
}

bool session_read(struct session *session, void (*read)(void *context, struct scan scan),
                  void *context)
{
    vec_each (path, &session->arguments->files) {
        struct recording *recording = session_open_at(session, *path, PACE_BATCHES);
        if (!recording)
            return false;
        read(context, session_scan(session, recording));
        if (!session_close(session, recording, SEVERITY_WARNING))
            return false;
    }
    return filter_check_events(session->filter, &session->error) || session_fail(session, NULL);
}

static void analyse(void *query, struct scan scan)
{
    query_run(query, scan);
}

bool session_analyse(struct session *session, struct query *query)
{
    return session_read(session, analyse, query);
}

static bool is_empty(const struct totals *totals)
{
    struct event_totals total = totals_sum(totals);
    return !total.samples && !total.branches && !total.trace_events;
}

const char *why_nothing_found(const struct filter *filter, const struct totals *totals)
{
    return !filter_is_empty(filter) ? "no samples match the filters"
           : !is_empty(totals)      ? "nothing to show; try bsdecode dump"
           : totals->offered & HAS_TRACE
               ? "the trace gave no events or branches; try bsdecode dump --packets"
               : "the recording has no samples";
}

void session_say_nothing_found(const struct session *session, const struct totals *totals)
{
    const char *text = why_nothing_found(session->filter, totals);
    const struct arguments *arguments = session->arguments;
    print_message(
        "%s: %s",
        arguments->files.count == 1 ? display_path(arguments->files.items[0]) : "all files", text);
}

static void explain_lack(struct error *error, const struct view *view, const struct totals *totals)
{
    bool wants_flow =
        (view->needs & (HAS_BRANCHES | HAS_TRANSFERS)) && !(view->suits & HAS_PREDICTIONS);
    if (!wants_flow || !(totals->offered & HAS_TRACE) || (totals->seen & HAS_BRANCHES))
        error_set(error, false, "cannot show the %s view: the input has no %s; record with: %s",
                  view->name, view->lack, view->remedy);
    else if (totals->offered & HAS_BRANCHES)
        error_set(error, false,
                  "cannot show the %s view: no %s were found in the trace; is its code given, by "
                  "--binary or --symfs?",
                  view->name, view->kinds & KINDS(KIND_CALLS) ? "calls" : "branches");
    else
        error_set(error, false,
                  "cannot show the %s view: the trace gives no control flow; it needs a recording "
                  "without branch=0 and notnt",
                  view->name);
}

struct table *checked_table(struct query *query, size_t index, const struct filter *filter,
                            struct error *error)
{
    const struct view *view = query_view(query, index);
    const struct totals *totals = query_totals(query);
    if (!query_check(query, index, error))
        return NULL;
    bool fed;
    struct table *table = query_finish(query, index, &fed);
    bool has_nothing = is_empty(totals) && !(totals->offered & HAS_TRACE);
    bool filtered_away =
        !filter_is_empty(filter) && ((totals->offered | totals->seen) & view->needs);
    if (!fed && !has_nothing && !filtered_away) {
        explain_lack(error, view, totals);
        table_free(table);
        return NULL;
    }
    return table;
}

struct table *session_table(struct session *session, struct query *query, size_t index)
{
    const struct arguments *arguments = session->arguments;
    struct table *table = checked_table(query, index, session->filter, &session->error);
    if (!table)
        session_fail(session, arguments->files.count == 1 ? arguments->files.items[0] : NULL);
    else if (!table->rows.count && !table->notes.list.count)
        session_say_nothing_found(session, query_totals(query));
    return table;
}

static void note_on_names(struct session *session, struct notes *notes)
{
    symbols_explain(session->symbols, notes);
    code_filter_explain(filter_of_code(session->filter), notes);
}

const struct notes *session_all_notes(struct session *session)
{
    note_on_names(session, &session->notes);
    return &session->notes;
}

static void explain_symbols(struct session *session)
{
    CLEANUP(notes_free) struct notes notes = {0};
    note_on_names(session, &notes);
    print_notes(NULL, &notes, SEVERITY_WARNING);
}

enum status session_end(struct session *session)
{
    if (session->output->fd >= 0 && output_flush(session->output) &&
        session->status != STATUS_USAGE && session->catalog->events.count)
        explain_symbols(session);
    if (session->status <= STATUS_THRESHOLD && settings_get(session->settings, "strict") &&
        notes_have_damage(&session->notes)) {
        print_message("the input is damaged, and --strict was given");
        session->status = STATUS_INPUT;
    }
    if (!destination_close(&session->destination, session->status <= STATUS_THRESHOLD,
                           &session->error))
        session_fail(session, NULL);
    notes_free(&session->notes);
    drop_settings(session);
    vec_free(&session->amended.given);
    pool_free(&session->amendments);
    catalog_free(session->catalog);
    return session->status;
}

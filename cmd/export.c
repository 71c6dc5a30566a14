#include <unistd.h>

#include "base/text.h"
#include "cmd/messages.h"
#include "cmd/options.h"
#include "cmd/session.h"
#include "export/exporter.h"

/* The releases of LLVM that are looked for under Debian's names, such as llvm-bolt-19. */
enum {
    NEWEST_LLVM = 60,
    OLDEST_LLVM = 14
};

static const struct option_spec options[] = {
    {"to", "KIND", "the format to write; see below"},
    {"min-duration", "TIME", "in a trace, leave out shorter calls, such as 5us (default: 1ns)"},
    {"gcc-version", "N", "for afdo: the GCC that will read it, from 11 to 16 (default 12)"},
    {0},
};

static void explain(struct buffer *out)
{
    put_text(out, "\nKinds:\n");
    for (const struct exporter *const *each = all_exporters(); *each; each++)
        put_help_entry(out, (*each)->name, (*each)->summary);
}

static const struct exporter *find_exporter(const char *name, struct error *error)
{
    VEC(const char *) names = {0};
    AUTO_BUFFER list = {0};
    const struct exporter *const *each = all_exporters();
    for (; *each && !(name && !strcmp((*each)->name, name)); each++) {
        vec_push(&names, (*each)->name);
        put_format(&list, "%s%s", list.size ? ", " : "", (*each)->name);
    }
    if (!name)
        error_set(error, true, "export needs --to, with one of: %s", buffer_text(&list));
    else if (!*each)
        explain_unknown_word(error, "--to", span_of(name), names.items, names.count);
    vec_free(&names);
    return *each;
}

static bool is_installed(const char *program)
{
    const char *variable = getenv("PATH");
    struct span rest = span_of(variable ? variable : ""), folder;
    while ((folder = span_next_word(&rest, ":")).size) {
        AUTO_FREE char *path = xasprintf("%.*s/%s", (int)folder.size, folder.data, program);
        if (!access(path, X_OK))
            return true;
    }
    return false;
}

static char *installed_name(const char *tool)
{
    for (int release = is_installed(tool) ? 0 : NEWEST_LLVM; release >= OLDEST_LLVM; release--) {
        char *name = xasprintf("%s-%d", tool, release);
        if (is_installed(name))
            return name;
        free(name);
    }
    return xstrdup(tool);
}

/* The path and the suffix as one word of a shell's, which no program takes for an option. */
static char *shell_word(const char *path, const char *suffix)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,";
    const char *quote = path[strspn(path, plain)] ? "'" : "";
    AUTO_BUFFER word = {0};
    put_format(&word, "%s%s", quote, *path == '-' || *path == '@' ? "./" : "");
    for (; *path; path++)
        if (*path == '\'')
            put_text(&word, "'\\''");
        else
            put_char(&word, *path);
    return xasprintf("%s%s%s", buffer_text(&word), suffix, quote);
}

/* The command must not write over the profile that it reads. */
static char *result_word(const char *name, const struct exporter *exporter, const char *profile)
{
    AUTO_FREE char *result = xasprintf("%s%s", name, exporter->result_suffix);
    return shell_word(result, strcmp(result, path_basename(profile)) ? "" : ".new");
}

static void suggest_command(const struct session *session, const struct exporter *exporter,
                            const struct export_run *run)
{
    const struct target *target = run->target;
    bool is_saved = session->destination.target;
    const char *name = path_basename(target->path);
    AUTO_FREE char *tool = installed_name(run->tool);
    AUTO_FREE char *binary = shell_word(target->path, "");
    AUTO_FREE char *result =
        result_word(name, exporter, is_saved ? settings_get(session->settings, "output") : "");
    AUTO_FREE char *profile = is_saved ? shell_word(settings_get(session->settings, "output"), "")
                                       : shell_word(name, exporter->profile_suffix);
    AUTO_BUFFER arguments = {0};
    run->put_arguments(&arguments, binary, profile, result);
    print_message("next%s%s: %s %s", is_saved ? "" : ", with this output saved as ",
                  is_saved ? "" : profile, tool, buffer_text(&arguments));
}

/* One that went to a pipe has its next step already. */
static void suggest_viewer(const struct session *session, const struct exporter *exporter)
{
    if (!session->destination.target)
        return;
    AUTO_FREE char *saved = shell_word(settings_get(session->settings, "output"), "");
    print_message("next: %s%s%s", exporter->next[0], saved, exporter->next[1]);
}

struct exporting {
    const struct exporter *exporter;
    struct export_run *run;
};

static void add_recording(void *context, struct scan scan)
{
    const struct exporting *exporting = context;
    export_recording(exporting->exporter, exporting->run, scan);
}

static bool export_files(struct session *session, const struct exporter *exporter,
                         const struct target *target, u64 min_duration)
{
    struct export_run run = {session->catalog, session->symbols, session->settings,
                             session->filter,  target,           session->request.jobs,
                             session->output,  min_duration};
    run.tool = exporter->tool;
    run.put_arguments = exporter->put_arguments;
    if (exporter->check && !exporter->check(&run, &session->error))
        return session_fail(session, NULL);
    aggregates_init(&run.shared, run.symbols, session->unwinder, run.jobs);
    exporter->request(&run);
    bool has_input = session_read(session, add_recording, &(struct exporting){exporter, &run});
    aggregates_seal(&run.shared);
    bool done = has_input && export_finish(exporter, &run, &session->error);
    export_release(exporter, &run);

    bool written = output_flush(session->output);
    if (written)
        print_remarks(&run.remarks);
    notes_free(&run.remarks);
    const struct arguments *arguments = session->arguments;
    if (has_input && !done)
        session_fail(session, arguments->files.count == 1 ? arguments->files.items[0] : NULL);
    bool is_refused =
        settings_get(session->settings, "strict") && notes_have_damage(&session->notes);
    if (!done || !written || is_refused)
        return done;
    if (target)
        suggest_command(session, exporter, &run);
    else
        suggest_viewer(session, exporter);
    return true;
}

static bool read_min_duration(const struct settings *settings, const struct exporter *exporter,
                              u64 *duration, struct error *error)
{
    const char *value = settings_get(settings, "min-duration");
    if (value && !exporter->shows_calls)
        return fail_usage(error, "--min-duration applies only to --to trace");
    return !value || parse_duration_in(span_of(value), 1, duration) ||
           fail_usage(error, "--min-duration takes a time such as 200ns or 1.5us, not '%s'", value);
}

static bool run_export(struct session *session)
{
    struct error *error = &session->error;
    const struct exporter *exporter = find_exporter(settings_get(session->settings, "to"), error);
    if (!exporter)
        return session_fail(session, NULL);
    if (exporter->is_binary && destination_is_terminal(&session->destination)) {
        error_set(error, true, "the %s export is not text; give -o FILE, or redirect it",
                  exporter->name);
        return session_fail(session, NULL);
    }
    u64 min_duration = 1;
    if (!read_min_duration(session->settings, exporter, &min_duration, error))
        return session_fail(session, NULL);
    struct target *target = exporter->tool ? target_open(session->symbols, error) : NULL;
    if (exporter->tool && !target)
        return session_fail(session, NULL);
    bool done = export_files(session, exporter, target, min_duration);
    target_close(target);
    return done;
}

const struct command export_command = {
    .name = "export",
    .usage = "--to KIND [--binary PATH] [-o OUT] [OPTION...] [FILE...]",
    .summary = "Write a profile for a compiler, BOLT, pprof or another tool, or an edge table",
    .options = options,
    .takes = TAKES_FILTERS | TAKES_SYMBOLS,
    .explain = explain,
    .run = run_export,
};

#include "script/script.h"

#include "cmd/messages.h"
#include "cmd/session.h"
#include "render/shorten.h"

static const struct option_spec options[] = {
    {"fields", "[TYPE:]LIST", "the fields to print; +FIELD and -FIELD change the default", 'F'},
    {"hide-call-graph", NULL, "print a sample's own instruction in place of its call chain", 'G'},
    {"max-stack", "N", "print at most N frames of a call chain"},
    {"ns", NULL, "print times to the nanosecond"},
    {"show-mmap-events", NULL, "also print mappings"},
    {"show-task-events", NULL, "also print forks, names and exits"},
    {"show-switch-events", NULL, "also print context switches"},
    {"show-lost-events", NULL, "also print the records of lost data"},
    {"comms", "NAME,...", "the same as --comm", 'c'},
    {"cpu", "LIST", "only these CPUs, such as 0,4-7", 'C'},
    {"dsos", "FILE,...", "the same as --dso"},
    {"symbols", "NAME,...", "the same as --symbol", 'S'},
    {"vmlinux", "FILE", "the kernel's ELF image", 'k'},
    {"call-trace", NULL, "print an instruction trace's calls, indented"},
    {"insn-trace", NULL, "print each of its instructions"},
    {"itrace", "LETTERS", "print its branches (b), or an instruction in every so many (i1000i)"},
    {"last", "N", "with one of those three, print only the last N lines"},
    {"no-itrace", NULL, "do not warn that instruction traces are left out"},
    {"inline", NULL, "print the inlined functions of a call chain (the default)"},
    {"merge-callchains", NULL, "always so: deferred user frames join their sample's call chain"},
    {"force", NULL, "always so: a file may belong to anybody", 'f'},
    /* perf has these, and we do not. */
    {"addr-range"},
    {"all-cpus", .letter = 'a'},
    {"call-ret-trace"},
    {"debug-mode", .letter = 'd'},
    {"deltatime"},
    {"demangle"},
    {"demangle-kernel"},
    {"dlarg"},
    {"dlfilter"},
    {"dump-raw-trace", .letter = 'D'},
    {"dump-unsorted-raw-trace"},
    {"full-source-path"},
    {"gen-script", .letter = 'g'},
    {"graph-function"},
    {"guest-code"},
    {"guestkallsyms"},
    {"guestmodules"},
    {"guestmount"},
    {"guestvmlinux"},
    {"header"},
    {"header-only"},

    {"Latency", .letter = 'L'},
    {"list", .letter = 'l'},
    {"list-dlfilters"},
    {"max-blocks"},
    {"no-merge-callchains"},
    {"per-event-dump"},
    {"reltime"},
    {"script", .letter = 's'},
    {"show-bpf-events"},
    {"show-cgroup-events"},
    {"show-info", .letter = 'I'},
    {"show-kernel-path"},
    {"show-namespace-events"},
    {"show-on-off-events"},
    {"show-round-events"},
    {"show-text-poke-events"},
    {"stitch-lbr"},
    {"stop-bt"},
    {"switch-off"},
    {"switch-on"},
    {"verbose", .letter = 'v'},
    {"xed"},
    {0},
};

static const struct note_kind trace_left_out = {
    "script_trace_left_out", SEVERITY_WARNING,
    "the instruction trace is not shown, only the samples beside it",
    "--call-trace, --insn-trace and --itrace show it"};

static const char *shared_name(const char *name)
{
    static const char *const aliases[][2] = {
        {"comms", "comm"}, {"dsos", "dso"}, {"symbols", "symbol"}};
    for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
        if (!strcmp(name, aliases[i][0]))
            return aliases[i][1];
    return name;
}

/* Replaces the session's filter by one that also knows perf's names for the options. */
static bool read_filters(struct session *session)
{
    struct settings renamed = {0};
    vec_each (setting, &session->settings->given)
        vec_push(&renamed.given, (struct setting){shared_name(setting->name), setting->value});
    struct filter *filter = filter_new(&renamed, session->symbols, session->unwinder,
                                       session->request.jobs, &session->error);
    vec_free(&renamed.given);
    if (!filter)
        return false;
    filter_free(session->filter);
    filter_spare_records(session->filter = filter);
    return true;
}

/* --itrace only says what to make of a trace if there is one, as in perf. */
static bool check_trace(const struct recording *recording, const struct itrace_options *itrace,
                        struct error *error)
{
    if (!(recording->offers & HAS_TRACE))
        return !(itrace->indents_calls || itrace->shows_bytes || itrace->last) ||
               fail(error, "the input has no instruction trace; record with: perf record -e "
                           "intel_pt//u -- COMMAND");
    bool needs_flow = itrace->shows_jumps || itrace->shows_calls || itrace->shows_returns ||
                      itrace->shows_instructions;
    if (needs_flow && !(recording->offers & HAS_TRANSFERS))
        return fail(error, "the trace gives no control flow; it needs a recording without branch=0 "
                           "and notnt");
    return !itrace->is_period_time || (recording->offers & HAS_TIME) ||
           fail(error,
                "the trace has no times; give a period in instructions, as in --itrace=i1000i");
}

static const char *explain_silence(const struct itrace_options *itrace)
{
    if (itrace->shows_instructions && itrace->period > 1)
        return "the trace gave nothing to print; try a shorter period, or give its code by "
               "--binary or --symfs";
    if (itrace->shows_instructions || itrace->shows_jumps || itrace->shows_calls ||
        itrace->shows_returns)
        return "the trace gave nothing to print; is its code given, by --binary or --symfs?";
    return "the trace has no events of the kinds that --itrace asks for";
}

static bool print_recording(struct session *session, struct recording *recording,
                            struct script_options *chosen)
{
    if (!filter_check_events(session->filter, &session->error))
        return session_fail(session, NULL);
    bool is_filtered = !filter_is_empty(session->filter), has_samples = false;
    struct scan scan = session_scan(session, recording);
    unwinder_keep_skid(session->unwinder);
    bool shows_trace = chosen->itrace.is_wanted;
    if (shows_trace && !check_trace(recording, &chosen->itrace, &session->error))
        return session_fail(session, recording->input.path);
    filter_apply(session->filter, &scan, chosen->kinds | (shows_trace ? KINDS(KIND_CALLS) : 0),
                 SYMBOLS_OF_INSTRUCTIONS);
    scan.reach = REACH_BATCHES;
    chosen->itrace.filter = filter_of_calls(session->filter);
    if (destination_is_terminal(&session->destination))
        scan.progress = NULL;
    if (!script_write(chosen, scan, session->symbols, session->unwinder, session->output,
                      &has_samples, &session->error))
        return session_fail(session, session->error.usage ? NULL : recording->input.path);
    if (!(chosen->kinds & KINDS(KIND_SAMPLE)) || chosen->tolerates_absence)
        return true;
    if ((recording->offers & HAS_TRACE) && !shows_trace &&
        !settings_get(session->settings, "no-itrace"))
        note(&recording->notes, &trace_left_out, 0, NO_OFFSET);
    if (output_flush(session->output) && !has_samples)
        print_message("%s: %s", display_path(recording->input.path),
                      is_filtered ? "no samples match the filters"
                      : shows_trace && (recording->offers & HAS_TRACE)
                          ? explain_silence(&chosen->itrace)
                          : "the recording has no samples");
    return true;
}

static bool run_script(struct session *session)
{
    struct script_options chosen;
    if (!script_read_options(session->settings, &chosen, &session->error) || !read_filters(session))
        return session_fail(session, NULL);
    if (session->arguments->as_perf)
        script_suit_caller(session->settings, &chosen);
    struct recording *recording =
        session_open_at(session, session->arguments->files.items[0], PACE_LIVE);
    if (!recording)
        return false;
    bool done = print_recording(session, recording, &chosen);
    session_close(session, recording, SEVERITY_WARNING);
    return done;
}

static void explain_fields(struct buffer *out)
{
    AUTO_BUFFER names = {0};
    put_field_names(&names);
    put_text(out, "\nFields (TYPE is hw, sw, trace, raw or break):\n  ");
    put_wrapped(out, buffer_span(&names), 2, 2, 100);
}

const struct command script_command = {
    .name = "script",
    .usage = "[OPTION...] [FILE]",
    .summary = "Print samples with the flags and the text of perf script",
    .options = options,
    .takes = TAKES_FILTERS | TAKES_SYMBOLS,
    .max_files = 1,
    .explain = explain_fields,
    .run = run_script,
};

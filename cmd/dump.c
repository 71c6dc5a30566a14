#include "render/dump.h"

#include <stdatomic.h>

#include "cmd/messages.h"
#include "cmd/session.h"
#include "symbols/labels.h"

static const struct option_spec options[] = {
    {"format", "FORMAT", "text (the default) or jsonl"},
    {"flow", NULL, "also decode the branches of an instruction trace"},
    {0},
};

struct dump {
    struct namer namer;
    bool json;
    bool shows_readings; /* otherwise a sample is one line, which has all its counter values */
    atomic_bool has_samples;
};

static const char *name_at(void *symbols, struct place place, u64 *offset)
{
    struct location location = resolve(symbols, place, 0);
    if (location.symbol)
        *offset = place.offset - location.symbol->start;
    return location_name(symbols, &location);
}

static void print_record(void *context, struct scan_worker *worker, const struct sample *sample)
{
    struct dump *dump = context;
    if ((sample->has & HAS_READING) && !dump->shows_readings)
        return;
    /* Read first, so that workers do not fight over the cache line. */
    if (sample->kind < KIND_GAP && !dump->has_samples)
        dump->has_samples = true;
    (dump->json ? dump_as_json : dump_as_text)(&dump->namer, worker, sample, worker->out);
}

static void dump_recording(struct session *session, struct recording *recording, bool json)
{
    u32 kinds = settings_get(session->settings, "flow") ? ALL_KINDS : ALL_KINDS & ~KINDS(KIND_FLOW);
    struct scan scan = session_scan(session, recording);
    if (destination_is_terminal(&session->destination))
        scan.progress = NULL;
    if (settings_get(session->settings, "packets") && !filter_is_empty(session->filter)) {
        error_set(&session->error, true, "filters do not apply to --packets");
        session_fail(session, NULL);
        return;
    }
    if (scan_listings(&scan, json, session->output))
        return;
    if (settings_get(session->settings, "packets")) {
        error_set(&session->error, false,
                  "--packets needs an Intel PT trace or Arm SPE records, and it has none");
        session_fail(session, recording->input.path);
        return;
    }
    struct dump dump = {
        {name_at, session->symbols}, json, settings_get(session->settings, "event")};
    if (!json)
        put_dump_heading(&session->output->buffer, recording);
    const struct consumer_type type = {kinds, .take = print_record};
    CLEANUP(consumer_free) struct consumer printer;
    consumer_init(&printer, &type, &dump, scan.jobs);
    filter_apply(session->filter, &scan, kinds, SYMBOLS_OF_INSTRUCTIONS);
    scan.reach = REACH_BATCHES;
    scan_in_time_order(&scan, &printer, session->output);
    if (output_flush(session->output) && !dump.has_samples)
        print_message("%s: %s", display_path(recording->input.path),
                      !filter_is_empty(session->filter) ? "no samples match the filters"
                      : recording->offers & HAS_TRACE
                          ? "the trace gave no events; --flow shows its branches, given the code, "
                            "and --packets its packets"
                          : "the recording has no samples");
}

static bool run_dump(struct session *session)
{
    static const char *const formats[] = {"text", "jsonl", NULL};
    unsigned json = 0;
    if (!settings_choice(session->settings, "format", formats, &json, &session->error))
        return session_fail(session, NULL);
    struct recording *recording =
        session_open_at(session, session->arguments->files.items[0], PACE_LIVE);
    if (!recording)
        return false;
    if (filter_check_events(session->filter, &session->error))
        dump_recording(session, recording, json);
    else
        session_fail(session, NULL);
    session_close(session, recording, SEVERITY_WARNING);
    return true;
}

const struct command dump_command = {
    .name = "dump",
    .usage = "[OPTION...] [FILE]",
    .summary = "Print every decoded record, in time order",
    .options = options,
    .takes = TAKES_FILTERS | TAKES_SYMBOLS,
    .max_files = 1,
    .run = run_dump,
};

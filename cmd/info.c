#include "base/escape.h"
#include "cmd/messages.h"
#include "cmd/session.h"
#include "render/json_sink.h"
#include "render/shorten.h"
#include "symbols/elf_file.h"
#include "symbols/origin.h"

enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_CSV
};
enum {
    INFO_SCHEMA = 1,
    LABEL_WIDTH = 16
};

static const struct option_spec options[] = {
    {"format", "FORMAT", "text (the default), json (an object a line) or csv"},
    {0},
};

struct sampled_file {
    u32 module;
    u64 samples;
};

struct facts {
    const struct recording *recording;
    const struct totals *totals;
    struct event_totals total;
    struct symbols *symbols;
    VEC(struct sampled_file) files; /* the busiest first */
};

static double share_of(const struct facts *facts, const struct sampled_file *file)
{
    return 100.0 * (double)file->samples / (double)MAX(facts->total.samples, file->samples);
}

static void describe_file(struct json_sink *json, const struct facts *facts,
                          const struct sampled_file *file)
{
    struct field_sink *sink = &json->sink;
    const struct module *module = catalog_module(facts->recording->catalog, file->module);
    struct origin origin = symbols_origin(facts->symbols, file->module);
    field_object(sink, NULL);
    field_text(sink, "dso", module->path);
    if (module->build_id.size)
        field_text(sink, "build_id", build_id_text(&module->build_id).digits);
    field_number(sink, "samples", file->samples);
    put_format(json->out, ",\"share\":%.6g", share_of(facts, file));
    field_text(sink, "symbols", origin.source);
    field_text(sink, "symbol_file", origin.path);
    field_text(sink, "reason", origin.trouble);
    field_text(sink, "remedy", origin.remedy);
    field_end(sink);
    free(origin.trouble);
}

static struct event_totals counts_of(const struct totals *totals, u32 event)
{
    return event < totals->events.count ? totals->events.items[event] : (struct event_totals){0};
}

static void describe_counts(const struct event_totals *counts, struct field_sink *sink)
{
    field_number(sink, "samples", counts->samples);
    field_number(sink, "branches", counts->branches);
    field_number(sink, "mispredicts", counts->mispredicts);
    if (counts->trace_events)
        field_number(sink, "trace_events", counts->trace_events);
}

static void put_json(struct buffer *out, const struct facts *facts)
{
    const struct recording *recording = facts->recording;
    struct json_sink json = json_sink_to(out);
    struct field_sink *sink = &json.sink;
    field_object(sink, NULL);
    field_number(sink, "schema", INFO_SCHEMA);
    field_text(sink, "file", recording->input.path);
    field_text(sink, "format", recording->format);
    put_text(out,
             notes_have_damage(&recording->notes) ? ",\"complete\":false" : ",\"complete\":true");
    describe_counts(&facts->total, sink);
    if (facts->totals->seen & HAS_TIME) {
        field_number(sink, "first_time", facts->totals->first_time);
        field_number(sink, "last_time", facts->totals->last_time);
    }
    vec_each (fact, &recording->facts) {
        if (fact->text)
            field_text(sink, fact->key, fact->text);
        else
            field_number(sink, fact->key, fact->number);
    }
    field_list(sink, "events");
    vec_each (event, &recording->events) {
        struct event_totals counts = counts_of(facts->totals, event->event);
        field_object(sink, NULL);
        field_text(sink, "event", recording->catalog->events.items[event->event]);
        describe_counts(&counts, sink);
        field_text(sink, "settings", event->settings);
        field_end(sink);
    }
    field_end(sink);
    field_list(sink, "files");
    vec_each (file, &facts->files)
        describe_file(&json, facts, file);
    field_end(sink);
    field_list(sink, "views");
    for (const struct view *const *view = all_views; *view; view++)
        if (view_suits(*view, facts->totals))
            field_text(sink, NULL, (*view)->name);
    field_end(sink);
    put_text(out, ",\"notes\":");
    put_json_notes(out, &recording->notes);
    put_text(out, "}\n");
}

static void put_csv(struct buffer *out, const struct facts *facts)
{
    put_csv_field(out, span_of(facts->recording->input.path));
    put_format(out, ",%s,%s,%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\n", facts->recording->format,
               notes_have_damage(&facts->recording->notes) ? "false" : "true", facts->total.samples,
               facts->total.branches, facts->total.mispredicts);
}

struct sheet {
    struct buffer *out;
    size_t width, label_width;
    struct buffer value;
};

/* Takes the value that has been put together in the sheet. */
static void put_line(struct sheet *sheet, const char *key)
{
    size_t start = sheet->out->size;
    for (const char *letter = key; *letter; letter++)
        put_bytes(sheet->out, *letter == '_' ? " " : letter, 1);
    put_char(sheet->out, ' ');
    align_left(sheet->out, start, sheet->label_width);
    put_wrapped(sheet->out, buffer_span(&sheet->value), sheet->out->size - start,
                sheet->label_width, sheet->width);
    sheet->value.size = 0;
}

static void put_count_line(struct sheet *sheet, const char *key, u64 count)
{
    put_grouped(&sheet->value, count);
    put_line(sheet, key);
}

static void put_text_line(struct sheet *sheet, const char *key, const char *text)
{
    put_text(&sheet->value, text);
    put_line(sheet, key);
}

static void put_contents(struct sheet *sheet, const struct facts *facts)
{
    const struct totals *totals = facts->totals;
    put_count_line(sheet, "samples", facts->total.samples);
    if (facts->total.has_branches) {
        put_count_line(sheet, "branches", facts->total.branches);
        put_count_line(sheet, "mispredicts", facts->total.mispredicts);
    }
    if (facts->total.trace_events)
        put_count_line(sheet, "trace events", facts->total.trace_events);
    if (totals->seen & HAS_TIME) {
        put_duration(&sheet->value, totals->last_time - totals->first_time);
        put_text(&sheet->value, ", from ");
        put_seconds(&sheet->value, totals->first_time, 6);
        put_text(&sheet->value, " to ");
        put_seconds(&sheet->value, totals->last_time, 6);
        put_line(sheet, "time");
    }
    vec_each (event, &facts->recording->events) {
        put_format(&sheet->value, "%s: ", facts->recording->catalog->events.items[event->event]);
        put_quantity(&sheet->value, counts_of(totals, event->event).samples, "sample", "samples");
        if (event->settings)
            put_format(&sheet->value, "; %s", event->settings);
        put_line(sheet, "event");
    }
}

static void put_file_line(struct sheet *sheet, const struct facts *facts,
                          const struct sampled_file *file)
{
    const char *path = catalog_module(facts->recording->catalog, file->module)->path;
    struct origin origin = symbols_origin(facts->symbols, file->module);
    put_format(&sheet->value, "%.2f%% %s: %s", share_of(facts, file), path, origin.description);
    if (origin.path && strcmp(origin.path, path) != 0)
        put_format(&sheet->value, " (%s)", origin.path);
    if (origin.trouble)
        put_format(&sheet->value, "; %s", origin.trouble);
    if (origin.remedy)
        put_format(&sheet->value, "; %s", origin.remedy);
    put_line(sheet, "code");
    free(origin.trouble);
}

static void put_plain(struct buffer *out, const struct facts *facts, size_t width)
{
    static const char *const severities[] = {"note", "warning", "damage"};
    const struct recording *recording = facts->recording;
    struct sheet sheet = {out, width, LABEL_WIDTH};
    vec_each (fact, &recording->facts)
        sheet.label_width = MAX(sheet.label_width, strlen(fact->key) + 2);
    put_text_line(&sheet, "file", display_path(recording->input.path));
    put_text_line(&sheet, "format", recording->format);
    put_text_line(&sheet, "complete", notes_have_damage(&recording->notes) ? "no" : "yes");
    put_contents(&sheet, facts);
    vec_each (fact, &recording->facts) {
        if (fact->text)
            put_text_line(&sheet, fact->key, fact->text);
        else
            put_count_line(&sheet, fact->key, fact->number);
    }
    for (const struct view *const *view = all_views; *view; view++)
        if (view_suits(*view, facts->totals))
            put_format(&sheet.value, "%s%s", sheet.value.size ? ", " : "", (*view)->name);
    put_text_line(&sheet, "views", sheet.value.size ? "" : "none");
    vec_each (file, &facts->files)
        put_file_line(&sheet, facts, file);
    vec_each (note, &recording->notes.list) {
        put_note(&sheet.value, note);
        put_line(&sheet, severities[note->kind->severity]);
    }
    buffer_free(&sheet.value);
}

struct module_counts {
    VEC(u64) samples;
};

static void *new_counts(UNUSED void *context)
{
    return NEW(struct module_counts);
}

static u64 *samples_in(struct module_counts *counts, size_t module)
{
    while (counts->samples.count <= module)
        vec_push(&counts->samples, 0);
    return &counts->samples.items[module];
}

static void count_sample(void *counts, struct scan_worker *worker, const struct sample *sample)
{
    if (sample->has & (HAS_IP | HAS_PLACE))
        *samples_in(counts, locate_sample(&worker->locator, sample).module) +=
            !(sample->has & HAS_READING);
}

static void merge_counts(void *into, void *from)
{
    const struct module_counts *part = from;
    for (size_t i = 0; i < part->samples.count; i++)
        *samples_in(into, i) += part->samples.items[i];
}

static void free_counts(void *counts)
{
    vec_free(&((struct module_counts *)counts)->samples);
    free(counts);
}

static int compare_files(const void *left, const void *right)
{
    const struct sampled_file *a = left, *b = right;
    return a->samples != b->samples ? COMPARE(b->samples, a->samples)
                                    : COMPARE(a->module, b->module);
}

static void count_contents(struct session *session, struct recording *recording, bool wants_files,
                           struct totals *totals, struct facts *facts)
{
    static const struct consumer_type by_module = {KINDS(KIND_SAMPLE), .create = new_counts,
                                                   .take = count_sample, .merge = merge_counts,
                                                   .destroy = free_counts};
    struct consumer_type counting = totals_consumer;
    counting.kinds |= KINDS(KIND_EVENT) | KINDS(KIND_GAP);
    CLEANUP(consumer_free) struct consumer all, files;
    consumer_init(&all, &counting, NULL, session->request.jobs);
    consumer_init(&files, &by_module, NULL, session->request.jobs);
    scan_last_samples(session_scan(session, recording), (struct consumer *[]){&all, &files},
                      wants_files ? 2 : 1);
    totals_add_recording(totals, consumer_result(&all), recording);
    facts->total = totals_sum(totals);
    const struct module_counts *counts = consumer_result(&files);
    for (u32 module = 0; module < counts->samples.count; module++)
        if (counts->samples.items[module])
            vec_push(&facts->files, (struct sampled_file){module, counts->samples.items[module]});
    vec_sort(&facts->files, compare_files);
}

static void describe_recording(struct session *session, struct recording *recording,
                               enum format format, const struct text_style *style)
{
    struct buffer *out = &session->output->buffer;
    CLEANUP(totals_free) struct totals totals = {0};
    struct facts facts = {recording, &totals, .symbols = session->symbols};
    count_contents(session, recording, format != FORMAT_CSV, &totals, &facts);
    if (format == FORMAT_JSON)
        put_json(out, &facts);
    else if (format == FORMAT_CSV)
        put_csv(out, &facts);
    else
        put_plain(out, &facts, style->width);
    vec_free(&facts.files);
    /* The text has just shown the warnings; only damage is worth saying twice. */
    session_close(session, recording, format == FORMAT_TEXT ? SEVERITY_DAMAGE : SEVERITY_WARNING);
}

static bool run_info(struct session *session)
{
    static const char *const formats[] = {"text", "json", "csv", NULL};
    unsigned format = FORMAT_TEXT;
    struct text_style style = {0};
    if (!settings_choice(session->settings, "format", formats, &format, &session->error) ||
        !destination_style(&session->destination, session->settings, &style, &session->error))
        return session_fail(session, NULL);
    if (format == FORMAT_CSV)
        put_text(&session->output->buffer, "file,format,complete,samples,branches,mispredicts\n");
    bool first = true;
    vec_each (path, &session->arguments->files) {
        struct recording *recording = session_open_at(session, *path, PACE_BATCHES);
        if (!recording)
            continue;
        put_text(&session->output->buffer, first || format != FORMAT_TEXT ? "" : "\n");
        first = false;
        describe_recording(session, recording, format, &style);
    }
    return true;
}

const struct command info_command = {
    .name = "info",
    .usage = "[OPTION...] [FILE...]",
    .summary = "Say what a recording is, what it holds, what was lost, and which views apply",
    .options = options,
    .takes = TAKES_SYMBOLS,
    .run = run_info,
};

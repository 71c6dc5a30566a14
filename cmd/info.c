#include "base/escape.h"
#include "cmd/messages.h"
#include "cmd/session.h"
#include "render/json_sink.h"
#include "render/shorten.h"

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

struct facts {
    const struct recording *recording;
    const struct totals *totals;
    struct event_totals total;
};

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
    vec_each (note, &recording->notes.list) {
        put_note(&sheet.value, note);
        put_line(&sheet, severities[note->kind->severity]);
    }
    buffer_free(&sheet.value);
}

static void describe_recording(struct session *session, struct recording *recording,
                               enum format format, const struct text_style *style)
{
    struct buffer *out = &session->output->buffer;
    struct query *query = session_query(session);
    query_count_kinds(query, KINDS(KIND_EVENT) | KINDS(KIND_GAP));
    query_run(query, session_scan(session, recording));
    struct facts facts = {recording, query_totals(query), totals_sum(query_totals(query))};
    if (format == FORMAT_JSON)
        put_json(out, &facts);
    else if (format == FORMAT_CSV)
        put_csv(out, &facts);
    else
        put_plain(out, &facts, style->width);
    query_free(query);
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
        struct recording *recording = session_open(session, *path);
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

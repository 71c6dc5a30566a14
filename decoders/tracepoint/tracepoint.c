/* Tracepoint samples in a perf.data, decoded by the formats that the file itself carries. */
#include <linux/perf_event.h>

#include "decoders/tracepoint/library.h"
#include "decoders/tracepoint/print.h"
#include "model/decoder.h"

struct tracepoint_claim {
    struct claim claim;
    const struct tracepoint_format *format; /* NULL if the file lacks it */
    const struct kernel_strings *strings;
};

struct payload {
    const struct tracepoint_claim *claim;
    struct span raw;
};

static const struct note_kind no_format = {
    "tracepoint_no_format", SEVERITY_WARNING,
    "tracepoints whose format is not in the file, so their data stays as bytes", NULL};
static const struct note_kind damaged = {"tracepoint_formats_damaged", SEVERITY_DAMAGE,
                                         "the tracing data is cut or corrupt", NULL};
static const struct note_kind unreadable = {
    "tracepoint_unreadable_fields", SEVERITY_WARNING,
    "tracepoint fields left out whose declaration is not understood", NULL};
static const struct note_kind too_short = {
    "tracepoint_short_data", SEVERITY_DAMAGE,
    "tracepoint samples with fields left out that lie beyond their data", NULL};

static void describe(const void *data, struct field_sink *sink)
{
    const struct payload *payload = data;
    format_describe(payload->claim->format, payload->raw, sink);
}

static bool print(const void *data, const struct print_sink *sink)
{
    const struct payload *payload = data;
    const struct tracepoint_claim *claim = payload->claim;
    return claim->format->print &&
           print_format_apply(claim->format->print, payload->raw, claim->strings, sink);
}

static bool decode(const struct claim *claim, struct span raw, u64 offset, struct sample *sample,
                   struct payload_space *space, struct notes *notes)
{
    const struct tracepoint_claim *self = CONTAINER_OF(claim, struct tracepoint_claim, claim);
    sample->source = "tracepoint";
    sample->has |= HAS_TRACEPOINT;
    if (!raw.size || !self->format)
        return true;
    if (!format_fits(self->format, raw))
        note(notes, &too_short, 1, offset);
    struct payload *payload = (void *)space->bytes;
    *payload = (struct payload){self, raw};
    sample->payload = (struct details){"tracepoint", describe, payload, print};
    sample->has |= HAS_PAYLOAD;
    return true;
}

static void release(struct claim *claim)
{
    free(CONTAINER_OF(claim, struct tracepoint_claim, claim));
}

static bool name_event(struct recording *recording, const struct pmu_event *event,
                       struct buffer *name)
{
    if (event->type != PERF_TYPE_TRACEPOINT)
        return false;
    const struct format_file *file =
        library_file(library_of(recording, event->tracing_data), event->config);
    if (file)
        put_format(name, "%.*s:%.*s", (int)file->system.size, file->system.data,
                   (int)file->name.size, file->name.data);
    return file;
}

static bool claim_event(struct recording *recording, const struct open_request *request,
                        const struct pmu_event *event, struct span first_raw, struct claim **claim,
                        UNUSED struct error *error)
{
    if (event->type != PERF_TYPE_TRACEPOINT)
        return true;
    struct tracepoint_claim *self = NEW(struct tracepoint_claim);
    self->claim = (struct claim){decode, release};
    *claim = &self->claim;
    recording->offers |= HAS_TRACEPOINT | HAS_PAYLOAD;
    if (!first_raw.size)
        return true;

    const char *name = recording->catalog->events.items[event->event];
    struct library *library = library_of(recording, event->tracing_data);
    const struct format_file *file = library_file(library, event->config);
    if (!file) {
        if (library->files.is_damaged)
            note(&recording->notes, &damaged, 0, NO_OFFSET);
        note_detail(&recording->notes, &no_format, 1, NO_OFFSET, "%s", name);
        return true;
    }
    self->strings = &library->files.strings;
    self->format = library_format(library, file, settings_get(request->settings, "common-fields"));
    if (self->format->unreadable_fields)
        note_detail(&recording->notes, &unreadable, self->format->unreadable_fields, NO_OFFSET,
                    "%s", name);
    return true;
}

static const struct option_spec options[] = {
    {"common-fields", NULL, "also decode the common_* fields that every tracepoint has"},
    {0},
};

const struct decoder tracepoint_decoder = {
    .name = "tracepoint",
    .summary = "tracepoints in a perf.data",
    .options = options,
    .name_event = name_event,
    .claim = claim_event,
};

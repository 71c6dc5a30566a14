/* Last branch records as raw MSR values in text, and the --lbr flag on a perf.data. */
#include <elf.h>
#include <linux/perf_event.h>

#include "decoders/lbr/stack.h"
#include "model/decoder.h"

#define SAMPLE_HAS (HAS_EVENT | HAS_BRANCHES | HAS_PAYLOAD)

enum {
    PROBED_BYTES = 16 << 10,
    SNAPSHOTS_PER_CHUNK = 256,
};

struct lbr_source {
    struct source source;
    u32 event;
    struct lbr_layout layout;
    struct readings readings;
};

struct payload {
    const struct lbr_layout *layout;
    const struct lbr_stack *stack;
    size_t line;
};

static enum likelihood probe(const struct input *input)
{
    struct span head = input->content.bytes;
    head.size = MIN(head.size, (size_t)PROBED_BYTES);
    struct readings readings;
    struct notes ignored = {0};
    readings_parse(&readings, head, &ignored);
    size_t known = 0;
    vec_each (reading, &readings.all)
        known += is_usual_slot_register(reading->msr);
    size_t others = readings.all.count - known + readings.unreadable_lines;
    readings_free(&readings);
    notes_free(&ignored);
    return known > others ? THIS_FORMAT : known ? POSSIBLY_THIS_FORMAT : NOT_THIS_FORMAT;
}

static void describe(const void *data, struct field_sink *sink)
{
    const struct payload *payload = data;
    field_number(sink, "line", payload->line);
    field_text(sink, "format", lbr_format_name(payload->layout->format));
    if (payload->stack->has_top)
        field_number(sink, "tos", payload->stack->top);
}

static bool read_snapshot(const struct lbr_source *self, size_t index, struct lbr_stack *stack,
                          struct notes *notes)
{
    const struct snapshot *snapshot = &self->readings.snapshots.items[index];
    return lbr_read_stack(stack, &self->layout, self->readings.all.items + snapshot->first,
                          snapshot->count, notes);
}

static void decode(struct source *source, size_t chunk, struct sink *sink)
{
    const struct lbr_source *self = CONTAINER_OF(source, struct lbr_source, source);
    size_t end = MIN((chunk + 1) * SNAPSHOTS_PER_CHUNK, self->readings.snapshots.count);
    struct notes already_reported = {0};
    for (size_t i = chunk * SNAPSHOTS_PER_CHUNK; i < end; i++) {
        const struct snapshot *snapshot = &self->readings.snapshots.items[i];
        struct lbr_stack stack;
        if (!read_snapshot(self, i, &stack, &already_reported))
            continue;
        struct payload payload = {&self->layout, &stack,
                                  self->readings.all.items[snapshot->first].line};
        deliver(sink, &(struct sample){.kind = KIND_SAMPLE,
                                       .has = SAMPLE_HAS | (snapshot->cpu < 0 ? 0 : HAS_CPU),
                                       .event = self->event,
                                       .cpu = snapshot->cpu,
                                       .moment = i,
                                       .source = "lbr",
                                       .branches = stack.stack,
                                       .payload = {"lbr", describe, &payload}});
    }
    notes_free(&already_reported);
}

static u64 first_moment(UNUSED const struct source *source, size_t chunk)
{
    return chunk * SNAPSHOTS_PER_CHUNK;
}

static void close_source(struct source *source)
{
    struct lbr_source *self = CONTAINER_OF(source, struct lbr_source, source);
    readings_free(&self->readings);
    free(self);
}

/* In order and on one thread, so that each note names the first line that it concerns. */
static void check_snapshots(const struct lbr_source *self, struct recording *recording)
{
    for (size_t i = 0; i < self->readings.snapshots.count; i++) {
        struct lbr_stack stack;
        read_snapshot(self, i, &stack, &recording->notes);
        recording->offers |= self->readings.snapshots.items[i].cpu < 0 ? 0 : HAS_CPU;
    }
}

static bool open_text(struct recording *recording, const struct open_request *request,
                      struct error *error)
{
    struct lbr_source *self = NEW(struct lbr_source);
    self->source =
        (struct source){.decode = decode, .first_moment = first_moment, .close = close_source};
    vec_push(&recording->sources, &self->source);
    readings_parse(&self->readings, recording->input.content.bytes, &recording->notes);
    if (!self->readings.all.count)
        return fail(error, "no line is an MSR and its value in hex, such as '0x680 0x401136'");
    if (!lbr_choose_layout(&self->layout, settings_get(request->settings, "lbr-layout"),
                           &self->readings, error) ||
        !recording_add_event(recording, "lbr", NULL, &self->event, error))
        return false;

    AUTO_BUFFER layout = {0};
    put_lbr_layout(&layout, &self->layout);
    fact_text(recording, "lbr_layout", "%s", buffer_text(&layout));
    recording->machine = EM_X86_64;
    recording->offers = SAMPLE_HAS;
    check_snapshots(self, recording);
    self->source.chunk_count =
        (self->readings.snapshots.count + SNAPSHOTS_PER_CHUNK - 1) / SNAPSHOTS_PER_CHUNK;
    return true;
}

static bool keep_sample(UNUSED const struct claim *claim, UNUSED struct span raw, UNUSED u64 offset,
                        UNUSED struct sample *sample, UNUSED struct payload_space *space,
                        UNUSED struct notes *notes)
{
    return true;
}

static void release(struct claim *claim)
{
    free(claim);
}

/* The kernel has decoded these stacks already: the flag only selects the events that have one. */
static bool claim_event(UNUSED struct recording *recording, const struct open_request *request,
                        const struct pmu_event *event, UNUSED struct span first_raw,
                        struct claim **claim, UNUSED struct error *error)
{
    if (request->selected && request->selected->claim == claim_event &&
        event->sample_type & PERF_SAMPLE_BRANCH_STACK) {
        *claim = NEW(struct claim);
        **claim = (struct claim){keep_sample, release};
    }
    return true;
}

static const struct option_spec options[] = {
    {"lbr-layout", "LAYOUT",
     "a processor's name, or nr=32,from=0x680,to=0x6c0,info=0xdc0,format=5"},
    {0},
};

const struct decoder lbr_decoder = {
    .name = "lbr",
    .summary = "LBR registers as text",
    .options = options,
    .probe = probe,
    .open = open_text,
    .claim = claim_event,
};

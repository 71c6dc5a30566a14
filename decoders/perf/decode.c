/* The second pass: one chunk's records become samples. */
#include "decoders/perf/clock.h"
#include "decoders/perf/framing.h"
#include "decoders/perf/sample.h"
#include "decoders/perf/sideband.h"

static const struct note_kind unknown_events = {
    "unknown_events", SEVERITY_DAMAGE,
    "samples of an event that the file does not describe, skipped", NULL};

static const struct note_kind missing_frames = {
    "missing_deferred_frames", SEVERITY_WARNING,
    "call chains whose deferred user frames are not in the file", NULL};
static const struct note_kind aux_samples = {
    "undecoded_aux_samples", SEVERITY_WARNING,
    "bytes of hardware trace inside samples (--aux-sample), not decoded", NULL};

static const struct note_kind misfits[] = {
    [SAMPLE_LACKS_FIELDS] = {"short_samples", SEVERITY_WARNING,
                             "samples that end before all the fields that their event promises",
                             "the fields that are there were read"},
    [SAMPLE_IS_CUT] = {"malformed_samples", SEVERITY_DAMAGE,
                       "samples with a field that runs past their end",
                       "the fields before it were read"},
    [SAMPLE_HAS_NEW_REGISTERS] =
        {"unknown_registers", SEVERITY_WARNING,
         "samples with registers in a layout that this version does not know",
         "the fields before them were read"},
};

struct chunk_decoder {
    const struct perf_data *perf;
    struct sink *sink;
    u64 clock;
    struct payload_space space;
    struct parsed_sample parsed;
};

static void decode_sample(struct chunk_decoder *decoder, const struct record *record)
{
    const struct perf_data *perf = decoder->perf;
    struct sink *sink = decoder->sink;
    struct parsed_sample *parsed = &decoder->parsed;
    struct sample *sample = &parsed->sample;
    const struct perf_event *event = event_of_sample(perf, record->body);
    if (UNLIKELY(!event)) {
        note(&sink->notes, &unknown_events, 1, record->offset);
        return;
    }
    enum sample_fit fit = parse_sample(perf, event, record, parsed);
    sample->moment = clock_tick(perf, &decoder->clock, sample->has & HAS_TIME, sample->time);
    if (event->is_hidden)
        return;
    if (UNLIKELY(fit != SAMPLE_FITS))
        note(&sink->notes, &misfits[fit], 1, record->offset);
    if (UNLIKELY(parsed->fields.lacks_deferred_frames))
        note(&sink->notes, &missing_frames, 1, record->offset);
    if (UNLIKELY((parsed->fields.present & SAMPLE_AUX) && parsed->fields.aux.size))
        note(&sink->notes, &aux_samples, parsed->fields.aux.size, record->offset);
    if (event->claim) {
        if (!event->claim->decode(event->claim, parsed->fields.raw, record->offset, sample,
                                  &decoder->space, &sink->notes))
            return;
        parsed->fields.raw_is_claimed = sample->has & HAS_PAYLOAD;
    }
    deliver(sink, sample);
}

static void decode_sideband(struct chunk_decoder *decoder, const struct record *record)
{
    struct sideband sideband;
    struct sample *sample = &sideband.sample;
    if (!parse_sideband(decoder->perf, record, &sideband))
        return;
    sample->moment =
        clock_tick(decoder->perf, &decoder->clock, sample->has & HAS_TIME, sample->time);
    deliver(decoder->sink, sample);
}

void decode_chunk(struct source *source, size_t number, struct sink *sink)
{
    const struct perf_data *perf = CONTAINER_OF(source, struct perf_data, source);
    const struct perf_chunk *chunk = &perf->chunks.items[number];
    if (!(sink->kinds & KINDS_OF_SIDEBAND) &&
        !(chunk->has_samples && sink_wants(sink, KIND_SAMPLE)))
        return;
    /* Not zeroed: the scratch space is large, and seldom touched. */
    AUTO_FREE struct chunk_decoder *decoder = xreallocarray(NULL, 1, sizeof *decoder);
    decoder->perf = perf;
    decoder->sink = sink;
    decoder->clock = chunk->clock;
    decoder->parsed.sample = (struct sample){0};
    struct span bytes = {chunk->file->content.bytes.data, chunk->end};
    struct record record;
    for (size_t at = chunk->begin; next_record(perf, bytes, &at, &record) == FRAMED;) {
        if (LIKELY(record.type == RECORD_SAMPLE))
            decode_sample(decoder, &record);
        else if (record.type < KERNEL_RECORD_END)
            decode_sideband(decoder, &record);
    }
    mapped_release_behind(&chunk->file->content, chunk->begin, chunk->end);
}

/* The second pass: one chunk's records become samples. */
#include "decoders/perf/alike.h"
#include "decoders/perf/chunk.h"
#include "decoders/perf/clock.h"
#include "decoders/perf/counters.h"
#include "decoders/perf/deferred.h"
#include "decoders/perf/sample.h"
#include "decoders/perf/sideband.h"
#include "decoders/perf/switches.h"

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
    struct counters counters;
    VEC(struct increase) increases; /* of the sample in hand, but for its own event's */
    struct payload_space space;
    struct parsed_sample parsed;
};

/* The sample's own counter gives its period. As in perf, others that stood still are left out. */
static void read_counters(struct chunk_decoder *decoder, const struct perf_event *event,
                          const struct record *record)
{
    struct sample *sample = &decoder->parsed.sample;
    struct readings readings = readings_of(decoder->perf, event, record->body);
    decoder->increases.count = 0;
    while (readings.left) {
        struct increase increase = next_increase(&decoder->counters, decoder->perf, &readings,
                                                 &decoder->sink->notes, record->offset);
        if (increase.event == event) {
            sample->period = increase.amount;
            sample->has |= HAS_PERIOD;
        } else if (increase.amount && !increase.event->is_hidden) {
            vec_push(&decoder->increases, increase);
        }
    }
}

/* They share the sample's place and stack. What it says beyond that must be counted once. */
static void deliver_increases(struct chunk_decoder *decoder)
{
    struct sample *sample = &decoder->parsed.sample;
    u32 shared = HAS_EVENT | HAS_TIME | HAS_IP | HAS_EXACT_IP | HAS_PID | HAS_TID | HAS_CPU |
                 HAS_ADDRESS | HAS_CHAIN | HAS_USER_STATE |
                 (sample->branches.kind == STACK_CALLS ? HAS_BRANCHES : 0);
    sample->has = (sample->has & shared) | HAS_PERIOD | HAS_READING;
    vec_each (increase, &decoder->increases) {
        sample->event = increase->event->pmu.event;
        sample->period = increase->amount;
        deliver(decoder->sink, sample);
    }
}

static void decode_sample(struct chunk_decoder *decoder, const struct record *record,
                          struct open_chunk *records)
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
    if (UNLIKELY(event->reads_counters))
        read_counters(decoder, event, record);
    if (event->claim) {
        if (!event->claim->decode(event->claim, parsed->fields.raw, record->offset, sample,
                                  &decoder->space, &sink->notes))
            return;
        parsed->fields.raw_is_claimed = sample->has & HAS_PAYLOAD;
    }
    if (UNLIKELY(event->role) && !read_scheduling(perf, record, parsed, sink))
        return;
    deliver(sink, sample);
    if (UNLIKELY(event->reads_counters))
        deliver_increases(decoder);
    else if (has_simple_samples(perf, event) && fit == SAMPLE_FITS && !event->claim && !event->role)
        decode_alike(records, record->body, parsed, &decoder->clock, sink);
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
    OPEN_CHUNK records = chunk_open(perf, chunk);
    /* Not zeroed: the scratch space is large, and seldom touched. */
    AUTO_FREE struct chunk_decoder *decoder = xreallocarray(NULL, 1, sizeof *decoder);
    decoder->perf = perf;
    decoder->sink = sink;
    decoder->clock = chunk->clock;
    decoder->parsed.sample = (struct sample){0};
    decoder->increases = (__typeof__(decoder->increases)){0};
    decoder->parsed.nearby =
        perf->has_deferred_chains ? deferred_chains_of(records) : (struct deferred_chains){0};
    counters_start(&decoder->counters, perf, chunk);
    for (struct record record; chunk_next(&records, &record);) {
        if (LIKELY(record.type == RECORD_SAMPLE))
            decode_sample(decoder, &record, &records);
        else if (record.type < KERNEL_RECORD_END)
            decode_sideband(decoder, &record);
    }
    map_free(&decoder->parsed.nearby.frames);
    map_free(&decoder->counters.states);
    vec_free(&decoder->increases);
}

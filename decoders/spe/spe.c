/* Arm's Statistical Profiling Extension, from a perf.data's AUX data or from a bare buffer. */
#include <elf.h>

#include "decoders/spe/packet.h"
#include "decoders/spe/source.h"

enum {
    AUXTRACE_ARM_SPE = 4,
    CHUNK_SIZE = 256 << 10,
    LISTING_CHUNK_SIZE = 32 << 10, /* its text is some 15 times as long */
};

static const struct note_kind lost_note = {"spe_lost_data", SEVERITY_WARNING,
                                           "places where Arm SPE data was lost",
                                           "record with a larger AUX buffer, such as -m ,64M"};
static const struct note_kind no_time_note = {"spe_no_time", SEVERITY_INFO,
                                              "the Arm SPE records give no times"};

/* There is no magic number, so the user has to confirm it. */
static enum likelihood probe(const struct input *input)
{
    struct trace trace = {0};
    trace_from_file(&trace, &input->content);
    struct glimpse glimpse = glimpse_records(&trace, trace.runs.items, 0);
    trace_free(&trace);
    bool is_likely =
        glimpse.records && !glimpse.has_damage && (glimpse.packets & BIT(PACKET_OPERATION));
    return is_likely ? POSSIBLY_THIS_FORMAT : NOT_THIS_FORMAT;
}

static u64 first_moment(const struct source *source, size_t chunk)
{
    return CONTAINER_OF(source, struct spe_source, source)->chunks.list.items[chunk].first_moment;
}

static void close_source(struct source *source)
{
    struct spe_source *spe = CONTAINER_OF(source, struct spe_source, source);
    vec_free(&spe->chunks.list);
    trace_free(&spe->trace);
    spe_setup_free(&spe->setup);
    free(spe);
}

static struct spe_source *add_source(struct recording *recording,
                                     const struct open_request *request)
{
    struct spe_source *spe = NEW(struct spe_source);
    spe->source = (struct source){
        .decode = decode_records, .first_moment = first_moment, .close = close_source};
    spe->tasks = &recording->tasks;
    if (settings_get(request->settings, "packets"))
        spe->source.list = list_spe_packets;
    vec_push(&recording->sources, &spe->source);
    return spe;
}

/* The kinds of packet in the first records that can be found; 0 if there are none. */
static u32 first_packets(const struct trace *trace)
{
    vec_each (run, &trace->runs) {
        for (u64 from = run->start; from < run->end; from += GLIMPSE_SIZE / 2) {
            struct glimpse glimpse = glimpse_records(trace, run, from);
            if (glimpse.records)
                return glimpse.packets;
        }
    }
    return 0;
}

/* `aux` is NULL for a bare buffer. */
static void index_source(struct spe_source *spe, struct recording *recording,
                         const struct aux_data *aux, u32 packets)
{
    bool has_timestamps = packets & BIT(PACKET_TIMESTAMP);
    bool has_times = has_timestamps && tick_rate_is_known(&spe->setup.counter);
    bool has_contexts = packets & (BIT(PACKET_CONTEXT_EL1) | BIT(PACKET_CONTEXT_EL2));
    spe->moments = moments_for(aux, has_times);
    cut_between_records(spe, spe->source.list ? LISTING_CHUNK_SIZE : CHUNK_SIZE);
    trace_note_losses(&spe->trace, &lost_note, &recording->notes);
    if (packets && !has_times)
        note_detail(&recording->notes, &no_time_note, 0, NO_OFFSET, "%s",
                    !has_timestamps ? "they were recorded without ts_enable"
                    : aux           ? "the file does not say how to convert the counter"
                                    : "a raw buffer needs --spe-hz");
    fact_number(recording, "spe_bytes", spe->trace.size);
    fact_number(recording, "spe_streams", trace_stream_count(&spe->trace));
    if (!recording->machine)
        recording->machine = EM_AARCH64;
    recording->offers |= HAS_EVENT | HAS_IP | HAS_ADDRESS | HAS_MEMORY | HAS_BRANCHES |
                         HAS_DETAILS | HAS_PAYLOAD | (has_times ? HAS_TIME : 0) |
                         (aux            ? HAS_PID | HAS_TID
                          : has_contexts ? HAS_TID
                                         : 0);
    vec_each (run, &spe->trace.runs)
        recording->offers |= run->cpu >= 0 ? HAS_CPU : 0;
}

static bool open_raw(struct recording *recording, const struct open_request *request,
                     struct error *error)
{
    struct spe_source *spe = add_source(recording, request);
    if (!spe_setup_from_options(&spe->setup, recording, request->settings, error))
        return false;
    trace_from_file(&spe->trace, &recording->input.content);
    u32 packets = first_packets(&spe->trace);
    if (!packets)
        return fail(error, "offset 0x0: not an Arm SPE buffer: it has no whole record");
    index_source(spe, recording, NULL, packets);
    return true;
}

static bool open_aux(struct recording *recording, const struct open_request *request,
                     const struct aux_data *aux, struct error *error)
{
    struct spe_source *spe = add_source(recording, request);
    if (!spe_setup_from_aux(&spe->setup, recording, aux, request->settings, error))
        return false;
    trace_from_aux(&spe->trace, aux, NULL);
    index_source(spe, recording, aux, first_packets(&spe->trace));
    return true;
}

const struct decoder spe_decoder = {
    .name = "spe",
    .summary = "Arm SPE records",
    .options = spe_options,
    .probe = probe,
    .open = open_raw,
    .aux_type = AUXTRACE_ARM_SPE,
    .open_aux = open_aux,
};

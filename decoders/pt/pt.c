/* Intel Processor Trace, from a perf.data's AUX data or from a file of bare packets. */
#include <elf.h>

#include "decoders/pt/flow.h"
#include "decoders/pt/interpret.h"
#include "decoders/pt/listing.h"
#include "decoders/pt/snapshots.h"

enum {
    AUXTRACE_INTEL_PT = 1,
    CHUNK_SIZE = 256 << 10,
    LISTING_CHUNK_SIZE = 32 << 10, /* its text is some 20 times as long */
    PROBE_SIZE = 4 << 20,
    PROBE_PACKETS = 1024,
};

static const struct note_kind lost_note = {"pt_lost_data", SEVERITY_WARNING,
                                           "places where Intel PT data was lost",
                                           "record with a larger AUX buffer, such as -m ,64M"};
static const struct note_kind between_snapshots_note = {"pt_snapshot_gaps", SEVERITY_INFO,
                                                        "gaps between Intel PT snapshots"};
static const struct note_kind guessed_threads_note = {
    "pt_guessed_threads", SEVERITY_WARNING,
    "the Intel PT trace is per CPU and has no times, so its threads are guesses",
    "record with tsc, or with --per-thread"};
static const struct note_kind gap_share_note = {"pt_bytes_in_gaps", SEVERITY_WARNING,
                                                "Intel PT bytes that lie in gaps"};

/* Whether valid packets lead from the PSB at the scanner to a PSBEND. */
static bool has_whole_psb_group(struct scanner *scanner)
{
    struct packet packet = {PACKET_PAD};
    for (unsigned count = 0; count < PROBE_PACKETS && packet.kind != PACKET_PSBEND; count++)
        if (!scanner_next(scanner, &packet) || packet.kind == PACKET_BAD)
            return false;
    return packet.kind == PACKET_PSBEND;
}

/* A wrapped buffer starts anywhere, but a file of a known other kind may merely hold a trace. */
static enum likelihood probe(const struct input *input)
{
    struct span bytes = input->content.bytes;
    struct trace trace = {0};
    struct scanner scanner;
    trace_from_file(&trace, &input->content);
    scanner_start(&scanner, &trace, 0, MIN(bytes.size, (size_t)PROBE_SIZE));
    enum likelihood likelihood = NOT_THIS_FORMAT;
    if (!span_starts_with(bytes, ELFMAG) && scanner_sync(&scanner)) {
        size_t before = scanner_position(&scanner);
        bool wraps_perf_data = memmem(bytes.data, before, "PERFILE2", strlen("PERFILE2"));
        likelihood =
            has_whole_psb_group(&scanner) && !wraps_perf_data ? THIS_FORMAT : POSSIBLY_THIS_FORMAT;
    }
    trace_free(&trace);
    return likelihood;
}

static u64 first_moment(const struct source *source, size_t chunk)
{
    return CONTAINER_OF(source, struct pt_source, source)->chunks.list.items[chunk].first_moment;
}

static u32 stream_of(const struct source *source, size_t chunk)
{
    return CONTAINER_OF(source, struct pt_source, source)->chunks.list.items[chunk].run->stream;
}

static void note_gap_share(const struct pt_source *pt, u64 lost, struct notes *notes)
{
    u64 size = 0;
    vec_each (chunk, &pt->chunks.list)
        size += chunk->end - chunk->start;
    /* Rounded down, so that it never claims all. */
    u64 permille = (u64)((unsigned __int128)(size - lost) * 1000 / MAX(size, lost));
    note_share(notes, &gap_share_note, lost, size);
    note_detail(notes, &gap_share_note, 0, NO_OFFSET,
                "%" PRIu64 ".%" PRIu64 "%% of the trace was followed", permille / 10,
                permille % 10);
}

static void finish(struct source *source, struct sink *sink)
{
    struct pt_source *pt = CONTAINER_OF(source, struct pt_source, source);
    if (pt->flows && pt->flows[sink->worker])
        flow_deliver_counts(pt->flows[sink->worker], sink);
    /* The first worker to come takes all workers' sum. */
    u64 lost = atomic_exchange(&pt->gap_bytes, 0);
    if (lost)
        note_gap_share(pt, lost, &sink->notes);
}

static void close_source(struct source *source)
{
    struct pt_source *pt = CONTAINER_OF(source, struct pt_source, source);
    for (unsigned worker = 0; pt->flows && worker < pt->jobs; worker++)
        if (pt->flows[worker])
            flow_free(pt->flows[worker]);
    free(pt->flows);
    vec_free(&pt->chunks.list);
    trace_free(&pt->trace);
    free(pt);
}

static struct pt_source *add_source(struct recording *recording, const struct open_request *request,
                                    const struct pt_setup *setup)
{
    struct pt_source *pt = NEW(struct pt_source);
    *pt = (struct pt_source){
        .source = {.decode = interpret_chunk,
                   .finish = finish,
                   .first_moment = first_moment,
                   .stream = stream_of,
                   .close = close_source},
        .setup = *setup,
        .tasks = &recording->tasks,
        .trace.errata = setup->errata,
        .catalog = recording->catalog,
        .code = request->code,
        .jobs = request->jobs,
    };
    if (settings_get(request->settings, "packets"))
        pt->source.list = list_packets;
    if (setup->has_flow && request->code.read)
        pt->flows = xcalloc(request->jobs, sizeof *pt->flows);
    vec_push(&recording->sources, &pt->source);
    return pt;
}

/* Once the trace and its moments are known. */
static void index_source(struct pt_source *pt, struct recording *recording)
{
    cut_into_chunks(pt, pt->source.list ? LISTING_CHUNK_SIZE : CHUNK_SIZE, &recording->notes);
    trace_note_losses(&pt->trace, pt->setup.snapshots ? &between_snapshots_note : &lost_note,
                      &recording->notes);
    vec_each (run, &pt->trace.runs)
        if (threads_are_guessed(run, pt->moments))
            note(&recording->notes, &guessed_threads_note, 0, NO_OFFSET);
    fact_number(recording, "pt_bytes", pt->trace.size);
    fact_number(recording, "pt_streams", trace_stream_count(&pt->trace));

    if (!recording->machine)
        recording->machine = EM_X86_64;
    recording->offers |= HAS_TRACE | (pt->setup.has_event_trace ? HAS_TRACE_EVENT : 0) |
                         (pt->flows ? HAS_BRANCHES | HAS_TRANSFERS : 0) |
                         (timing_gives_nanoseconds(&pt->setup.timing) ? HAS_TIME : 0);
}

static bool open_raw(struct recording *recording, const struct open_request *request,
                     struct error *error)
{
    struct pt_setup setup;
    if (!setup_from_options(&setup, recording, request->settings, error))
        return false;
    struct pt_source *pt = add_source(recording, request, &setup);
    pt->moments = moments_for(NULL, timing_gives_nanoseconds(&setup.timing));
    recording->tasks.is_bare_guest = true;
    trace_from_file(&pt->trace, &recording->input.content);
    index_source(pt, recording);
    return pt->chunks.list.count ||
           fail(error, "offset 0x0: not an Intel PT trace: it has no PSB packet to start at");
}

static bool open_aux(struct recording *recording, const struct open_request *request,
                     const struct aux_data *aux, struct error *error)
{
    struct pt_setup setup;
    if (!setup_from_aux(&setup, recording, aux, request->settings, error))
        return false;
    struct pt_source *pt = add_source(recording, request, &setup);
    pt->moments = moments_for(aux, timing_gives_nanoseconds(&setup.timing));
    trace_from_aux(&pt->trace, aux, setup.snapshots ? snapshot_overlap : NULL);
    index_source(pt, recording);
    return true;
}

const struct decoder pt_decoder = {
    .name = "pt",
    .summary = "an Intel PT trace",
    .options = pt_options,
    .probe = probe,
    .open = open_raw,
    .aux_type = AUXTRACE_INTEL_PT,
    .open_aux = open_aux,
};

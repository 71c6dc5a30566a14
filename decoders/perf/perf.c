/* Opening a perf.data, and the hand-over of payloads to other decoders. */
#include "decoders/perf/counters.h"
#include "decoders/perf/deferred.h"
#include "decoders/perf/files.h"
#include "decoders/perf/rounds.h"
#include "decoders/perf/sample.h"
#include "decoders/perf/sideband.h"
#include "decoders/perf/switches.h"

static const struct note_kind undecoded_trace = {
    "undecoded_trace", SEVERITY_WARNING, "bytes of hardware trace that bsdecode cannot decode",
    NULL};

static bool offer_event(struct perf_data *perf, const struct open_request *request,
                        struct perf_event *event, struct error *error)
{
    bool selective = request->selected && !request->selected->is_container;
    for (const struct decoder *const *each = request->decoders; *each && !event->claim; each++) {
        if (!(*each)->claim || (selective && *each != request->selected))
            continue;
        if (!(*each)->claim(perf->recording, request, &event->pmu, event->first_raw, &event->claim,
                            error))
            return false;
    }
    event->is_hidden = selective && !event->claim;
    if (!event->is_hidden)
        perf->recording->offers |= offers_of(event);
    return true;
}

static const struct decoder *aux_decoder(const struct perf_data *perf,
                                         const struct open_request *request)
{
    for (const struct decoder *const *each = request->decoders; *each; each++)
        if ((*each)->open_aux && (*each)->aux_type == perf->aux.type)
            return *each;
    return NULL;
}

static bool offer_trace(struct perf_data *perf, const struct open_request *request,
                        const struct decoder *decoder, struct error *error)
{
    perf->aux_events = xcalloc(perf->events.count, sizeof *perf->aux_events);
    for (size_t i = 0; i < perf->events.count; i++)
        perf->aux_events[i] = perf->events.items[i].pmu;
    struct aux_data *aux = &perf->aux;
    aux->events = perf->aux_events;
    aux->event_count = perf->events.count;
    aux->buffers = perf->aux_buffers.items;
    aux->buffer_count = perf->aux_buffers.count;
    aux->losses = perf->aux_losses.items;
    aux->loss_count = perf->aux_losses.count;
    aux->timed = perf->timed;
    return decoder->open_aux(perf->recording, request, aux, error);
}

static bool offer_payloads(struct perf_data *perf, const struct open_request *request,
                           struct error *error)
{
    const struct decoder *selected = request->selected, *tracer = aux_decoder(perf, request);
    bool found = !selected || selected->is_container;
    if (tracer && (found || tracer == selected)) {
        if (!offer_trace(perf, request, tracer, error))
            return false;
        found = true;
    } else if (found) {
        vec_each (buffer, &perf->aux_buffers)
            note_detail(&perf->recording->notes, &undecoded_trace, buffer->bytes.size, NO_OFFSET,
                        "AUX type %" PRIu32, perf->aux.type);
    }
    vec_each (event, &perf->events) {
        if (!offer_event(perf, request, event, error))
            return false;
        found |= !event->is_hidden;
    }
    return found || fail(error, "--%s asks for %s, and this perf.data has none", selected->name,
                         selected->summary);
}

static u64 first_moment(const struct source *source, size_t chunk)
{
    return CONTAINER_OF(source, const struct perf_data, source)->chunks.items[chunk].first_moment;
}

/* If the clock is 0, the result bounds nothing. */
static u64 last_moment(const struct source *source, size_t chunk)
{
    return clock_after(CONTAINER_OF(source, const struct perf_data, source), chunk) - 1;
}

static void close_perf(struct source *source)
{
    struct perf_data *perf = CONTAINER_OF(source, struct perf_data, source);
    /* First, since a thread of theirs may still be reading the rest. */
    vec_each (file, &perf->files)
        pieces_free((*file)->pieces);
    vec_each (event, &perf->events)
        if (event->claim && event->claim->release)
            event->claim->release(event->claim);
    rounds_free(perf->rounds);
    builds_free(perf->builds);
    spool_close(&perf->trace_spool);
    mapped_close(&perf->traces);
    buffer_free(&perf->joined);
    map_free(&perf->counter_values);
    vec_each (file, &perf->files) {
        /* The main file is the recording's. */
        if ((*file)->label)
            mapped_close(&(*file)->content);
        free(*file);
    }
    vec_each (entry, &perf->pmu_caps)
        vec_free(&entry->caps);
    map_each (entry, &perf->stored_files)
        vec_free(&entry->value.symbols);
    map_free(&perf->stored_files);
    vec_free(&perf->facts);
    vec_free(&perf->dumps);
    vec_free(&perf->events);
    vec_free(&perf->files);
    vec_free(&perf->chunks);
    vec_free(&perf->counter_starts);
    vec_free(&perf->pmu_caps);
    vec_free(&perf->build_ids);
    vec_free(&perf->aux_buffers);
    vec_free(&perf->aux_losses);
    hashmap_free(&perf->event_by_id);
    map_free(&perf->distant_chains.frames);
    hashmap_free(&perf->names_by_config);
    hashmap_free(&perf->pmu_names);
    hashmap_free(&perf->caps_by_pmu);
    pool_free(&perf->strings);
    catalog_free(perf->mapped);
    free(perf->kcore_directory);
    free(perf->aux_events);
    free(perf);
}

/* Makes the chunks that have been settled fit for decoding. */
static bool offer_chunks(struct perf_data *perf, struct error *error)
{
    struct source *source = &perf->source;
    struct recording *recording = perf->recording;
    size_t count = settled_chunks(perf);
    bool is_last = !is_arriving(perf);
    if (!settle_mappings(perf, error))
        return false;
    if (is_last)
        finish_mappings(perf);
    if (is_last ? !tasks_seal(&recording->tasks, error)
                : !tasks_settle(&recording->tasks, clock_after(perf, count - 1), error))
        return false;
    index_counters(perf, source->chunk_count, count);
    if (is_last)
        index_deferred_chains(perf);
    if (is_last)
        report_losses(perf);
    source->chunk_count = count;
    source->horizon = is_last ? UINT64_MAX : rounds_horizon(perf);
    recording->arriving = is_last ? NULL : source;
    perf->has_begun = true;
    return true;
}

static bool advance(struct source *source, const char *whole_because, struct error *error)
{
    struct perf_data *perf = CONTAINER_OF(source, struct perf_data, source);
    return rounds_advance(perf, whole_because, error) && offer_chunks(perf, error);
}

static bool open_perf(struct recording *recording, const struct open_request *request,
                      struct error *error)
{
    struct perf_data *perf = NEW(struct perf_data);
    perf->source = (struct source){.decode = decode_chunk,
                                   .first_moment = first_moment,
                                   .last_moment = last_moment,
                                   .find_losses = find_losses,
                                   .advance = advance,
                                   .close = close_perf};
    perf->recording = recording;
    perf->jobs = request->jobs;
    perf->code = request->code;
    perf->wants_symbols = !settings_get(request->settings, "no-symbols");
    perf->first_sample = UINT64_MAX;
    perf->decoders = request->decoders;
    perf->mapped = catalog_new();
    perf->mapped->parts_inodes = true;
    hashmap_init(&perf->event_by_id, 1, 1);
    hashmap_init(&perf->names_by_config, 1, 1);
    hashmap_init(&perf->pmu_names, 1, 1);
    hashmap_init(&perf->caps_by_pmu, 1, 1);
    vec_push(&recording->sources, &perf->source);
    if (!read_files(perf, request, error) || !finish_events(perf, error))
        return false;
    choose_counters(perf);
    if (!offer_chunks(perf, error))
        return false;
    return find_scheduling(perf, error) && offer_payloads(perf, request, error);
}

const struct decoder perf_decoder = {
    .name = "perf",
    .summary = "perf.data, as a file, a pipe or a directory",
    .is_container = true,
    .reads_feeds = true,
    .probe = probe_perf,
    .open = open_perf,
};

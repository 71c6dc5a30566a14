/* Opening a perf.data: its files, and the hand-over of payloads to other decoders. */
#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "decoders/perf/counters.h"
#include "decoders/perf/deferred.h"
#include "decoders/perf/sample.h"
#include "decoders/perf/sideband.h"
#include "decoders/perf/switches.h"

static const struct note_kind undecoded_trace = {
    "undecoded_trace", SEVERITY_WARNING, "bytes of hardware trace that bsdecode cannot decode",
    NULL};
static const struct note_kind unreadable_part = {
    "unreadable_parts", SEVERITY_DAMAGE, "files of the directory that cannot be read", NULL};
static const struct note_kind lone_header = {
    "lone_header", SEVERITY_DAMAGE, "this is only the header of a perf record --threads directory",
    "name the directory, with its data.N files in it"};

static bool map_member(const char *directory, const char *name, struct mapped *content,
                       struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
    int fd = open_regular_file(path);
    if (fd < 0)
        return fail(error, "%s: %s", name, strerror(errno));
    bool done = mapped_from_fd(content, fd, error);
    close(fd);
    return done;
}

static enum likelihood probe(const struct input *input)
{
    struct mapped header = {input->content.bytes};
    if (input->is_directory && !map_member(input->path, "data", &header, &(struct error){0}))
        return NOT_THIS_FORMAT;
    bool matches = has_perf_magic(header.bytes);
    mapped_close(&header);
    return matches ? THIS_FORMAT : NOT_THIS_FORMAT;
}

static int is_data_file(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return !strncmp(name, "data.", 5) && name[5] && !name[5 + strspn(name + 5, "0123456789")];
}

/* perf record --threads writes a file of bare records for each of its threads. */
static bool index_directory(struct perf_data *perf, const char *directory, struct error *error)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(directory, &entries, is_data_file, versionsort);
    if (count < 0)
        return fail(error, "%s", strerror(errno));
    bool done = true;
    for (int i = 0; i < count; i++) {
        struct mapped content;
        if (done && map_member(directory, entries[i]->d_name, &content, error))
            done = index_records(perf, perf_add_file(perf, content, entries[i]->d_name), 0,
                                 content.bytes.size, error);
        else if (done)
            note_detail(&perf->recording->notes, &unreadable_part, 1, NO_OFFSET, "%s",
                        error->message);
        free(entries[i]);
    }
    return done;
}

static char *find_kcore_directory(const char *directory)
{
    struct stat status;
    char *path = xasprintf("%s/kcore_dir", directory);
    if (!stat(path, &status) && S_ISDIR(status.st_mode))
        return path;
    free(path);
    return NULL;
}

static bool read_files(struct perf_data *perf, struct error *error)
{
    struct recording *recording = perf->recording;
    struct input *input = &recording->input;
    if (input->is_directory) {
        if (!map_member(input->path, "data", &input->content, error))
            return false;
        perf->kcore_directory = find_kcore_directory(input->path);
    }
    size_t begin, end;
    if (!read_header(perf, input->content.bytes, &begin, &end, error))
        return false;
    recording->big_endian = perf->big_endian;
    fact_text(recording, "layout",
              input->is_directory ? "directory"
              : perf->is_pipe     ? "pipe"
                                  : "file");
    fact_text(recording, "byte_order", perf->big_endian ? "big-endian" : "little-endian");
    if (!index_records(perf, perf_add_file(perf, input->content, NULL), begin, end, error))
        return false;
    if (input->is_directory)
        return index_directory(perf, input->path, error);
    if (perf->is_directory && !perf->chunks.count)
        note(&recording->notes, &lone_header, 0, NO_OFFSET);
    return true;
}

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

/* The clock stands just after the latest time so far. If it is 0, the result bounds nothing. */
static u64 last_moment(const struct source *source, size_t chunk)
{
    const struct perf_data *perf = CONTAINER_OF(source, const struct perf_data, source);
    return (chunk + 1 < perf->chunks.count ? perf->chunks.items[chunk + 1].clock : perf->clock) - 1;
}

static void close_perf(struct source *source)
{
    struct perf_data *perf = CONTAINER_OF(source, struct perf_data, source);
    vec_each (event, &perf->events)
        if (event->claim && event->claim->release)
            event->claim->release(event->claim);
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

static bool open_perf(struct recording *recording, const struct open_request *request,
                      struct error *error)
{
    struct perf_data *perf = NEW(struct perf_data);
    perf->source = (struct source){.decode = decode_chunk,
                                   .first_moment = first_moment,
                                   .last_moment = last_moment,
                                   .find_losses = find_losses,
                                   .close = close_perf};
    perf->recording = recording;
    perf->jobs = request->jobs;
    perf->decoders = request->decoders;
    perf->mapped = catalog_new();
    perf->mapped->parts_inodes = true;
    hashmap_init(&perf->event_by_id, 1, 1);
    hashmap_init(&perf->names_by_config, 1, 1);
    hashmap_init(&perf->pmu_names, 1, 1);
    hashmap_init(&perf->caps_by_pmu, 1, 1);
    vec_push(&recording->sources, &perf->source);
    if (!read_files(perf, error) || !finish_events(perf, error) ||
        !finish_mappings(perf, request, error) || !tasks_seal(&recording->tasks, error))
        return false;
    perf->source.chunk_count = perf->chunks.count;
    index_counters(perf);
    index_deferred_chains(perf);
    report_losses(perf);
    return find_scheduling(perf, error) && offer_payloads(perf, request, error);
}

const struct decoder perf_decoder = {
    .name = "perf",
    .summary = "perf.data, as a file, a pipe or a directory",
    .is_container = true,
    .probe = probe,
    .open = open_perf,
};

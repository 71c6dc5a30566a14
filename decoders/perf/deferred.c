#include "decoders/perf/deferred.h"

#include "base/workers.h"
#include "decoders/perf/framing.h"
#include "decoders/perf/sample.h"
#include "decoders/perf/sideband.h"

struct deferred_chains deferred_chains_of(const struct perf_data *perf,
                                          const struct perf_chunk *chunk)
{
    struct deferred_chains chains = {0};
    struct span bytes = {chunk->file->content.bytes.data, chunk->end};
    struct record record;
    struct sideband sideband;
    for (size_t at = chunk->begin; next_record(perf, bytes, &at, &record) == FRAMED;) {
        if (record.type != RECORD_CALLCHAIN_DEFERRED || !parse_sideband(perf, &record, &sideband))
            continue;
        struct cursor body = perf_cursor(perf, sideband.record.body);
        struct deferred_key key = {(u32)sideband.sample.tid, cursor_u64(&body)};
        u64 count = cursor_u64(&body);
        struct span frames = cursor_array(&body, count, 8);
        if (!body.overrun)
            *map_put(&chains.frames, key) = frames;
    }
    return chains;
}

struct search {
    struct perf_data *perf;
    struct deferred_chains *found; /* by the pipeline's slot */
    struct deferred_chains wanted; /* keys alone */
};

static void find_wanted(void *context, UNUSED unsigned worker, size_t index, size_t slot)
{
    const struct search *search = context;
    const struct perf_data *perf = search->perf;
    const struct perf_chunk *chunk = &perf->chunks.items[index];
    AUTO_FREE struct parsed_sample *parsed = xreallocarray(NULL, 1, sizeof *parsed);
    parsed->sample = (struct sample){0};
    parsed->nearby = deferred_chains_of(perf, chunk);
    struct span bytes = {chunk->file->content.bytes.data, chunk->end};
    struct record record;
    for (size_t at = chunk->begin; next_record(perf, bytes, &at, &record) == FRAMED;) {
        const struct perf_event *event =
            record.type == RECORD_SAMPLE ? event_of_sample(perf, record.body) : NULL;
        if (!event)
            continue;
        parse_sample(perf, event, &record, parsed);
        if (parsed->fields.lacks_deferred_frames)
            map_put(&search->found[slot].frames, parsed->fields.deferred);
    }
    map_free(&parsed->nearby.frames);
    mapped_release_behind(&chunk->file->content, chunk->begin, chunk->end);
}

static bool keep_wanted(void *context, UNUSED size_t index, size_t slot)
{
    struct search *search = context;
    map_each (entry, &search->found[slot].frames)
        map_put(&search->wanted.frames, entry->key);
    map_free(&search->found[slot].frames);
    return true;
}

static void find_records(void *context, UNUSED unsigned worker, size_t index, size_t slot)
{
    const struct search *search = context;
    const struct perf_chunk *chunk = &search->perf->chunks.items[index];
    search->found[slot] = deferred_chains_of(search->perf, chunk);
    mapped_release_behind(&chunk->file->content, chunk->begin, chunk->end);
}

static bool keep_records(void *context, UNUSED size_t index, size_t slot)
{
    struct search *search = context;
    map_each (entry, &search->found[slot].frames)
        if (map_get(&search->wanted.frames, entry->key))
            *map_put(&search->perf->distant_chains.frames, entry->key) = entry->value;
    map_free(&search->found[slot].frames);
    return true;
}

void index_deferred_chains(struct perf_data *perf)
{
    if (!perf->has_deferred_chains)
        return;
    struct search search = {perf, xcalloc(pipeline_slots(perf->jobs), sizeof *search.found)};
    run_pipeline(perf->jobs, perf->chunks.count,
                 &(struct pipeline){find_wanted, keep_wanted, &search});
    if (map_count(&search.wanted.frames))
        run_pipeline(perf->jobs, perf->chunks.count,
                     &(struct pipeline){find_records, keep_records, &search});
    vec_each (file, &perf->files)
        mapped_release(&(*file)->content, 0, (*file)->content.bytes.size);
    map_free(&search.wanted.frames);
    free(search.found);
}

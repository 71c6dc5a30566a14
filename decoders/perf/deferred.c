#include "decoders/perf/deferred.h"

#include "base/workers.h"
#include "decoders/perf/sample.h"
#include "decoders/perf/sideband.h"

struct deferred_chains deferred_chains_of(struct open_chunk records)
{
    const struct perf_data *perf = records.perf;
    struct deferred_chains chains = {0};
    struct sideband sideband;
    for (struct record record; chunk_next(&records, &record);) {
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
    struct open_chunk *chunks;     /* the same: those that the found frames lie in */
    struct deferred_chains wanted; /* keys alone */
    size_t first;                  /* chunk; a pipe has forgotten those before it */
};

static void find_wanted(void *context, UNUSED unsigned worker, size_t index, size_t slot)
{
    const struct search *search = context;
    const struct perf_data *perf = search->perf;
    const struct perf_chunk *chunk = &perf->chunks.items[search->first + index];
    AUTO_FREE struct parsed_sample *parsed = xreallocarray(NULL, 1, sizeof *parsed);
    parsed->sample = (struct sample){0};
    OPEN_CHUNK records = chunk_open(perf, chunk);
    parsed->nearby = deferred_chains_of(records);
    for (struct record record; chunk_next(&records, &record);) {
        const struct perf_event *event =
            record.type == RECORD_SAMPLE ? event_of_sample(perf, record.body) : NULL;
        if (!event)
            continue;
        parse_sample(perf, event, &record, parsed);
        if (parsed->fields.lacks_deferred_frames)
            map_put(&search->found[slot].frames, parsed->fields.deferred);
    }
    map_free(&parsed->nearby.frames);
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
    const struct perf_chunk *chunk = &search->perf->chunks.items[search->first + index];
    search->chunks[slot] = chunk_open(search->perf, chunk);
    search->found[slot] = deferred_chains_of(search->chunks[slot]);
}

static bool keep_records(void *context, UNUSED size_t index, size_t slot)
{
    struct search *search = context;
    map_each (entry, &search->found[slot].frames)
        if (map_get(&search->wanted.frames, entry->key))
            *map_put(&search->perf->distant_chains.frames, entry->key) =
                perf_keep_bytes(search->perf, entry->value);
    map_free(&search->found[slot].frames);
    chunk_close(&search->chunks[slot]);
    return true;
}

void index_deferred_chains(struct perf_data *perf)
{
    if (!perf->has_deferred_chains)
        return;
    size_t slots = pipeline_slots(perf->jobs);
    struct search search = {perf, xcalloc(slots, sizeof *search.found),
                            xcalloc(slots, sizeof *search.chunks),
                            .first = perf->source.first_chunk};
    size_t count = perf->chunks.count - search.first;
    run_pipeline(perf->jobs, count, &(struct pipeline){find_wanted, keep_wanted, &search});
    if (map_count(&search.wanted.frames))
        run_pipeline(perf->jobs, count, &(struct pipeline){find_records, keep_records, &search});
    vec_each (file, &perf->files)
        mapped_release(&(*file)->content, 0, (*file)->content.bytes.size);
    map_free(&search.wanted.frames);
    free(search.found);
    free(search.chunks);
}

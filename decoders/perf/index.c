/* The first pass: reads everything but the samples, and cuts the records into chunks. */
#include "decoders/perf/clock.h"
#include "decoders/perf/framing.h"
#include "decoders/perf/runs.h"
#include "decoders/perf/sample.h"
#include "decoders/perf/sideband.h"

static const struct note_kind short_records = {"short_records", SEVERITY_DAMAGE,
                                               "records too short for their type, skipped", NULL};

struct indexer {
    struct perf_data *perf;
    struct perf_chunk chunk;
    u64 clock;
    struct buffer joined;
    struct parsed_sample *parsed;
    struct runs runs;
    size_t events_searched; /* how many there were when the runs were found; 0 before that */
    size_t events_with_raw; /* those before this one need no first RAW data, or have it */
};

static void count_moment(struct indexer *indexer, u64 moment)
{
    indexer->chunk.first_moment = MIN(indexer->chunk.first_moment, moment);
}

static void end_chunk(struct indexer *indexer, size_t end)
{
    struct perf_chunk *chunk = &indexer->chunk;
    chunk->end = end;
    if (chunk->first_moment != UINT64_MAX || chunk->has_samples)
        vec_push(&indexer->perf->chunks, *chunk);
    mapped_release_behind(&chunk->file->content, chunk->begin, end);
    *chunk = (struct perf_chunk){chunk->file, end, end, UINT64_MAX, indexer->clock};
}

/* Decoders recognise their payloads by the first one. */
static void keep_first_raw(struct indexer *indexer, struct perf_event *event,
                           const struct record *record)
{
    if (!indexer->parsed)
        indexer->parsed = NEW(struct parsed_sample);
    parse_sample(indexer->perf, event, record, indexer->parsed);
    event->first_raw = indexer->parsed->fields.raw;
}

static ALWAYS_INLINE void index_sample(struct indexer *indexer, const struct record *record)
{
    const struct perf_data *perf = indexer->perf;
    struct perf_event *event =
        perf->events.count == 1 ? perf->events.items : event_of_sample(perf, record->body);
    indexer->chunk.has_samples = true;
    if (UNLIKELY(!event))
        return;
    struct span time;
    bool has_time = span_slice(record->body, time_offset(event), 8, &time);
    count_moment(indexer, clock_tick(perf, &indexer->clock, has_time,
                                     has_time ? load_u64(time.data, perf->big_endian) : 0));
    if (UNLIKELY((event->readable_fields & SAMPLE_RAW) && !event->first_raw.size))
        keep_first_raw(indexer, event, record);
}

static bool awaits_raw(struct indexer *indexer)
{
    for (; indexer->events_with_raw < indexer->perf->events.count; indexer->events_with_raw++) {
        const struct perf_event *event = &indexer->perf->events.items[indexer->events_with_raw];
        if ((event->readable_fields & SAMPLE_RAW) && !event->first_raw.size)
            return true;
    }
    return false;
}

/* Steps over the run that starts at *offset, if there is one and no sample in it needs a look. */
static ALWAYS_INLINE bool take_run(struct indexer *indexer, size_t *offset)
{
    const struct run *run = run_at(&indexer->runs, *offset);
    if (!run || indexer->events_searched != indexer->perf->events.count || awaits_raw(indexer))
        return false;
    indexer->chunk.has_samples = true;
    count_moment(indexer, run->first_time);
    clock_tick(indexer->perf, &indexer->clock, true, run->last_time);
    *offset = run->end;
    return true;
}

static bool index_other(struct indexer *indexer, const struct record *record, struct error *error)
{
    struct perf_data *perf = indexer->perf;
    /* An index of ids before any event can only be that build's host name. */
    perf->has_foreign_types |= record->type == RECORD_ID_INDEX && !perf->events.count;
    if (record->type >= RECORD_ATTR &&
        !(perf->has_foreign_types && record->type >= RECORD_ID_INDEX))
        return index_tool_record(perf, indexer->chunk.file, record, &indexer->joined, error);
    struct sideband sideband;
    if (record->type >= KERNEL_RECORD_END) {
        note_unknown_record(perf, record);
    } else if (!parse_sideband(perf, record, &sideband)) {
        note_detail(&perf->recording->notes, &short_records, 1, record->offset, "type %" PRIu32,
                    record->type);
    } else {
        struct sample *sample = &sideband.sample;
        sample->moment = clock_tick(perf, &indexer->clock, sample->has & HAS_TIME, sample->time);
        count_moment(indexer, sample->moment);
        struct tasks *tasks = &perf->recording->tasks;
        /* Sealing refuses too many changes, and there is no point in reading on until then. */
        return index_sideband(perf, &sideband, error) &&
               (!tasks->has_too_many || tasks_seal(tasks, error));
    }
    return true;
}

/* Stops at the first compressed record if `may_stop`. *offset is then where that is, else `end`. */
static bool walk(struct indexer *indexer, size_t *offset, size_t end, bool may_stop,
                 struct error *error)
{
    struct perf_data *perf = indexer->perf;
    const struct record_file *file = indexer->chunk.file;
    struct span bytes = {file->content.bytes.data, end};
    size_t at = *offset;
    for (*offset = end; at < end;) {
        if (at - indexer->chunk.begin >= CHUNK_SIZE)
            end_chunk(indexer, at);
        if (take_run(indexer, &at))
            continue;
        struct record record = {0};
        enum framing framing = next_record(perf, bytes, &at, &record);
        if (UNLIKELY(framing != FRAMED)) {
            note_bad_framing(perf, file, bytes, at, framing);
            /* The start of a trace buffer is still a trace. */
            if (record.type == RECORD_AUXTRACE && record.extra.size)
                index_other(indexer, &record, error);
            break;
        }
        if (LIKELY(record.type == RECORD_SAMPLE)) {
            index_sample(indexer, &record);
            if (UNLIKELY(!indexer->events_searched && perf->events.count)) {
                indexer->events_searched = perf->events.count;
                find_runs(&indexer->runs, perf, &file->content, at, end);
            }
        } else if (may_stop && !perf->has_foreign_types &&
                   (record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED2)) {
            at = *offset = record.offset;
            break;
        } else if (!index_other(indexer, &record, error)) {
            return false;
        }
    }
    end_chunk(indexer, at);
    return true;
}

static bool index_stretch(struct perf_data *perf, const struct record_file *file, size_t *offset,
                          size_t end, bool may_stop, struct error *error)
{
    struct indexer indexer = {perf, {file, *offset, *offset, UINT64_MAX, perf->clock}, perf->clock};
    bool done = walk(&indexer, offset, end, may_stop, error);
    perf->clock = indexer.clock;
    buffer_free(&indexer.joined);
    free(indexer.parsed);
    vec_free(&indexer.runs.list);
    mapped_release(&file->content, 0, file->content.bytes.size);
    return done;
}

bool index_records(struct perf_data *perf, const struct record_file *file, size_t begin, size_t end,
                   struct error *error)
{
    if (!index_stretch(perf, file, &begin, end, true, error))
        return false;
    if (begin == end)
        return true;
    const struct record_file *plain = expand_records(perf, file, begin, end, error);
    return plain &&
           index_stretch(perf, plain, &(size_t){0}, plain->content.bytes.size, false, error);
}

#include "decoders/perf/index.h"

#include "decoders/perf/clock.h"
#include "decoders/perf/framing.h"
#include "decoders/perf/reader.h"
#include "decoders/perf/sample.h"
#include "decoders/perf/sideband.h"

static const struct note_kind short_records = {"short_records", SEVERITY_DAMAGE,
                                               "records too short for their type, skipped", NULL};

static struct perf_chunk empty_chunk(const struct record_file *file, size_t offset, u64 clock)
{
    return (struct perf_chunk){file, offset, offset, .first_moment = UINT64_MAX, clock};
}

struct indexer indexer_at(struct perf_data *perf, const struct record_file *file, size_t offset)
{
    return (struct indexer){perf, empty_chunk(file, offset, perf->clock), perf->clock};
}

void indexer_free(struct indexer *indexer)
{
    free(indexer->parsed);
    vec_free(&indexer->runs.list);
}

static void count_moment(struct indexer *indexer, u64 moment)
{
    indexer->chunk.first_moment = MIN(indexer->chunk.first_moment, moment);
}

bool indexer_end_chunk(struct indexer *indexer, size_t end)
{
    struct perf_chunk *chunk = &indexer->chunk;
    bool is_chunk = chunk->first_moment != UINT64_MAX || chunk->has_samples;
    chunk->end = end;
    if (is_chunk)
        vec_push(&indexer->perf->chunks, *chunk);
    indexer->perf->clock = indexer->clock;
    *chunk = empty_chunk(chunk->file, end, indexer->clock);
    return is_chunk;
}

/* Decoders recognise their payloads by the first one. */
static void keep_first_raw(struct indexer *indexer, struct perf_event *event,
                           const struct record *record)
{
    if (!indexer->parsed)
        indexer->parsed = NEW(struct parsed_sample);
    parse_sample(indexer->perf, event, record, indexer->parsed);
    if (indexer->parsed->fields.raw.size)
        event->first_raw = perf_keep_bytes(indexer->perf, indexer->parsed->fields.raw);
}

/* Returns its moment, or the last of all. */
static ALWAYS_INLINE u64 index_sample(struct indexer *indexer, const struct record *record)
{
    const struct perf_data *perf = indexer->perf;
    struct perf_event *event = event_of_sample(perf, record->body);
    indexer->chunk.has_samples = true;
    if (UNLIKELY(!event))
        return UINT64_MAX;
    struct span time;
    bool has_time = span_slice(record->body, time_offset(event), 8, &time);
    u64 moment = clock_tick(perf, &indexer->clock, has_time,
                            has_time ? load_u64(time.data, perf->big_endian) : 0);
    count_moment(indexer, moment);
    if (UNLIKELY((event->readable_fields & SAMPLE_RAW) && !event->first_raw.size))
        keep_first_raw(indexer, event, record);
    return moment;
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
    if (record->type == RECORD_FINISHED_ROUND) {
        perf->round_ends[1] = perf->round_ends[0];
        perf->round_ends[0] = indexer->clock;
    }
    if (record->type >= RECORD_ATTR && !is_foreign(perf, record))
        return index_tool_record(perf, indexer->chunk.file, record, error);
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

bool index_record(struct indexer *indexer, const struct record *record, struct error *error)
{
    if (UNLIKELY(record->type != RECORD_SAMPLE))
        return index_other(indexer, record, error);
    u64 moment = index_sample(indexer, record);
    indexer->perf->first_sample = MIN(indexer->perf->first_sample, moment);
    return true;
}

/* Stops at the first record that is compressed or cannot be framed, and moves *offset there. */
static bool walk(struct indexer *indexer, size_t *offset, size_t end, struct error *error)
{
    struct perf_data *perf = indexer->perf;
    const struct mapped *content = &indexer->chunk.file->content;
    struct span bytes = {content->bytes.data, end};
    size_t at = *offset;
    while (at < end) {
        if (at - indexer->chunk.begin >= CHUNK_SIZE) {
            mapped_release_behind(content, indexer->chunk.begin, at);
            indexer_end_chunk(indexer, at);
        }
        if (take_run(indexer, &at))
            continue;
        struct record record;
        if (UNLIKELY(next_record(perf, bytes, &at, &record) != FRAMED))
            break;
        if (LIKELY(record.type == RECORD_SAMPLE)) {
            index_sample(indexer, &record);
            if (UNLIKELY(!indexer->events_searched && perf->events.count)) {
                indexer->events_searched = perf->events.count;
                find_runs(&indexer->runs, perf, content, at, end);
            }
        } else if (is_compressed(&record) && !is_foreign(perf, &record)) {
            at = record.offset;
            break;
        } else if (!index_other(indexer, &record, error)) {
            return false;
        }
    }
    indexer_end_chunk(indexer, *offset = at);
    return true;
}

static bool index_rest(struct indexer *indexer, struct stretch rest, struct error *error)
{
    struct perf_data *perf = indexer->perf;
    struct record record = {0};
    struct span bytes = {rest.file->content.bytes.data, rest.end};
    enum framing framing = next_record(perf, bytes, &(size_t){rest.feed->position}, &record);
    if (framing == FRAMED) {
        CLEANUP(record_reader_close) struct record_reader reader;
        record_reader_start(&reader, perf, rest);
        return record_reader_finish(&reader, error);
    }
    /* The start of a trace buffer is still a trace. */
    if (record.type == RECORD_AUXTRACE && record.extra.size)
        index_other(indexer, &record, error);
    return note_bad_framing(perf, rest.file, rest.feed, rest.end, framing, error);
}

bool index_records(struct perf_data *perf, struct record_file *file, size_t begin, size_t end,
                   struct error *error)
{
    CLEANUP(indexer_free) struct indexer indexer = indexer_at(perf, file, begin);
    bool done = walk(&indexer, &begin, end, error);
    if (done && begin < end) {
        struct feed *feed = feed_over(&file->content);
        feed_skip(feed, begin);
        done = index_rest(&indexer, (struct stretch){file, feed, end}, error);
        feed_close(feed);
    }
    mapped_release(&file->content, 0, file->content.bytes.size);
    return done;
}

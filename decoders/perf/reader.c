#include "decoders/perf/reader.h"

#include "decoders/perf/framing.h"
#include "decoders/perf/index.h"

enum {
    LONGEST_RECORD = 256 << 20, /* with the tracepoint formats that follow it */
    /* perf record --threads has a file for each thread, and all are open at once. */
    SHARE_OF_A_DIRECTORY = 8,
};

static bool can_be_made_again(const struct record_file *file)
{
    return (file->outer ? file->outer : file)->content.bytes.size;
}

static struct feed *make_again(void *context)
{
    const struct record_file *file = context, *outer = file->outer ? file->outer : file;
    struct feed *feed = feed_unwrapping(&outer->content, outer->wrapper);
    if (!file->outer)
        return feed;
    skip_unread(feed, file->begin, &(bool){0}, &(struct error){0});
    return expand_records(file->perf, outer, feed, file->end, false);
}

static void give_pieces(struct record_reader *reader)
{
    struct record_file *file = reader->plain.file;
    const struct perf_data *perf = reader->perf;
    const struct input *input = &perf->recording->input;
    /* A directory would take a thread for each of its files, whatever the number of jobs. */
    struct pieces_setup setup = {input_spool(input, NULL),
                                 can_be_made_again(file) ? make_again : NULL, file, perf->jobs,
                                 perf->jobs > 1 && !input->is_directory};
    file->pieces = pieces_new(&setup);
    pieces_set_limit(file->pieces, reader->limit, reader->reason);
}

void record_reader_start(struct record_reader *reader, struct perf_data *perf,
                         struct stretch records)
{
    const struct input *input = &perf->recording->input;
    size_t buffer = input_buffer_size(input);
    *reader =
        (struct record_reader){perf,
                               records,
                               records,
                               MIN(CHUNK_SIZE, buffer / 8),
                               .limit = buffer / (input->is_directory ? SHARE_OF_A_DIRECTORY : 1),
                               "its records are far from the order of time"};
}

void record_reader_set_limit(struct record_reader *reader, u64 in_memory, const char *reason)
{
    reader->limit = in_memory;
    reader->reason = reason;
    if (reader->plain.file->pieces)
        pieces_set_limit(reader->plain.file->pieces, in_memory, reason);
}

static bool is_expanding(const struct record_reader *reader)
{
    return reader->plain.feed != reader->outer.feed;
}

static void start_expanding(struct record_reader *reader)
{
    const struct stretch *outer = &reader->outer;
    const char *label = outer->file->label;
    AUTO_FREE char *own =
        xasprintf("the decompressed records%s%s", label ? " of " : "", label ? label : "");
    struct record_file *file = perf_add_file(reader->perf, (struct mapped){0}, own);
    file->outer = outer->file;
    file->begin = outer->feed->position;
    file->end = outer->end;
    reader->plain = (struct stretch){
        file, expand_records(reader->perf, outer->file, outer->feed, outer->end, true), NO_END};
    reader->perf->is_compressed = true;
}

/* A trace is read CPU by CPU, and perf wrote their buffers in turns. */
static bool set_trace_aside(struct record_reader *reader, const struct record *record,
                            struct error *error)
{
    struct perf_data *perf = reader->perf;
    struct feed *feed = reader->plain.feed;
    struct aux_buffer buffer = aux_buffer_of(perf, record);
    u64 start = feed->position, size = extra_size(perf, record);
    feed_skip(feed, AUXTRACE_RECORD_SIZE);
    while (buffer.bytes.size < size) {
        struct span part = peek_window(feed, CHUNK_SIZE, reader->plain.end, NO_DEADLINE).bytes;
        part.size = MIN(part.size, size - buffer.bytes.size);
        if (!part.size) {
            note_unread(perf, reader->plain.file, start, feed->position - start, FRAME_CUT);
            break;
        }
        if (!spool_write(&perf->trace_spool, part, error))
            return false;
        buffer.bytes.size += part.size;
        feed_skip(feed, part.size);
        if (!feed_check_expansion(feed, EXPANSION_OF_STORED, error))
            return false;
    }
    if (buffer.bytes.size)
        vec_push(&perf->aux_buffers, buffer);
    return true;
}

bool map_traces(struct perf_data *perf, struct error *error)
{
    if (!spool_finish(&perf->trace_spool, &perf->traces, error))
        return false;
    const u8 *next = perf->traces.bytes.data;
    vec_each (buffer, &perf->aux_buffers) {
        if (buffer->file)
            continue;
        buffer->file = &perf->traces;
        buffer->bytes.data = next;
        next += buffer->bytes.size;
    }
    return true;
}

static bool is_plain(const struct record_reader *reader, const struct record *record)
{
    const struct perf_data *perf = reader->perf;
    if (LIKELY(record->type < RECORD_ATTR) || is_foreign(perf, record))
        return true;
    return !(record->type == RECORD_AUXTRACE && extra_size(perf, record)) &&
           !(is_compressed(record) && !is_expanding(reader));
}

/* Those who have been given samples have also been told all events, and whether there is a trace.
 */
static bool comes_too_late(const struct perf_data *perf, const struct record *record)
{
    return UNLIKELY(record->type >= RECORD_ATTR) && perf->has_begun && !is_foreign(perf, record) &&
           (record->type == RECORD_ATTR || record->type == RECORD_AUXTRACE_INFO ||
            record->type == RECORD_AUXTRACE);
}

/*
 * A slow pipe's rounds must not wait for those that would fill their chunk. All but the last are
 * settled together, so they share one: perf record --no-buffering can write thousands a second, and
 * each chunk leaves an entry behind.
 */
static struct span rounds_for_a_chunk(const struct perf_data *perf, struct span bytes)
{
    size_t last = 0, before_last = 0;
    struct record record;
    for (size_t at = 0; next_record(perf, bytes, &at, &record) == FRAMED;) {
        if (record.type == RECORD_FINISHED_ROUND) {
            before_last = last;
            last = at;
        }
    }
    return (struct span){bytes.data, before_last ? before_last : last ? last : bytes.size};
}

/* Indexes the plain records at the start of the window, and says how many bytes they take. */
static bool index_window(struct record_reader *reader, struct span bytes, size_t *size,
                         struct error *error)
{
    struct perf_data *perf = reader->perf;
    const struct stretch *plain = &reader->plain;
    u64 position = plain->feed->position;
    CLEANUP(indexer_free) struct indexer indexer = indexer_at(perf, plain->file, position);
    struct record record;
    size_t at = 0;
    *size = 0;
    while (next_record(perf, bytes, &at, &record) == FRAMED && is_plain(reader, &record) &&
           !comes_too_late(perf, &record)) {
        record.offset += position;
        if (!index_record(&indexer, &record, error))
            return false;
        *size = at;
    }
    if (!indexer_end_chunk(&indexer, position + *size))
        return true;
    if (!plain->file->pieces)
        give_pieces(reader);
    return pieces_add(plain->file->pieces, plain->feed, *size, &vec_last(&perf->chunks)->piece,
                      error);
}

/* The window starts with something other than a whole, plain record. */
static bool take_other(struct record_reader *reader, struct window window, struct error *error)
{
    struct perf_data *perf = reader->perf;
    const struct stretch *plain = &reader->plain;
    struct record record = {0};
    enum framing framing = next_record(perf, window.bytes, &(size_t){0}, &record);
    bool has_body = framing == FRAMED || record.extra.data;
    if (has_body && comes_too_late(perf, &record)) {
        framing = FRAME_TOO_LATE;
    } else if (has_body && !is_plain(reader, &record)) {
        if (!is_compressed(&record))
            return set_trace_aside(reader, &record, error);
        start_expanding(reader);
        reader->is_starved = false;
        return true;
    }
    reader->needed = has_body ? whole_size(perf, &record) : MAX_RECORD_SIZE;
    if (framing == FRAME_CUT && !window.is_last && reader->needed <= LONGEST_RECORD)
        return true;
    reader->has_ended = true;
    return !window.bytes.size ||
           note_bad_framing(perf, plain->file, plain->feed, plain->end, framing, error);
}

bool record_reader_step(struct record_reader *reader, u64 deadline, struct error *error)
{
    struct feed *feed = reader->plain.feed;
    size_t wanted = MAX(reader->chunk_size, reader->needed), size;
    struct window window = peek_window(feed, wanted, reader->plain.end, deadline);
    bool is_slow = window.bytes.size < wanted && !window.is_last;
    reader->needed = 0;
    struct span bytes = is_slow ? rounds_for_a_chunk(reader->perf, window.bytes) : window.bytes;
    if (!index_window(reader, bytes, &size, error))
        return false;
    reader->is_starved = is_slow && !size;
    if (!size)
        return take_other(reader, window, error) && (!reader->has_ended || feed_check(feed, error));
    feed_skip(feed, size);
    return feed_check_expansion(feed, EXPANSION_OF_RECORDS, error);
}

bool record_reader_finish(struct record_reader *reader, struct error *error)
{
    while (!reader->has_ended)
        if (!record_reader_step(reader, NO_DEADLINE, error))
            return false;
    /* Expanding stops at the first fault, whatever follows it. */
    return skip_unread(reader->outer.feed, reader->outer.end, &(bool){0}, error);
}

void record_reader_close(struct record_reader *reader)
{
    if (!is_expanding(reader))
        return;
    reader->plain.feed->inner = NULL;
    feed_close(reader->plain.feed);
    reader->plain.feed = reader->outer.feed;
}

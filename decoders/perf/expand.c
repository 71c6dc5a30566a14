/*
 * perf record -z writes one endless zstd frame, cut into COMPRESSED records wherever its buffer
 * filled, with plain records in between. Expanding gives a feed of plain records only.
 */
#include "decoders/perf/framing.h"

static const struct note_kind bad_compression = {
    "bad_compression", SEVERITY_DAMAGE, "reading stopped at compressed data that is corrupt", NULL};
static const struct note_kind cut_compression = {"cut_compression", SEVERITY_DAMAGE,
                                                 "the compressed data ends inside a record", NULL};

struct expansion {
    struct feed feed;
    struct perf_data *perf;
    const struct record_file *file;
    u64 end;
    bool is_first_pass; /* which alone notes what is wrong */
    struct inflater *inflater;
    struct buffer partial; /* unpacked, but not yet a whole record */
    u64 passing;           /* bytes of a plain record that have yet to be passed on */
    size_t record_size;    /* of the compressed record in hand, or 0 */
    struct span packed;    /* what is left of that */
};

static void stop_at_corruption(struct expansion *self, const struct error *cause)
{
    struct feed *inner = self->feed.inner;
    u64 offset = inner->position;
    struct error error;
    self->feed.has_ended = true;
    if (!self->is_first_pass)
        return;
    if (!skip_unread(inner, self->end, &(bool){0}, &error))
        feed_fail(&self->feed, &error);
    note_detail(&self->perf->recording->notes, &bad_compression, 0, offset,
                "%s; %" PRIu64 " bytes not read", cause->message, inner->position - offset);
}

/* Only whole records are passed on, so that a plain record cannot land inside a packed one. */
static void unpack_some(struct expansion *self)
{
    struct buffer *out = &self->feed.buffer;
    size_t whole = out->size;
    put_bytes(out, self->partial.data, self->partial.size);
    struct error error;
    enum inflate_result result = inflater_step(self->inflater, &self->packed, out, &error);
    struct record record;
    enum framing framing;
    while ((framing = next_record(self->perf, buffer_span(out), &whole, &record)) == FRAMED)
        continue;
    /* Nothing after a bad header can be framed; the walk over the result will report it. */
    if (framing == FRAME_INVALID || out->size - whole > MAX_RECORD_SIZE)
        whole = out->size;
    self->partial.size = 0;
    put_bytes(&self->partial, out->data + whole, out->size - whole);
    out->size = whole;
    if (result == INFLATE_CORRUPT) {
        stop_at_corruption(self, &error);
    } else if (result == INFLATE_DRAINED) {
        feed_skip(self->feed.inner, self->record_size);
        self->record_size = 0;
    }
}

static void start_unpacking(struct expansion *self, const struct record *record)
{
    struct cursor cursor = perf_cursor(self->perf, record->body);
    /* The newer record is padded, and so gives the data's size. */
    u64 size = record->type == RECORD_COMPRESSED2 ? cursor_u64(&cursor) : cursor.left;
    self->packed = cursor_bytes(&cursor, size);
    self->record_size = RECORD_HEADER_SIZE + record->body.size;
    if (cursor.overrun)
        stop_at_corruption(self, &(struct error){.message = "the data is longer than its record"});
}

static void finish(struct expansion *self, struct span rest, enum framing framing)
{
    struct feed *inner = self->feed.inner;
    struct error error;
    self->feed.has_ended = true;
    if (!self->is_first_pass)
        return;
    if (!rest.size && self->partial.size)
        note(&self->perf->recording->notes, &cut_compression, 0, inner->position);
    if (rest.size && !note_bad_framing(self->perf, self->file, inner, self->end, framing, &error))
        feed_fail(&self->feed, &error);
}

static bool expand_some(struct feed *feed, u64 deadline)
{
    struct expansion *self = CONTAINER_OF(feed, struct expansion, feed);
    if (self->record_size) {
        unpack_some(self);
        return true;
    }
    struct window window = peek_window(feed->inner, MAX_RECORD_SIZE, self->end, deadline);
    if (self->passing && window.bytes.size) {
        size_t size = MIN(self->passing, window.bytes.size);
        put_bytes(&feed->buffer, window.bytes.data, size);
        feed_skip(feed->inner, size);
        self->passing -= size;
        return true;
    }
    struct record record = {0};
    enum framing framing = next_record(self->perf, window.bytes, &(size_t){0}, &record);
    if (framing == FRAMED && is_compressed(&record))
        start_unpacking(self, &record);
    else if (framing == FRAMED || record.extra.data)
        self->passing = whole_size(self->perf, &record);
    else if (framing == FRAME_INVALID || window.is_last)
        finish(self, window.bytes, framing);
    else
        return false;
    return true;
}

static void close_expansion(struct feed *feed)
{
    struct expansion *self = CONTAINER_OF(feed, struct expansion, feed);
    inflater_free(self->inflater);
    buffer_free(&self->partial);
}

struct feed *expand_records(struct perf_data *perf, const struct record_file *file,
                            struct feed *inner, u64 end, bool is_first_pass)
{
    struct expansion *self = NEW(struct expansion);
    *self =
        (struct expansion){{expand_some, close_expansion, inner}, perf, file, end, is_first_pass,
                           inflater_new(COMPRESSION_ZSTD)};
    return &self->feed;
}

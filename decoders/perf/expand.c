/*
 * perf record -z writes one endless zstd frame, cut into COMPRESSED records wherever its buffer
 * filled, with plain records in between. Expanding gives a file of plain records only.
 */
#include "decoders/perf/framing.h"

static const struct note_kind bad_compression = {
    "bad_compression", SEVERITY_DAMAGE, "reading stopped at compressed data that is corrupt", NULL};
static const struct note_kind cut_compression = {"cut_compression", SEVERITY_DAMAGE,
                                                 "the compressed data ends inside a record", NULL};

struct expansion {
    struct perf_data *perf;
    struct inflater *inflater;
    struct output spool;
    struct buffer pending; /* unpacked, but not yet a whole record */
};

/* Only whole records are passed on, so that a plain record cannot land inside a packed one. */
static void pass_on_whole_records(struct expansion *expansion)
{
    struct buffer *pending = &expansion->pending;
    struct record record;
    size_t whole = 0;
    enum framing framing;
    while ((framing = next_record(expansion->perf, buffer_span(pending), &whole, &record)) ==
           FRAMED)
        continue;
    /* Nothing after a bad header can be framed; the walk over the result will report it. */
    if (framing == FRAME_INVALID || pending->size - whole > MAX_RECORD_SIZE)
        whole = pending->size;
    output_write(&expansion->spool, (struct span){(const u8 *)pending->data, whole});
    memmove(pending->data, pending->data + whole, pending->size - whole);
    pending->size -= whole;
}

static enum inflate_result unpack(struct expansion *expansion, const struct record *record,
                                  struct error *error)
{
    struct cursor cursor = perf_cursor(expansion->perf, record->body);
    /* The newer record is padded, and so gives the data's size. */
    u64 size = record->type == RECORD_COMPRESSED2 ? cursor_u64(&cursor) : cursor.left;
    struct span packed = cursor_bytes(&cursor, size);
    if (cursor.overrun) {
        error_set(error, false, "the data is longer than its record");
        return INFLATE_CORRUPT;
    }
    enum inflate_result result;
    do {
        result = inflater_step(expansion->inflater, &packed, &expansion->pending, error);
        pass_on_whole_records(expansion);
    } while (result == INFLATE_MORE && !expansion->spool.failure);
    return result;
}

static bool expand(struct expansion *expansion, const struct record_file *file, size_t offset,
                   size_t end, struct error *error)
{
    struct perf_data *perf = expansion->perf;
    struct span bytes = {file->content.bytes.data, end};
    while (offset < end && !expansion->spool.failure) {
        struct record record = {0};
        size_t start = offset;
        enum framing framing = next_record(perf, bytes, &offset, &record);
        bool packed = record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED2;
        if (framing != FRAMED) {
            note_bad_framing(perf, file, bytes, offset, framing);
            return true;
        }
        enum inflate_result result = packed ? unpack(expansion, &record, error) : INFLATE_DRAINED;
        if (result == INFLATE_TOO_BIG)
            return fail(error, "offset %#zx: %s", start, error->message);
        if (result == INFLATE_CORRUPT) {
            note_detail(&perf->recording->notes, &bad_compression, 0, start,
                        "%s; %zu bytes not read", error->message, end - start);
            return true;
        }
        if (!packed)
            output_write(&expansion->spool, (struct span){bytes.data + start, offset - start});
        mapped_release_behind(&file->content, start, offset);
    }
    if (expansion->pending.size)
        note(&perf->recording->notes, &cut_compression, 0, end);
    return true;
}

const struct record_file *expand_records(struct perf_data *perf, const struct record_file *file,
                                         size_t begin, size_t end, struct error *error)
{
    struct expansion expansion = {perf};
    if (!spool_open(&expansion.spool, error))
        return NULL;
    expansion.inflater = inflater_new(COMPRESSION_ZSTD);
    bool expanded = expand(&expansion, file, begin, end, error);
    inflater_free(expansion.inflater);
    buffer_free(&expansion.pending);
    struct mapped content;
    if (!spool_finish(&expansion.spool, &content, error))
        return NULL;
    AUTO_FREE char *label = xasprintf("the decompressed records%s%s", file->label ? " of " : "",
                                      file->label ? file->label : "");
    const struct record_file *result = perf_add_file(perf, content, label);
    fact_text(perf->recording, "compression", "zstd");
    return expanded ? result : NULL;
}

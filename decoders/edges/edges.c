/*
 * Reads edge tables back. The text is parsed once, when it is opened, into rows of a fixed size
 * that any worker can deliver. Those of a large table wait in a temporary file.
 */
#include "base/text.h"
#include "decoders/edges/reader.h"
#include "model/decoder.h"

enum {
    PROBED_BYTES = 16 << 10,
    ROWS_PER_CHUNK = 4096,
};

static const struct note_kind cut_table = {"cut_edge_table", SEVERITY_DAMAGE,
                                           "the edge table ends within a row"};
static const struct note_kind open_row = {
    "unended_edge_row", SEVERITY_WARNING,
    "the last row of the edge table has no line ending, so it may be cut short"};

struct edges_source {
    struct source source;
    struct spool spool;
    struct mapped rows;
    u64 row_count, total;
};

static enum likelihood probe(const struct input *input)
{
    struct span head = input->content.bytes, line;
    head.size = MIN(head.size, (size_t)PROBED_BYTES);
    CLEANUP(text_close) struct text text;
    CLEANUP(edge_reader_free) struct edge_reader reader = {0};
    text_open(&text, head);
    while (!reader.separator && text_next_line(&text, &line))
        read_edge_line(&reader, line, &(struct edge_row){0}, &(struct error){0});
    return reader.separator ? THIS_FORMAT : NOT_THIS_FORMAT;
}

static void deliver_edge(struct sink *sink, u32 event, size_t index, const struct edge *edge)
{
    if (edge->count)
        deliver(sink, &(struct sample){.kind = KIND_EDGE,
                                       .has = HAS_EVENT,
                                       .event = event,
                                       .moment = index,
                                       .source = "edges",
                                       .edge = edge});
}

static void decode(struct source *source, size_t chunk, struct sink *sink)
{
    const struct edges_source *self = CONTAINER_OF(source, struct edges_source, source);
    const struct edge_row *rows = (const void *)self->rows.bytes.data;
    size_t begin = chunk * ROWS_PER_CHUNK, end = MIN(begin + ROWS_PER_CHUNK, self->row_count);
    for (size_t i = begin; i < end; i++) {
        struct edge edge = rows[i].edge;
        /* A sum over unlike CPUs may know the prediction of only some executions. */
        if (!edge.is_range && rows[i].predictions) {
            struct edge predicted = edge;
            predicted.count = rows[i].predictions;
            predicted.flags |= BRANCH_PREDICTED;
            deliver_edge(sink, rows[i].event, i, &predicted);
            edge.count -= predicted.count;
            edge.mispredicts = 0;
        }
        deliver_edge(sink, rows[i].event, i, &edge);
    }
    mapped_release_behind(&self->rows, begin * sizeof *rows, end * sizeof *rows);
}

static u64 first_moment(UNUSED const struct source *source, size_t chunk)
{
    return chunk * ROWS_PER_CHUNK;
}

static void close_source(struct source *source)
{
    struct edges_source *self = CONTAINER_OF(source, struct edges_source, source);
    mapped_close(&self->rows);
    free(self);
}

static bool keep_row(struct edges_source *self, const struct edge_row *row, struct error *error)
{
    if (__builtin_add_overflow(self->total, row->edge.count, &self->total))
        return fail(error, "the counts add up to more than 64 bits hold");
    self->row_count++;
    return spool_write(&self->spool, (struct span){(const u8 *)row, sizeof *row}, error);
}

static bool is_short(struct edge_reader *reader, struct span line)
{
    struct cells *cells = &reader->cells;
    return !split_cells(cells, line, reader->separator) ||
           cells->list.count - !vec_last(&cells->list)->size < reader->width;
}

static bool read_rows(struct edges_source *self, struct recording *recording, struct error *error)
{
    const struct mapped *content = &recording->input.content;
    CLEANUP(text_close) struct text text;
    CLEANUP(edge_reader_free) struct edge_reader reader = {recording};
    text_open(&text, content->bytes);
    struct error cause;
    for (struct span line; text_next_line(&text, &line);) {
        struct edge_row row = {0};
        enum line_kind kind = read_edge_line(&reader, line, &row, &cause);
        size_t offset = text.converted.size ? 0 : (size_t)(line.data - content->bytes.data);
        bool lacks_ending = line.data + line.size == text.rest.data;
        if (kind == LINE_AT_FAULT && lacks_ending && self->row_count && is_short(&reader, line))
            note_detail(&recording->notes, &cut_table, 0, text.converted.size ? NO_OFFSET : offset,
                        "line %zu", text.line);
        else if (kind == LINE_AT_FAULT || (kind == LINE_OF_EDGE && !keep_row(self, &row, &cause)))
            return fail(error, "line %zu: %s", text.line, cause.message);
        else if (kind == LINE_OF_EDGE && lacks_ending)
            note_detail(&recording->notes, &open_row, 0, NO_OFFSET, "line %zu", text.line);
        if (!text.converted.size)
            mapped_release_behind(content, offset, content->bytes.size - text.rest.size);
    }
    fact_number(recording, "edges_version", MAX(reader.version, EDGE_VERSION_FIRST));
    return reader.separator ||
           fail(error, "no line is the heading of an edge table, with the column edges_version");
}

static bool open_table(struct recording *recording, UNUSED const struct open_request *request,
                       struct error *error)
{
    struct edges_source *self = NEW(struct edges_source);
    self->source =
        (struct source){.decode = decode, .first_moment = first_moment, .close = close_source};
    self->spool = input_spool(&recording->input, "its rows are too many to hold");
    vec_push(&recording->sources, &self->source);
    bool done = read_rows(self, recording, error);
    if (!spool_finish(&self->spool, &self->rows, done ? error : &(struct error){0}))
        return false;
    self->source.chunk_count = (self->row_count + ROWS_PER_CHUNK - 1) / ROWS_PER_CHUNK;
    recording->offers = HAS_EVENT | HAS_BRANCHES;
    fact_number(recording, "rows", self->row_count);
    return done;
}

const struct decoder edges_decoder = {
    .name = "edges",
    .summary = "an edge table, from export --to edges",
    .probe = probe,
    .open = open_table,
};

/* `dump --packets`: a line for each packet, whether or not it belongs to a whole record. */
#include "decoders/spe/describe.h"
#include "decoders/spe/reader.h"
#include "decoders/spe/source.h"

/* Names and texts are our own words, so nothing needs escaping. */
struct line_sink {
    struct field_sink sink;
    struct buffer *out;
    bool json;
    bool opened; /* a list, which has no item yet */
};

static void put_key(const struct line_sink *line, const char *name)
{
    put_text(line->out, line->json ? ",\"" : " ");
    put_text(line->out, name);
    put_text(line->out, line->json ? "\":" : "=");
}

static void put_field(struct field_sink *sink, const struct field *field)
{
    struct line_sink *line = CONTAINER_OF(sink, struct line_sink, sink);
    struct buffer *out = line->out;
    const char *quote =
        line->json && (field->type == FIELD_HEX || field->type == FIELD_TEXT) ? "\"" : "";
    if (field->name)
        put_key(line, field->name);
    else if (!line->opened && field->type != FIELD_END)
        put_char(out, ',');
    line->opened = field->type == FIELD_LIST;
    put_text(out, quote);
    if (field->type == FIELD_NUMBER)
        put_decimal(out, field->number);
    else if (field->type == FIELD_HEX)
        put_address(out, field->number);
    else if (field->type == FIELD_TEXT)
        put_bytes(out, field->bytes.data, field->bytes.size);
    else
        put_char(out, line->opened ? '[' : ']');
    put_text(out, quote);
}

/* Says whose records they are: in JSON on each line, and in text as a heading. */
static void put_owner(struct buffer *out, const struct run *run, bool json)
{
    if (run->cpu < 0 && run->tid < 0)
        return;
    put_text(out, json ? "\"" : "");
    put_text(out, run->cpu >= 0 ? "cpu" : "tid");
    put_text(out, json ? "\":" : " ");
    put_decimal(out, (u64)(run->cpu >= 0 ? run->cpu : run->tid));
    put_text(out, json ? "," : ":\n");
}

static void begin_line(const struct line_sink *line, const struct run *run, u64 offset,
                       const char *name)
{
    struct buffer *out = line->out;
    if (line->json) {
        put_char(out, '{');
        put_owner(out, run, true);
        put_text(out, "\"offset\":\"0x");
    }
    for (unsigned digits = hex_length(offset); !line->json && digits < 8; digits++)
        put_char(out, '0');
    put_hex(out, offset);
    put_text(out, line->json ? "\",\"packet\":\"" : "  ");
    put_text(out, name);
    put_text(out, line->json ? "\"" : "");
}

/* Returns its size. A stretch of padding is one line. */
static size_t list_packet(struct line_sink *line, const struct run *run, u64 offset, const u8 *at,
                          size_t left)
{
    struct packet packet = parse_packet(at);
    size_t size = MIN(packet.size, left);
    bool is_cut = size < packet.size;
    while (packet.kind == PACKET_PAD && size < left && !at[size])
        size++;
    begin_line(line, run, offset, is_cut ? "cut" : packet_name(packet.kind));
    if (is_cut || packet.kind == PACKET_PAD)
        field_number(&line->sink, "size", size);
    else if (packet.kind == PACKET_BAD)
        field_hex(&line->sink, "byte", *at);
    else
        describe_packet(&packet, &line->sink);
    put_text(line->out, line->json ? "}\n" : "\n");
    return size;
}

static void note_damage(const struct trace *trace, const struct chunk *chunk, struct notes *notes)
{
    struct reader reader;
    struct spe_record record;
    reader_start(&reader, trace, chunk->run, chunk->start, chunk->end, notes);
    while (read_record(&reader, &record))
        continue;
}

void list_spe_packets(struct source *source, size_t number, bool json, struct buffer *out,
                      struct notes *notes)
{
    const struct spe_source *spe = CONTAINER_OF(source, struct spe_source, source);
    const struct chunk *chunk = &spe->chunks.list.items[number];
    size_t size = chunk->end - chunk->start;
    AUTO_FREE u8 *bytes = xcalloc(size + PACKET_ROOM, 1);
    trace_copy(&spe->trace, chunk->start, size, bytes);
    struct line_sink line = {{put_field}, out, json};
    if (!json && (!number || chunk[-1].run != chunk->run))
        put_owner(out, chunk->run, false);
    for (size_t done = 0; done < size;) {
        const struct piece *piece = trace_piece(&spe->trace, chunk->start + done);
        u64 offset = piece->stream_offset + chunk->start + done - piece->position;
        done += list_packet(&line, chunk->run, offset, bytes + done, size - done);
    }
    note_damage(&spe->trace, chunk, notes);
    chunks_release(&spe->chunks, &spe->trace, number);
}

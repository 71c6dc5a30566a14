#include "decoders/pt/listing.h"

#include "decoders/pt/layouts.h"
#include "decoders/pt/scanner.h"

enum {
    LINE_ROOM = 384,
    SNIPPET_ROOM = 63,
    OFFSET_DIGITS = 8, /* at least, in text */
    NAME_WIDTH = 10,
};

/* Text that is copied whole, which costs less than copying its length. */
struct snippet {
    char text[SNIPPET_ROOM];
    u8 size;
};

struct lister {
    struct snippet opening;             /* of a JSON line, up to the offset's digits */
    struct snippet names[PACKET_KINDS]; /* from after the offset up to the first field */
    struct snippet short_lines[256];    /* from after the offset, for packets of one byte */
};

static ALWAYS_INLINE char *write_snippet(char *at, const struct snippet *snippet)
{
    memcpy(at, snippet, sizeof *snippet);
    return at + snippet->size;
}

static char *write_text(char *at, const char *text)
{
    while (*text)
        *at++ = *text++;
    return at;
}

static struct snippet snippet_of(const char *start, const char *end)
{
    struct snippet snippet = {.size = (u8)(end - start)};
    memcpy(snippet.text, start, snippet.size);
    return snippet;
}

static ALWAYS_INLINE char *write_key(char *at, const char *name, bool json)
{
    if (json)
        return write_literal(write_text(write_literal(at, ",\""), name), "\":");
    return write_literal(write_text(write_literal(at, " "), name), "=");
}

static ALWAYS_INLINE char *write_quote(char *at, bool json)
{
    return json ? write_literal(at, "\"") : at;
}

static ALWAYS_INLINE char *write_address(char *at, u64 value, bool json)
{
    return write_quote(write_hex(write_literal(write_quote(at, json), "0x"), value), json);
}

/* Oldest first: T for taken, N for not. */
static char *write_branches(char *at, u64 payload, bool json)
{
    at = json ? write_literal(at, ",\"branches\":\"") : write_literal(at, " ");
    for (unsigned bit = tnt_count(payload); bit--;)
        *at++ = "NT"[payload >> bit & 1];
    return write_quote(at, json);
}

/* All that follows the offset. */
static ALWAYS_INLINE char *write_packet(const struct lister *lister, char *at,
                                        const struct packet *packet, bool json)
{
    at = write_snippet(at, &lister->names[packet->kind]);
    if (packet_is_ip(packet->kind)) {
        if (packet_ip_form(packet))
            at = write_address(json ? write_literal(at, ",\"ip\":") : write_literal(at, " "),
                               packet->payload, json);
        else if (!json)
            at = write_literal(at, " no address");
    } else if (packet->kind == PACKET_TNT_8 || packet->kind == PACKET_TNT_64) {
        at = write_branches(at, packet->payload, json);
    } else {
        for (const struct packet_field *field = packet_layouts[packet->kind].fields; field->name;
             field++) {
            u64 value = packet_field_value(packet, field);
            at = write_key(at, field->name, json);
            at = field->is_hex ? write_address(at, value, json) : write_decimal(at, value);
        }
    }
    return json ? write_literal(at, "}\n") : write_literal(at, "\n");
}

static struct snippet name_snippet(enum packet_kind kind, bool json)
{
    const struct packet_layout *layout = &packet_layouts[kind];
    char text[LINE_ROOM];
    char *name = write_text(text, json ? "\",\"packet\":\"" : "  ");
    char *end = write_quote(write_text(name, layout->name), json);
    bool has_more = layout->fields[0].name || (kind >= PACKET_TNT_8 && kind <= PACKET_FUP);
    while (!json && has_more && end < name + NAME_WIDTH)
        *end++ = ' ';
    return snippet_of(text, end);
}

/* Says whose trace it is: in JSON on each line, and in text as a heading. */
static char *write_owner(char *at, const struct run *run, bool json)
{
    if (run->cpu < 0 && run->tid < 0)
        return at;
    at = write_text(write_quote(at, json), run->cpu >= 0 ? "cpu" : "tid");
    at = write_decimal(write_text(at, json ? "\":" : " "),
                       (u64)(run->cpu >= 0 ? run->cpu : run->tid));
    return write_text(at, json ? "," : ":\n");
}

static void lister_init(struct lister *lister, const struct run *run, bool json)
{
    char text[LINE_ROOM];
    char *end = write_owner(write_literal(text, "{"), run, true);
    lister->opening = snippet_of(text, write_literal(end, "\"offset\":\"0x"));
    for (enum packet_kind kind = 0; kind < PACKET_KINDS; kind++)
        lister->names[kind] = name_snippet(kind, json);
    for (unsigned byte = 0; byte < 256; byte++) {
        u8 bytes[PACKET_ROOM] = {(u8)byte};
        struct packet packet = parse_any_packet(bytes, &(struct packet_context){0});
        bool is_short = packet.size == 1 && packet.kind != PACKET_BAD;
        lister->short_lines[byte] =
            snippet_of(text, is_short ? write_packet(lister, text, &packet, json) : text);
    }
}

static ALWAYS_INLINE char *write_offset(const struct lister *lister, char *at, u64 offset,
                                        bool json)
{
    if (json || offset >> (4 * OFFSET_DIGITS))
        return write_hex(json ? write_snippet(at, &lister->opening) : at, offset);
    write_hex16(at, offset << (64 - 4 * OFFSET_DIGITS));
    return at + OFFSET_DIGITS;
}

/* Lists the packets of one byte that come next, which are most of a trace. Returns how many. */
static ALWAYS_INLINE size_t list_short_packets(const struct lister *lister, const u8 *bytes,
                                               size_t limit, u64 offset, struct buffer *out,
                                               bool json)
{
    limit = MIN(limit, 64);
    char *at = buffer_reserve(out, limit * LINE_ROOM);
    size_t count = 0;
    for (; count < limit && lister->short_lines[bytes[count]].size; count++)
        at = write_snippet(write_offset(lister, at, offset + count, json),
                           &lister->short_lines[bytes[count]]);
    buffer_commit(out, at);
    return count;
}

static ALWAYS_INLINE void list_chunk(const struct lister *lister, struct scanner *scanner,
                                     struct buffer *out, struct notes *notes, bool json)
{
    const struct piece *piece = trace_piece(scanner->trace, scanner_position(scanner));
    for (;;) {
        u64 position = scanner_position(scanner), piece_end = piece->position + piece->bytes.size;
        if (position >= piece_end && position < scanner->limit) {
            piece++;
            continue;
        }
        u64 offset = piece->stream_offset + position - piece->position;
        if (scanner->at < scanner->safe && !scanner->context.item_size) {
            size_t limit = MIN((u64)(scanner->safe - scanner->at), piece_end - position - 1);
            size_t count = list_short_packets(lister, scanner->at, limit, offset, out, json);
            scanner->at += count;
            offset += count;
        }
        struct packet packet;
        if (!scanner_next(scanner, &packet))
            return;
        char *at = write_offset(lister, buffer_reserve(out, LINE_ROOM), offset, json);
        buffer_commit(out, write_packet(lister, at, &packet, json));
        if (UNLIKELY(packet.kind == PACKET_BAD || packet.kind == PACKET_CUT)) {
            scanner_note(scanner, &packet, notes);
            scanner_sync(scanner);
        }
    }
}

void list_packets(struct source *source, size_t number, bool json, struct buffer *out,
                  struct notes *notes)
{
    const struct pt_source *pt = CONTAINER_OF(source, struct pt_source, source);
    const struct chunk *chunk = &pt->chunks.list.items[number];
    struct lister lister;
    struct scanner scanner;
    lister_init(&lister, chunk->run, json);
    scanner_start(&scanner, &pt->trace, chunk->start, chunk->end);
    if (json) {
        list_chunk(&lister, &scanner, out, notes, true);
    } else {
        if (!number || chunk[-1].run != chunk->run)
            buffer_commit(out, write_owner(buffer_reserve(out, LINE_ROOM), chunk->run, false));
        list_chunk(&lister, &scanner, out, notes, false);
    }
    chunks_release(&pt->chunks, &pt->trace, number);
}

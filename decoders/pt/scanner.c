#include "decoders/pt/scanner.h"

static const struct note_kind bad_note = {"pt_bad_packets", SEVERITY_DAMAGE,
                                          "Intel PT packets that are not valid",
                                          "the trace up to the next PSB was skipped"};
static const struct note_kind cut_note = {"pt_cut_packets", SEVERITY_DAMAGE,
                                          "Intel PT packets that are cut short"};

void scanner_start(struct scanner *scanner, const struct trace *trace, u64 start, u64 limit)
{
    scanner->at = scanner->safe = scanner->psb = scanner->end = scanner->window;
    scanner->context = (struct packet_context){.errata = trace->errata};
    scanner->trace = trace;
    scanner->loaded = start;
    scanner->limit = limit;
}

static size_t bytes_left(const struct scanner *scanner)
{
    return (size_t)(scanner->end - scanner->at);
}

/* The window's end if there is none. */
static const u8 *find_psb(const u8 *from, const u8 *end)
{
    /* Every PSB holds a whole one of the pairs of bytes that are tried. */
    const ptrdiff_t stride = PSB_SIZE - 2;
    for (const u8 *pair = from + stride; pair < end; pair += stride) {
        u16 bytes = load_u16(pair, false);
        if (LIKELY(bytes != 0x8202 && bytes != 0x0282))
            continue;
        size_t size = (size_t)(MIN(pair + PSB_SIZE, end) - (pair - stride));
        const u8 *found = memmem(pair - stride, size, psb_bytes, PSB_SIZE);
        if (!found)
            continue;
        /* A payload may end in the same two bytes, so the PSB is the last 16 of the repetition. */
        while (!memcmp(found + PSB_SIZE, psb_bytes, 2))
            found += 2;
        return found;
    }
    return end;
}

static void look_for_psb(struct scanner *scanner, const u8 *from)
{
    scanner->psb = find_psb(from, scanner->end);
    size_t before_psb = (size_t)(scanner->psb - scanner->at), left = bytes_left(scanner);
    scanner->safe = scanner->at +
                    MIN(before_psb - MIN(before_psb, PSB_SIZE - 1), left - MIN(left, PACKET_ROOM));
}

/* Keeps what has not been read. False if there is no more. */
static bool refill(struct scanner *scanner)
{
    if (scanner->loaded == scanner->limit)
        return false;
    size_t size = bytes_left(scanner);
    memmove(scanner->window, scanner->at, size);
    size_t wanted = MIN(SCANNER_WINDOW - size, scanner->limit - scanner->loaded);
    trace_copy(scanner->trace, scanner->loaded, wanted, scanner->window + size);
    size += wanted;
    scanner->loaded += wanted;
    memset(scanner->window + size, 0, PACKET_ROOM);
    scanner->at = scanner->window;
    scanner->end = scanner->window + size;
    look_for_psb(scanner, scanner->at);
    return true;
}

bool scanner_sync(struct scanner *scanner)
{
    /* A PSB near the window's end may be cut, or its bytes may go on repeating. */
    look_for_psb(scanner, scanner->at);
    while (scanner->end - scanner->psb < PACKET_ROOM && scanner->loaded < scanner->limit) {
        scanner->at = scanner->end - MIN(bytes_left(scanner), PACKET_ROOM);
        refill(scanner);
    }
    scanner->at = scanner->safe = scanner->psb;
    scanner->context = (struct packet_context){.errata = scanner->trace->errata};
    return scanner->at < scanner->end;
}

bool scanner_next_at_edge(struct scanner *scanner, struct packet *packet)
{
    if (bytes_left(scanner) <= PACKET_ROOM)
        refill(scanner);
    if (scanner->at == scanner->psb && bytes_left(scanner))
        look_for_psb(scanner, scanner->at + 1);
    size_t left = (size_t)(scanner->psb - scanner->at);
    if (!left)
        return false;
    *packet = parse_any_packet(scanner->at, &scanner->context);
    if (packet->size > left)
        *packet = (struct packet){PACKET_CUT, (u8)left};
    scanner->at += packet->kind == PACKET_BAD ? 0 : packet->size;
    return true;
}

void scanner_note(const struct scanner *scanner, const struct packet *packet, struct notes *notes)
{
    bool cut = packet->kind == PACKET_CUT;
    u64 position = scanner_position(scanner) - (cut ? packet->size : 0);
    note(notes, cut ? &cut_note : &bad_note, 1, trace_file_offset(scanner->trace, position));
}

#include "decoders/pt/scanner.h"

static const struct note_kind bad_note = {"pt_bad_packets", SEVERITY_DAMAGE,
                                          "Intel PT packets that are not valid",
                                          "the trace up to the next PSB was skipped"};
static const struct note_kind cut_note = {"pt_cut_packets", SEVERITY_DAMAGE,
                                          "Intel PT packets that are cut short"};

void scanner_start(struct scanner *scanner, const struct trace *trace, u64 start, u64 limit)
{
    scanner->at = scanner->safe = scanner->end = scanner->window;
    scanner->context = (struct packet_context){0};
    scanner->trace = trace;
    scanner->loaded = start;
    scanner->limit = limit;
}

static size_t bytes_left(const struct scanner *scanner)
{
    return (size_t)(scanner->end - scanner->at);
}

/* Keeps what has not been read. False if there is no more. */
static bool refill(struct scanner *scanner)
{
    if (scanner->loaded == scanner->limit)
        return false;
    size_t size = bytes_left(scanner);
    memmove(scanner->window, scanner->at, size);
    const struct piece *piece = trace_piece(scanner->trace, scanner->loaded);
    for (; size < SCANNER_WINDOW && scanner->loaded < scanner->limit; piece++) {
        size_t skipped = scanner->loaded - piece->position;
        size_t wanted = MIN(SCANNER_WINDOW - size, scanner->limit - scanner->loaded);
        size_t taken = MIN(wanted, piece->bytes.size - skipped);
        memcpy(scanner->window + size, piece->bytes.data + skipped, taken);
        size += taken;
        scanner->loaded += taken;
    }
    memset(scanner->window + size, 0, PACKET_ROOM);
    scanner->at = scanner->window;
    scanner->end = scanner->window + size;
    scanner->safe = scanner->end - MIN(size, PACKET_ROOM);
    return true;
}

bool scanner_sync(struct scanner *scanner)
{
    const u8 *found;
    while (!(found = memmem(scanner->at, bytes_left(scanner), psb_bytes, PSB_SIZE))) {
        scanner->at = scanner->end - MIN(bytes_left(scanner), PSB_SIZE - 1);
        if (!refill(scanner)) {
            scanner->at = scanner->end;
            return false;
        }
    }
    /* A payload may end in the same two bytes, so the PSB is the last 16 of the repetition. */
    for (scanner->at = found;; scanner->at += 2) {
        if (scanner->at >= scanner->safe)
            refill(scanner);
        if (memcmp(scanner->at + PSB_SIZE, psb_bytes, 2) != 0)
            break;
    }
    scanner->context = (struct packet_context){0};
    return true;
}

bool scanner_next_at_edge(struct scanner *scanner, struct packet *packet)
{
    refill(scanner);
    size_t left = bytes_left(scanner);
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

/*
 * Reads the packets between two positions of a trace. The bytes pass through a small window, so a
 * packet may straddle pieces, and the parser may read past a packet's end without checking. No
 * packet may run into a PSB: one that does was cut short, and its payload would be the PSB's bytes.
 */
#pragma once

#include "auxtrace/trace.h"
#include "decoders/pt/packet.h"

enum {
    SCANNER_WINDOW = 16 << 10
};

struct scanner {
    const u8 *at;
    const u8 *safe; /* a packet that starts before this is whole, and ends before `psb` */
    const u8 *psb;  /* the next one in the window, or else `end` */
    const u8 *end;
    struct packet_context context;
    const struct trace *trace;
    u64 loaded, limit; /* the positions of `end`, and of the end of the scan */
    u8 window[SCANNER_WINDOW + PACKET_ROOM];
};

void scanner_start(struct scanner *scanner, const struct trace *trace, u64 start, u64 limit);

/* Moves on to the next PSB. False if there is none before the limit. */
bool scanner_sync(struct scanner *scanner);

bool scanner_next_at_edge(struct scanner *scanner, struct packet *packet);

/* False at the limit. It stays at a PACKET_BAD, for scanner_sync to pass. */
static ALWAYS_INLINE bool scanner_next(struct scanner *scanner, struct packet *packet)
{
    if (UNLIKELY(scanner->at >= scanner->safe))
        return scanner_next_at_edge(scanner, packet);
    *packet = parse_packet(scanner->at, &scanner->context);
    scanner->at += packet->kind == PACKET_BAD ? 0 : packet->size;
    return true;
}

static inline u64 scanner_position(const struct scanner *scanner)
{
    return scanner->loaded - (u64)(scanner->end - scanner->at);
}

/* Counts a PACKET_BAD or PACKET_CUT that scanner_next has just given. */
void scanner_note(const struct scanner *scanner, const struct packet *packet, struct notes *notes);

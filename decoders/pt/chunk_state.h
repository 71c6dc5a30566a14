/* Where the decoding of a chunk has got to, and so when and in which thread a sample happens. */
#pragma once

#include "auxtrace/threads.h"
#include "decoders/pt/clock.h"
#include "decoders/pt/scanner.h"
#include "decoders/pt/source.h"

enum gap_reason {
    GAP_OVERFLOW,
    GAP_BAD_PACKET,
    GAP_LOST_DATA,
    /* The rest lose only the control flow. */
    GAP_MISSING_CODE,
    GAP_CODE_MISMATCH,
    GAP_UNKNOWN_CALLER,
    GAP_UNKNOWN_END,
};

struct chunk_state {
    const struct pt_source *pt;
    const struct chunk *chunk;
    struct sink *sink;
    struct scanner *scanner;
    /* It is reading the end of the chunk before, only to learn the state: deliver nothing. */
    bool rehearsing;
    bool in_guest;
    struct clock clock;
    struct traced_thread thread;
    bool in_gap;
    u64 gap_start, gap_bytes; /* the position of the open gap, and the size of those before it */
};

/* Of a sample at the current packet. */
u64 chunk_state_moment(const struct chunk_state *chunk_state);

/* Sets the members before `ip`, and `source`, for a sample at the current packet. */
void chunk_state_stamp(struct chunk_state *chunk_state, enum sample_kind kind,
                       struct sample *sample);

/* Sets the address, and the mode that it implies. */
static inline void set_sample_ip(struct sample *sample, u64 ip, bool in_guest)
{
    static const enum mode modes[2][2] = {{MODE_USER, MODE_KERNEL},
                                          {MODE_GUEST_USER, MODE_GUEST_KERNEL}};
    sample->has |= HAS_IP;
    sample->ip = ip;
    sample->mode = modes[in_guest][is_kernel_address(ip)];
}

/* Delivers a gap, and counts it unless that is done elsewhere. `ip` is for a loss of flow. */
void chunk_state_gap(struct chunk_state *chunk_state, enum gap_reason reason, u64 ip);

/* The trace is followed again from the current packet. */
void chunk_state_end_gap(struct chunk_state *chunk_state);

/* Counts something at the current packet. */
void chunk_state_note(struct chunk_state *chunk_state, const struct note_kind *kind);

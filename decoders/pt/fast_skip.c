/*
 * Works on 64 bytes at a time, as masks with a bit for each byte. Every byte is first classed as if
 * it were an opcode; the true opcodes are then those that no true opcode's payload covers.
 */
#include "decoders/pt/fast_skip.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
    SKIP_WIDTH = 64
};

_Static_assert(SKIP_WIDTH <= 2 * PACKET_ROOM, "`safe` lies that far from the window's end");

/* planes[n] gets bit n of each byte. */
static ALWAYS_INLINE void split_into_planes(const u8 *at, u64 planes[8])
{
#ifdef __SSE2__
#pragma GCC unroll 4
    for (unsigned i = 0; i < SKIP_WIDTH; i += 16) {
        __m128i bytes;
        memcpy(&bytes, at + i, sizeof bytes);
#pragma GCC unroll 8
        for (unsigned bit = 8; bit > 0; bit--, bytes = _mm_add_epi8(bytes, bytes))
            planes[bit - 1] |= (u64)(unsigned)_mm_movemask_epi8(bytes) << i;
    }
#else
    const u64 low_bits = 0x0101010101010101, gather = 0x0102040810204080;
    for (unsigned i = 0; i < SKIP_WIDTH; i += 8)
        for (unsigned bit = 0; bit < 8; bit++)
            planes[bit] |= (load_u64(at + i, false) >> bit & low_bits) * gather >> 56 << i;
#endif
}

/* The bytes whose bits under `mask` equal `value`. */
static ALWAYS_INLINE u64 matching(const u64 planes[8], unsigned mask, unsigned value)
{
    u64 found = UINT64_MAX;
#pragma GCC unroll 8
    for (unsigned bit = 0; bit < 8; bit++)
        if (mask >> bit & 1)
            found &= value >> bit & 1 ? planes[bit] : ~planes[bit];
    return found;
}

/* What each byte would be as an opcode. */
struct classes {
    u64 timing;                 /* an MTC or a CYC */
    u64 stops;                  /* a packet for the full parser */
    u64 ip_2, ip_4, ip_6, ip_8; /* a TIP with at least so many bytes of address */
    u64 has_payload;
};

static ALWAYS_INLINE struct classes classify(const u8 *at)
{
    u64 planes[8] = {0};
    split_into_planes(at, planes);
    u64 cyc = matching(planes, 3, 3), long_cyc = cyc & planes[2];
    u64 mtc = matching(planes, 0xff, 0x59), escape = matching(planes, 0xff, 0x02);
    /* TIP, or TIP.PGE and TIP.PGD, except with the IP forms 5 and 7. */
    u64 tip = (matching(planes, 0x1f, 0x0d) | matching(planes, 0x0f, 0x01)) &
              ~matching(planes, 0xa0, 0xa0);
    /* Which may be a cut CYC and an OVF. */
    u64 doubtful_cyc = long_cyc & escape >> 1 & cyc >> 2;
    struct classes is = {
        .timing = cyc | mtc,
        .stops =
            escape | (planes[0] & ~(cyc | mtc | tip)) | (long_cyc & planes[0] >> 1) | doubtful_cyc,
        .ip_2 = tip & ~matching(planes, 0xe0, 0),
        .ip_4 = tip & ~matching(planes, 0xc0, 0),
        .ip_6 = tip & (planes[7] | matching(planes, 0x60, 0x60)),
        .ip_8 = tip & matching(planes, 0xc0, 0xc0),
    };
    is.has_payload = is.ip_2 | long_cyc | mtc;
    return is;
}

/* Each round settles at least one more packet, and most guesses are right from the start. */
static ALWAYS_INLINE u64 find_opcodes(const struct classes *is)
{
    for (u64 guess = UINT64_MAX;;) {
        u64 pairs = (guess & is->ip_4) << 3 | (guess & is->ip_6) << 5 | (guess & is->ip_8) << 7;
        u64 better =
            ~((guess & is->has_payload) << 1 | (guess & is->ip_2) << 2 | pairs | pairs << 1);
        if (better == guess)
            return guess;
        guess = better;
    }
}

static unsigned highest_bit(u64 mask)
{
    return 63 - (unsigned)__builtin_clzll(mask);
}

/* A short address is wholly replaced by the next one, so only the last counts. */
static ALWAYS_INLINE u64 follow_ip(const u8 *at, const struct classes *is, u64 opcodes, u64 ip)
{
    if (!(opcodes & is->ip_2))
        return ip;
    for (u64 left = (opcodes & is->ip_4) | BIT(highest_bit(opcodes & is->ip_2)); left;
         left &= left - 1) {
        const u8 *tip = at + __builtin_ctzll(left);
        ip = expand_ip(ip, load_u64(tip + 1, false), ip_forms[*tip >> 5]);
    }
    return ip;
}

static ALWAYS_INLINE void follow_time(const u8 *at, u64 opcodes, struct clock *clock,
                                      const struct timing *timing)
{
    for (; opcodes; opcodes &= opcodes - 1) {
        const u8 *packet = at + __builtin_ctzll(opcodes);
        if (*packet % 4 == 3)
            clock->cycles += (u64)(*packet >> 3) | (u64)(packet[1] >> 1 << 5) * (*packet >> 2 & 1);
        else
            clock_mtc(clock, timing, packet[1]);
    }
}

void fast_skip_packets(struct scanner *scanner, struct clock *clock, const struct timing *timing)
{
    const u8 *at = scanner->at;
    u64 ip = scanner->context.last_ip;
    for (u64 stops = 0; !stops && at < scanner->safe;) {
        struct classes is = classify(at);
        u64 opcodes = find_opcodes(&is);
        size_t left = (size_t)(scanner->safe - at);
        stops = opcodes & (is.stops | (left < SKIP_WIDTH ? UINT64_MAX << left : 0));
        /* The last packet may run over the end, so the next round starts with it. */
        unsigned size = stops ? (unsigned)__builtin_ctzll(stops) : highest_bit(opcodes);
        opcodes &= BIT(size) - 1;
        ip = follow_ip(at, &is, opcodes, ip);
        follow_time(at, opcodes & is.timing, clock, timing);
        at += size;
    }
    scanner->at = at;
    scanner->context.last_ip = ip;
}

/* One Intel PT packet, parsed from tables that are indexed by its opcode bytes. */
#pragma once

#include "base/cursor.h"
#include "decoders/pt/errata.h"

enum packet_kind {
    PACKET_BAD,
    PACKET_PAD,
    PACKET_TNT_8,
    PACKET_TNT_64,
    PACKET_TIP,
    PACKET_TIP_PGE,
    PACKET_TIP_PGD,
    PACKET_FUP,
    PACKET_CYC,
    PACKET_TSC,
    PACKET_MTC,
    PACKET_TMA,
    PACKET_CBR,
    PACKET_MODE_EXEC,
    PACKET_MODE_TSX,
    PACKET_TRIG,
    PACKET_PSB,
    PACKET_PSBEND,
    PACKET_OVF,
    PACKET_STOP,
    PACKET_PIP,
    PACKET_VMCS,
    PACKET_MNT,
    PACKET_PTW,
    PACKET_EXSTOP,
    PACKET_MWAIT,
    PACKET_PWRE,
    PACKET_PWRX,
    PACKET_BBP,
    PACKET_BIP,
    PACKET_BEP,
    PACKET_CFE,
    PACKET_EVD,
    PACKET_CUT, /* the data ends inside it */
    PACKET_KINDS,
};

enum {
    PSB_SIZE = 16,
    PACKET_ROOM = 32, /* parsing reads up to this many bytes, whatever the packet's size */
};

extern const u8 psb_bytes[PSB_SIZE];

struct packet {
    enum packet_kind kind;
    u8 size;
    /* The byte before the payload, which may hold an IP form, a flag or a type. */
    u8 header;
    /* For an IP packet, the whole address; for TNT, the bits under their stop mark. */
    u64 payload;
};

/* What earlier packets decide about later ones. After a PSB, all but `errata` is zero. */
struct packet_context {
    u64 last_ip;
    u8 item_size; /* of the open block's items, or 0 outside a block */
    u8 errata;
};

struct packet_form {
    u8 kind, size, header_size;
};

/* By a packet's first byte. Opcodes that this does not settle are PACKET_BAD. */
extern const struct packet_form packet_forms[256];

/* How each IP form changes the last IP: the bits replaced, and the shift that sign-extends. */
struct ip_form {
    u64 mask;
    u8 shift;
};

extern const struct ip_form ip_forms[8];

static inline u64 expand_ip(u64 last_ip, u64 bytes, struct ip_form form)
{
    u64 extended = (u64)((i64)(bytes << form.shift) >> form.shift);
    return last_ip ^ ((last_ip ^ extended) & form.mask);
}

static inline bool packet_is_ip(enum packet_kind kind)
{
    return kind >= PACKET_TIP && kind <= PACKET_FUP;
}

static inline unsigned packet_ip_form(const struct packet *packet)
{
    return packet->header >> 5;
}

static inline unsigned tnt_count(u64 payload)
{
    return 63 - (unsigned)__builtin_clzll(payload | 1);
}

/* Whether a PTW, EXSTOP, BEP, CFE or TRIG says that the next FUP gives its address. */
static inline bool packet_owns_fup(const struct packet *packet)
{
    return packet->header & 0x80;
}

/* Bits of the payloads of MODE.Exec, MODE.TSX and PIP. */
enum {
    EXEC_WIDTH_MASK = 3,
    EXEC_64_BIT = 1,

    EXEC_INTERRUPTS_ON = 4,
    TSX_INSIDE = 1,
    TSX_ABORT = 2,
    PIP_NON_ROOT = 1,
};

/* 0 for the width that is reserved. */
static inline u8 exec_bits(unsigned width)
{
    return ((const u8[]){16, 64, 32, 0})[width & EXEC_WIDTH_MASK];
}

struct packet parse_any_packet(const u8 *at, struct packet_context *context);

/* The two commonest sorts are parsed inline. */
static ALWAYS_INLINE struct packet parse_packet(const u8 *at, struct packet_context *context)
{
    struct packet_form form = packet_forms[*at];
    struct packet packet = {form.kind, form.size, *at, *at >> 1};
    if (UNLIKELY(context->item_size) || form.kind == PACKET_BAD || form.kind > PACKET_FUP)
        return parse_any_packet(at, context);
    if (packet_is_ip(form.kind))
        packet.payload = context->last_ip =
            expand_ip(context->last_ip, load_u64(at + 1, false), ip_forms[*at >> 5]);
    return packet;
}

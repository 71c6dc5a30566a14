#include "decoders/pt/packet.h"

/* Expands to ENTRY(0), ENTRY(1), ... ENTRY(255), for tables by opcode. */
#define EACH_4(ENTRY, n) ENTRY(n), ENTRY((n) + 1), ENTRY((n) + 2), ENTRY((n) + 3)
#define EACH_16(ENTRY, n) \
    EACH_4(ENTRY, n), EACH_4(ENTRY, (n) + 4), EACH_4(ENTRY, (n) + 8), EACH_4(ENTRY, (n) + 12)
#define EACH_64(ENTRY, n) \
    EACH_16(ENTRY, n), EACH_16(ENTRY, (n) + 16), EACH_16(ENTRY, (n) + 32), EACH_16(ENTRY, (n) + 48)
#define EACH_BYTE(ENTRY) \
    EACH_64(ENTRY, 0), EACH_64(ENTRY, 64), EACH_64(ENTRY, 128), EACH_64(ENTRY, 192)

enum {
    ESCAPE = 0x02,
    MODE_OPCODE = 0x99,
    MNT_OPCODE = 0x88,
    OVF_OPCODE = 0xf3,
    LONGEST_CYC = 10,
};

const u8 psb_bytes[PSB_SIZE] = {2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
                                2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82};

/* clang-format off */
#define IP_BYTES(form) ((form) < 4 ? 2 * (form) : (form) == 4 ? 6 : 8)
#define IP_MASK(form) ((form) == 1 ? 0xffff : (form) == 2 ? 0xffffffff : \
                       (form) == 4 ? 0xffffffffffff : (form) ? UINT64_MAX : 0)
#define IP_SHIFT(form) ((form) == 3 ? 16 : 0)
#define IP_FORM(form) {IP_MASK(form), IP_SHIFT(form)}

#define KIND_OF(byte) (                                     \
    (byte) == 0x00 ? PACKET_PAD :                           \
    (byte) == ESCAPE ? PACKET_BAD :                         \
    (byte) % 2 == 0 ? PACKET_TNT_8 :                        \
    (byte) % 4 == 3 ? PACKET_CYC :                          \
    (byte) == 0x19 ? PACKET_TSC :                           \
    (byte) == 0x59 ? PACKET_MTC :                           \
    (byte) == 0xd9 ? PACKET_TRIG :                          \
    (byte) / 32 == 5 || (byte) / 32 == 7 ? PACKET_BAD :     \
    (byte) % 32 == 0x0d ? PACKET_TIP :                      \
    (byte) % 32 == 0x11 ? PACKET_TIP_PGE :                  \
    (byte) % 32 == 0x01 ? PACKET_TIP_PGD :                  \
    (byte) % 32 == 0x1d ? PACKET_FUP : PACKET_BAD)

/* Of a CYC or a TRIG, the smallest. */
#define SIZE_OF(byte) (                                     \
    (byte) % 4 != 1 ? 1 :                                   \
    (byte) == 0x19 ? 8 :                                    \
    (byte) == 0x59 ? 2 :                                    \
    (byte) == 0xd9 ? 3 : 1 + IP_BYTES((byte) / 32))
/* clang-format on */

#define FORM(byte)                                           \
    {                                                        \
        KIND_OF(byte), SIZE_OF(byte), (byte) == 0xd9 ? 2 : 1 \
    }

const struct ip_form ip_forms[8] = {EACH_4(IP_FORM, 0), EACH_4(IP_FORM, 4)};
const struct packet_form packet_forms[256] = {EACH_BYTE(FORM)};

/* By the byte after ESCAPE. */
static const struct packet_form escaped_forms[256] = {
    [0x03] = {PACKET_CBR, 4, 2},    [0x12] = {PACKET_PTW, 6, 2},
    [0x13] = {PACKET_CFE, 4, 3},    [0x22] = {PACKET_PWRE, 4, 2},
    [0x23] = {PACKET_PSBEND, 2, 2}, [0x32] = {PACKET_PTW, 10, 2},
    [0x33] = {PACKET_BEP, 2, 2},    [0x43] = {PACKET_PIP, 8, 2},
    [0x53] = {PACKET_EVD, 11, 3},   [0x62] = {PACKET_EXSTOP, 2, 2},
    [0x63] = {PACKET_BBP, 3, 3},    [0x73] = {PACKET_TMA, 7, 2},
    [0x82] = {PACKET_PSB, 16, 16},  [0x83] = {PACKET_STOP, 2, 2},
    [0x92] = {PACKET_PTW, 6, 2},    [0xa2] = {PACKET_PWRX, 7, 2},
    [0xa3] = {PACKET_TNT_64, 8, 2}, [0xb2] = {PACKET_PTW, 10, 2},
    [0xb3] = {PACKET_BEP, 2, 2},    [0xc2] = {PACKET_MWAIT, 10, 2},
    [0xc3] = {PACKET_MNT, 11, 3},   [0xc8] = {PACKET_VMCS, 7, 2},
    [0xe2] = {PACKET_EXSTOP, 2, 2}, [OVF_OPCODE] = {PACKET_OVF, 2, 2},
};

/* The packets that leave a block open. */
#define BLOCK_KINDS                                                                                \
    (BIT(PACKET_PAD) | BIT(PACKET_TSC) | BIT(PACKET_TMA) | BIT(PACKET_MTC) | BIT(PACKET_CYC) |     \
     BIT(PACKET_CBR) | BIT(PACKET_MNT) | BIT(PACKET_FUP) | BIT(PACKET_EXSTOP) | BIT(PACKET_PWRE) | \
     BIT(PACKET_PWRX) | BIT(PACKET_BIP))

/* A TMA whose reserved bits are set would put the clock anywhere. */
static struct packet_form tma_form(const u8 *at, const struct packet_context *context)
{
    struct packet_form form = escaped_forms[at[1]];
    if (!at[4] && at[6] < 2)
        return form;
    return context->errata & ERRATUM_LONG_TMA ? (struct packet_form){PACKET_PAD, 8, 8}
                                              : (struct packet_form){PACKET_BAD};
}

static struct packet_form form_at(const u8 *at, const struct packet_context *context)
{
    if (at[0] == ESCAPE)
        return escaped_forms[at[1]].kind == PACKET_TMA ? tma_form(at, context)
                                                       : escaped_forms[at[1]];
    if (at[0] == MODE_OPCODE && at[1] < 0x40)
        return (struct packet_form){at[1] < 0x20 ? PACKET_MODE_EXEC : PACKET_MODE_TSX, 2, 1};
    if (context->item_size && at[0] % 8 == 4)
        return (struct packet_form){PACKET_BIP, (u8)(1 + context->item_size), 1};
    struct packet_form form = packet_forms[at[0]];
    if (form.kind == PACKET_TRIG && (at[1] & 0x40))
        form.size = 5;
    return form;
}

static struct packet parse_cyc(const u8 *at, const struct packet_context *context)
{
    if (UNLIKELY(context->errata & ERRATUM_CUT_CYC) && at[1] == ESCAPE && at[2] == OVF_OPCODE)
        return (struct packet){PACKET_CYC, 1, at[0], at[0] >> 3};
    struct packet packet = {PACKET_CYC, 1, at[0], at[0] >> 3};
    for (bool more = at[0] & 4; more; more = at[packet.size++] & 1) {
        if (packet.size == LONGEST_CYC)
            return (struct packet){PACKET_BAD, LONGEST_CYC};
        packet.payload |= (u64)(at[packet.size] >> 1) << (7 * packet.size - 2);
    }
    return packet;
}

struct packet parse_any_packet(const u8 *at, struct packet_context *context)
{
    struct packet_form form = form_at(at, context);
    /* The size of a bad packet is that of the bytes that it takes to tell. */
    if (form.kind == PACKET_BAD)
        return (struct packet){PACKET_BAD, at[0] == ESCAPE ? 2 : 1};
    if (form.kind == PACKET_CYC)
        return parse_cyc(at, context);

    struct packet packet = {form.kind, form.size, at[form.header_size - 1]};
    u64 bytes = load_u64(at + form.header_size, false);
    if (packet_is_ip(packet.kind))
        packet.payload = context->last_ip =
            expand_ip(context->last_ip, bytes, ip_forms[packet_ip_form(&packet)]);
    else if (packet.kind == PACKET_TNT_8)
        packet.payload = at[0] >> 1;
    else if (form.size > form.header_size)
        packet.payload = bits_of(bytes, 0, 8U * (form.size - form.header_size));

    if ((packet.kind == PACKET_PSB && memcmp(at, psb_bytes, PSB_SIZE) != 0) ||
        (packet.kind == PACKET_MNT && packet.header != MNT_OPCODE) ||
        (packet.kind == PACKET_TNT_64 && !packet.payload))
        packet.kind = PACKET_BAD;
    if (packet.kind == PACKET_PSB)
        context->last_ip = 0;
    if (packet.kind == PACKET_BBP)
        context->item_size = packet.header & 0x80 ? 4 : 8;
    else if (!(BLOCK_KINDS & BIT(packet.kind)))
        context->item_size = 0;
    return packet;
}

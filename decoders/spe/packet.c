#include "decoders/spe/packet.h"

const u8 packet_kinds[256] = {
    [0x00] = PACKET_PAD,
    [0x01] = PACKET_END,
    [0x20 ... 0x23] = PACKET_EXTENDED,
    [0x42] = PACKET_EVENTS,
    [0x52] = PACKET_EVENTS,
    [0x62] = PACKET_EVENTS,
    [0x72] = PACKET_EVENTS,
    [0x43] = PACKET_DATA_SOURCE,
    [0x53] = PACKET_DATA_SOURCE,
    [0x63] = PACKET_DATA_SOURCE,
    [0x73] = PACKET_DATA_SOURCE,
    [0x48 ... 0x4b] = PACKET_OPERATION,
    [0x64] = PACKET_CONTEXT_EL1,
    [0x65] = PACKET_CONTEXT_EL2,
    [0x66 ... 0x67] = PACKET_OTHER_CONTEXT,
    [0x71] = PACKET_TIMESTAMP,
    [0x98] = PACKET_TOTAL_LATENCY,
    [0x99] = PACKET_ISSUE_LATENCY,
    [0x9a] = PACKET_TRANSLATION_LATENCY,
    [0x9b ... 0x9f] = PACKET_OTHER_COUNTER,
    [PC_HEADER] = PACKET_PC,
    [0xb1] = PACKET_TARGET,
    [0xb2] = PACKET_DATA_ADDRESS,
    [0xb3] = PACKET_PHYSICAL_ADDRESS,
    [0xb4] = PACKET_PREVIOUS_TARGET,
    [0xb5 ... 0xb7] = PACKET_OTHER_ADDRESS,
};

/* Its first byte has two more bits for the index of an address or a counter. */
struct packet parse_extended_packet(const u8 *at)
{
    bool is_address = (at[1] & 0xf8) == 0xb0, is_counter = (at[1] & 0xf8) == 0x98;
    /* An early version of SPE aligned records in this way. */
    if (!at[1])
        return (struct packet){PACKET_PAD, 2};
    if (!is_address && !is_counter)
        return (struct packet){PACKET_BAD, 1};
    unsigned index = (at[0] & 3U) << 3 | (at[1] & 7U), size = is_address ? 8 : 2;
    enum packet_kind other = is_address ? PACKET_OTHER_ADDRESS : PACKET_OTHER_COUNTER;
    return (struct packet){index < 8 ? packet_kinds[at[1]] : other, 2 + size, index,
                           bits_of(load_u64(at + 2, false), 0, 8 * size)};
}

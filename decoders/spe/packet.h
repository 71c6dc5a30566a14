/* SPE's packets: a header of one or two bytes, and a payload whose size the header gives. */
#pragma once

#include "base/cursor.h"

enum packet_kind {
    PACKET_BAD,
    PACKET_PAD,
    PACKET_EXTENDED, /* only the first byte of a header */
    /* Indexes that have no meaning yet. */
    PACKET_OTHER_ADDRESS,
    PACKET_OTHER_COUNTER,
    PACKET_OTHER_CONTEXT,
    /* A record has at most one of each of the rest. */
    PACKET_PC,
    PACKET_TARGET,
    PACKET_DATA_ADDRESS,
    PACKET_PHYSICAL_ADDRESS,
    PACKET_PREVIOUS_TARGET,
    PACKET_TOTAL_LATENCY,
    PACKET_ISSUE_LATENCY,
    PACKET_TRANSLATION_LATENCY,
    PACKET_CONTEXT_EL1,
    PACKET_CONTEXT_EL2,
    PACKET_OPERATION,
    PACKET_EVENTS,
    PACKET_DATA_SOURCE,
    /* Either of these closes it. */
    PACKET_END,
    PACKET_TIMESTAMP,
    PACKET_KINDS,
};

enum {
    PC_HEADER = 0xb0,
    PACKET_ROOM = 16, /* the parser may read so many bytes, whatever the packet's size */
    ADDRESS_BITS = 56,
};

struct packet {
    enum packet_kind kind;
    unsigned size;
    unsigned index; /* of an address, a counter or a context; the class of an operation */
    u64 payload;
};

extern const u8 packet_kinds[256]; /* by header */

struct packet parse_extended_packet(const u8 *at);

static ALWAYS_INLINE struct packet parse_packet(const u8 *at)
{
    unsigned header = *at, size = 1U << (header >> 4 & 3);
    enum packet_kind kind = packet_kinds[header];
    if (UNLIKELY(kind == PACKET_EXTENDED))
        return parse_extended_packet(at);
    if (UNLIKELY(kind <= PACKET_PAD || kind == PACKET_END))
        return (struct packet){kind, 1};
    return (struct packet){kind, 1 + size, header & (header & 0x80 ? 7 : 3),
                           bits_of(load_u64(at + 1, false), 0, 8 * size)};
}

static inline unsigned exception_level(u64 payload)
{
    return (unsigned)bits_of(payload, 61, 2);
}

static inline bool is_non_secure(u64 payload)
{
    return payload >> 63;
}

/* The packet has no room for the top byte. Linux runs at EL1 or EL2, and always in the top half. */
static inline u64 code_address(u64 payload)
{
    unsigned level = exception_level(payload);
    bool is_kernel = is_non_secure(payload) && (level == 1 || level == 2);
    return bits_of(payload, 0, ADDRESS_BITS) | (is_kernel ? UINT64_MAX << ADDRESS_BITS : 0);
}

/* Without the tag in its top byte, which does not choose the memory. */
static inline u64 data_address(u64 payload)
{
    bool is_kernel = bits_of(payload, 52, 4) == 15;
    return bits_of(payload, 0, ADDRESS_BITS) | (is_kernel ? UINT64_MAX << ADDRESS_BITS : 0);
}

static inline u64 physical_address(u64 payload)
{
    return bits_of(payload, 0, ADDRESS_BITS);
}

enum operation_class {
    CLASS_OTHER,
    CLASS_ACCESS,
    CLASS_BRANCH,
};

/* Bits of an operation's payload. */
enum {
    ACCESS_STORES = 1,
    ACCESS_ATOMIC = 4, /* this and the next two only if access_is_ordered */
    ACCESS_EXCLUSIVE = 8,
    ACCESS_ACQUIRE_RELEASE = 16,
    BRANCH_IS_CONDITIONAL = 1,
    BRANCH_IS_INDIRECT = 2,
    BRANCH_GUARDS_STACK = 4,
};

static inline bool access_is_ordered(u64 payload)
{
    return (payload & 0xe2) == 2;
}

/* Older cores leave it unreported. */
enum branch_role {
    ROLE_UNREPORTED,
    ROLE_CALL,
    ROLE_RETURN,
    ROLE_JUMP,
};

static inline enum branch_role branch_role(u64 payload)
{
    return (enum branch_role)bits_of(payload, 3, 2);
}

enum {
    EVENT_RETIRED = 1 << 1,
    EVENT_L1_ACCESS = 1 << 2,
    EVENT_L1_REFILL = 1 << 3,
    EVENT_TLB_ACCESS = 1 << 4,
    EVENT_TLB_WALK = 1 << 5,
    EVENT_NOT_TAKEN = 1 << 6,
    EVENT_MISPREDICTED = 1 << 7,
    EVENT_LLC_ACCESS = 1 << 8,
    EVENT_LLC_MISS = 1 << 9,
    EVENT_REMOTE = 1 << 10,
    EVENT_L2_ACCESS = 1 << 19,
    EVENT_L2_MISS = 1 << 20,
    EVENT_MODIFIED = 1 << 21,
    EVENT_SNOOPED = 1 << 23,
};

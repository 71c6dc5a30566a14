/* The names of packets, and where their fields lie. */
#pragma once

#include "decoders/pt/packet.h"

enum field_source {
    FROM_PAYLOAD,
    FROM_HEADER,
};

struct packet_field {
    const char *name;
    enum field_source source;
    u8 low, width;
    bool is_hex;
    u8 shift; /* of the value, for an address whose low bits the packet leaves out */
};

struct packet_layout {
    const char *name;
    struct packet_field fields[5]; /* ends with a NULL name */
};

/* The branches of TNT and the address of IP packets are not among the fields. */
extern const struct packet_layout packet_layouts[PACKET_KINDS];

static inline u64 packet_field_value(const struct packet *packet, const struct packet_field *field)
{
    u64 word = field->source == FROM_HEADER ? packet->header : packet->payload;
    return bits_of(word, field->low, field->width) << field->shift;
}

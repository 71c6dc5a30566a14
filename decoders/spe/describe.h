/* Records and packets in words. */
#pragma once

#include "base/buffer.h"
#include "decoders/spe/access.h"
#include "model/fields.h"

struct described_record {
    struct spe_record record;
    const struct core *core; /* may be NULL */
};

/* Both take a struct described_record. The second gives what perf's samples of SPE have. */
void describe_record(const void *data, struct field_sink *sink);
void describe_as_perf(const void *data, struct field_sink *sink);

/* For the listing. It is the name and then the fields that describe_packet gives. */
const char *packet_name(enum packet_kind kind);
void describe_packet(const struct packet *packet, struct field_sink *sink);

/* The names of a set of events, with commas between them. */
void put_event_names(struct buffer *out, u64 events);

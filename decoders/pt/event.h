/* What an event's packets say, as the model's trace event and as the fields of the `pt` object. */
#pragma once

#include "decoders/pt/packet.h"
#include "model/sample.h"

/* The types of EVD packets. */
enum event_datum {
    DATUM_FAULT_ADDRESS,
    DATUM_EXIT_QUALIFICATION,
    DATUM_EXIT_REASON,
    DATUM_COUNT,
};

struct event_data {
    unsigned present; /* a bit for each datum */
    u64 values[DATUM_COUNT];
};

struct pt_event {
    struct packet packet; /* the one that reports it */
    struct event_data data;
    bool has_tsc;
    u64 tsc;
};

static inline unsigned cfe_type(const struct packet *packet)
{
    return packet->header & 0x1f;
}

static inline unsigned evd_type(const struct packet *packet)
{
    return packet->header & 0x3f;
}

static inline bool trig_has_count(const struct packet *packet)
{
    return packet->header & 0x40;
}

static inline u64 trig_count(const struct packet *packet)
{
    return packet->payload >> 8;
}

/* Whether the event diverts the flow between two instructions, so that a FUP gives its source. */
bool cfe_is_asynchronous(const struct packet *packet);

/* A bit for each datum that EVD packets may give it. */
unsigned cfe_possible_data(const struct packet *packet);

struct trace_event to_trace_event(const struct pt_event *event);

/* For a sample's payload; `data` is a pt_event. */
void describe_event(const void *data, struct field_sink *sink);

/*
 * Delivers events. One happens at the time of the packet that reports it, but its address may come
 * in a later packet, so it waits until the interpreter knows whether one does.
 */
#pragma once

#include "decoders/pt/event.h"
#include "decoders/pt/flow.h"

struct waiting_event {
    struct pt_event event;
    struct trace_event trace_event;
    struct sample sample;
};

/* An MWAIT takes the address of the EXSTOP after it, and what lies between waits with them. */
enum {
    MAX_WAITING = 4
};

struct reporter {
    struct chunk_state *chunk_state;
    struct flow *flow;      /* NULL if branches are not wanted */
    struct event_data data; /* for the next CFE */
    /* A MODE.Exec with no earlier one to compare: it is a change only if a FUP follows. */
    bool is_doubtful;
    unsigned count;
    struct waiting_event waiting[MAX_WAITING];
};

/* Settles those before it, unless they wait for the same address. */
void reporter_start(struct reporter *reporter, const struct packet *packet);

/* Delivers the events that wait. `packet` is an IP packet that may give the address, or NULL. */
void reporter_settle(struct reporter *reporter, const struct packet *packet);

/* For an event that has no address. It leaves those that wait alone. */
void report_aside(const struct reporter *reporter, const struct packet *packet);

/* The kind of the packet that reported the newest event that waits; PACKET_BAD if none does. */
static inline enum packet_kind reporter_waits_for(const struct reporter *reporter)
{
    return reporter->count ? reporter->waiting[reporter->count - 1].event.packet.kind : PACKET_BAD;
}

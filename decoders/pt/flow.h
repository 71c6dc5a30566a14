/*
 * Walks the code as the packets direct, and delivers the taken branches as continued stacks or as
 * timed transfers. Where the code is missing or does not fit, there is a gap until the next packet
 * that gives an address.
 */
#pragma once

#include "decoders/pt/chunk_state.h"

/* What a FUP's address is, which the packets before it decide. */
enum fup_role {
    FUP_SOURCE,       /* of an asynchronous branch, whose target comes next */
    FUP_ABORT_SOURCE, /* the same, for an aborted transaction */
    FUP_LOCATION,     /* the next instruction to run */
    FUP_EXECUTED,     /* an instruction that has just run */
    FUP_STATE,        /* in a PSB group or after an overflow: tracing is on, and has got to here */
};

struct flow *flow_new(const struct pt_source *pt);
void flow_free(struct flow *flow);

/* Forgets all but the code. `chunk_state` is used until the next call. */
void flow_start(struct flow *flow, struct chunk_state *chunk_state);

/* Each takes the packet that it is named after. */
void flow_tnt(struct flow *flow, u64 payload);
void flow_tip(struct flow *flow, const struct packet *packet);
void flow_pge(struct flow *flow, const struct packet *packet);
void flow_pgd(struct flow *flow, const struct packet *packet);
void flow_fup(struct flow *flow, u64 ip, enum fup_role role);
void flow_mode(struct flow *flow, const struct packet *packet);
/* For one outside a PSB group. */
void flow_pip(struct flow *flow);

/* Goes so many instructions on from the last address that the trace gave, if the code tells where.
 */
bool flow_count_instructions(struct flow *flow, u64 count, u64 *ip);

/* If the sink takes counts, this reads ahead through the packets that need nothing but the flow. */
void flow_take_common_packets(struct flow *flow);
/* Call it after the worker's last chunk. */
void flow_deliver_counts(struct flow *flow, struct sink *sink);

/* Packets were lost. */
void flow_interrupt(struct flow *flow);

/* Delivers the branches in hand. */
void flow_flush(struct flow *flow);

/* Delivers the transfers in hand, so that an event can take its place after them. */
void flow_flush_transfers(struct flow *flow);

/* Whether starting earlier would have given the next stack no more context. */
bool flow_has_context(const struct flow *flow);

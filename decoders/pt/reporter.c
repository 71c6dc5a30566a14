#include "decoders/pt/reporter.h"

static void describe(struct waiting_event *waiting, struct chunk_state *chunk_state,
                     const struct packet *packet, struct event_data data)
{
    const struct timing *timing = &chunk_state->pt->setup.timing;
    struct pt_event *event = &waiting->event;
    *event = (struct pt_event){*packet, data};
    event->has_tsc = chunk_state->clock.known && !timing_gives_nanoseconds(timing);
    if (event->has_tsc)
        event->tsc = clock_now(&chunk_state->clock, timing);
    waiting->trace_event = to_trace_event(event);

    struct sample *sample = &waiting->sample;
    sample->trace_event = &waiting->trace_event;
    sample->payload = (struct details){"pt", describe_event, event};
    chunk_state_stamp(chunk_state, KIND_EVENT, sample);
    sample->has |= HAS_PAYLOAD | (waiting->trace_event.type == TRACE_OTHER ? 0 : HAS_TRACE_EVENT);
}

static void report(const struct reporter *reporter, const struct sample *sample)
{
    struct sink *sink = reporter->chunk_state->sink;
    if (reporter->chunk_state->rehearsing || !sink_wants(sink, KIND_EVENT))
        return;
    if (reporter->flow)
        flow_flush_transfers(reporter->flow);
    deliver(sink, sample);
}

static bool follows_mwait(const struct reporter *reporter, const struct packet *packet)
{
    enum packet_kind newest = reporter_waits_for(reporter);
    return (packet->kind == PACKET_PWRE || packet->kind == PACKET_EXSTOP) &&
           (newest == PACKET_MWAIT || newest == PACKET_PWRE) && reporter->count < MAX_WAITING;
}

void reporter_start(struct reporter *reporter, const struct packet *packet)
{
    if (!follows_mwait(reporter, packet))
        reporter_settle(reporter, NULL);
    struct event_data data = {0};
    if (packet->kind == PACKET_CFE) {
        data = reporter->data;
        reporter->data = (struct event_data){0};
    }
    describe(&reporter->waiting[reporter->count++], reporter->chunk_state, packet, data);
}

/* A TRIG may count the instructions from the last address to its own, which takes the code. */
static bool find_address(const struct reporter *reporter, const struct packet *packet, u64 *ip)
{
    const struct packet *newest = &reporter->waiting[reporter->count - 1].event.packet;
    bool is_given = packet && packet_ip_form(packet);
    *ip = is_given ? packet->payload : 0;
    if (newest->kind == PACKET_TRIG && trig_has_count(newest) &&
        is_given == packet_owns_fup(newest))
        return (reporter->flow &&
                flow_count_instructions(reporter->flow, trig_count(newest), ip)) ||
               (is_given && !trig_count(newest));
    return is_given && newest->kind != PACKET_MWAIT && newest->kind != PACKET_PWRE;
}

void reporter_settle(struct reporter *reporter, const struct packet *packet)
{
    bool is_real = !reporter->is_doubtful || (packet && packet->kind == PACKET_FUP);
    u64 ip = 0;
    bool has_ip = reporter->count && find_address(reporter, packet, &ip);
    for (unsigned i = 0; is_real && i < reporter->count; i++) {
        struct waiting_event *waiting = &reporter->waiting[i];
        if (has_ip && waiting->event.packet.kind != PACKET_PWRE)
            set_sample_ip(&waiting->sample, ip, reporter->chunk_state->in_guest);
        report(reporter, &waiting->sample);
    }
    reporter->count = 0;
    reporter->is_doubtful = false;
}

void report_aside(const struct reporter *reporter, const struct packet *packet)
{
    struct waiting_event aside = {0};
    describe(&aside, reporter->chunk_state, packet, (struct event_data){0});
    report(reporter, &aside.sample);
}

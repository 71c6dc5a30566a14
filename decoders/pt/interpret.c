#include "decoders/pt/interpret.h"

#include "decoders/pt/fast_skip.h"
#include "decoders/pt/reporter.h"

enum {
    FIRST_REHEARSAL = 4 << 10 /* bytes */
};

static const struct note_kind unknown_data_note = {"pt_unknown_event_data", SEVERITY_WARNING,
                                                   "Intel PT EVD packets of unknown types",
                                                   "dump --packets shows them"};
static const struct note_kind stray_data_note = {
    "pt_stray_event_data", SEVERITY_WARNING,
    "Intel PT events whose EVD packets do not fit their type, and are left out",
    "dump --packets shows them"};
static const struct note_kind blocks_note = {
    "pt_pebs_blocks", SEVERITY_INFO, "blocks of PEBS data in the Intel PT trace, not made samples",
    "dump --packets shows them"};
static const struct note_kind open_group_note = {"pt_missing_psbend", SEVERITY_WARNING,
                                                 "Intel PT PSB groups that have no PSBEND"};
static const struct note_kind long_tma_note = {
    "pt_corrupt_tma", SEVERITY_WARNING, "Intel PT TMA packets that erratum SKZ84 has spoilt",
    "times stand still from each of them to the next TSC packet"};

/* What a PSB group cannot hold. */
#define KINDS_AFTER_GROUP                                                             \
    (BIT(PACKET_TNT_8) | BIT(PACKET_TNT_64) | BIT(PACKET_TIP) | BIT(PACKET_TIP_PGE) | \
     BIT(PACKET_TIP_PGD) | BIT(PACKET_CFE) | BIT(PACKET_EVD) | BIT(PACKET_PTW) | BIT(PACKET_PSB))

enum flag_state {
    FLAG_UNKNOWN,
    FLAG_CLEAR,
    FLAG_SET,
};

struct interpreter {
    struct chunk_state chunk_state;
    struct flow *flow; /* NULL if branches are not wanted */
    bool in_psb_group;
    struct packet psb_fup;
    enum fup_role fup_role; /* of the next one */
    enum flag_state interrupt_flag;
    struct reporter reporter;
};

static void lone_event(struct interpreter *state, const struct packet *packet)
{
    reporter_start(&state->reporter, packet);
    reporter_settle(&state->reporter, NULL);
}

/* No FUP follows for what came before. */
static void end_binding(struct interpreter *state, const struct packet *packet)
{
    if (state->reporter.count)
        reporter_settle(&state->reporter, packet);
    state->fup_role = FUP_SOURCE;
}

static void take_cfe(struct interpreter *state, const struct packet *packet)
{
    struct event_data *data = &state->reporter.data;
    if (data->present & ~cfe_possible_data(packet)) {
        chunk_state_note(&state->chunk_state, &stray_data_note);
        *data = (struct event_data){0};
    }
    reporter_start(&state->reporter, packet);
    state->fup_role = packet_owns_fup(packet) ? FUP_LOCATION : FUP_SOURCE;
    if (!packet_owns_fup(packet) && !cfe_is_asynchronous(packet))
        reporter_settle(&state->reporter, NULL);
}

static void take_evd(struct interpreter *state, const struct packet *packet)
{
    unsigned type = evd_type(packet);
    if (type >= DATUM_COUNT) {
        chunk_state_note(&state->chunk_state, &unknown_data_note);
        return;
    }
    state->reporter.data.present |= 1U << type;
    state->reporter.data.values[type] = packet->payload;
}

/* PTW, EXSTOP, BEP and TRIG. */
static void take_fup_owner(struct interpreter *state, const struct packet *packet)
{
    if (packet->kind == PACKET_BEP)
        reporter_settle(&state->reporter, NULL);
    else
        reporter_start(&state->reporter, packet);
    if (packet_owns_fup(packet))
        state->fup_role = packet->kind == PACKET_PTW ? FUP_EXECUTED : FUP_LOCATION;
    else
        reporter_settle(&state->reporter, NULL);
}

static void take_mode(struct interpreter *state, const struct packet *packet)
{
    bool is_change = !state->in_psb_group && state->fup_role != FUP_STATE;
    if (state->flow)
        flow_mode(state->flow, packet);
    if (packet->kind == PACKET_MODE_TSX) {
        if (is_change)
            state->fup_role = packet->payload & TSX_ABORT ? FUP_ABORT_SOURCE : FUP_LOCATION;
        return;
    }
    enum flag_state before = state->interrupt_flag;
    state->interrupt_flag = packet->payload & EXEC_INTERRUPTS_ON ? FLAG_SET : FLAG_CLEAR;
    if (!is_change)
        return;
    reporter_settle(&state->reporter, NULL);
    state->fup_role = FUP_LOCATION;
    if (state->interrupt_flag == before || !state->chunk_state.pt->setup.has_event_trace)
        return;
    reporter_start(&state->reporter, packet);
    state->reporter.is_doubtful = before == FLAG_UNKNOWN;
}

static void take_tip(struct interpreter *state, const struct packet *packet)
{
    /* A change of mode takes effect at the branch's target. */
    end_binding(state, reporter_waits_for(&state->reporter) == PACKET_MODE_EXEC ? packet : NULL);
    if (!state->flow)
        return;
    if (packet->kind == PACKET_TIP)
        flow_tip(state->flow, packet);
    else if (packet->kind == PACKET_TIP_PGE)
        flow_pge(state->flow, packet);
    else
        flow_pgd(state->flow, packet);
}

static void take_fup(struct interpreter *state, const struct packet *packet)
{
    if (state->in_psb_group)
        state->psb_fup = *packet;
    else if (state->flow && packet_ip_form(packet))
        flow_fup(state->flow, packet->payload, state->fup_role);
    end_binding(state, packet);
}

/* The group's FUP is used at its end, because the time and the mode may come after it. */
static void take_psb_edge(struct interpreter *state, const struct packet *packet)
{
    end_binding(state, NULL);
    if (state->flow && state->in_psb_group && packet_ip_form(&state->psb_fup))
        flow_fup(state->flow, state->psb_fup.payload, FUP_STATE);
    state->in_psb_group = packet->kind == PACKET_PSB;
    state->psb_fup = (struct packet){0};
}

static void take_cbr(struct interpreter *state, const struct packet *packet)
{
    struct clock *clock = &state->chunk_state.clock;
    u8 before = clock->core_ratio;
    clock_cbr(clock, &state->chunk_state.pt->setup.timing, (u8)packet->payload);
    /* It may come between an event and its FUP. */
    if (before && before != clock->core_ratio)
        report_aside(&state->reporter, packet);
}

static void take_gap(struct interpreter *state, enum gap_reason reason)
{
    end_binding(state, NULL);
    if (state->flow)
        flow_interrupt(state->flow);
    chunk_state_gap(&state->chunk_state, reason, 0);
    if (reason != GAP_BAD_PACKET)
        chunk_state_end_gap(&state->chunk_state);
    state->in_psb_group = false;
    state->interrupt_flag = FLAG_UNKNOWN;
    state->reporter.data = (struct event_data){0};
    if (reason == GAP_OVERFLOW && state->chunk_state.pt->setup.has_branches)
        state->fup_role = FUP_STATE;
}

static void take_damage(struct interpreter *state, const struct packet *packet)
{
    struct chunk_state *chunk_state = &state->chunk_state;
    if (!chunk_state->rehearsing)
        scanner_note(chunk_state->scanner, packet, &chunk_state->sink->notes);
    take_gap(state, GAP_BAD_PACKET);
    /* Whatever led up to the damage may have been misread as a time. */
    chunk_state->clock = (struct clock){0};
    scanner_sync(chunk_state->scanner);
    chunk_state_end_gap(chunk_state);
}

static void take_tsc(struct chunk_state *chunk_state, const struct packet *packet)
{
    const struct piece *piece =
        trace_piece(&chunk_state->pt->trace, scanner_position(chunk_state->scanner) - packet->size);
    clock_tsc(&chunk_state->clock, &chunk_state->pt->setup.timing, packet->payload,
              piece->reference);
}

static void take_rare_packet(struct interpreter *state, const struct packet *packet)
{
    struct chunk_state *chunk_state = &state->chunk_state;
    switch (packet->kind) {
    case PACKET_TSC:
        take_tsc(chunk_state, packet);
        break;
    case PACKET_TMA:
        clock_tma(&chunk_state->clock, &chunk_state->pt->setup.timing, packet->payload);
        break;
    case PACKET_CBR:
        take_cbr(state, packet);
        break;
    case PACKET_MODE_EXEC:
    case PACKET_MODE_TSX:
        take_mode(state, packet);
        break;
    case PACKET_CFE:
        take_cfe(state, packet);
        break;
    case PACKET_EVD:
        take_evd(state, packet);
        break;
    case PACKET_PTW:
    case PACKET_EXSTOP:
    case PACKET_BEP:
    case PACKET_TRIG:
        take_fup_owner(state, packet);
        break;
    case PACKET_MWAIT:
    case PACKET_PWRE:
        reporter_start(&state->reporter, packet);
        break;
    case PACKET_PWRX:
    case PACKET_STOP:
        lone_event(state, packet);
        break;
    case PACKET_PSB:
    case PACKET_PSBEND:
        take_psb_edge(state, packet);
        break;
    case PACKET_PIP:
        chunk_state->in_guest = packet->payload & PIP_NON_ROOT;
        if (state->flow && !state->in_psb_group)
            flow_pip(state->flow);
        break;
    case PACKET_BBP:
        chunk_state_note(chunk_state, &blocks_note);
        break;
    case PACKET_PAD:
        chunk_state_note(chunk_state, &long_tma_note);
        break;
    case PACKET_OVF:
        take_gap(state, GAP_OVERFLOW);
        break;
    case PACKET_BAD:
    case PACKET_CUT:
        take_damage(state, packet);
        break;
    default:
        break;
    }
}

/* Or else all that follows would be taken for the state at the PSB. */
static void end_open_group(struct interpreter *state)
{
    chunk_state_note(&state->chunk_state, &open_group_note);
    take_psb_edge(state, &(struct packet){PACKET_PSBEND});
}

static ALWAYS_INLINE void take_packet(struct interpreter *state, struct packet packet)
{
    struct chunk_state *chunk_state = &state->chunk_state;
    if (UNLIKELY(state->in_psb_group) && (KINDS_AFTER_GROUP & BIT(packet.kind)))
        end_open_group(state);
    if (packet.kind == PACKET_TNT_8 || packet.kind == PACKET_TNT_64) {
        end_binding(state, NULL);
        if (state->flow)
            flow_tnt(state->flow, packet.payload);
    } else if (packet.kind == PACKET_MTC) {
        clock_mtc(&chunk_state->clock, &chunk_state->pt->setup.timing, packet.payload);
    } else if (packet.kind == PACKET_FUP) {
        take_fup(state, &packet);
    } else if (packet_is_ip(packet.kind)) {
        take_tip(state, &packet);
    } else if (packet.kind == PACKET_CYC) {
        chunk_state->clock.cycles += packet.payload;
    } else if (packet.kind != PACKET_PAD || packet.size > 1) {
        take_rare_packet(state, &packet);
    }
}

/* Whether the next packets bear on nothing but the time and the flow, unless they are rare ones. */
static bool is_at_rest(const struct interpreter *state)
{
    return !state->reporter.count && state->fup_role == FUP_SOURCE && !state->in_psb_group &&
           !state->chunk_state.scanner->context.item_size;
}

/* Takes the packets up to the scanner's limit. */
static void play(struct interpreter *state)
{
    struct chunk_state *chunk_state = &state->chunk_state;
    struct scanner *scanner = chunk_state->scanner;
    bool may_hurry = !state->flow || chunk_state->sink->takes_counts;
    for (struct packet packet;; take_packet(state, packet)) {
        if (may_hurry && is_at_rest(state)) {
            if (state->flow)
                flow_take_common_packets(state->flow);
            else
                fast_skip_packets(scanner, &chunk_state->clock, &chunk_state->pt->setup.timing);
        }
        if (!scanner_next(scanner, &packet))
            break;
    }
    end_binding(state, NULL);
}

static void reset(struct interpreter *state)
{
    const struct chunk_state *old = &state->chunk_state;
    *state = (struct interpreter){
        .chunk_state = {old->pt, old->chunk, old->sink, old->scanner, .rehearsing = true},
        .flow = state->flow,
        .reporter = {&state->chunk_state, state->flow},
    };
    if (state->flow)
        flow_start(state->flow, &state->chunk_state);
}

/*
 * A PSB says little of what came before it: not the branches that ranges and paths continue from,
 * nor whether a gap is still open. So a chunk starts at an earlier one, as far back as that takes.
 */
static void rehearse(struct interpreter *state)
{
    const struct chunk *chunk = state->chunk_state.chunk;
    struct scanner *scanner = state->chunk_state.scanner;
    u64 available = chunk->start - chunk->previous;
    for (u64 distance = FIRST_REHEARSAL;; distance *= 2) {
        scanner_start(scanner, &state->chunk_state.pt->trace,
                      chunk->start - MIN(distance, available), chunk->start);
        reset(state);
        bool found = scanner_sync(scanner);
        play(state);
        if (distance >= available || (found && (!state->flow || flow_has_context(state->flow))))
            return;
    }
}

static struct flow *flow_for(struct pt_source *pt, const struct sink *sink)
{
    if (!pt->flows || !(sink->kinds & (KINDS(KIND_FLOW) | KINDS_WITH_TRANSFERS)))
        return NULL;
    if (!pt->flows[sink->worker])
        pt->flows[sink->worker] = flow_new(pt);
    return pt->flows[sink->worker];
}

static void flush_flow(struct interpreter *state)
{
    if (!state->flow)
        return;
    flow_flush_transfers(state->flow);
    flow_flush(state->flow);
}

void interpret_chunk(struct source *source, size_t number, struct sink *sink)
{
    struct pt_source *pt = CONTAINER_OF(source, struct pt_source, source);
    const struct chunk *chunk = &pt->chunks.list.items[number];
    struct scanner scanner;
    struct interpreter state = {{pt, chunk, sink, &scanner}, flow_for(pt, sink)};
    if (!state.flow && !sink_wants(sink, KIND_EVENT) && !sink_wants(sink, KIND_GAP))
        return;

    rehearse(&state);
    flush_flow(&state);
    state.chunk_state.rehearsing = false;
    scanner_start(&scanner, &pt->trace, chunk->start, chunk->end);
    flush_flow(&state);
    play(&state);
    if (chunk->end == chunk->run->end && chunk->run->ends_in_loss)
        take_gap(&state, GAP_LOST_DATA);
    flush_flow(&state);
    chunk_state_end_gap(&state.chunk_state);
    pt->gap_bytes += state.chunk_state.gap_bytes;
    chunks_release(&pt->chunks, &pt->trace, number);
}

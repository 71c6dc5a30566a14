#include "decoders/pt/flow.h"

#include "decoders/pt/runs.h"

struct flow *flow_new(const struct pt_source *pt)
{
    struct flow *flow = NEW(struct flow);
    locator_init(&flow->stacker.locator, pt->tasks);
    flow->cache = block_cache_new(pt->code, &flow->stacker.locator);
    return flow;
}

void flow_free(struct flow *flow)
{
    run_cache_free(flow->runs);
    block_cache_free(flow->cache);
    free(flow);
}

void flow_start(struct flow *flow, struct chunk_state *chunk_state)
{
    struct sink *sink = chunk_state->sink;
    flow->walk = (struct walk){.source = NO_ADDRESS,
                               .resume = NO_ADDRESS,
                               .width = EXEC_64_BIT,
                               .next_width = EXEC_64_BIT};
    stacker_start(&flow->stacker, chunk_state);
    flow->log = sink->kinds & KINDS_WITH_TRANSFERS ? &flow->own_log : NULL;
    if (flow->log)
        log_start(flow->log, chunk_state, flow->cache, &flow->stacker.sample);
    flow->counts_runs = sink->takes_counts && !flow->log;
    flow->logs_runs = flow->log && !flow->log->keeps_all && !sink_wants(sink, KIND_FLOW);
    if (block_cache_is_full(flow->cache)) {
        flow_deliver_counts(flow, sink);
        block_cache_clear(flow->cache);
    }
    /* The cache may be left from a scan of the other kind. */
    if ((flow->counts_runs || flow->logs_runs) &&
        (!flow->runs || flow->runs->lists_transfers != flow->logs_runs)) {
        run_cache_free(flow->runs);
        flow->runs = run_cache_new(flow->cache, chunk_state->pt->setup.event, flow->logs_runs);
    }
    block_cache_select(flow->cache, flow->walk.width);
}

void flow_deliver_counts(struct flow *flow, struct sink *sink)
{
    if (flow->runs)
        run_cache_drain(flow->runs, sink);
}

void flow_take_common_packets(struct flow *flow)
{
    if (flow->counts_runs)
        count_runs(flow);
}

void flow_flush_transfers(struct flow *flow)
{
    if (flow->log)
        log_flush(flow->log);
}

void flow_flush(struct flow *flow)
{
    walk_flush(flow);
}

bool flow_has_context(const struct flow *flow)
{
    return flow->walk.was_cut || stacker_depth(&flow->stacker) >=
                                     (flow->counts_runs || flow->logs_runs ? 1 : STACK_CONTEXT);
}

void flow_interrupt(struct flow *flow)
{
    flow->walk.has_run = true;
    walk_cut(flow);
    flow->walk.enabled = flow->walk.in_gap = false;
    flow->walk.calls = 0;
    flow->walk.resume = NO_ADDRESS;
}

void flow_tnt(struct flow *flow, u64 payload)
{
    struct walk *walk = &flow->walk;
    if (UNLIKELY(walk->outcomes_left))
        walk_mismatch(flow);
    walk->source = NO_ADDRESS;
    if (!walk->block)
        return;
    walk->cr3_writes = 0;
    walk->outcomes = payload;
    walk->outcomes_left = tnt_count(payload);
    walk_outcomes(flow);
    if (flow->logs_runs)
        log_runs(flow);
}

static bool has_erratum(const struct flow *flow, unsigned erratum)
{
    return flow->stacker.chunk_state->pt->trace.errata & erratum;
}

/* The branch that a TIP or a TIP.PGD reports. */
struct departure {
    u64 from, flags;
    u64 resume;
    struct block *block; /* that the branch ends; NULL for an asynchronous one */
};

static struct departure depart_from(struct flow *flow, struct block *block)
{
    if (block->kind == BLOCK_RETURN)
        pop_return(flow);
    push_return(flow, block->after, block->pushes);
    return (struct departure){block->last, block->flags, block->after, block};
}

/* The trace gives both ends of such a branch, so it is known even in a gap. */
static struct departure depart_asynchronously(struct flow *flow)
{
    struct walk *walk = &flow->walk;
    struct departure departure = {walk->source, walk->source_flags, walk->source};
    walk_leave_block_at(flow, walk->source);
    walk->source = NO_ADDRESS;
    return departure;
}

static void log_departure(struct flow *flow, const struct departure *departure, u64 to,
                          unsigned own_flags)
{
    struct transfer_log *log = flow->log;
    if (!log || !flow->walk.block)
        return;
    struct block *block = departure->block;
    log_tick(log);
    log->instructions += block ? block->instructions : 0;
    if (!block || own_flags || log_keeps(log, block, to))
        log_add(log, departure->from, to, departure->resume,
                departure->flags | flow->walk.in_transaction, own_flags);
}

static void branch_to(struct flow *flow, struct departure departure, u64 ip)
{
    if (stacker_is_stale(&flow->stacker))
        walk_restamp(flow);
    log_departure(flow, &departure, ip, 0);
    walk_add_branch(flow, departure.from, ip, departure.flags);
    if (UNLIKELY(is_kernel_address(departure.from ^ ip))) {
        walk_flush(flow);
        flow->walk.resume =
            is_kernel_address(ip) && flow->walk.block ? departure.resume : NO_ADDRESS;
    }
}

void flow_tip(struct flow *flow, const struct packet *packet)
{
    struct walk *walk = &flow->walk;
    if (!packet_ip_form(packet)) {
        walk->source = NO_ADDRESS;
        if (walk->block)
            walk_mismatch(flow);
        return;
    }
    if (UNLIKELY(!walk->enabled))
        walk_cut(flow);
    if (walk->source != NO_ADDRESS)
        branch_to(flow, depart_asynchronously(flow), packet->payload);
    else if (walk_to_branch(flow, NO_ADDRESS) && walk->block->kind == BLOCK_CONDITIONAL)
        walk_mismatch(flow);
    else if (walk->block)
        branch_to(flow, depart_from(flow, walk->block), packet->payload);
    walk_jump(flow, packet->payload);
    walk_outcomes(flow);
    if (flow->logs_runs)
        log_runs(flow);
}

/* With an address, the branch left a filter's range. Without, the code may go on behind it. */
static void stop_after(struct flow *flow, struct departure departure, u64 to)
{
    log_departure(flow, &departure, to == NO_ADDRESS ? 0 : to, TRANSFER_STOPS);
    bool is_taken = to != departure.resume || needs_no_packet(departure.block);
    if (to == NO_ADDRESS && flow->walk.block)
        flow->walk.resume = departure.resume;
    else if (to != NO_ADDRESS && is_taken)
        walk_add_branch(flow, departure.from, to, departure.flags);
}

static bool leaves_filter(struct flow *flow, const struct block *block)
{
    const struct pt_source *pt = flow->stacker.chunk_state->pt;
    const struct address_filters *filters = &pt->setup.filters;
    /* If the source seems to lie outside too, the filter names its file in another way. */
    return filters->count && block->kind == BLOCK_DIRECT &&
           !filters_exclude(filters, pt->catalog, block->last, block_place(block, block->last)) &&
           filters_exclude(filters, pt->catalog, block->target,
                           locate(&flow->stacker.locator, block->target));
}

/* Where tracing ended, for a TIP.PGD that has no address. */
struct ending {
    unsigned steps; /* from the walk's block */
    bool is_certain;
};

/*
 * A far transfer changes the privilege level, and a write to CR3 that has no PIP leaves the CR3
 * filter. A near branch should have had its address, but by erratum SKL014 a direct one that leaves
 * an address filter lacks it. Unless the filter is known, that may be any of those on the way, and
 * only the first was surely traced.
 */
static struct ending find_ending(struct flow *flow)
{
    struct block *block = flow->walk.block;
    unsigned reported = flow->walk.cr3_writes, steps = 0, direct = 0, first_direct = 0;
    for (; steps < MAX_DIRECT_BRANCHES && block->kind != BLOCK_MISSING; steps++) {
        if (trait_is_far(block->trait) || (block->trait == TRAIT_WRITES_CR3 && !reported--) ||
            leaves_filter(flow, block))
            return (struct ending){steps, true};
        if (!needs_no_packet(block))
            break;
        if (block->kind == BLOCK_DIRECT && !direct++)
            first_direct = steps;
        block = next_block(flow->cache, block, block->kind == BLOCK_DIRECT);
    }
    if (!direct)
        return (struct ending){steps, true};
    return (struct ending){first_direct, direct == 1 && !needs_no_packet(block)};
}

static void stop_without_address(struct flow *flow)
{
    struct walk *walk = &flow->walk;
    struct ending ending = find_ending(flow);
    for (; ending.steps && needs_no_packet(walk->block); ending.steps--)
        walk_step(flow);
    struct block *block = walk->block;
    if (!block)
        return;
    stop_after(flow, depart_from(flow, block),
               block->kind == BLOCK_DIRECT ? block->target : NO_ADDRESS);
    if (!ending.is_certain)
        walk_lose(flow, GAP_UNKNOWN_END, block->target);
}

static bool is_false_interrupt(const struct flow *flow)
{
    const struct block *block = flow->walk.block;
    return block && block->trait == TRAIT_ENTERS_GUEST && block->last == flow->walk.source &&
           has_erratum(flow, ERRATUM_FUP_AT_VM_ENTRY);
}

void flow_pgd(struct flow *flow, const struct packet *packet)
{
    struct walk *walk = &flow->walk;
    u64 to = packet_ip_form(packet) ? packet->payload : NO_ADDRESS;
    if (walk->source != NO_ADDRESS && !is_false_interrupt(flow))
        stop_after(flow, depart_asynchronously(flow), to);
    else if (walk->block && to == NO_ADDRESS)
        stop_without_address(flow);
    else if (walk_to_branch(flow, to))
        stop_after(flow, depart_from(flow, walk->block), to);
    walk->block = NULL;
    walk->source = NO_ADDRESS;
    walk->outcomes_left = 0;
    walk->enabled = false;
}

/* Code that goes on where it left off has run straight on, as far as the traced level can tell. */
static void enable_at(struct flow *flow, u64 ip)
{
    if (flow->walk.enabled || ip != flow->walk.resume)
        walk_cut(flow);
    walk_jump(flow, ip);
}

void flow_pge(struct flow *flow, const struct packet *packet)
{
    const struct walk *walk = &flow->walk;
    /* Some CPUs put a FUP in the PSB group before a TIP.PGE, so the flow may be there already. */
    bool is_there = walk->block && walk->ip == packet->payload && !walk->ip_has_run &&
                    walk->width == walk->next_width;
    if (packet_ip_form(packet) && !is_there)
        enable_at(flow, packet->payload);
}

static void reach(struct flow *flow, u64 ip, enum fup_role role)
{
    if (walk_may_reach(flow, ip))
        walk_to_address(flow, ip);
    else if (role == FUP_ABORT_SOURCE && has_erratum(flow, ERRATUM_BRANCH_BEFORE_ABORT))
        walk_cut(flow);
    else
        walk_mismatch(flow);
}

void flow_fup(struct flow *flow, u64 ip, enum fup_role role)
{
    struct walk *walk = &flow->walk;
    if (!walk->enabled && role != FUP_STATE)
        return;
    if (walk->block)
        reach(flow, ip, role);
    walk->in_transaction = walk->next_in_transaction;
    if (!walk->enabled) {
        enable_at(flow, ip);
    } else if (!walk->block || walk->width != walk->next_width || role == FUP_STATE) {
        walk_leave_block_at(flow, ip);
        walk_jump(flow, ip);
    }
    walk->ip = ip;
    walk->ip_has_run = role == FUP_EXECUTED;
    walk->cr3_writes = 0;
    walk->source = role == FUP_SOURCE || role == FUP_ABORT_SOURCE ? ip : NO_ADDRESS;
    walk->source_flags =
        (u64)BRANCH_INTERRUPT << BRANCH_TYPE_SHIFT | (role == FUP_ABORT_SOURCE ? BRANCH_ABORT : 0);
}

void flow_mode(struct flow *flow, const struct packet *packet)
{
    if (packet->kind == PACKET_MODE_EXEC)
        flow->walk.next_width = packet->payload & EXEC_WIDTH_MASK;
    else
        flow->walk.next_in_transaction = packet->payload & TSX_INSIDE ? BRANCH_IN_TRANSACTION : 0;
}

void flow_pip(struct flow *flow)
{
    flow->walk.cr3_writes++;
}

bool flow_count_instructions(struct flow *flow, u64 count, u64 *ip)
{
    if (!walk_instructions(flow, count))
        return false;
    *ip = flow->walk.ip;
    return true;
}

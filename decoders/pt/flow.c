#include "decoders/pt/flow.h"

#include "decoders/pt/blocks.h"
#include "decoders/pt/stacks.h"
#include "decoders/pt/transfers.h"

enum {
    RETURN_STACK = 64, /* as deep as the hardware's */
    /* Direct branches need no packets, so this many in a row must be an endless loop. */
    MAX_DIRECT_BRANCHES = 4096,
};

#define NO_ADDRESS UINT64_MAX

/* What is forgotten between chunks. */
struct walk {
    struct block *block; /* NULL while tracing is off, and in a gap */
    u64 ip;              /* the next instruction if it is in `block`, or else 0 */
    bool enabled;
    bool in_gap;  /* which has been reported */
    bool has_run; /* tracing has been on */
    bool was_cut; /* the branches have been broken off since then */
    u64 outcomes; /* of the last TNT, of which the low `outcomes_left` bits are yet to be used */
    unsigned outcomes_left;
    u64 source; /* of an asynchronous branch that awaits its target, or NO_ADDRESS */
    u64 source_flags;
    u64 resume; /* where the code goes on if the untraced code that it called on returns */
    /* A MODE packet sets the second of each pair, to take effect at the next address. */
    u64 in_transaction, next_in_transaction; /* BRANCH_IN_TRANSACTION or 0 */
    unsigned width, next_width;
    unsigned calls, top; /* how many of `callers` are valid, and the index after the newest */
};

struct flow {
    struct walk walk;
    struct block_cache *cache;
    struct block *callers[RETURN_STACK];
    struct transfer_log *log; /* NULL unless the sink takes transfers */
    struct stacker stacker;
    struct transfer_log own_log;
};

struct flow *flow_new(const struct pt_source *pt)
{
    struct flow *flow = NEW(struct flow);
    locator_init(&flow->stacker.locator, pt->tasks);
    flow->cache = block_cache_new(pt->code, &flow->stacker.locator);
    return flow;
}

void flow_free(struct flow *flow)
{
    block_cache_free(flow->cache);
    free(flow);
}

void flow_start(struct flow *flow, struct chunk_state *chunk_state)
{
    flow->walk = (struct walk){.source = NO_ADDRESS,
                               .resume = NO_ADDRESS,
                               .width = EXEC_64_BIT,
                               .next_width = EXEC_64_BIT};
    stacker_start(&flow->stacker, chunk_state);
    flow->log = chunk_state->sink->kinds & KINDS_WITH_TRANSFERS ? &flow->own_log : NULL;
    if (flow->log)
        log_start(flow->log, chunk_state, flow->cache, &flow->stacker.sample);
    block_cache_trim(flow->cache);
    block_cache_select(flow->cache, flow->walk.width);
}

static void restamp(struct flow *flow)
{
    bool remapped = stacker_restamp(&flow->stacker);
    if (remapped)
        block_cache_select(flow->cache, flow->walk.width);
    if (flow->log)
        log_restamp(flow->log, &flow->stacker.sample, remapped);
}

void flow_flush_transfers(struct flow *flow)
{
    if (flow->log)
        log_flush(flow->log);
}

static ALWAYS_INLINE void tick(struct flow *flow)
{
    if (flow->log)
        log_tick(flow->log);
}

void flow_flush(struct flow *flow)
{
    stacker_flush(&flow->stacker);
    restamp(flow);
}

bool flow_has_context(const struct flow *flow)
{
    return flow->walk.was_cut || stacker_depth(&flow->stacker) >= STACK_CONTEXT;
}

/* Stores it in any case and then counts it or not, since `taken` cannot be predicted. */
static ALWAYS_INLINE void add_branch(struct flow *flow, u64 from, u64 to, u64 flags, bool taken)
{
    struct stacker *stacker = &flow->stacker;
    stacker->entries[stacker->room - 1] =
        (struct branch){from, to, flags | flow->walk.in_transaction};
    stacker->room -= taken;
    if (UNLIKELY(!stacker->room))
        flow_flush(flow);
}

/* All of the block has run, and its branch goes to `to` if it is taken. */
static ALWAYS_INLINE void leave_block(struct flow *flow, struct block *block, u64 to, bool taken)
{
    if (flow->log)
        log_block(flow->log, block, to, block->flags | flow->walk.in_transaction, taken);
    add_branch(flow, block->last, to, block->flags, taken);
}

/* The walk goes on from `ip`, or ends there, before the block has run to its end. */
static void leave_block_at(struct flow *flow, u64 ip)
{
    if (flow->log && flow->walk.block)
        flow->log->instructions += block_instructions_before(flow->cache, flow->walk.block, ip);
}

static void push_caller(struct flow *flow, struct block *block)
{
    if (!block->pushes)
        return;
    flow->callers[flow->walk.top++ % RETURN_STACK] = block;
    flow->walk.calls += flow->walk.calls < RETURN_STACK;
}

static struct block *pop_caller(struct flow *flow)
{
    if (!flow->walk.calls)
        return NULL;
    flow->walk.calls--;
    return flow->callers[--flow->walk.top % RETURN_STACK];
}

static void cut(struct flow *flow)
{
    stacker_break(&flow->stacker);
    flow_flush_transfers(flow);
    flow->walk.was_cut |= flow->walk.has_run;
    flow->walk.block = NULL;
    flow->walk.outcomes_left = 0;
    flow->walk.source = NO_ADDRESS;
}

void flow_interrupt(struct flow *flow)
{
    flow->walk.has_run = true;
    cut(flow);
    flow->walk.enabled = flow->walk.in_gap = false;
    flow->walk.calls = 0;
    flow->walk.resume = NO_ADDRESS;
}

static void lose(struct flow *flow, enum gap_reason reason, u64 ip)
{
    cut(flow);
    if (!flow->walk.in_gap)
        chunk_state_gap(flow->stacker.chunk_state, reason, ip);
    flow->walk.in_gap = true;
}

static void mismatch(struct flow *flow)
{
    lose(flow, GAP_CODE_MISMATCH, flow->walk.block->last);
}

static ALWAYS_INLINE void enter(struct flow *flow, struct block *block)
{
    flow->walk.block = block;
    flow->walk.ip = 0;
    if (UNLIKELY(block->kind == BLOCK_MISSING))
        lose(flow, GAP_MISSING_CODE, block->start);
}

/* Goes to an address that a packet gave. */
static void jump(struct flow *flow, u64 ip)
{
    struct walk *walk = &flow->walk;
    if (UNLIKELY(walk->width != walk->next_width)) {
        walk->width = walk->next_width;
        block_cache_select(flow->cache, walk->width);
    }
    bool starts = !walk->block;
    if (starts || stacker_is_stale(&flow->stacker))
        restamp(flow);
    walk->in_transaction = walk->next_in_transaction;
    walk->enabled = walk->has_run = true;
    enter(flow, block_at(flow->cache, ip));
    if (!walk->block)
        return;
    tick(flow);
    if (starts && flow->log)
        log_add(flow->log, 0, ip, 0, walk->in_transaction, TRANSFER_STARTS);
    /* Unseen calls and returns leave the stack alone only if they came back to the same place. */
    if (UNLIKELY(walk->in_gap) && ip != walk->resume)
        walk->calls = 0;
    walk->in_gap = false;
    walk->resume = NO_ADDRESS;
}

/* Leaves a BLOCK_DIRECT or a BLOCK_LONG. */
static void step(struct flow *flow)
{
    struct block *block = flow->walk.block;
    bool taken = block->kind == BLOCK_DIRECT;
    leave_block(flow, block, block->target, taken);
    push_caller(flow, block);
    enter(flow, next_block(flow->cache, block, taken));
}

static bool needs_no_packet(const struct block *block)
{
    return block && block->kind >= BLOCK_DIRECT;
}

/* Walks to a branch that needs a packet, or else to a direct one that goes to `target`. */
static ALWAYS_INLINE struct block *walk_to_branch(struct flow *flow, u64 target)
{
    struct walk *walk = &flow->walk;
    for (unsigned steps = 0; needs_no_packet(walk->block) && walk->block->target != target; steps++)
        (steps < MAX_DIRECT_BRANCHES ? step : mismatch)(flow);
    return walk->block;
}

static void walk_to_address(struct flow *flow, u64 ip)
{
    struct walk *walk = &flow->walk;
    for (unsigned steps = 0; walk->block; steps++) {
        if (!walk->outcomes_left && ip >= MAX(walk->block->start, walk->ip) &&
            ip <= walk->block->last)
            return;
        (needs_no_packet(walk->block) && steps < MAX_DIRECT_BRANCHES ? step : mismatch)(flow);
    }
}

static void compressed_return(struct flow *flow, struct block *block)
{
    struct block *caller = pop_caller(flow);
    if (!caller) {
        lose(flow, GAP_UNKNOWN_CALLER, block->last);
        return;
    }
    leave_block(flow, block, caller->after, true);
    /* By address, not by link: the call may have been another process's. */
    enter(flow, block_at(flow->cache, caller->after));
}

/* Stops at an indirect branch, because a CPU may send its TIP after the TNT that goes beyond it. */
static void use_outcomes(struct flow *flow)
{
    struct walk *walk = &flow->walk;
    while (walk->outcomes_left) {
        struct block *block = walk_to_branch(flow, NO_ADDRESS);
        if (!block || block->kind == BLOCK_INDIRECT)
            return;
        bool taken = walk->outcomes >> --walk->outcomes_left & 1;
        tick(flow);
        if (LIKELY(block->kind == BLOCK_CONDITIONAL)) {
            leave_block(flow, block, block->target, taken);
            enter(flow, next_block(flow->cache, block, taken));
        } else if (taken && block->kind == BLOCK_RETURN) {
            compressed_return(flow, block);
        } else {
            mismatch(flow);
        }
    }
}

void flow_tnt(struct flow *flow, u64 payload)
{
    struct walk *walk = &flow->walk;
    if (UNLIKELY(walk->outcomes_left))
        mismatch(flow);
    if (!walk->block)
        return;
    walk->source = NO_ADDRESS;
    walk->outcomes = payload;
    walk->outcomes_left = tnt_count(payload);
    use_outcomes(flow);
}

/* The branch that a TIP or a TIP.PGD reports. */
struct departure {
    u64 from, flags;
    u64 resume;
    struct block *block; /* that the branch ends; NULL for an asynchronous one */
};

/* False if the flow is lost before it. Only a TIP.PGD may stand for a direct branch. */
static bool depart(struct flow *flow, const struct packet *packet, struct departure *departure)
{
    struct walk *walk = &flow->walk;
    if (walk->source != NO_ADDRESS) {
        *departure = (struct departure){walk->source, walk->source_flags, walk->source};
        leave_block_at(flow, walk->source);
        walk->source = NO_ADDRESS;
        return walk->block;
    }
    bool disables = packet->kind == PACKET_TIP_PGD;
    struct block *block =
        walk_to_branch(flow, disables && packet_ip_form(packet) ? packet->payload : NO_ADDRESS);
    if (!block)
        return false;
    if (block->kind == BLOCK_CONDITIONAL && !disables) {
        mismatch(flow);
        return false;
    }
    if (block->kind == BLOCK_RETURN)
        pop_caller(flow);
    push_caller(flow, block);
    *departure = (struct departure){block->last, block->flags, block->after, block};
    return true;
}

static void log_departure(struct flow *flow, const struct departure *departure, u64 to,
                          unsigned own_flags)
{
    struct transfer_log *log = flow->log;
    if (!log)
        return;
    struct block *block = departure->block;
    log_tick(log);
    log->instructions += block ? block->instructions : 0;
    if (!block || own_flags || log_keeps(log, block, to))
        log_add(log, departure->from, to, departure->resume,
                departure->flags | flow->walk.in_transaction, own_flags);
}

void flow_tip(struct flow *flow, const struct packet *packet)
{
    struct departure departure;
    u64 ip = packet->payload;
    if (!packet_ip_form(packet)) {
        if (flow->walk.block)
            mismatch(flow);
        return;
    }
    if (UNLIKELY(!flow->walk.enabled))
        cut(flow);
    if (depart(flow, packet, &departure)) {
        if (stacker_is_stale(&flow->stacker))
            restamp(flow);
        log_departure(flow, &departure, ip, 0);
        add_branch(flow, departure.from, ip, departure.flags, true);
        if (UNLIKELY(is_kernel_address(departure.from ^ ip))) {
            flow_flush(flow);
            flow->walk.resume = is_kernel_address(ip) ? departure.resume : NO_ADDRESS;
        }
    }
    jump(flow, ip);
    use_outcomes(flow);
}

void flow_pgd(struct flow *flow, const struct packet *packet)
{
    struct walk *walk = &flow->walk;
    struct departure departure;
    if (depart(flow, packet, &departure)) {
        log_departure(flow, &departure, packet_ip_form(packet) ? packet->payload : 0,
                      TRANSFER_STOPS);
        /* With an address, the branch left a filter's range; without, the privilege level. */
        if (packet_ip_form(packet))
            add_branch(flow, departure.from, packet->payload, departure.flags,
                       packet->payload != departure.resume);
        else
            walk->resume = departure.resume;
    }
    walk->block = NULL;
    walk->outcomes_left = 0;
    walk->enabled = false;
}

/* Code that goes on where it left off has run straight on, as far as the traced level can tell. */
static void enable_at(struct flow *flow, u64 ip)
{
    if (flow->walk.enabled || ip != flow->walk.resume)
        cut(flow);
    jump(flow, ip);
}

void flow_pge(struct flow *flow, const struct packet *packet)
{
    const struct walk *walk = &flow->walk;
    /* Some CPUs put a FUP in the PSB group before a TIP.PGE, so the flow may be there already. */
    bool is_there = walk->block && walk->ip == packet->payload && walk->width == walk->next_width;
    if (packet_ip_form(packet) && !is_there)
        enable_at(flow, packet->payload);
}

void flow_fup(struct flow *flow, u64 ip, enum fup_role role)
{
    struct walk *walk = &flow->walk;
    if (!walk->enabled && role != FUP_STATE)
        return;
    walk_to_address(flow, ip);
    walk->in_transaction = walk->next_in_transaction;
    if (!walk->enabled) {
        enable_at(flow, ip);
    } else if (!walk->block || walk->width != walk->next_width || role == FUP_STATE) {
        leave_block_at(flow, ip);
        jump(flow, ip);
    }
    walk->ip = ip + (role == FUP_EXECUTED);
    if (role == FUP_SOURCE || role == FUP_ABORT_SOURCE) {
        walk->source = ip;
        walk->source_flags = (u64)BRANCH_INTERRUPT << BRANCH_TYPE_SHIFT |
                             (role == FUP_ABORT_SOURCE ? BRANCH_ABORT : 0);
    }
}

void flow_mode(struct flow *flow, const struct packet *packet)
{
    if (packet->kind == PACKET_MODE_EXEC)
        flow->walk.next_width = packet->payload & EXEC_WIDTH_MASK;
    else
        flow->walk.next_in_transaction = packet->payload & TSX_INSIDE ? BRANCH_IN_TRANSACTION : 0;
}

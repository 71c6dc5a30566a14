#include "decoders/pt/walk.h"

void walk_restamp(struct flow *flow)
{
    bool remapped = stacker_restamp(&flow->stacker);
    if (remapped)
        block_cache_select(flow->cache, flow->walk.width);
    if (flow->log)
        log_restamp(flow->log, &flow->stacker.sample, remapped);
}

void walk_flush(struct flow *flow)
{
    stacker_flush(&flow->stacker);
    walk_restamp(flow);
}

static ALWAYS_INLINE void tick(struct flow *flow)
{
    if (flow->log)
        log_tick(flow->log);
}

/* Stores it in any case and then counts it or not, since `taken` cannot be predicted. */
static ALWAYS_INLINE void add_branch(struct flow *flow, u64 from, u64 to, u64 flags, bool taken)
{
    struct stacker *stacker = &flow->stacker;
    stacker->entries[stacker->room - 1] =
        (struct branch){from, to, flags | flow->walk.in_transaction};
    stacker->room -= taken;
    if (UNLIKELY(!stacker->room))
        walk_flush(flow);
}

void walk_add_branch(struct flow *flow, u64 from, u64 to, u64 flags)
{
    add_branch(flow, from, to, flags, true);
}

/* All of the block has run, and its branch goes to `to` if it is taken. */
static ALWAYS_INLINE void leave_block(struct flow *flow, struct block *block, u64 to, bool taken)
{
    if (flow->log)
        log_block(flow->log, block, to, block->flags | flow->walk.in_transaction, taken);
    add_branch(flow, block->last, to, block->flags, taken);
}

void walk_leave_block_at(struct flow *flow, u64 ip)
{
    if (flow->log && flow->walk.block)
        flow->log->instructions += block_instructions_before(flow->cache, flow->walk.block, ip);
}

void walk_cut(struct flow *flow)
{
    stacker_break(&flow->stacker);
    if (flow->log)
        log_flush(flow->log);
    flow->walk.was_cut |= flow->walk.has_run;
    flow->walk.block = NULL;
    flow->walk.outcomes_left = 0;
    flow->walk.source = NO_ADDRESS;
}

void walk_lose(struct flow *flow, enum gap_reason reason, u64 ip)
{
    walk_cut(flow);
    if (!flow->walk.in_gap)
        chunk_state_gap(flow->stacker.chunk_state, reason, ip);
    flow->walk.in_gap = true;
}

void walk_mismatch(struct flow *flow)
{
    walk_lose(flow, GAP_CODE_MISMATCH, flow->walk.block->last);
}

static ALWAYS_INLINE void enter(struct flow *flow, struct block *block)
{
    flow->walk.block = block;
    flow->walk.ip = 0;
    if (UNLIKELY(block->kind == BLOCK_MISSING))
        walk_lose(flow, GAP_MISSING_CODE, block->start);
}

void walk_jump(struct flow *flow, u64 ip)
{
    struct walk *walk = &flow->walk;
    if (UNLIKELY(walk->width != walk->next_width)) {
        walk->width = walk->next_width;
        block_cache_select(flow->cache, walk->width);
        if (flow->log)
            flow->log->bits = exec_bits(walk->width);
    }
    bool starts = !walk->block;
    if (starts || stacker_is_stale(&flow->stacker))
        walk_restamp(flow);
    walk->in_transaction = walk->next_in_transaction;
    walk->enabled = walk->has_run = true;
    walk->cr3_writes = 0;
    enter(flow, block_at(flow->cache, ip));
    if (!walk->block)
        return;
    tick(flow);
    if (starts && flow->log)
        log_add(flow->log, 0, ip, 0, walk->in_transaction, TRANSFER_STARTS);
    if (UNLIKELY(walk->in_gap)) {
        /* Unseen calls and returns leave the stack alone only if they came back to one place. */
        walk->calls = ip == walk->resume ? walk->calls : 0;
        chunk_state_end_gap(flow->stacker.chunk_state);
    }
    walk->in_gap = false;
    walk->resume = NO_ADDRESS;
}

void walk_step(struct flow *flow)
{
    struct block *block = flow->walk.block;
    bool taken = block->kind == BLOCK_DIRECT;
    leave_block(flow, block, block->target, taken);
    push_return(flow, block->after, block->pushes);
    enter(flow, next_block(flow->cache, block, taken));
}

static ALWAYS_INLINE struct block *step_to_branch(struct flow *flow, u64 target)
{
    struct walk *walk = &flow->walk;
    for (unsigned steps = 0; needs_no_packet(walk->block) && walk->block->target != target;
         steps++) {
        bool is_endless = steps >= MAX_DIRECT_BRANCHES ||
                          (target == NO_ADDRESS && block_is_endless(flow->cache, walk->block));
        (is_endless ? walk_mismatch : walk_step)(flow);
    }
    return walk->block;
}

struct block *walk_to_branch(struct flow *flow, u64 target)
{
    return step_to_branch(flow, target);
}

/* The lowest address of the block that has yet to run. */
static u64 first_ahead(const struct walk *walk)
{
    return walk->ip ? walk->ip + walk->ip_has_run : walk->block->start;
}

bool walk_may_reach(struct flow *flow, u64 ip)
{
    struct block *block = flow->walk.block;
    u64 first = first_ahead(&flow->walk);
    for (unsigned steps = 0; !flow->walk.outcomes_left && steps < MAX_DIRECT_BRANCHES; steps++) {
        if (block->kind == BLOCK_MISSING || (ip >= first && ip <= block->last))
            return true;
        if (!needs_no_packet(block))
            break;
        block = next_block(flow->cache, block, block->kind == BLOCK_DIRECT);
        first = block->start;
    }
    return false;
}

void walk_to_address(struct flow *flow, u64 ip)
{
    struct walk *walk = &flow->walk;
    /* A step may bring a new stamp, and with it other code. */
    for (unsigned steps = 0; walk->block && (ip < first_ahead(walk) || ip > walk->block->last);
         steps++)
        (needs_no_packet(walk->block) && steps < MAX_DIRECT_BRANCHES ? walk_step
                                                                     : walk_mismatch)(flow);
}

bool walk_instructions(struct flow *flow, u64 count)
{
    struct walk *walk = &flow->walk;
    if (!walk->block || walk->outcomes_left)
        return false;
    count += walk->ip ? block_instructions_before(flow->cache, walk->block, walk->ip) : 0;
    while (needs_no_packet(walk->block) && count >= walk->block->instructions) {
        count -= walk->block->instructions;
        walk_step(flow);
    }
    if (!walk->block || count >= walk->block->instructions)
        return false;
    walk->ip = block_instruction_address(flow->cache, walk->block, (unsigned)count);
    walk->ip_has_run = false;
    return true;
}

static void compressed_return(struct flow *flow, struct block *block)
{
    u64 to = pop_return(flow);
    if (to == NO_ADDRESS) {
        walk_lose(flow, GAP_UNKNOWN_CALLER, block->last);
        return;
    }
    leave_block(flow, block, to, true);
    /* By address, not by link: the call may have been another process's. */
    enter(flow, block_at(flow->cache, to));
}

void walk_outcomes(struct flow *flow)
{
    struct walk *walk = &flow->walk;
    while (walk->outcomes_left) {
        struct block *block = step_to_branch(flow, NO_ADDRESS);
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
            walk_mismatch(flow);
        }
    }
}

#include "decoders/pt/leaps.h"

#include "base/huge.h"
#include "decoders/pt/run_cache.h"

enum {
    LEAP_BITS = 17,
    MAX_LEAP_BLOCKS = 64,
};

/* It ends where the outcomes do, or before a branch that may leave the function. */
struct leap {
    struct block *to;
    u32 from; /* the block's number, plus one */
    u16 instructions;
    u8 outcomes, outcomes_left;
};

struct leap_cache {
    struct leap leaps[1 << LEAP_BITS];
};

/* What the loop keeps in place of the walk's state. */
struct leaper {
    struct flow *flow;
    struct transfer_log *log;
    struct block *block;
    u64 outcomes; /* yet to be used, under a stop mark */
};

struct leap_cache *leap_cache_new(void)
{
    return huge_alloc(sizeof(struct leap_cache));
}

void leap_cache_free(struct leap_cache *cache)
{
    if (cache)
        huge_free(cache, sizeof *cache);
}

static struct leap find_leap(struct block_cache *cache, struct block *from, u8 outcomes)
{
    struct leap leap = {from, from->number + 1, 0, outcomes, outcomes};
    for (unsigned steps = 0; steps < MAX_LEAP_BLOCKS && leap.outcomes_left != NO_OUTCOMES;
         steps++) {
        struct block *block = leap.to;
        bool is_direct = needs_no_packet(block);
        bool taken = is_direct ? block->kind == BLOCK_DIRECT : oldest_outcome(leap.outcomes_left);
        if ((!is_direct && block->kind != BLOCK_CONDITIONAL) || !block_has_link(block, taken) ||
            (taken && block_may_leave_function(cache, block, block->target)))
            break;
        struct block *next = next_block(cache, block, taken);
        if (next->kind == BLOCK_MISSING || leap.instructions + block->instructions > UINT16_MAX)
            break;
        leap.to = next;
        leap.instructions += block->instructions;
        if (!is_direct)
            leap.outcomes_left = (u8)without_oldest_outcome(leap.outcomes_left);
    }
    return leap;
}

static ALWAYS_INLINE void take_leap(struct leaper *leaper)
{
    u64 hash = (uintptr_t)leaper->block * 0x9e3779b97f4a7c15 >> (64 - LEAP_BITS);
    struct leap *leap = &leaper->flow->leaps->leaps[hash ^ leaper->outcomes];
    if (UNLIKELY(leap->from != leaper->block->number + 1 || leap->outcomes != leaper->outcomes))
        *leap = find_leap(leaper->flow->cache, leaper->block, (u8)leaper->outcomes);
    if (leap->outcomes_left != leaper->outcomes)
        log_tick(leaper->log);
    leaper->log->instructions += leap->instructions;
    leaper->block = leap->to;
    leaper->outcomes = leap->outcomes_left;
}

/* The walk has its own rules for gaps, and for the kernel's border. */
static ALWAYS_INLINE bool take_branch(struct leaper *leaper, struct block *next, bool taken)
{
    struct block *block = leaper->block;
    if (UNLIKELY(next->kind == BLOCK_MISSING || is_kernel_address(block->last ^ next->start)))
        return false;
    if (block->kind < BLOCK_DIRECT)
        log_tick(leaper->log);
    log_block(leaper->log, block, next->start, block->flags, taken);
    if (block->kind == BLOCK_RETURN)
        pop_return(leaper->flow);
    push_return(leaper->flow, block->after, block->pushes);
    leaper->block = next;
    return true;
}

static ALWAYS_INLINE bool take_direct_branch(struct leaper *leaper)
{
    bool taken = leaper->block->kind == BLOCK_DIRECT;
    return take_branch(leaper, next_block(leaper->flow->cache, leaper->block, taken), taken);
}

static ALWAYS_INLINE bool take_outcome(struct leaper *leaper)
{
    struct block_cache *cache = leaper->flow->cache;
    struct block *block = leaper->block;
    u64 back = newest_return(leaper->flow);
    bool taken = oldest_outcome(leaper->outcomes);
    struct block *next = block->kind == BLOCK_CONDITIONAL ? next_block(cache, block, taken)
                         : block->kind == BLOCK_RETURN && taken && back != NO_ADDRESS
                             ? block_at(cache, back)
                             : NULL;
    if (!next || !take_branch(leaper, next, taken))
        return false;
    leaper->outcomes = without_oldest_outcome(leaper->outcomes);
    return true;
}

/* This and the next two are false if the walk must go on. */
static ALWAYS_INLINE bool use_outcomes(struct leaper *leaper)
{
    for (unsigned steps = 0; steps < MAX_LEAP_BLOCKS && leaper->outcomes != NO_OUTCOMES; steps++) {
        if (leaper->block->kind != BLOCK_RETURN && !leaper->block->pushes)
            take_leap(leaper);
        if (leaper->outcomes != NO_OUTCOMES &&
            !(leaper->block->kind >= BLOCK_DIRECT ? take_direct_branch(leaper)
                                                  : take_outcome(leaper)))
            return false;
    }
    return leaper->outcomes == NO_OUTCOMES;
}

static ALWAYS_INLINE bool take_tip(struct leaper *leaper, u64 ip)
{
    for (unsigned steps = 0; leaper->block->kind >= BLOCK_DIRECT; steps++)
        if (steps == MAX_LEAP_BLOCKS || !take_direct_branch(leaper))
            return false;
    if (leaper->block->kind == BLOCK_CONDITIONAL ||
        !take_branch(leaper, block_at(leaper->flow->cache, ip), true))
        return false;
    leaper->flow->walk.resume = NO_ADDRESS;
    return true;
}

static ALWAYS_INLINE bool take_packet(struct leaper *leaper, struct chunk_state *chunk_state,
                                      const u8 **position)
{
    const u8 *at = *position;
    if (LIKELY(*at % 2 == 0 && *at > 2)) {
        ++*position;
        leaper->outcomes = *at >> 1;
        return use_outcomes(leaper);
    }
    struct packet_context context = chunk_state->scanner->context;
    struct packet packet = parse_packet(at, &context);
    if (packet.kind == PACKET_TIP && packet_ip_form(&packet) && take_tip(leaper, packet.payload)) {
        chunk_state->scanner->context.last_ip = context.last_ip;
        *position += packet.size;
        return true;
    }
    if (packet.kind == PACKET_CYC) {
        chunk_state->clock.cycles += packet.payload;
    } else if (packet.kind == PACKET_MTC) {
        clock_mtc(&chunk_state->clock, &chunk_state->pt->setup.timing, packet.payload);
    } else {
        *position += !*at;
        return !*at;
    }
    *position += packet.size;
    return packet.kind == PACKET_CYC || stacker_stamp_holds(&leaper->flow->stacker);
}

void follow_leaps(struct flow *flow)
{
    struct walk *walk = &flow->walk;
    struct chunk_state *chunk_state = flow->stacker.chunk_state;
    struct scanner *scanner = chunk_state->scanner;
    if (!walk_is_plain(walk) || walk->ip || !walk->enabled || scanner->context.item_size)
        return;
    if (!stacker_stamp_holds(&flow->stacker)) {
        walk_restamp(flow);
        return;
    }
    struct leaper leaper = {flow, flow->log, walk->block, NO_OUTCOMES};
    const u8 *at = scanner->at, *safe = scanner->safe;
    while (at < safe && take_packet(&leaper, chunk_state, &at))
        continue;
    scanner->at = at;
    walk->block = leaper.block;
    walk->outcomes = leaper.outcomes;
    walk->outcomes_left = tnt_count(leaper.outcomes);
    walk_outcomes(flow);
}

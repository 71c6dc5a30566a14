#include "decoders/pt/runs.h"

/* What the loop keeps in place of the walk's state. */
struct follower {
    struct flow *flow;
    struct run_cache *cache;
    u64 weight; /* 0 in a rehearsal */
    struct counted_run *last;
    u64 area;     /* that its last block starts in */
    u64 outcomes; /* yet to be used, under a stop mark */
};

static ALWAYS_INLINE struct block *block_now(const struct follower *follower)
{
    return follower->cache->points.items[follower->last->point].block;
}

static ALWAYS_INLINE struct counted_run *next_run(struct follower *follower, u64 input)
{
    return run_after(follower->cache, &follower->last, (u32)input);
}

static ALWAYS_INLINE void take_run(struct follower *follower, struct counted_run *run)
{
    run->count += follower->weight;
    follower->last = run;
    push_return(follower->flow, run->return_address, run->calls == 1);
    for (unsigned i = 0; UNLIKELY(run->calls > 1) && i < run->calls; i++)
        push_return(follower->flow, follower->cache->returns.items[run->first_return + i], true);
}

/* Takes the branch that ends the block. False if only the walk can. */
static ALWAYS_INLINE bool branch_to(struct follower *follower, u64 ip)
{
    struct counted_run *run =
        area_of(ip) == follower->area ? next_run(follower, TO_OFFSET | ip % TO_OFFSET) : NULL;
    if (!run || run->end != RUN_IS_DONE)
        run = next_run(follower, TO_BLOCK | block_at(follower->flow->cache, ip)->number);
    if (UNLIKELY(run->end != RUN_IS_DONE))
        return false;
    follower->area = area_of(ip);
    if (follower->last->kind == BLOCK_RETURN)
        pop_return(follower->flow);
    take_run(follower, run);
    return true;
}

/* Uses a few outcomes, or with none takes the direct branches. False if the walk must go on. */
static ALWAYS_INLINE bool advance(struct follower *follower)
{
    for (unsigned runs = 0; runs < MAX_DIRECT_BRANCHES; runs++) {
        struct counted_run *run = next_run(follower, follower->outcomes);
        enum run_end end = run->end;
        take_run(follower, run);
        follower->outcomes = run->outcomes;
        if (LIKELY(end <= RUN_AWAITS_TIP))
            return true;
        bool is_direct = follower->last->kind == BLOCK_DIRECT;
        u64 to = end == RUN_RETURNS ? newest_return(follower->flow) : block_now(follower)->target;
        if (end == RUN_IS_STUCK || to == NO_ADDRESS || !branch_to(follower, to))
            return false;
        if (is_direct)
            continue;
        follower->outcomes = without_oldest_outcome(follower->outcomes);
        if (follower->outcomes == NO_OUTCOMES)
            return true;
    }
    return false;
}

/* A long TNT goes in short pieces, since whole ones would seldom come again. */
static ALWAYS_INLINE bool use_many_outcomes(struct follower *follower)
{
    for (;;) {
        unsigned later = tnt_count(follower->outcomes) -
                         MIN(tnt_count(follower->outcomes), (unsigned)MAX_RUN_OUTCOMES);
        u64 rest = follower->outcomes & (BIT(later) - 1);
        follower->outcomes >>= later;
        bool went_on = advance(follower), is_used = follower->outcomes == NO_OUTCOMES;
        follower->outcomes = follower->outcomes << later | rest;
        if (!went_on || !is_used || !later)
            return went_on;
    }
}

/* False if the packet is left to the walk. */
static ALWAYS_INLINE bool take_tip(struct follower *follower, u64 ip)
{
    return (follower->last->kind < BLOCK_DIRECT || advance(follower)) &&
           follower->last->kind != BLOCK_CONDITIONAL && branch_to(follower, ip);
}

static ALWAYS_INLINE bool take_packets(struct follower *follower, struct chunk_state *chunk_state,
                                       const u8 **position)
{
    struct scanner *scanner = chunk_state->scanner;
    const u8 *at = *position;
    if (LIKELY(*at % 2 == 0 && *at > 2)) {
        if (UNLIKELY(follower->outcomes != NO_OUTCOMES))
            return false;
        ++*position;
        follower->outcomes = *at >> 1;
        return advance(follower);
    }
    struct packet_context context = scanner->context;
    struct packet packet = parse_packet(at, &context);
    if (packet.kind == PACKET_TIP && packet_ip_form(&packet)) {
        if (!take_tip(follower, packet.payload))
            return false;
        scanner->context.last_ip = context.last_ip;
    } else if (packet.kind == PACKET_TNT_64 && follower->outcomes == NO_OUTCOMES) {
        follower->outcomes = packet.payload;
    } else if (packet.kind == PACKET_CYC) {
        chunk_state->clock.cycles += packet.payload;
        *position += packet.size;
        return true;
    } else if (packet.kind == PACKET_MTC) {
        clock_mtc(&chunk_state->clock, &chunk_state->pt->setup.timing, packet.payload);
        *position += packet.size;
        return stacker_stamp_holds(&follower->flow->stacker);
    } else {
        *position += !*at;
        return !*at;
    }
    *position += packet.size;
    return follower->outcomes == NO_OUTCOMES || use_many_outcomes(follower);
}

/* So the walk is sure to leave its block, and with it the address that it had there. */
static bool branch_comes_next(const struct scanner *scanner)
{
    if (scanner->at >= scanner->safe || scanner->context.item_size)
        return false;
    struct packet_context context = scanner->context;
    enum packet_kind kind = parse_packet(scanner->at, &context).kind;
    return kind == PACKET_TNT_8 || kind == PACKET_TNT_64 || kind == PACKET_TIP;
}

static struct counted_run *start_at_walk(struct flow *flow)
{
    struct locator *locator = &flow->stacker.locator;
    struct branch last = stacker_last_branch(&flow->stacker);
    struct point point = {flow->walk.block};
    if (!branch_is_padding(&last))
        point.opening = (struct opening){last.from, last.to, place_key(locate(locator, last.from)),
                                         place_key(locate(locator, last.to))};
    return run_cache_start(flow->runs, &point);
}

static void resume_walk(struct flow *flow, const struct follower *follower)
{
    const struct point *point = &flow->runs->points.items[follower->last->point];
    struct walk *walk = &flow->walk;
    stacker_continue_from(&flow->stacker, (struct branch){point->opening.from, point->opening.to});
    walk->block = point->block;
    walk->ip = 0;
    walk->outcomes = follower->outcomes;
    walk->outcomes_left = tnt_count(follower->outcomes);
    walk_outcomes(flow);
}

void follow_runs(struct flow *flow)
{
    struct chunk_state *chunk_state = flow->stacker.chunk_state;
    struct scanner *scanner = chunk_state->scanner;
    if (!walk_is_plain(&flow->walk) || !branch_comes_next(scanner) ||
        !stacker_stamp_holds(&flow->stacker))
        return;
    walk_flush(flow);
    /* Runs would stay in a mapping that has been replaced, which the walk leaves at a TIP. */
    if (flow->walk.block != block_at(flow->cache, flow->walk.block->start))
        return;
    if (run_cache_is_full(flow->runs))
        run_cache_drain(flow->runs, chunk_state->sink);
    struct follower follower = {flow,
                                flow->runs,
                                !chunk_state->rehearsing,
                                start_at_walk(flow),
                                area_of(flow->walk.block->start),
                                NO_OUTCOMES};
    const u8 *at = scanner->at, *safe = scanner->safe;
    while (at < safe && take_packets(&follower, chunk_state, &at))
        continue;
    scanner->at = at;
    resume_walk(flow, &follower);
}

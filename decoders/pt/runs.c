#include "decoders/pt/runs.h"

/* What the loop keeps in place of the walk's state. */
struct follower {
    struct flow *flow;
    struct run_cache *cache;
    bool logs;  /* a constant, so that each use of the loop is compiled apart */
    u64 weight; /* 0 in a rehearsal */
    struct counted_run *last;
    u64 area;     /* that its last block starts in */
    u64 outcomes; /* yet to be used, under a stop mark */
    /* In place of the log's. */
    u64 instructions;
    bool is_late;
};

static ALWAYS_INLINE struct block *block_now(const struct follower *follower)
{
    return follower->cache->points.items[follower->last->point].block;
}

static ALWAYS_INLINE struct counted_run *next_run(struct follower *follower, u64 input)
{
    return run_after(follower->cache, &follower->last, (u32)input);
}

static ALWAYS_INLINE void push_returns(struct follower *follower, const struct counted_run *run)
{
    push_return(follower->flow, run->return_address, run->calls == 1);
    for (unsigned i = 0; UNLIKELY(run->calls > 1) && i < run->calls; i++)
        push_return(follower->flow, follower->cache->returns.items[run->first_return + i], true);
}

static ALWAYS_INLINE void copy_transfers(struct follower *follower, const struct counted_run *run)
{
    struct transfer_log *log = &follower->flow->own_log;
    if (UNLIKELY(log->count >= BATCH_TRANSFERS))
        log_flush(log);
    const struct transfer *source = &follower->cache->transfers.items[run->listed.first];
    struct transfer *item = &log->items[log->count], *end = item + run->listed.count;
    u64 time = log->time;
    log->count += run->listed.count;
    *item = *source;
    item->time = time;
    item->instructions = (u32)MIN(follower->instructions + source->instructions, UINT32_MAX);
    while (++item < end) {
        *item = *++source;
        item->time = time;
    }
    follower->instructions = 0;
}

/* Gives the newest transfers the time of the current packet. */
static void catch_up(struct transfer_log *log, unsigned count)
{
    log_read_clock(log);
    for (; count; count--)
        log->items[log->count - count].time = log->time;
}

static ALWAYS_INLINE void log_run(struct follower *follower, const struct counted_run *run)
{
    /* Every call is a transfer. */
    if (run->listed.count) {
        copy_transfers(follower, run);
        push_returns(follower, run);
    }
    follower->instructions += run->listed.instructions;
    if (UNLIKELY(follower->is_late) && run->listed.early != USES_NO_PACKET) {
        catch_up(&follower->flow->own_log, run->listed.count - run->listed.early);
        follower->is_late = false;
    }
}

static ALWAYS_INLINE void take_run(struct follower *follower, struct counted_run *run)
{
    follower->last = run;
    if (follower->logs) {
        log_run(follower, run);
    } else {
        run->count += follower->weight;
        push_returns(follower, run);
    }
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
        follower->is_late = true;
        *position += packet.size;
        return true;
    } else if (packet.kind == PACKET_MTC) {
        clock_mtc(&chunk_state->clock, &chunk_state->pt->setup.timing, packet.payload);
        follower->is_late = true;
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

/* Takes packets from the point, and leaves the walk where they end. Returns the opening there. */
static ALWAYS_INLINE struct opening follow(struct flow *flow, struct point point, bool logs)
{
    struct chunk_state *chunk_state = flow->stacker.chunk_state;
    struct scanner *scanner = chunk_state->scanner;
    if (run_cache_is_full(flow->runs))
        run_cache_drain(flow->runs, chunk_state->sink);
    struct follower follower = {flow,
                                flow->runs,
                                logs,
                                !chunk_state->rehearsing,
                                run_cache_start(flow->runs, &point),
                                area_of(point.block->start),
                                NO_OUTCOMES};
    struct transfer_log *log = &flow->own_log;
    if (logs) {
        follower.is_late = log_is_late(log);
        follower.instructions = log->instructions;
        log->instructions = 0;
    }
    const u8 *at = scanner->at, *safe = scanner->safe;
    while (at < safe && take_packets(&follower, chunk_state, &at))
        continue;
    scanner->at = at;
    if (logs)
        log->instructions = follower.instructions;
    point = flow->runs->points.items[follower.last->point];
    flow->walk.block = point.block;
    flow->walk.ip = 0;
    flow->walk.outcomes = follower.outcomes;
    flow->walk.outcomes_left = tnt_count(follower.outcomes);
    return point.opening;
}

/* Runs would stay in a mapping that has been replaced, which the walk leaves at a TIP. */
static bool is_in_old_mapping(struct flow *flow)
{
    return flow->walk.block != block_at(flow->cache, flow->walk.block->start);
}

static struct opening opening_of_walk(struct flow *flow)
{
    struct locator *locator = &flow->stacker.locator;
    struct branch last = stacker_last_branch(&flow->stacker);
    if (branch_is_padding(&last))
        return (struct opening){0};
    return (struct opening){last.from, last.to, place_key(locate(locator, last.from)),
                            place_key(locate(locator, last.to))};
}

void count_runs(struct flow *flow)
{
    if (!walk_is_plain(&flow->walk) || !branch_comes_next(flow->stacker.chunk_state->scanner) ||
        !stacker_stamp_holds(&flow->stacker))
        return;
    walk_flush(flow);
    if (is_in_old_mapping(flow))
        return;
    struct opening last =
        follow(flow, (struct point){flow->walk.block, opening_of_walk(flow)}, false);
    stacker_continue_from(&flow->stacker, (struct branch){last.from, last.to});
    walk_outcomes(flow);
}

void log_runs(struct flow *flow)
{
    const struct walk *walk = &flow->walk;
    if (!walk_is_plain(walk) || walk->ip || !walk->enabled ||
        flow->stacker.chunk_state->scanner->context.item_size)
        return;
    if (!stacker_stamp_holds(&flow->stacker)) {
        walk_restamp(flow);
    } else if (!is_in_old_mapping(flow)) {
        follow(flow, (struct point){walk->block}, true);
        walk_outcomes(flow);
    }
}

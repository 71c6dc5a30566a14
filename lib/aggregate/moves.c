#include "aggregate/moves.h"

#include "aggregate/disassembly.h"

enum {
    CACHE_BITS = 12,
    /* Direct calls take no room in a trace, so a small one could fill any amount of memory. */
    MAX_CHUNK_BYTES = 256 << 20,
};

static const struct note_kind dense_note = {
    "calls_too_dense", SEVERITY_WARNING,
    "calls and returns left out because one stretch of the trace has too many",
    "record with a lower psb_period"};

struct known_target {
    u64 address, generation;
    struct target_function target;
};

struct mover {
    const struct call_audience *audience;
    /* The cache is by address, so it is good only while the mappings stay the same. */
    struct locator_scope scope;
    u64 generation;
    struct known_target cache[1 << CACHE_BITS];
    VEC(struct paired_call) paired;
};

/* The making of one batch. */
struct batch_state {
    struct mover *mover;
    struct scan_worker *worker;
    struct move *next;
    struct paired_call *paired;
    bool pairs;
    size_t open; /* so many of the last moves are calls that may still be paired here */
    u64 nested, instructions;
};

static unsigned traits_of_symbol(const struct symbol *symbol, u64 offset)
{
    const char *name = symbol->raw_name;
    if (cold_mark(symbol))
        return TARGET_IS_COLD;
    unsigned entry = TARGET_IS_ENTRY | (name && !strcmp(name, "_start") ? TARGET_IS_PROGRAM : 0U);
    return (name ? TARGET_IS_NAMED : 0U) | (offset == symbol->start ? entry : 0);
}

struct target_function find_target_function(const struct call_audience *audience,
                                            struct locator *locator, u64 address)
{
    const struct call_filter *filter = &audience->filter;
    struct location location = resolve(audience->symbols, locate(locator, address), 0);
    struct target_function target = {real_function(&location)};
    if (location.symbol) {
        target.start = address - (location.place.offset - location.symbol->start);
        target.size = location.symbol->size;
        target.traits = traits_of_symbol(location.symbol, location.place.offset);
    }
    if (!filter->is_chosen || filter->is_chosen(filter->code_context, target.function))
        target.traits |= TARGET_IS_CHOSEN;
    if (!filter->is_under || filter->is_under(filter->code_context, target.function))
        target.traits |= TARGET_IS_UNDER;
    return target;
}

static ALWAYS_INLINE const struct target_function *target_at(struct batch_state *state, u64 address)
{
    struct mover *mover = state->mover;
    struct known_target *known = &mover->cache[address * 0x9e3779b97f4a7c15 >> (64 - CACHE_BITS)];
    if (UNLIKELY(known->address != address || known->generation != mover->generation))
        *known = (struct known_target){
            address, mover->generation,
            find_target_function(mover->audience, &state->worker->locator, address)};
    return &known->target;
}

static ALWAYS_INLINE enum move_kind kind_of(const struct transfer *transfer)
{
    static const u8 kinds[BRANCH_TYPE_COUNT] = {
        [BRANCH_CONDITIONAL] = MOVE_JUMP,
        [BRANCH_JUMP] = MOVE_JUMP,
        [BRANCH_INDIRECT_JUMP] = MOVE_INDIRECT_JUMP,
        [BRANCH_CALL] = MOVE_CALL,
        [BRANCH_INDIRECT_CALL] = MOVE_CALL,
        [BRANCH_RETURN] = MOVE_RETURN,
        [BRANCH_SYSCALL] = MOVE_INTERRUPT,
        [BRANCH_INTERRUPT] = MOVE_INTERRUPT,
        [BRANCH_SYSRET] = MOVE_INTERRUPT_RETURN,
        [BRANCH_EXCEPTION_RETURN] = MOVE_INTERRUPT_RETURN,
    };
    /* An aborted transaction goes back to an outer function, as longjmp does. */
    if (UNLIKELY(transfer->flags & (TRANSFER_STARTS | TRANSFER_ABORTS)))
        return transfer->flags & TRANSFER_STARTS ? MOVE_START : MOVE_INDIRECT_JUMP;
    return kinds[transfer->type % BRANCH_TYPE_COUNT];
}

/*
 * A jump within a function changes nothing, nor does a call into its own middle, by which code
 * reads its address or builds a retpoline. Without symbols, no jump within a file can be judged.
 */
static ALWAYS_INLINE bool stays_in_function(struct batch_state *state,
                                            const struct transfer *transfer, enum move_kind kind,
                                            const struct target_function *target)
{
    bool is_within = transfer->from - target->start < target->size;
    if (kind == MOVE_CALL)
        return transfer->to == transfer->from + transfer->length ||
               (is_within && transfer->to != target->start);
    if (kind != MOVE_JUMP && kind != MOVE_INDIRECT_JUMP)
        return false;
    return is_within || (!target->size && locate(&state->worker->locator, transfer->from).module ==
                                              target->function.module);
}

static ALWAYS_INLINE void add_move(struct batch_state *state, const struct transfer *transfer,
                                   enum move_kind kind, const struct target_function *target)
{
    bool stops = transfer->flags & TRANSFER_STOPS;
    *state->next++ = (struct move){target->function,
                                   transfer->to,
                                   transfer->from + transfer->length,
                                   transfer->time,
                                   state->nested,
                                   (u32)MIN(state->instructions, UINT32_MAX),
                                   (u8)kind,
                                   (u8)target->traits,
                                   transfer->type,
                                   stops};
    state->nested = state->instructions = 0;
    state->open = kind == MOVE_CALL && !stops && state->pairs ? state->open + 1 : 0;
}

static ALWAYS_INLINE bool may_end_open_call(const struct batch_state *state,
                                            const struct transfer *transfer)
{
    return state->open && !(transfer->flags & TRANSFER_STOPS) &&
           transfer->time >= state->next[-1].time;
}

/* Returns the move that it took back. */
static ALWAYS_INLINE const struct move *end_open_call(struct batch_state *state, u64 time)
{
    const struct move *call = --state->next;
    u64 duration = time - call->time;
    state->open--;
    if (call->traits & TARGET_IS_CHOSEN)
        *state->paired++ = (struct paired_call){call->function, call->to, call->time, duration,
                                                duration - MIN(state->nested, duration)};
    state->nested = call->nested + duration;
    return call;
}

static ALWAYS_INLINE void take_transfer_as(struct batch_state *state,
                                           const struct transfer *transfer, enum move_kind kind)
{
    static const struct target_function nowhere;
    if (kind == MOVE_RETURN && may_end_open_call(state, transfer) &&
        transfer->to == state->next[-1].back) {
        end_open_call(state, transfer->time);
        return;
    }
    const struct target_function *target = transfer->to ? target_at(state, transfer->to) : &nowhere;
    if (transfer->to && stays_in_function(state, transfer, kind, target)) {
        if (transfer->flags & TRANSFER_STOPS)
            add_move(state, transfer, MOVE_NONE, target);
    } else if ((kind == MOVE_JUMP || kind == MOVE_INDIRECT_JUMP) &&
               (target->traits & TARGET_IS_ENTRY) && may_end_open_call(state, transfer)) {
        u64 back = end_open_call(state, transfer->time)->back;
        add_move(state, transfer, MOVE_CALL, target);
        state->next[-1].back = back;
    } else {
        add_move(state, transfer, kind, target);
    }
}

/* The commonest kinds are compiled apart. */
static ALWAYS_INLINE void take_transfer(struct batch_state *state, const struct transfer *transfer)
{
    state->instructions += transfer->instructions;
    if (!transfer->flags && transfer->type == BRANCH_RETURN)
        take_transfer_as(state, transfer, MOVE_RETURN);
    else if (!transfer->flags && type_is_call(transfer->type))
        take_transfer_as(state, transfer, MOVE_CALL);
    else
        take_transfer_as(state, transfer, kind_of(transfer));
}

static void report_paired(const struct call_audience *audience, struct scan_worker *worker,
                          const struct sample *sample, struct paired_call *calls, size_t count)
{
    struct sample thread = {0};
    copy_thread(&thread, sample);
    size_t kept = audience->filter.accepts ? 0 : count;
    for (size_t i = kept; i < count; i++) {
        set_origin(&thread, worker, calls[i].begin, is_kernel_address(calls[i].address));
        if (filter_accepts_origin(&audience->filter, worker, &thread))
            calls[kept++] = calls[i];
    }
    if (kept)
        vec_each (observer, &audience->observers)
            observer->take_paired(observer->context, worker, &thread, calls, kept);
}

/* Returns the end of the moves. */
static struct move *write_moves(struct mover *mover, struct scan_worker *worker,
                                const struct sample *sample, struct move *moves)
{
    vec_reserve(&mover->paired, sample->transfers.count);
    struct batch_state state = {mover, worker, moves, mover->paired.items,
                                mover->audience->is_unordered};
    locator_enter(&worker->locator, sample);
    if (memcmp(&mover->scope, &worker->locator.scope, sizeof mover->scope) != 0) {
        mover->scope = worker->locator.scope;
        mover->generation++;
    }
    const struct transfer *end = sample->transfers.items + sample->transfers.count;
    for (const struct transfer *transfer = sample->transfers.items; transfer < end; transfer++)
        take_transfer(&state, transfer);
    if (state.nested || state.instructions)
        add_move(&state, &(struct transfer){.time = end[-1].time}, MOVE_NONE,
                 &(struct target_function){0});
    report_paired(mover->audience, worker, sample, mover->paired.items,
                  (size_t)(state.paired - mover->paired.items));
    return state.next;
}

static void write_batch(struct mover *mover, struct scan_worker *worker,
                        const struct sample *sample)
{
    size_t count = sample->kind == KIND_CALLS ? sample->transfers.count : 0;
    struct move_batch *batch =
        (void *)buffer_reserve(worker->out, sizeof *batch + (count + 1) * sizeof(struct move));
    struct move *moves = (void *)(batch + 1);
    *batch = (struct move_batch){0};
    memcpy(batch->sample, sample, sizeof batch->sample);
    if (sample->has & HAS_TRACE_EVENT)
        batch->event = *sample->trace_event;
    if (count) {
        batch->first_address = sample->transfers.items[0].from;
        batch->count = (u64)(write_moves(mover, worker, sample, moves) - moves);
    }
    buffer_commit(worker->out, (char *)(moves + batch->count));
}

/* Before each start the thread may have run on another CPU, so each begins a line of its own. */
static void write_by_start(struct mover *mover, struct scan_worker *worker, struct sample part)
{
    const struct transfer *items = part.transfers.items;
    for (u32 first = 0, end = 0, count = part.transfers.count; first < count; first = end) {
        do
            end++;
        while (end < count && !(items[end].flags & TRANSFER_STARTS));
        part.transfers = (struct transfers){items + first, end - first};
        if (first)
            set_origin(&part, worker, items[first].time, false);
        write_batch(mover, worker, &part);
        scan_end_line(worker, part.moment);
    }
}

static void take(void *mover, struct scan_worker *worker, const struct sample *sample)
{
    if (sample->kind == KIND_CALLS && worker->out->size > MAX_CHUNK_BYTES) {
        struct sample gap = *sample;
        gap.kind = KIND_GAP;
        note(worker->notes, &dense_note, sample->transfers.count, NO_OFFSET);
        write_batch(mover, worker, &gap);
    } else if (sample->kind == KIND_CALLS && (sample->has & HAS_CPU)) {
        write_by_start(mover, worker, *sample);
    } else {
        write_batch(mover, worker, sample);
    }
}

static void *create(void *audience)
{
    struct mover *mover = NEW(struct mover);
    mover->audience = audience;
    mover->generation = 1;
    return mover;
}

static void destroy(void *state)
{
    vec_free(&((struct mover *)state)->paired);
    free(state);
}

const struct consumer_type moves_consumer = {KINDS(KIND_CALLS) | KINDS(KIND_GAP), .create = create,
                                             .take = take, .destroy = destroy};

/*
 * The way through the blocks, one branch at a time. flow.c decides from the packets where it leads,
 * and runs.c takes whole packets' worth of it at once where only counts or calls are
 * wanted.
 */
#pragma once

#include "decoders/pt/blocks.h"
#include "decoders/pt/stacks.h"
#include "decoders/pt/transfers.h"

enum {
    RETURN_STACK = 64, /* as deep as the hardware's */
};

#define NO_ADDRESS UINT64_MAX

/* What is forgotten between chunks. */
struct walk {
    struct block *block; /* NULL while tracing is off, and in a gap */
    u64 ip;              /* the last address in `block` that a packet gave, or else 0 */
    bool ip_has_run;     /* or else it is the next instruction */
    bool enabled;
    bool in_gap;  /* which has been reported */
    bool has_run; /* tracing has been on */
    bool was_cut; /* the branches have been broken off since then */
    u64 outcomes; /* of the last TNT, of which the low `outcomes_left` bits are yet to be used */
    unsigned outcomes_left;
    unsigned cr3_writes; /* that PIP packets have reported since the last branch packet */
    u64 source;          /* of an asynchronous branch that awaits its target, or NO_ADDRESS */
    u64 source_flags;
    u64 resume; /* where the code goes on if the untraced code that it called on returns */
    /* A MODE packet sets the second of each pair, to take effect at the next address. */
    u64 in_transaction, next_in_transaction; /* BRANCH_IN_TRANSACTION or 0 */
    unsigned width, next_width;
    unsigned calls, top; /* how many of `returns` are valid, and the index after the newest */
};

struct flow {
    struct walk walk;
    struct block_cache *cache;
    u64 returns[2 * RETURN_STACK]; /* a ring, with room for a push that does not count */
    struct transfer_log *log;      /* NULL unless the sink takes transfers */
    struct run_cache *runs;        /* made when a sink first takes counts, or only calls */
    bool counts_runs, logs_runs;
    struct stacker stacker;
    struct transfer_log own_log;
};

/* Stores it in any case and then counts it or not, since `is_call` cannot be predicted. */
static inline void push_return(struct flow *flow, u64 address, bool is_call)
{
    struct walk *walk = &flow->walk;
    flow->returns[walk->top % ARRAY_SIZE(flow->returns)] = address;
    walk->top += is_call;
    walk->calls += is_call & (walk->calls < RETURN_STACK);
}

/* NO_ADDRESS if there is none. */
static inline u64 newest_return(const struct flow *flow)
{
    return flow->walk.calls ? flow->returns[(flow->walk.top - 1) % ARRAY_SIZE(flow->returns)]
                            : NO_ADDRESS;
}

static ALWAYS_INLINE u64 pop_return(struct flow *flow)
{
    u64 address = newest_return(flow);
    flow->walk.top -= flow->walk.calls != 0;
    flow->walk.calls -= flow->walk.calls != 0;
    return address;
}

/* Whether nothing is pending that only the walk can deal with. */
static inline bool walk_is_plain(const struct walk *walk)
{
    return walk->block && walk->source == NO_ADDRESS && !walk->outcomes_left && !walk->cr3_writes &&
           walk->width == walk->next_width && !(walk->in_transaction | walk->next_in_transaction);
}

/* Catches up with the time, the thread and its mappings. */
void walk_restamp(struct flow *flow);
/* Delivers the stack in hand, and stamps the next. */
void walk_flush(struct flow *flow);

void walk_add_branch(struct flow *flow, u64 from, u64 to, u64 flags);

/* The walk goes on from `ip`, or ends there, before the block has run to its end. */
void walk_leave_block_at(struct flow *flow, u64 ip);

/* Nothing continues from here. */
void walk_cut(struct flow *flow);
/* The same, with a gap until the next address that has code. */
void walk_lose(struct flow *flow, enum gap_reason reason, u64 ip);
void walk_mismatch(struct flow *flow);

/* Goes to an address that a packet gave. */
void walk_jump(struct flow *flow, u64 ip);

/* Leaves a BLOCK_DIRECT or a BLOCK_LONG. */
void walk_step(struct flow *flow);

/* Walks to a branch that needs a packet, or else to a direct one that goes to `target`. */
struct block *walk_to_branch(struct flow *flow, u64 target);

/* Whether the address lies ahead with no packet between, or else missing code does. */
bool walk_may_reach(struct flow *flow, u64 ip);
/* For an address that it may reach. */
void walk_to_address(struct flow *flow, u64 ip);

/* Goes so many instructions on from the last packet's address. False if a packet is due first. */
bool walk_instructions(struct flow *flow, u64 count);

/* Stops at an indirect branch, because a CPU may send its TIP after the TNT that goes beyond it. */
void walk_outcomes(struct flow *flow);

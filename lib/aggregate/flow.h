/*
 * The flow that was observed, as a graph. Its blocks are what the ranges cut the code into, so it
 * needs neither function bounds nor a binary, only a way to tell jumps from calls and returns. A
 * call leads to the block behind it, and the callee is entered from node 0.
 */
#pragma once

#include "aggregate/disassembly.h"
#include "aggregate/outcomes.h"
#include "aggregate/totals.h"
#include "code/loops.h"

/* A step whose range really ran. */
struct ran_step {
    struct step step;
    struct step_counts counts;
};

/* In an order that depends only on them: by event, and then by where their ranges start. */
void sort_ran_steps(struct ran_step *steps, size_t count);

/* Those that the range took in all, if its untimed executions were like the timed ones. */
static inline double estimated_cycles(const struct step_counts *counts)
{
    return counts->timed ? (double)counts->cycles / (double)counts->timed * (double)counts->count
                         : 0;
}

/* An edge table does not say where it came from, so only a trace counts as whole. */
static inline bool flow_is_sampled(const struct totals *totals, u32 event)
{
    return totals->events.items[event].samples || !(totals->offered & HAS_TRACE);
}

struct flow_block {
    struct place start;
    u64 size; /* it ends one byte into its last instruction, if that is a taken branch */
    u64 executions;
    u64 mispredicts;
    double cycles; /* each range's are spread evenly over its bytes */
};

struct observed_flow {
    VEC(struct flow_block) blocks; /* by node */
    struct flow_graph graph;
    u64 untold; /* executions of branches that could be jumps, calls or returns, and are no edges */
};

/* The steps are sorted, and of one event. */
struct observed_flow observe_flow(const struct ran_step *steps, size_t count,
                                  const struct disassembler *disassembler);
void observed_flow_free(struct observed_flow *flow);

/* How many instructions start in each block, by node; UNKNOWN_LENGTH where there is no code. */
#define UNKNOWN_LENGTH UINT32_MAX
u32 *block_lengths(const struct observed_flow *flow, const u32 *innermost_loops,
                   const struct disassembler *disassembler);

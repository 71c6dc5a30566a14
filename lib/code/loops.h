/*
 * The loops of a flow graph, and how they nest. Node 0 stands for all callers, and the other nodes
 * are numbered in the order of their addresses.
 */
#pragma once

#include "base/vec.h"

#define NO_LOOP UINT32_MAX

struct flow_edge {
    u32 from, to;
    u64 count;
};

struct flow_graph {
    u32 node_count;
    VEC(struct flow_edge) edges; /* their order settles which entry of a loop is its header */
};

struct loop {
    u32 header;
    u32 parent;       /* a later loop, or NO_LOOP */
    u32 depth;        /* 0 for an outermost one */
    u64 repeats;      /* how often the flow came back to the header from inside */
    u64 side_entries; /* how often it came in elsewhere, which a natural loop does not allow */
};

struct loops {
    VEC(struct loop) list; /* each before those that hold it */
    u32 *innermost;        /* by node: a loop, or NO_LOOP */
};

struct loops find_loops(const struct flow_graph *graph);
void loops_free(struct loops *loops);

/* `iterations` is how often the header ran. */
static inline u64 loop_entries(const struct loop *loop, u64 iterations)
{
    return iterations - MIN(iterations, loop->repeats) + loop->side_entries;
}

/*
 * Whether iterations over entries is worth giving. Sampled flow sees a long loop begin or end only
 * by luck, and the ratio is as uncertain as that small count. A trace sees them all.
 */
static inline bool trip_count_is_known(u64 entries, bool is_sampled)
{
    return entries >= (is_sampled ? 5 : 1);
}

/* What a sampled instruction did in the memory system. */
#pragma once

#include "base/types.h"

/* Hardware often cannot say, and that is not the same as "no". */
enum answer {
    ANSWER_UNKNOWN,
    ANSWER_NO,
    ANSWER_YES
};

static inline enum answer answer_from(bool yes)
{
    return yes ? ANSWER_YES : ANSWER_NO;
}

/* Where the data came from. */
enum memory_level {
    LEVEL_UNKNOWN,
    LEVEL_L1,
    LEVEL_FILL_BUFFER,
    LEVEL_L2,
    LEVEL_L3,
    LEVEL_L4,
    LEVEL_PEER_CACHE,
    LEVEL_REMOTE_CACHE,
    LEVEL_DRAM,
    LEVEL_REMOTE_DRAM,
    LEVEL_PMEM,
    LEVEL_CXL,
    LEVEL_IO,
    LEVEL_UNCACHED,
    LEVEL_COUNT,
};

/* The data address is the sample's `address`. */
struct memory_access {
    bool load, store;
    bool has_latency;
    enum memory_level level;
    enum answer l1_miss;
    enum answer tlb_miss; /* in the first-level TLB */
    enum answer tlb_walk; /* in all levels */
    u64 latency;          /* cycles */
};

struct fetch_access {
    enum answer completed; /* or abandoned, as after a redirect */
    enum answer cache_miss, op_cache_miss, l2_miss, l3_miss;
    enum answer tlb_miss, tlb_walk; /* as for data */
    u64 latency;                    /* cycles */
};

/* NULL for LEVEL_UNKNOWN. */
const char *memory_level_name(enum memory_level level);

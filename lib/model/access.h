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
    LEVEL_L0,                /* in front of L1 */
    LEVEL_MEMORY_SIDE_CACHE, /* in front of DRAM */
    LEVEL_COUNT,
};

/* Whether a load took its line away from another core. */
enum snoop {
    SNOOP_UNKNOWN,
    SNOOP_NONE, /* no other core had changed it */
    SNOOP_PEER, /* it came from another core's cache, and Arm's cores do not say in what state */
    SNOOP_MODIFIED, /* HITM */
};

/* The data address is the sample's `address`. */
struct memory_access {
    bool load, store;
    bool is_atomic; /* it writes too, although Intel samples it as a load */
    bool has_latency;
    u16 size; /* in bytes; 0 if not known */
    enum snoop snoop;
    enum memory_level level;
    enum answer l1_miss;
    enum answer tlb_miss; /* in the first-level TLB */
    enum answer tlb_walk; /* in all levels */
    u64 latency;          /* cycles */
    u64 physical_address; /* 0 if not known */
};

static inline bool is_contended(const struct memory_access *access)
{
    return access->load && access->snoop >= SNOOP_PEER;
}

struct fetch_access {
    enum answer completed; /* or abandoned, as after a redirect */
    enum answer cache_miss, op_cache_miss, l2_miss, l3_miss;
    enum answer tlb_miss, tlb_walk; /* as for data */
    u64 latency;                    /* cycles */
};

/* NULL for LEVEL_UNKNOWN. */
const char *memory_level_name(enum memory_level level);
/* NULL for SNOOP_UNKNOWN. */
const char *snoop_name(enum snoop snoop);

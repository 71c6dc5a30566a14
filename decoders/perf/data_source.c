/* PERF_SAMPLE_DATA_SRC as a memory access. The word has the same value in either byte order. */
#include "decoders/perf/sample.h"

#define OP_LOAD BIT(1)
#define OP_STORE BIT(2)
#define LEVEL_HIT BIT(6)
#define LEVEL_MISS BIT(7)
#define FIRST_LEVEL_BIT 8
#define LEVEL_BIT_L3 BIT(11)
#define SNOOPED_CLEAN (BIT(20) | BIT(21) | BIT(22) | BIT(38)) /* none, hit, miss or forwarded */
#define SNOOPED_MODIFIED BIT(23)
#define LOCKED BIT(25)
#define TLB_HIT BIT(27)
#define TLB_MISS BIT(28)
#define TLB_L1 BIT(29)
#define TLB_L2 BIT(30)
#define TLB_WALKER BIT(31)
#define FIRST_NUMBER_BIT 33
#define REMOTE BIT(37)
#define SNOOPED_PEER BIT(39)
#define FIRST_HOPS_BIT 43
#define HOPS_SAME_NODE 1

/* There are two encodings: the old has a bit for each level, the new a number. */
static enum memory_level named_level(u64 source)
{
    static const enum memory_level by_number[16] = {
        [1] = LEVEL_L1,    [2] = LEVEL_L2,          [3] = LEVEL_L3,
        [4] = LEVEL_L4,    [5] = LEVEL_FILL_BUFFER, [6] = LEVEL_MEMORY_SIDE_CACHE,
        [7] = LEVEL_L0,    [8] = LEVEL_UNCACHED,    [9] = LEVEL_CXL,
        [10] = LEVEL_IO,   [11] = LEVEL_PEER_CACHE, [12] = LEVEL_FILL_BUFFER,
        [13] = LEVEL_DRAM, [14] = LEVEL_PMEM,
    };
    static const enum memory_level by_bit[] = {
        LEVEL_L1,           LEVEL_FILL_BUFFER, LEVEL_L2,          LEVEL_L3,
        LEVEL_DRAM,         LEVEL_REMOTE_DRAM, LEVEL_REMOTE_DRAM, LEVEL_REMOTE_CACHE,
        LEVEL_REMOTE_CACHE, LEVEL_IO,          LEVEL_UNCACHED,
    };
    enum memory_level level = by_number[bits_of(source, FIRST_NUMBER_BIT, 4)];
    u64 bits = bits_of(source, FIRST_LEVEL_BIT, ARRAY_SIZE(by_bit));
    return level || !bits ? level : by_bit[63 - __builtin_clzll(bits)];
}

static bool is_same_node(u64 source)
{
    return bits_of(source, FIRST_HOPS_BIT, 3) == HOPS_SAME_NODE;
}

/* The remote bit means only "not this core's": the hops tell whether it was another node's. */
static enum memory_level located_level(u64 source)
{
    enum memory_level level = named_level(source);
    bool is_far = (source & REMOTE) && !is_same_node(source);
    if (level == LEVEL_DRAM)
        return is_far ? LEVEL_REMOTE_DRAM : level;
    /* Before Zen 4, IBS has one code for all caches of the node, and Linux sets both bits. */
    if (level == LEVEL_REMOTE_CACHE && (source & LEVEL_BIT_L3) && !(source & REMOTE))
        return LEVEL_PEER_CACHE;
    if (level < LEVEL_L2 || level > LEVEL_PEER_CACHE)
        return level;
    return is_far                             ? LEVEL_REMOTE_CACHE
           : source & (REMOTE | SNOOPED_PEER) ? LEVEL_PEER_CACHE
                                              : level;
}

static enum memory_level level_in_first_revision(u64 source)
{
    enum memory_level level = named_level(source);
    if (level >= LEVEL_L0)
        level = named_level(source & ~(UINT64_C(15) << FIRST_NUMBER_BIT));
    if (!(source & REMOTE) || (level == LEVEL_PEER_CACHE && is_same_node(source)))
        return level;
    return level == LEVEL_DRAM                              ? LEVEL_REMOTE_DRAM
           : level >= LEVEL_L2 && level <= LEVEL_PEER_CACHE ? LEVEL_REMOTE_CACHE
                                                            : level;
}

/* A miss names a level that the data did not come from. */
static void read_level(u64 source, enum memory_level level, struct memory_access *access)
{
    bool missed = (source & LEVEL_MISS) && !(source & LEVEL_HIT);
    access->level = missed && (level <= LEVEL_L4 || level >= LEVEL_L0) ? LEVEL_UNKNOWN : level;
    if (level == LEVEL_L0)
        access->l1_miss = missed ? ANSWER_UNKNOWN : ANSWER_NO;
    else if (level)
        access->l1_miss = answer_from(missed || level != LEVEL_L1);
}

static enum snoop snoop_of(u64 source)
{
    return source & SNOOPED_MODIFIED ? SNOOP_MODIFIED
           : source & SNOOPED_PEER   ? SNOOP_PEER
           : source & SNOOPED_CLEAN  ? SNOOP_NONE
                                     : SNOOP_UNKNOWN;
}

static void read_tlb(u64 source, struct memory_access *access)
{
    bool hit = source & TLB_HIT, miss = source & TLB_MISS;
    if (hit == miss)
        return;
    if (miss) {
        access->tlb_miss = ANSWER_YES;
        access->tlb_walk = source & (TLB_L2 | TLB_WALKER) ? ANSWER_YES : ANSWER_UNKNOWN;
        return;
    }
    access->tlb_walk = answer_from(source & TLB_WALKER);
    /* Intel reports a hit "in L1 or L2", which leaves the first level open. */
    if (!(source & TLB_L1) != !(source & (TLB_L2 | TLB_WALKER)))
        access->tlb_miss = answer_from(!(source & TLB_L1));
}

bool read_memory_access(const struct perf_fields *fields, enum revision revision,
                        struct memory_access *access)
{
    u64 source = fields->data_source;
    enum memory_level level =
        revision == REVISION_FIRST ? level_in_first_revision(source) : located_level(source);
    *access = (struct memory_access){.load = source & OP_LOAD,
                                     .store = source & OP_STORE,
                                     .is_atomic = source & LOCKED,
                                     .snoop = snoop_of(source)};
    read_level(source, level, access);
    read_tlb(source, access);
    if (fields->present & (SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT)) {
        access->latency = fields->present & SAMPLE_WEIGHT ? fields->weight : (u32)fields->weight;
        access->has_latency = access->latency;
    }
    return access->load || access->store || level;
}

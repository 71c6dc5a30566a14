#include "decoders/spe/access.h"

#include <linux/perf_event.h>

#define HIT_IN(level, number) \
    (PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, level) | PERF_MEM_S(LVLNUM, number))
#define NOT_SNOOPED PERF_MEM_S(SNOOP, NONE)
#define FROM_PEER PERF_MEM_S(SNOOPX, PEER)
#define IS_REMOTE PERF_MEM_S(REMOTE, REMOTE)

static const struct {
    const char *name;
    enum memory_level level;
    enum snoop snoop;
    u64 in_perf;
} origins[ORIGIN_COUNT] = {
    [ORIGIN_L1] = {"l1", LEVEL_L1, SNOOP_NONE, HIT_IN(L1, L1) | NOT_SNOOPED},
    [ORIGIN_L2] = {"l2", LEVEL_L2, SNOOP_NONE, HIT_IN(L2, L2) | NOT_SNOOPED},
    [ORIGIN_PEER_CORE] = {"peer_core", LEVEL_PEER_CACHE, SNOOP_PEER, HIT_IN(L2, L2) | FROM_PEER},
    [ORIGIN_LOCAL_CLUSTER] = {"local_cluster", LEVEL_PEER_CACHE, SNOOP_PEER,
                              HIT_IN(L3, L3) | FROM_PEER},
    [ORIGIN_SYSTEM_CACHE] = {"system_cache", LEVEL_L3, SNOOP_NONE,
                             HIT_IN(L3, L3) | PERF_MEM_S(SNOOP, HIT)},
    [ORIGIN_PEER_CLUSTER] = {"peer_cluster", LEVEL_PEER_CACHE, SNOOP_PEER,
                             HIT_IN(L3, L3) | FROM_PEER},
    [ORIGIN_OTHER_SOCKET] = {"other_socket", LEVEL_REMOTE_CACHE, SNOOP_PEER,
                             PERF_MEM_S(LVL, NA) | PERF_MEM_S(LVLNUM, NA) | IS_REMOTE | FROM_PEER},
    [ORIGIN_DRAM] = {"dram", LEVEL_DRAM, SNOOP_NONE, HIT_IN(LOC_RAM, RAM) | NOT_SNOOPED},
    [ORIGIN_REMOTE_DRAM] = {"remote_dram", LEVEL_REMOTE_DRAM, SNOOP_NONE,
                            HIT_IN(REM_RAM1, RAM) | IS_REMOTE},
    [ORIGIN_UNCACHED] = {"uncached", LEVEL_UNCACHED, SNOOP_NONE, HIT_IN(IO, IO)},
};

static bool stores(const struct spe_record *record)
{
    return record->payloads[PACKET_OPERATION] & ACCESS_STORES;
}

/* The code says nothing about a store. */
static struct data_source source_of(const struct spe_record *record, const struct core *core)
{
    bool is_known = core && record_is(record, CLASS_ACCESS) && !stores(record) &&
                    record_has(record, PACKET_DATA_SOURCE) &&
                    record->payloads[PACKET_DATA_SOURCE] < SOURCE_CODES;
    return is_known ? core->sources[record->payloads[PACKET_DATA_SOURCE]] : (struct data_source){0};
}

const char *origin_name_of(const struct spe_record *record, const struct core *core)
{
    return origins[source_of(record, core).origin].name;
}

/* A miss in the last level that was asked leaves open where the data was. */
static enum memory_level level_of_events(u64 events)
{
    if (events & EVENT_REMOTE)
        return LEVEL_REMOTE_CACHE;
    if (events & (EVENT_LLC_ACCESS | EVENT_LLC_MISS))
        return events & EVENT_LLC_MISS ? LEVEL_UNKNOWN : LEVEL_L3;
    if (events & (EVENT_L2_ACCESS | EVENT_L2_MISS))
        return events & EVENT_L2_MISS ? LEVEL_UNKNOWN : LEVEL_L2;
    return (events & (EVENT_L1_ACCESS | EVENT_L1_REFILL)) == EVENT_L1_ACCESS ? LEVEL_L1
                                                                             : LEVEL_UNKNOWN;
}

/* EVENT_MODIFIED alone may be about a line that this core changed itself. */
static enum snoop snoop_of(struct data_source source, u64 events)
{
    enum snoop snoop = events & EVENT_SNOOPED ? SNOOP_PEER : origins[source.origin].snoop;
    return source.is_modified || (snoop == SNOOP_PEER && (events & EVENT_MODIFIED)) ? SNOOP_MODIFIED
                                                                                    : snoop;
}

struct memory_access access_of(const struct spe_record *record, const struct core *core)
{
    u64 operation = record->payloads[PACKET_OPERATION], events = record_get(record, PACKET_EVENTS);
    struct data_source source = source_of(record, core);
    struct memory_access access = {
        .load = !stores(record),
        .store = stores(record),
        .is_atomic = access_is_ordered(operation) && (operation & ACCESS_ATOMIC),
        .has_latency = record_has(record, PACKET_TOTAL_LATENCY),
        .latency = record_get(record, PACKET_TOTAL_LATENCY),
        .snoop = snoop_of(source, events),
        .level = origins[source.origin].level,
        .physical_address = physical_address(record_get(record, PACKET_PHYSICAL_ADDRESS)),
    };
    /* As in perf, the cores that have data sources give no level for a store. */
    if (!access.level && !(core && access.store))
        access.level = level_of_events(events);
    bool missed =
        (events & (EVENT_L1_REFILL | EVENT_L2_MISS | EVENT_LLC_MISS)) || access.level > LEVEL_L1;
    if (access.level != LEVEL_UNCACHED && (missed || access.level || (events & EVENT_L1_ACCESS)))
        access.l1_miss = answer_from(missed);
    if (events & (EVENT_TLB_ACCESS | EVENT_TLB_WALK))
        access.tlb_walk = answer_from(events & EVENT_TLB_WALK);
    return access;
}

static u64 hit_or_miss(bool missed)
{
    return missed ? PERF_MEM_S(LVL, MISS) : PERF_MEM_S(LVL, HIT);
}

static u64 perf_level_of_events(u64 events)
{
    u64 remote = events & EVENT_REMOTE ? IS_REMOTE : 0;
    if (events & (EVENT_LLC_ACCESS | EVENT_LLC_MISS))
        return remote | PERF_MEM_S(LVL, L3) | hit_or_miss(events & EVENT_LLC_MISS);
    if (events & (EVENT_L1_ACCESS | EVENT_L1_REFILL))
        return remote | PERF_MEM_S(LVL, L1) | hit_or_miss(events & EVENT_L1_REFILL);
    return remote;
}

u64 perf_data_source_of(const struct spe_record *record, const struct core *core)
{
    u64 events = record_get(record, PACKET_EVENTS);
    struct data_source source = source_of(record, core);
    u64 word = stores(record) ? PERF_MEM_S(OP, STORE) : PERF_MEM_S(OP, LOAD);
    if (core && stores(record))
        word |= PERF_MEM_S(LVL, NA) | PERF_MEM_S(LVLNUM, NA) | PERF_MEM_S(SNOOP, NA);
    else
        word |= source.origin ? origins[source.origin].in_perf : perf_level_of_events(events);
    if (snoop_of(source, events) == SNOOP_MODIFIED)
        word = (word & ~(NOT_SNOOPED | PERF_MEM_S(SNOOP, HIT))) | PERF_MEM_S(SNOOP, HITM);
    if (events & (EVENT_TLB_ACCESS | EVENT_TLB_WALK))
        word |= PERF_MEM_S(TLB, WK) |
                (events & EVENT_TLB_WALK ? PERF_MEM_S(TLB, MISS) : PERF_MEM_S(TLB, HIT));
    return word;
}

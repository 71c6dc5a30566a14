/*
 * What a register bit means depends on the processor. All that matters about one is a word of
 * traits: its IBS capabilities, the fields that its family has, and its errata.
 */
#pragma once

#include "model/decoder.h"

/* CPUID 0x8000001b EAX, bit for bit. */
#define CAP_READABLE_COUNT BIT(3)
#define CAP_COUNTS_OPS BIT(4)
#define CAP_BRANCH_TARGET BIT(5)
#define CAP_LONG_PERIOD BIT(6)
#define CAP_RIP_CHECK BIT(7)
#define CAP_FUSED_BRANCH BIT(8)
#define CAP_FETCH_EXTENDED BIT(9)
#define CAP_OP_DATA4 BIT(10)
#define CAP_ZEN4 BIT(11)
#define CAP_LATENCY_FILTER BIT(12)
#define CAP_REMOTE_SOCKET BIT(16)
#define CAP_PAGE_SIZE BIT(19)
#define ALL_CAPS (BIT(20) - 1)

/* What only the family and model tell. */
#define MODEL_KNOWN BIT(20)
#define MODEL_RESYNC BIT(21)
#define MODEL_MISPREDICTED_RETURN BIT(22)
#define MODEL_MICROCODE BIT(23)
#define MODEL_LOAD_BANKS BIT(24)
#define MODEL_STORE_BANKS BIT(25)
#define MODEL_FORWARDING BIT(26)
#define MODEL_FORWARDING_CANCELLED BIT(27)
#define MODEL_WIDE_DATA3 BIT(28) /* OpData3 has bits 31:20 and 63:48 */
#define MODEL_FETCH_L2 BIT(29)
#define MODEL_L3_SOURCE BIT(30) /* data source 1 is in use before Zen 4 */
#define MODEL_16K_PAGES BIT(31)
#define MODEL_ONE_NODE BIT(32)
#define MODEL_NO_LINE_STATE BIT(33)
#define MODEL_NO_1G_PAGES BIT(34)
#define ERRATUM_484 BIT(35)  /* OpData2 is wrong for write-combining memory */
#define ERRATUM_717 BIT(36)  /* "no new miss buffer" is unreliable */
#define ERRATUM_718 BIT(37)  /* the L2 TLB bits stick unless the driver clears them */
#define ERRATUM_1197 BIT(38) /* fetch samples may have no address */
#define ERRATUM_1238 BIT(39) /* the instruction-cache miss bit is wrong */
#define ERRATUM_1293 BIT(40) /* what lies beyond L1 is wrong for prefetches and merged misses */
#define ERRATUM_1347 BIT(41) /* fetch page sizes have another encoding */

enum {
    FIRST_FREE_TRAIT = 42
};

struct ibs_cpu {
    u32 family, model; /* the family is 0 if not known */
};

/* From perf's "vendor,family,model,stepping". Unknown for a vendor whose parts have no IBS. */
struct ibs_cpu ibs_cpu_from_cpuid(const char *cpuid);

/* Lets --cpu-model replace what the file says, and tells `info` the outcome. */
bool ibs_cpu_settle(struct ibs_cpu *cpu, struct recording *recording,
                    const struct settings *settings, struct error *error);

/* With the capabilities that such parts usually have. 0 for an unknown processor. */
u64 ibs_cpu_traits(struct ibs_cpu cpu);

/* The same traits, given the capabilities that the processor itself reported. */
static inline u64 traits_with_caps(u64 traits, u64 caps)
{
    /* Every part that has either capability has these fields, whatever its model. */
    const u64 implied = MODEL_WIDE_DATA3 | MODEL_MICROCODE | MODEL_FETCH_L2;
    return (traits & ~ALL_CAPS) | (caps & ALL_CAPS) |
           (caps & (CAP_FETCH_EXTENDED | CAP_ZEN4) ? implied : 0);
}

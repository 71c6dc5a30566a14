/*
 * The register decoder behind all three containers. A container stores the values that it has in
 * an ibs_record; ibs_decode works out which of their fields are valid, and fills in the sample.
 */
#pragma once

#include "decoders/ibs/cpu.h"

enum ibs_type {
    IBS_FETCH,
    IBS_OP,
    IBS_TYPE_COUNT
};

enum ibs_register {
    REG_FETCH_CTL,
    REG_FETCH_LINEAR,
    REG_FETCH_PHYSICAL,
    REG_FETCH_EXTENDED,
    REG_OP_CTL,
    REG_OP_RIP,
    REG_OP_DATA,
    REG_OP_DATA2,
    REG_OP_DATA3,
    REG_DATA_LINEAR,
    REG_DATA_PHYSICAL,
    REG_BRANCH_TARGET,
    REG_OP_DATA4,
    IBS_REGISTER_COUNT,
    /* What a container records beside the registers. */
    REG_DOMAIN = IBS_REGISTER_COUNT,
    REG_COOKIE,
    REG_FILE_OFFSET,
    REG_TSC,
    REG_CR3,
    IBS_VALUE_COUNT,
};

struct ibs_record {
    enum ibs_type type;
    u32 present; /* a bit for each of `values` */
    u64 traits;  /* the processor's; ibs_decode adds the sample's own */
    u64 values[IBS_VALUE_COUNT];
    /* The sample points to these. */
    struct memory_access memory;
    struct fetch_access fetch;
    struct branch branch;
};

static inline void ibs_begin(struct ibs_record *record, enum ibs_type type, u64 traits)
{
    record->type = type;
    record->present = 0;
    record->traits = traits;
}

static inline void ibs_set(struct ibs_record *record, enum ibs_register which, u64 value)
{
    record->present |= 1U << which;
    record->values[which] = value;
}

/* Whether the control register, if there is one, says that the others hold a sample. */
bool ibs_is_valid(const struct ibs_record *record);
/* Whether it says that the sampler was running. */
bool ibs_is_enabled(const struct ibs_record *record);

/*
 * Sets what the registers tell of the sample, which then borrows `record`. Returns false, with a
 * note, for a sample that an erratum makes worthless.
 */
bool ibs_decode(struct ibs_record *record, struct sample *sample, u64 offset, struct notes *notes);

/* Tells `info` the settings in the record's control register. */
void ibs_announce(const struct ibs_record *record, struct recording *recording, u32 event);

/* The HAS_* bits that ibs_decode can add. */
static inline u32 ibs_offers(enum ibs_type type)
{
    return HAS_IP | HAS_PAYLOAD |
           (type == IBS_OP ? HAS_MEMORY | HAS_ADDRESS | HAS_BRANCHES : HAS_FETCH);
}

static inline const char *ibs_event_name(enum ibs_type type)
{
    return type == IBS_OP ? "ibs_op" : "ibs_fetch";
}

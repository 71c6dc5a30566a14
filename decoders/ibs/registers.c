#include "decoders/ibs/bitfields.h"

/* Bits that only say which others are valid. */
#define FETCH_ENABLED BIT(48)
#define FETCH_VALID BIT(49)
#define FETCH_PHYSICAL_VALID BIT(52)
#define OP_ENABLED BIT(17)
#define OP_VALID BIT(18)
#define DATA_LINEAR_VALID BIT(17)
#define DATA_PHYSICAL_VALID BIT(18)

enum data_source {
    SOURCE_L3 = 1,
    SOURCE_NEAR_CACHE = 2,
    SOURCE_DRAM = 3,
    SOURCE_REMOTE_CACHE = 4, /* before Zen 4 */
    SOURCE_FAR_CACHE = 5,    /* from Zen 4 on, like 6 and 8 */
    SOURCE_SLOW_DIMM = 6,
    SOURCE_IO = 7,
    SOURCE_EXTENSION = 8,
};

static const struct note_kind fetch_without_address = {
    "ibs_fetch_without_address", SEVERITY_WARNING,
    "fetch samples left out because they have no address (erratum 1197)", NULL};

static bool control_has(const struct ibs_record *record, u64 fetch_bit, u64 op_bit)
{
    if (record->type == IBS_FETCH)
        return record->values[REG_FETCH_CTL] & fetch_bit;
    return !(record->present >> REG_OP_CTL & 1) || record->values[REG_OP_CTL] & op_bit;
}

bool ibs_is_valid(const struct ibs_record *record)
{
    return control_has(record, FETCH_VALID, OP_VALID);
}

bool ibs_is_enabled(const struct ibs_record *record)
{
    return control_has(record, FETCH_ENABLED, OP_ENABLED);
}

/* The field's bits, valid or not. */
static ALWAYS_INLINE u64 raw(const struct ibs_record *record, enum bitfield_id id)
{
    return bits_of(record->values[bitfields[id].source], bitfields[id].low, bitfields[id].width);
}

static u64 trait_if(bool condition, u64 trait)
{
    return condition ? trait : 0;
}

/* Reserved bits read as zero, so on an unknown processor a bit that is set proves its field. */
static u64 evident_op_traits(const struct ibs_record *record)
{
    u64 source = raw(record, F_data_source) & 0xc7;
    bool extended = source == SOURCE_FAR_CACHE || source == SOURCE_SLOW_DIMM || source > SOURCE_IO;
    return trait_if(record->values[REG_OP_DATA3] & 0xffff0000fff00000, MODEL_WIDE_DATA3) |
           trait_if(raw(record, F_rip_invalid), CAP_RIP_CHECK) |
           trait_if(raw(record, F_fused), CAP_FUSED_BRANCH) |
           trait_if(raw(record, F_microcode), MODEL_MICROCODE) | trait_if(extended, CAP_ZEN4) |
           MODEL_L3_SOURCE;
}

static bool data2_is_wrong(const struct ibs_record *record)
{
    return record->traits & HIT_BY_1293 ||
           (record->traits & ERRATUM_484 && raw(record, F_write_combining));
}

static void add_source_traits(struct ibs_record *record)
{
    u64 source = raw(record, F_data_source);
    if (data2_is_wrong(record) || ibs_answer(record, F_l2_miss) == ANSWER_NO ||
        !bitfield_convert(AS_SOURCE, record->traits, &source))
        return;
    bool is_cache =
        source == SOURCE_NEAR_CACHE ||
        (record->traits & CAP_ZEN4 && (source == SOURCE_L3 || source == SOURCE_FAR_CACHE));
    record->traits |= VALID_SOURCE | trait_if(is_cache, VALID_LINE_STATE);
}

static void add_op_traits(struct ibs_record *record)
{
    if (!(record->traits & MODEL_KNOWN))
        record->traits |= evident_op_traits(record);
    u64 data3 = record->values[REG_OP_DATA3], traits = record->traits;
    bool prefetch = traits & MODEL_WIDE_DATA3 && raw(record, F_prefetch);
    bool access = raw(record, F_load) | raw(record, F_store) | prefetch;
    bool translated = !(traits & CAP_PAGE_SIZE) || data3 & DATA_PHYSICAL_VALID;
    bool merged = prefetch | raw(record, F_no_new_miss_buffer);
    record->traits |= ibs_control_traits(record) | trait_if(raw(record, F_branch), IS_BRANCH) |
                      trait_if(access, IS_ACCESS) | trait_if(access && translated, VALID_TLB) |
                      trait_if(data3 & DATA_LINEAR_VALID, VALID_LINEAR) |
                      trait_if(data3 & DATA_PHYSICAL_VALID, VALID_PHYSICAL) |
                      trait_if(traits & ERRATUM_1293 && merged, HIT_BY_1293);
    if (raw(record, F_load) & raw(record, F_l1_miss)) {
        record->traits |= IS_MISSED_LOAD;
        add_source_traits(record);
    }
}

static enum memory_level level_of_source(const struct ibs_record *record)
{
    u64 source = 0;
    bool zen4 = record->traits & CAP_ZEN4, remote = ibs_says(record, F_remote_node);
    ibs_get(record, F_data_source, &source);
    switch (source) {
    case SOURCE_L3:
        return zen4 || record->traits & MODEL_L3_SOURCE ? LEVEL_L3 : LEVEL_UNKNOWN;
    case SOURCE_NEAR_CACHE:
        /* Zen has another code for a remote cache. Older parts use this one, with the node bit. */
        return remote && !(record->traits & CAP_FETCH_EXTENDED) && !zen4 ? LEVEL_REMOTE_CACHE
                                                                         : LEVEL_PEER_CACHE;
    case SOURCE_DRAM:
        return remote ? LEVEL_REMOTE_DRAM : LEVEL_DRAM;
    case SOURCE_REMOTE_CACHE:
        return zen4 ? LEVEL_UNKNOWN : LEVEL_REMOTE_CACHE;
    case SOURCE_FAR_CACHE:
        return zen4 ? LEVEL_REMOTE_CACHE : LEVEL_UNKNOWN;
    case SOURCE_SLOW_DIMM:
        return zen4 ? LEVEL_PMEM : LEVEL_UNKNOWN;
    case SOURCE_IO:
        return LEVEL_IO;
    case SOURCE_EXTENSION:
        return LEVEL_CXL;
    default:
        return LEVEL_UNKNOWN;
    }
}

static enum memory_level level_of(const struct ibs_record *record)
{
    /* The miss bits mean nothing for memory that is not cached. */
    if (raw(record, F_uncacheable)) {
        bool from_io = (raw(record, F_data_source) & 0xc7) == SOURCE_IO;
        return from_io && raw(record, F_load) && !data2_is_wrong(record) ? LEVEL_IO
                                                                         : LEVEL_UNCACHED;
    }
    if (!raw(record, F_l1_miss))
        return LEVEL_L1;
    if (ibs_answer(record, F_l2_miss) == ANSWER_NO)
        return LEVEL_L2;
    enum memory_level level = level_of_source(record);
    return !level && ibs_says(record, F_no_new_miss_buffer) ? LEVEL_FILL_BUFFER : level;
}

static enum snoop snoop_of(const struct ibs_record *record, enum memory_level level)
{
    /* Hits in the core's own caches would pass for evidence that nothing was contended. */
    if (record->traits & MODEL_NO_LINE_STATE)
        return SNOOP_UNKNOWN;
    enum answer is_owned = ibs_answer(record, F_line_owned);
    if (is_owned)
        return is_owned == ANSWER_YES ? SNOOP_NONE : SNOOP_MODIFIED;
    bool may_be_of_another = level == LEVEL_UNKNOWN || level == LEVEL_L3 ||
                             level == LEVEL_PEER_CACHE || level == LEVEL_REMOTE_CACHE;
    return may_be_of_another || !raw(record, F_load) ? SNOOP_UNKNOWN : SNOOP_NONE;
}

static void decode_access(struct ibs_record *record)
{
    struct memory_access *memory = &record->memory;
    *memory = (struct memory_access){
        .load = raw(record, F_load),
        .store = raw(record, F_store),
        .level = level_of(record),
        .l1_miss = raw(record, F_uncacheable) ? ANSWER_UNKNOWN : ibs_answer(record, F_l1_miss),
    };
    memory->has_latency = ibs_get(record, F_miss_latency, &memory->latency);
    memory->snoop = snoop_of(record, memory->level);
    memory->is_atomic = ibs_says(record, F_locked);
    u64 value;
    memory->size = ibs_get(record, F_width, &value) ? (u16)value : 0;
    memory->physical_address = ibs_get(record, F_data_physical_address, &value) ? value : 0;
    if (record->traits & VALID_LINEAR) {
        memory->tlb_miss = ibs_answer(record, F_l1_tlb_miss);
        memory->tlb_walk = ibs_answer(record, F_l2_tlb_miss);
        if (memory->tlb_walk && memory->tlb_miss == ANSWER_NO)
            memory->tlb_walk = ANSWER_NO;
    }
}

static void decode_branch(struct ibs_record *record, struct sample *sample)
{
    u64 target = 0;
    bool taken = raw(record, F_taken);
    if (taken)
        ibs_get(record, F_branch_target, &target);
    u64 flags = (raw(record, F_mispredicted) ? BRANCH_MISPREDICTED : BRANCH_PREDICTED) |
                (taken ? 0 : BRANCH_NOT_TAKEN) |
                (raw(record, F_return) ? (u64)BRANCH_RETURN << BRANCH_TYPE_SHIFT : 0);
    record->branch = (struct branch){sample->ip, target, flags};
    sample->branches =
        (struct branch_stack){&record->branch, 1, .kind = STACK_FILTERED,
                              .known_flags = BRANCH_PREDICTION_MASK | BRANCH_NOT_TAKEN |
                                             UINT64_C(15) << BRANCH_TYPE_SHIFT};
    sample->has |= HAS_BRANCHES;
}

static void decode_op(struct ibs_record *record, struct sample *sample)
{
    add_op_traits(record);
    sample->has &= ~(u32)(HAS_MEMORY | HAS_ADDRESS);
    if (ibs_get(record, F_data_address, &sample->address))
        sample->has |= HAS_ADDRESS;
    if (record->traits & IS_ACCESS) {
        decode_access(record);
        sample->memory = &record->memory;
        sample->has |= record->memory.load || record->memory.store ? HAS_MEMORY : 0;
    }
    if (ibs_says(record, F_rip_invalid)) {
        /* An address that the container has is the interrupt's, and would blame the wrong code. */
        sample->place = (struct place){MODULE_UNKNOWN, 0};
        sample->has |= sample->has & HAS_IP ? HAS_PLACE : 0;
        return;
    }
    sample->ip = record->values[REG_OP_RIP];
    sample->has |= HAS_IP;
    if (record->traits & IS_BRANCH && !(sample->has & HAS_BRANCHES))
        decode_branch(record, sample);
}

static void decode_fetch(struct ibs_record *record, struct sample *sample)
{
    if (!(record->traits & MODEL_KNOWN))
        record->traits |=
            trait_if(raw(record, F_fetch_l2_miss), MODEL_FETCH_L2) |
            trait_if(raw(record, F_op_cache_miss) | raw(record, F_fetch_l3_miss), CAP_ZEN4);
    bool completed = raw(record, F_completed);
    bool translated = record->values[REG_FETCH_CTL] & FETCH_PHYSICAL_VALID;
    record->traits |= trait_if(completed, IS_COMPLETED) | trait_if(translated, VALID_PHYSICAL);
    struct fetch_access *fetch = &record->fetch;
    *fetch = (struct fetch_access){.completed = answer_from(completed),
                                   .op_cache_miss = ibs_answer(record, F_op_cache_miss),
                                   .latency = raw(record, F_fetch_latency)};
    /* A fetch that was dropped before it reached the TLB neither hit nor missed. */
    if (completed || translated || ibs_says(record, F_icache_miss) || raw(record, F_l1_itlb_miss) ||
        raw(record, F_l2_itlb_miss)) {
        fetch->cache_miss = ibs_answer(record, F_icache_miss);
        fetch->l2_miss = ibs_answer(record, F_fetch_l2_miss);
        fetch->l3_miss = ibs_answer(record, F_fetch_l3_miss);
        fetch->tlb_miss = ibs_answer(record, F_l1_itlb_miss);
        fetch->tlb_walk = ibs_answer(record, F_l2_itlb_miss);
    }
    sample->fetch = fetch;
    sample->ip = record->values[REG_FETCH_LINEAR];
    sample->has = (sample->has & ~(u32)HAS_MEMORY) | HAS_IP | HAS_FETCH;
}

bool ibs_decode(struct ibs_record *record, struct sample *sample, u64 offset, struct notes *notes)
{
    if (record->type == IBS_OP) {
        decode_op(record, sample);
    } else if (record->traits & ERRATUM_1197 && !record->values[REG_FETCH_LINEAR]) {
        note(notes, &fetch_without_address, 1, offset);
        return false;
    } else {
        decode_fetch(record, sample);
    }
    u64 period;
    if (!(sample->has & HAS_PERIOD) &&
        (ibs_get(record, F_op_period, &period) || ibs_get(record, F_fetch_period, &period)) &&
        period) {
        sample->period = period;
        sample->has |= HAS_PERIOD;
    }
    sample->source = "ibs";
    sample->payload = (struct details){"ibs", ibs_describe, record};
    sample->has |= HAS_PAYLOAD;
    return true;
}

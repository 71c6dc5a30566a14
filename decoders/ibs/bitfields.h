/*
 * Every field of the IBS registers, and when it is valid: when the record's traits include all that
 * the field needs and nothing that bars it. The table is in a header so that reading a named field
 * compiles to a test and a shift. Its order is that of a dump.
 */
#pragma once

#include "decoders/ibs/registers.h"

/* Traits of one sample. */
#define SAMPLE_TRAIT(n) BIT(FIRST_FREE_TRAIT + (n))
#define IS_ACCESS SAMPLE_TRAIT(0) /* a load, a store or a prefetch */
#define IS_MISSED_LOAD SAMPLE_TRAIT(1)
#define IS_BRANCH SAMPLE_TRAIT(2)
#define IS_COMPLETED SAMPLE_TRAIT(3)
#define VALID_LINEAR SAMPLE_TRAIT(4)
#define VALID_PHYSICAL SAMPLE_TRAIT(5)
#define VALID_TLB SAMPLE_TRAIT(6)
#define VALID_SOURCE SAMPLE_TRAIT(7)
#define VALID_LINE_STATE SAMPLE_TRAIT(8)
#define VALID_THRESHOLD SAMPLE_TRAIT(9)
#define HIT_BY_1293 SAMPLE_TRAIT(10)

enum encoding {
    AS_NUMBER,
    AS_ADDRESS,
    AS_NONZERO_ADDRESS, /* 0 stands for one that is not known */
    AS_SIXTEENTHS,
    AS_OP_PERIOD,
    AS_OP_COUNT,
    AS_THRESHOLD,
    AS_WIDTH,
    AS_SOURCE,
    AS_FETCH_PAGE,
    AS_DATA_PAGE,
};

struct bitfield {
    const char *name;
    enum ibs_register source;
    u8 low, width;
    u64 needs, barred_by;
    enum encoding encoding;
};

#define WIDE_ACCESS (IS_ACCESS | MODEL_WIDE_DATA3)

/* AS gives a field a name in dumps that is not its identifier: ops and fetches share some. */
/* clang-format off */
#define IBS_BITFIELDS(X, AS) \
    X(domain,                       REG_DOMAIN,         0, 32) \
    X(load,                         REG_OP_DATA3,       0,  1) \
    X(store,                        REG_OP_DATA3,       1,  1) \
    X(data_address,                 REG_DATA_LINEAR,    0, 64, VALID_LINEAR, 0, AS_ADDRESS) \
    X(miss_latency,                 REG_OP_DATA3,      32, 16, IS_MISSED_LOAD) \
    X(l1_miss,                      REG_OP_DATA3,       7,  1, IS_ACCESS) \
    X(l2_miss,                      REG_OP_DATA3,      20,  1, WIDE_ACCESS, HIT_BY_1293) \
    X(l1_tlb_miss,                  REG_OP_DATA3,       2,  1, VALID_TLB) \
    X(l2_tlb_miss,                  REG_OP_DATA3,       3,  1, VALID_TLB, ERRATUM_718) \
    X(width,                        REG_OP_DATA3,      22,  4, WIDE_ACCESS, 0, AS_WIDTH) \
    X(branch,                       REG_OP_DATA,       37,  1) \
    X(taken,                        REG_OP_DATA,       35,  1, IS_BRANCH) \
    X(mispredicted,                 REG_OP_DATA,       36,  1, IS_BRANCH) \
    X(return,                       REG_OP_DATA,       34,  1, IS_BRANCH) \
    X(branch_target,                REG_BRANCH_TARGET,  0, 64, IS_BRANCH, 0, AS_NONZERO_ADDRESS) \
    X(tag_to_retire,                REG_OP_DATA,       16, 16) \
    X(completion_to_retire,         REG_OP_DATA,        0, 16) \
    X(data_physical_address,        REG_DATA_PHYSICAL,  0, 64, \
      VALID_PHYSICAL, 0, AS_NONZERO_ADDRESS) \
    X(data_source,                  REG_OP_DATA2,       0,  8, VALID_SOURCE, 0, AS_SOURCE) \
    X(remote_node,                  REG_OP_DATA2,       4,  1, VALID_SOURCE, MODEL_ONE_NODE) \
    X(remote_socket,                REG_OP_DATA2,       9,  1, VALID_SOURCE | CAP_REMOTE_SOCKET) \
    X(line_owned,                   REG_OP_DATA2,       5,  1, \
      VALID_LINE_STATE, MODEL_NO_LINE_STATE) \
    X(streaming_store,              REG_OP_DATA2,       8,  1, IS_ACCESS | CAP_REMOTE_SOCKET) \
    X(open_requests,                REG_OP_DATA3,      26,  6, WIDE_ACCESS, HIT_BY_1293) \
    X(no_new_miss_buffer,           REG_OP_DATA3,      16,  1, IS_ACCESS, ERRATUM_717) \
    X(tlb_refill_latency,           REG_OP_DATA3,      48, 16, VALID_TLB | MODEL_WIDE_DATA3) \
    AS(page_size, data_page_size,   REG_OP_DATA3,       4,  2, \
      VALID_TLB | CAP_PAGE_SIZE, 0, AS_DATA_PAGE) \
    X(l1_tlb_hit_2m,                REG_OP_DATA3,       4,  1, VALID_TLB, CAP_PAGE_SIZE) \
    X(l1_tlb_hit_1g,                REG_OP_DATA3,       5,  1, \
      VALID_TLB, CAP_PAGE_SIZE | MODEL_NO_1G_PAGES) \
    X(l2_tlb_hit_2m,                REG_OP_DATA3,       6,  1, \
      VALID_TLB, CAP_PAGE_SIZE | ERRATUM_718) \
    X(l2_tlb_hit_1g,                REG_OP_DATA3,      19,  1, \
      VALID_TLB, CAP_PAGE_SIZE | ERRATUM_718 | MODEL_NO_1G_PAGES) \
    X(misaligned,                   REG_OP_DATA3,       8,  1, IS_ACCESS) \
    X(locked,                       REG_OP_DATA3,      15,  1, IS_ACCESS) \
    X(uncacheable,                  REG_OP_DATA3,      14,  1, IS_ACCESS) \
    X(write_combining,              REG_OP_DATA3,      13,  1, IS_ACCESS) \
    X(prefetch,                     REG_OP_DATA3,      21,  1, WIDE_ACCESS) \
    X(load_bank_conflict,           REG_OP_DATA3,       9,  1, IS_ACCESS | MODEL_LOAD_BANKS) \
    X(store_bank_conflict,          REG_OP_DATA3,      10,  1, IS_ACCESS | MODEL_STORE_BANKS) \
    X(forwarded,                    REG_OP_DATA3,      11,  1, IS_ACCESS | MODEL_FORWARDING) \
    X(forwarding_cancelled,         REG_OP_DATA3,      12,  1, \
      IS_ACCESS | MODEL_FORWARDING_CANCELLED) \
    X(load_resync,                  REG_OP_DATA4,       0,  1) \
    X(resync,                       REG_OP_DATA,       32,  1, MODEL_RESYNC) \
    X(mispredicted_return,          REG_OP_DATA,       33,  1, \
      IS_BRANCH | MODEL_MISPREDICTED_RETURN) \
    X(fused,                        REG_OP_DATA,       39,  1, CAP_FUSED_BRANCH) \
    X(microcode,                    REG_OP_DATA,       40,  1, MODEL_MICROCODE) \
    X(rip_invalid,                  REG_OP_DATA,       38,  1, CAP_RIP_CHECK) \
    AS(period, op_period,           REG_OP_CTL,         0, 27, 0, 0, AS_OP_PERIOD) \
    AS(count, op_count,             REG_OP_CTL,        32, 27, CAP_READABLE_COUNT, 0, AS_OP_COUNT) \
    X(counts_ops,                   REG_OP_CTL,        19,  1, CAP_COUNTS_OPS) \
    AS(l3_miss_only, op_l3_miss_only, REG_OP_CTL,        16,  1, CAP_ZEN4) \
    X(latency_threshold,            REG_OP_CTL,        59,  4, VALID_THRESHOLD, 0, AS_THRESHOLD) \
    X(fetch_latency,                REG_FETCH_CTL,     32, 16) \
    X(completed,                    REG_FETCH_CTL,     50,  1) \
    X(icache_miss,                  REG_FETCH_CTL,     51,  1, 0, ERRATUM_1238) \
    X(op_cache_miss,                REG_FETCH_CTL,     60,  1, CAP_ZEN4) \
    AS(l2_miss, fetch_l2_miss,      REG_FETCH_CTL,     58,  1, IS_COMPLETED | MODEL_FETCH_L2) \
    AS(l3_miss, fetch_l3_miss,      REG_FETCH_CTL,     61,  1, CAP_ZEN4) \
    AS(l1_tlb_miss, l1_itlb_miss,   REG_FETCH_CTL,     55,  1) \
    AS(l2_tlb_miss, l2_itlb_miss,   REG_FETCH_CTL,     56,  1) \
    AS(tlb_refill_latency, itlb_refill_latency, REG_FETCH_EXTENDED, 0, 16) \
    AS(page_size, fetch_page_size,  REG_FETCH_CTL,     53,  2, VALID_PHYSICAL, 0, AS_FETCH_PAGE) \
    AS(physical_address, fetch_physical_address, REG_FETCH_PHYSICAL, 0, 64, \
      VALID_PHYSICAL, 0, AS_NONZERO_ADDRESS) \
    AS(period, fetch_period,        REG_FETCH_CTL,      0, 16, 0, 0, AS_SIXTEENTHS) \
    AS(count, fetch_count,          REG_FETCH_CTL,     16, 16, 0, 0, AS_SIXTEENTHS) \
    X(randomized,                   REG_FETCH_CTL,     57,  1) \
    AS(l3_miss_only, fetch_l3_miss_only, REG_FETCH_CTL,     59,  1, CAP_ZEN4) \
    X(cookie,                       REG_COOKIE,         0, 64, 0, 0, AS_ADDRESS) \
    X(file_offset,                  REG_FILE_OFFSET,    0, 64, 0, 0, AS_ADDRESS) \
    X(tsc,                          REG_TSC,            0, 64) \
    X(cr3,                          REG_CR3,            0, 64, 0, 0, AS_ADDRESS)
/* clang-format on */

#define BITFIELD_ID(name, ...) F_##name,
#define BITFIELD_ID_AS(name, id, ...) F_##id,
#define BITFIELD_ROW(name, ...) {#name, __VA_ARGS__},
#define BITFIELD_ROW_AS(name, id, ...) {#name, __VA_ARGS__},

enum bitfield_id {
    IBS_BITFIELDS(BITFIELD_ID, BITFIELD_ID_AS) BITFIELD_COUNT
};

static const struct bitfield bitfields[BITFIELD_COUNT] = {
    IBS_BITFIELDS(BITFIELD_ROW, BITFIELD_ROW_AS)};

/* 0 for a reserved code. */
static inline u64 page_size_of(u64 code, u64 traits)
{
    static const u8 usual[] = {12, 21, 30, 0}, early_zen[] = {12, 21, 30, 14};
    static const u8 erratum[] = {12, 14, 21, 30};
    u8 shift = (traits & ERRATUM_1347      ? erratum
                : traits & MODEL_16K_PAGES ? early_zen
                                           : usual)[code];
    return shift ? BIT(shift) : 0;
}

/* The bits in the field's own unit. False if they stand for "unknown". */
static ALWAYS_INLINE bool bitfield_convert(enum encoding encoding, u64 traits, u64 *value)
{
    u64 bits = *value;
    switch (encoding) {
    case AS_NUMBER:
    case AS_ADDRESS:
        return true;
    case AS_NONZERO_ADDRESS:
        break;
    case AS_SIXTEENTHS:
        *value = bits << 4;
        return true;
    case AS_OP_PERIOD:
        *value = (bits & 0xffff) << 4 | (traits & CAP_LONG_PERIOD ? bits & 0x7f00000 : 0);
        return true;
    case AS_OP_COUNT:
        *value = traits & CAP_LONG_PERIOD ? bits : bits & 0xfffff;
        return true;
    case AS_THRESHOLD:
        *value = (bits + 1) * 128;
        break;
    case AS_WIDTH:
        *value = BIT(bits) >> 1;
        break;
    case AS_SOURCE:
        *value = (bits & 7) | (traits & CAP_ZEN4 ? bits >> 6 << 3 : 0);
        break;
    case AS_FETCH_PAGE:
        *value = page_size_of(bits, traits);
        break;
    case AS_DATA_PAGE:
        *value = page_size_of(bits, 0);
        break;
    }
    return *value;
}

/* False if the record has no valid value for the field. */
static ALWAYS_INLINE bool ibs_get(const struct ibs_record *record, enum bitfield_id id, u64 *value)
{
    const struct bitfield *field = &bitfields[id];
    if (!(record->present >> field->source & 1) ||
        (record->traits & (field->needs | field->barred_by)) != field->needs)
        return false;
    *value = bits_of(record->values[field->source], field->low, field->width);
    return bitfield_convert(field->encoding, record->traits, value);
}

static ALWAYS_INLINE enum answer ibs_answer(const struct ibs_record *record, enum bitfield_id id)
{
    u64 value;
    return ibs_get(record, id, &value) ? answer_from(value) : ANSWER_UNKNOWN;
}

static ALWAYS_INLINE bool ibs_says(const struct ibs_record *record, enum bitfield_id id)
{
    return ibs_answer(record, id) == ANSWER_YES;
}

static inline u64 ibs_control_traits(const struct ibs_record *record)
{
    bool filters = record->present >> REG_OP_CTL & 1 && record->values[REG_OP_CTL] >> 63;
    return filters && record->traits & CAP_LATENCY_FILTER ? VALID_THRESHOLD : 0;
}

/* For a sample's payload: `record` is an ibs_record that has been decoded. */
void ibs_describe(const void *record, struct field_sink *sink);

/* One sampled operation, as the hardware recorded it. */
#pragma once

#include "decoders/spe/packet.h"

struct spe_record {
    u32 present; /* a bit for each kind of packet */
    enum operation_class operation_class;
    u64 payloads[PACKET_KINDS];
};

static inline bool record_has(const struct spe_record *record, enum packet_kind kind)
{
    return record->present >> kind & 1;
}

/* 0 if the record has no such packet. */
static inline u64 record_get(const struct spe_record *record, enum packet_kind kind)
{
    return record_has(record, kind) ? record->payloads[kind] : 0;
}

static inline bool record_is(const struct spe_record *record, enum operation_class class)
{
    return record_has(record, PACKET_OPERATION) && record->operation_class == class;
}

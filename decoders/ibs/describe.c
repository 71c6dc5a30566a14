/* IBS records in words: the fields of a dump, and the settings in `info`. */
#include "decoders/ibs/bitfields.h"

static const char *const register_names[IBS_REGISTER_COUNT] = {
    "fetch_ctl",  "fetch_lin_ad", "fetch_phys_ad", "fetch_extd_ctl", "op_ctl",
    "op_rip",     "op_data",      "op_data2",      "op_data3",       "dc_lin_ad",
    "dc_phys_ad", "br_target",    "op_data4",
};

void ibs_describe(const void *record, struct field_sink *sink)
{
    const struct ibs_record *ibs = record;
    field_text(sink, "type", ibs->type == IBS_OP ? "op" : "fetch");
    for (enum bitfield_id id = 0; id < BITFIELD_COUNT; id++) {
        const struct bitfield *field = &bitfields[id];
        u64 value;
        if (id == F_l1_miss && ibs->traits & IS_ACCESS)
            field_text(sink, "level", memory_level_name(ibs->memory.level));
        if (!ibs_get(ibs, id, &value))
            continue;
        if (field->encoding == AS_ADDRESS || field->encoding == AS_NONZERO_ADDRESS)
            field_hex(sink, field->name, value);
        else
            field_number(sink, field->name, value);
    }
    field_object(sink, "registers");
    for (unsigned which = 0; which < IBS_REGISTER_COUNT; which++)
        if (ibs->present >> which & 1)
            field_hex(sink, register_names[which], ibs->values[which]);
    field_end(sink);
}

static void announce_fetch(const struct ibs_record *record, struct recording *recording, u32 event)
{
    u64 period;
    recording_describe_event(recording, event, "IBS counts fetches");
    if (ibs_get(record, F_fetch_period, &period) && period)
        recording_describe_event(recording, event, "first period %" PRIu64, period);
    recording_describe_event(recording, event, "%srandomized",
                             ibs_says(record, F_randomized) ? "" : "not ");
}

static void announce_op(const struct ibs_record *record, struct recording *recording, u32 event)
{
    u64 period;
    if (!ibs_get(record, F_op_period, &period)) {
        recording_describe_event(recording, event, "the period and its unit are not recorded");
        return;
    }
    recording_describe_event(recording, event, "IBS counts %s",
                             ibs_says(record, F_counts_ops) ? "dispatched ops" : "cycles");
    if (period)
        recording_describe_event(recording, event, "first period %" PRIu64, period);
}

void ibs_announce(const struct ibs_record *record, struct recording *recording, u32 event)
{
    struct ibs_record control = *record;
    u64 threshold;
    control.traits |= ibs_control_traits(record);
    if (record->type == IBS_OP)
        announce_op(&control, recording, event);
    else
        announce_fetch(&control, recording, event);
    if (ibs_says(&control, F_op_l3_miss_only) || ibs_says(&control, F_fetch_l3_miss_only))
        recording_describe_event(recording, event, "L3 misses only");
    if (ibs_get(&control, F_latency_threshold, &threshold))
        recording_describe_event(recording, event, "loads slower than %" PRIu64 " cycles only",
                                 threshold);
}

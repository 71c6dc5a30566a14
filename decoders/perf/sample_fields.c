/* The fields of a sample that only perf.data has, for `dump`. */
#include "decoders/perf/sample.h"

static void describe_count(struct cursor *cursor, u64 format, u64 value, struct field_sink *sink)
{
    field_object(sink, NULL);
    field_number(sink, "value", value);
    if (format & READ_ID)
        field_number(sink, "id", cursor_u64(cursor));
    if (format & READ_LOST)
        field_number(sink, "lost", cursor_u64(cursor));
    field_end(sink);
}

static void describe_counts(const struct perf_fields *fields, struct field_sink *sink)
{
    struct cursor cursor = cursor_over(fields->counts, fields->big_endian);
    u64 format = fields->event->read_format;
    u64 first = cursor_u64(&cursor); /* a group's size, or a lone event's value */
    if (format & READ_TIME_ENABLED)
        field_number(sink, "time_enabled", cursor_u64(&cursor));
    if (format & READ_TIME_RUNNING)
        field_number(sink, "time_running", cursor_u64(&cursor));
    field_list(sink, "counts");
    if (!(format & READ_GROUP))
        describe_count(&cursor, format, first, sink);
    while (cursor.left)
        describe_count(&cursor, format, cursor_u64(&cursor), sink);
    field_end(sink);
}

/* Keyed by perf's register numbers, whose meaning depends on the architecture. */
static void describe_registers(const struct perf_fields *fields, const char *name, u64 mask,
                               const struct registers *registers, struct field_sink *sink)
{
    if (!registers->abi)
        return;
    struct cursor cursor = cursor_over(registers->values, fields->big_endian);
    field_object(sink, name);
    for (; mask; mask &= mask - 1) {
        char number[DIGITS_ROOM];
        *write_decimal(number, (u64)__builtin_ctzll(mask)) = '\0';
        field_hex(sink, number, cursor_u64(&cursor));
    }
    field_end(sink);
}

static void describe_words(const struct perf_fields *fields, struct field_sink *sink)
{
    static const struct {
        u64 field;
        const char *name;
        enum field_type type;
        size_t member;
    } words[] = {
        {SAMPLE_ID | SAMPLE_IDENTIFIER, "id", FIELD_NUMBER, offsetof(struct perf_fields, id)},
        {SAMPLE_STREAM_ID, "stream_id", FIELD_NUMBER, offsetof(struct perf_fields, stream_id)},
        {SAMPLE_WEIGHT, "weight", FIELD_NUMBER, offsetof(struct perf_fields, weight)},
        {SAMPLE_DATA_SRC, "data_src", FIELD_HEX, offsetof(struct perf_fields, data_source)},
        {SAMPLE_TRANSACTION, "transaction", FIELD_HEX, offsetof(struct perf_fields, transaction)},
        {SAMPLE_PHYS_ADDR, "phys_addr", FIELD_HEX, offsetof(struct perf_fields, physical_address)},
        {SAMPLE_CGROUP, "cgroup", FIELD_NUMBER, offsetof(struct perf_fields, cgroup)},
        {SAMPLE_DATA_PAGE_SIZE, "data_page_size", FIELD_NUMBER,
         offsetof(struct perf_fields, data_page_size)},
        {SAMPLE_CODE_PAGE_SIZE, "code_page_size", FIELD_NUMBER,
         offsetof(struct perf_fields, code_page_size)},
    };
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        struct field field = {words[i].name, words[i].type};
        if (fields->present & words[i].field) {
            memcpy(&field.number, (const char *)fields + words[i].member, sizeof field.number);
            sink->put(sink, &field);
        }
    }
}

void describe_sample(const void *data, struct field_sink *sink)
{
    const struct perf_fields *fields = data;
    const struct perf_event *event = fields->event;
    if (fields->exact_ip)
        field_number(sink, "exact_ip", 1);
    describe_words(fields, sink);
    if (fields->present & SAMPLE_WEIGHT_STRUCT) {
        field_number(sink, "weight", bits_of(fields->weight, 0, 32));
        field_number(sink, "weight2", bits_of(fields->weight, 32, 16));
        field_number(sink, "weight3", bits_of(fields->weight, 48, 16));
    }
    if (fields->has_hw_index)
        field_number(sink, "hw_idx", fields->hw_index);
    if (fields->present & SAMPLE_READ)
        describe_counts(fields, sink);
    if ((fields->present & SAMPLE_RAW) && !fields->raw_is_claimed)
        field_bytes(sink, "raw", fields->raw);
    if (fields->present & SAMPLE_REGS_USER)
        describe_registers(fields, "regs_user", event->user_register_mask, &fields->user_registers,
                           sink);
    if (fields->present & SAMPLE_REGS_INTR)
        describe_registers(fields, "regs_intr", event->interrupt_register_mask,
                           &fields->interrupt_registers, sink);
    if (fields->present & SAMPLE_STACK_USER)
        field_number(sink, "stack_bytes", fields->user_stack.size);
    if (fields->present & SAMPLE_AUX)
        field_number(sink, "aux_bytes", fields->aux.size);
}

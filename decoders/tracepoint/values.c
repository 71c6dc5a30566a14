/* Reading a tracepoint's fields. Neither the format nor the data is trusted. */
#include "base/cursor.h"
#include "decoders/tracepoint/format.h"

bool field_data(const struct tracepoint_field *field, struct span raw, bool big_endian,
                struct span *data)
{
    if (!span_slice(raw, field->offset, field->size, data))
        return false;
    if (field->place == PLACE_FIXED)
        return true;
    if (field->place == PLACE_TO_THE_END)
        return span_slice(raw, field->offset, raw.size - field->offset, data);
    u32 location = load_u32(data->data, big_endian);
    u64 base = field->place == PLACE_REL_LOC ? field->offset + field->size : 0;
    return span_slice(raw, base + bits_of(location, 0, 16), location >> 16, data);
}

bool format_fits(const struct tracepoint_format *format, struct span raw)
{
    struct span data;
    vec_each (field, &format->fields)
        if (!field_data(field, raw, format->big_endian, &data))
            return false;
    return true;
}

u64 number_in(struct span bytes, bool big_endian)
{
    return bytes.size == 8   ? load_u64(bytes.data, big_endian)
           : bytes.size == 4 ? load_u32(bytes.data, big_endian)
           : bytes.size == 2 ? load_u16(bytes.data, big_endian)
                             : bytes.data[0];
}

static void put_number(struct field_sink *sink, const char *name, enum field_type type,
                       struct span bytes, bool big_endian)
{
    u64 value = number_in(bytes, big_endian);
    u64 sign = type == FIELD_SIGNED ? BIT(8 * bytes.size - 1) : 0;
    sink->put(sink, &(struct field){name, type, .number = (value ^ sign) - sign});
}

static void put_field(struct field_sink *sink, const struct tracepoint_field *field,
                      struct span data, bool big_endian)
{
    size_t element = field->element_size;
    if (field->type == FIELD_TEXT) {
        field_span(sink, field->name, span_to_nul(data));
    } else if (field->type == FIELD_BYTES) {
        field_bytes(sink, field->name, data);
    } else if (!element) {
        put_number(sink, field->name, field->type, data, big_endian);
    } else {
        field_list(sink, field->name);
        for (size_t at = 0; at + element <= data.size; at += element)
            put_number(sink, NULL, field->type, (struct span){data.data + at, element}, big_endian);
        field_end(sink);
    }
}

void format_describe(const struct tracepoint_format *format, struct span raw,
                     struct field_sink *sink)
{
    size_t end = 0;
    vec_each (field, &format->fields) {
        struct span data;
        if (!field_data(field, raw, format->big_endian, &data))
            continue;
        end = MAX(end, (size_t)field->offset + field->size);
        end = MAX(end, (size_t)(data.data - raw.data) + data.size);
        if (field->shown)
            put_field(sink, field, data, format->big_endian);
    }
    /* The compiler pads the structure to 8 bytes, and perf adds 4. User events go on after that. */
    if (raw.size > (end + 7) / 8 * 8 + 4)
        field_bytes(sink, "trailing_bytes", (struct span){raw.data + end, raw.size - end});
}

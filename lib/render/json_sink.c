#include "render/json_sink.h"

#include "base/escape.h"

static void put_value(struct buffer *out, const struct field *field)
{
    if (field->type == FIELD_NUMBER) {
        put_decimal(out, field->number);
    } else if (field->type == FIELD_SIGNED) {
        put_signed(out, (i64)field->number);
    } else if (field->type == FIELD_TEXT) {
        put_json_string(out, field->bytes);
    } else {
        put_char(out, '"');
        if (field->type == FIELD_HEX)
            put_address(out, field->number);
        else
            put_hex_bytes(out, field->bytes);
        put_char(out, '"');
    }
}

static void put_field(struct field_sink *sink, const struct field *field)
{
    struct json_sink *json = CONTAINER_OF(sink, struct json_sink, sink);
    struct buffer *out = json->out;
    if (field->type == FIELD_END) {
        put_char(out, json->lists & 1 ? ']' : '}');
        json->lists >>= 1;
        json->needs_comma = true;
        return;
    }
    if (json->needs_comma)
        put_char(out, ',');
    if (field->name) {
        put_json_string(out, span_of(field->name));
        put_char(out, ':');
    }
    json->needs_comma = field->type != FIELD_OBJECT && field->type != FIELD_LIST;
    if (json->needs_comma) {
        put_value(out, field);
    } else {
        put_char(out, field->type == FIELD_LIST ? '[' : '{');
        json->lists = json->lists << 1 | (field->type == FIELD_LIST);
    }
}

struct json_sink json_sink_to(struct buffer *out)
{
    return (struct json_sink){{put_field}, out};
}

/*
 * What only one format has (IBS registers, a tracepoint's arguments) reaches the output as named,
 * typed fields. The decoder describes them to a sink; the sink decides what they look like.
 */
#pragma once

#include "base/buffer.h"

enum field_type {
    FIELD_NUMBER,
    FIELD_SIGNED,
    FIELD_HEX,
    FIELD_TEXT,
    FIELD_BYTES,
    FIELD_OBJECT, /* its members follow, up to a FIELD_END */
    FIELD_LIST,   /* likewise; they have no names */
    FIELD_END,
};

struct field {
    const char *name;
    enum field_type type;
    u64 number;
    struct span bytes; /* borrowed for the call */
};

struct field_sink {
    void (*put)(struct field_sink *sink, const struct field *field);
};

struct print_sink {
    struct buffer *out;
    /* Appends the name of the kernel's function at the address. False if that is not known. */
    bool (*put_code)(const struct print_sink *sink, u64 address, bool with_offset);
};

/* A group of fields that is worked out only if somebody asks. */
struct details {
    const char *name; /* of the JSON object; NULL puts the fields at the top level */
    void (*describe)(const void *data, struct field_sink *sink);
    const void *data;
    /* Optional: appends them in their source's own words, not yet escaped. It may fail midway. */
    bool (*print)(const void *data, const struct print_sink *sink);
};

/* The last field of that name; all zero if there is none. Its bytes must outlast the description.
 */
struct field find_detail(const struct details *details, const char *name);

static inline void field_number(struct field_sink *sink, const char *name, u64 value)
{
    sink->put(sink, &(struct field){name, FIELD_NUMBER, .number = value});
}

static inline void field_signed(struct field_sink *sink, const char *name, i64 value)
{
    sink->put(sink, &(struct field){name, FIELD_SIGNED, .number = (u64)value});
}

static inline void field_hex(struct field_sink *sink, const char *name, u64 value)
{
    sink->put(sink, &(struct field){name, FIELD_HEX, .number = value});
}

static inline void field_span(struct field_sink *sink, const char *name, struct span text)
{
    sink->put(sink, &(struct field){name, FIELD_TEXT, .bytes = text});
}

/* Leaves the field out if `text` is NULL. */
static inline void field_text(struct field_sink *sink, const char *name, const char *text)
{
    if (text)
        field_span(sink, name, span_of(text));
}

static inline void field_bytes(struct field_sink *sink, const char *name, struct span bytes)
{
    sink->put(sink, &(struct field){name, FIELD_BYTES, .bytes = bytes});
}

static inline void field_object(struct field_sink *sink, const char *name)
{
    sink->put(sink, &(struct field){.name = name, .type = FIELD_OBJECT});
}

static inline void field_list(struct field_sink *sink, const char *name)
{
    sink->put(sink, &(struct field){.name = name, .type = FIELD_LIST});
}

static inline void field_end(struct field_sink *sink)
{
    sink->put(sink, &(struct field){.type = FIELD_END});
}

/* Where a tracepoint's fields lie in its RAW data, and how to read them within its bounds. */
#pragma once

#include "base/vec.h"
#include "decoders/tracepoint/tracing_data.h"
#include "model/fields.h"

enum field_place {
    PLACE_FIXED,
    PLACE_TO_THE_END, /* an array with no length */
    PLACE_DATA_LOC,   /* a word gives the length, and the offset from the start of the data */
    PLACE_REL_LOC,    /* the same, but from the end of that word */
};

struct tracepoint_field {
    char *name;
    u32 offset, size;
    enum field_place place;
    enum field_type type; /* of each element, if it is a list */
    u32 element_size;     /* 0 unless it is a list */
    bool shown;
};

struct tracepoint_format {
    VEC(struct tracepoint_field) fields;
    bool big_endian;
    unsigned long_size;
    size_t unreadable_fields;
    struct print_format *print; /* NULL if it has none that can be followed */
};

/* For one thread at a time: libtraceevent's parser has global state. */
void format_parse(struct tracepoint_format *format, const struct format_file *file,
                  bool show_common_fields);
void format_free(struct tracepoint_format *format);

static inline bool field_is_number(const struct tracepoint_field *field)
{
    return field->type != FIELD_TEXT && field->type != FIELD_BYTES && !field->element_size;
}

/* False if it does not lie within `raw`. */
bool field_data(const struct tracepoint_field *field, struct span raw, bool big_endian,
                struct span *data);
/* Of 1, 2, 4 or 8 bytes. */
u64 number_in(struct span bytes, bool big_endian);

/* Whether every field lies within `raw`. */
bool format_fits(const struct tracepoint_format *format, struct span raw);
/* Leaves out the fields that do not. */
void format_describe(const struct tracepoint_format *format, struct span raw,
                     struct field_sink *sink);

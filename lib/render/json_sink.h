/* A field sink that writes JSON. Start with an unnamed object. */
#pragma once

#include "base/buffer.h"
#include "model/fields.h"

struct json_sink {
    struct field_sink sink;
    struct buffer *out;
    u64 lists; /* a stack of bits: whether each open container is a list */
    bool needs_comma;
};

struct json_sink json_sink_to(struct buffer *out);

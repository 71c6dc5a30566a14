/* A parsed `print fmt`, which print_parse.c makes and print.c follows. */
#pragma once

#include "decoders/tracepoint/expression.h"
#include "decoders/tracepoint/print.h"

enum {
    MAX_WIDTH = 1024, /* of a conversion */
    NO_PRECISION = -1
};

struct conversion {
    struct span before;  /* the text up to it */
    char letter;         /* 0 if there is only that text */
    struct span letters; /* those after %p */
    bool is_left, has_zeros, has_prefix;
    char sign; /* what stands before a positive number, or 0 */
    u8 size;   /* of an integer */
    int width, precision;
    u32 width_argument, precision_argument; /* 0 unless it is a star */
    u32 argument;
};

struct print_format {
    struct expressions expressions;
    VEC(struct conversion) conversions;
};

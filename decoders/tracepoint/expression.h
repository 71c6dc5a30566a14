/*
 * The arguments of a `print fmt`: C expressions over the fields, as the preprocessor left them.
 * libtraceevent can evaluate them too, but it trusts its input and serves one thread.
 */
#pragma once

#include "base/buffer.h"
#include "decoders/tracepoint/format.h"

enum operation {
    OP_UNKNOWN, /* a variable or an enumerator of the kernel's, or anything made from one */
    OP_NUMBER,
    OP_STRING,
    OP_FIELD,
    OP_LENGTH, /* of a field's data */
    OP_INDEX,
    OP_CAST,
    OP_CHOICE,
    /* Binary operators, in the order of the parser's table. */
    OP_OR_ELSE,
    OP_AND_ALSO,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,
    OP_EQUAL,
    OP_UNEQUAL,
    OP_AT_MOST,
    OP_AT_LEAST,
    OP_LESS,
    OP_GREATER,
    OP_OR,
    OP_XOR,
    OP_AND,
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,
    OP_REMAINDER,
    /* The kernel's helpers, which give text. */
    OP_SYMBOLIC,
    OP_FLAGS,
    OP_HEX,
    OP_HEX_STRING,
    OP_ARRAY,
    OP_BITMASK,
};

struct integer_type {
    u8 size;
    bool is_signed;
};

struct expression {
    enum operation operation;
    struct integer_type type;
    u16 depth;
    u32 operands[3];
    u64 number;  /* its value, its field, or where its bytes or its names start */
    size_t size; /* of those bytes or names */
};

struct value_name {
    u64 value;
    u32 text; /* an OP_STRING */
};

/* An expression is known by its index. The first is the OP_UNKNOWN. */
struct expressions {
    const struct tracepoint_format *format;
    VEC(struct expression) list;
    VEC(struct value_name) names;
    struct buffer strings;
};

struct expression_list {
    VEC(u32) list;
};

/* Of `text`, which has them between commas. False if it is more than this subset of C. */
bool parse_expressions(struct expressions *all, struct span text, struct expression_list *parsed);
void expressions_free(struct expressions *all);

static inline struct span string_of(const struct expressions *all, u32 index)
{
    const struct expression *string = &all->list.items[index];
    return (struct span){(const u8 *)all->strings.data + string->number, string->size};
}

/* Otherwise it is text or bytes. A choice is taken for a number, though either branch may not be.
 */
static inline bool is_number(const struct expressions *all, const struct expression *expression)
{
    if (expression->operation == OP_FIELD)
        return field_is_number(&all->format->fields.items[expression->number]);
    return expression->operation != OP_STRING && expression->operation < OP_SYMBOLIC;
}

/* One sample. `failed` is set by a value that is not there, such as one beyond the data. */
struct evaluation {
    const struct expressions *all;
    struct span raw;
    bool failed;
};

/* Extended to 64 bits as its type has it. */
u64 evaluate_number(struct evaluation *evaluation, const struct expression *expression);
/* The branch that a chain of ?: comes to. */
const struct expression *evaluate_choices(struct evaluation *evaluation,
                                          const struct expression *expression);
/* Of a field or a string. */
struct span evaluate_bytes(struct evaluation *evaluation, const struct expression *expression);

static inline u64 convert_integer(u64 value, struct integer_type type)
{
    u64 sign = type.is_signed ? BIT(8 * type.size - 1) : 0;
    return ((value & (UINT64_MAX >> (64 - 8 * type.size))) ^ sign) - sign;
}

/* The values of expressions, by C's rules. Nothing is read beyond the sample's data. */
#include "decoders/tracepoint/expression.h"

static const struct expression *operand(const struct evaluation *evaluation,
                                        const struct expression *expression, unsigned which)
{
    return &evaluation->all->list.items[expression->operands[which]];
}

static u64 no_value(struct evaluation *evaluation)
{
    evaluation->failed = true;
    return 0;
}

static struct span data_of(struct evaluation *evaluation, const struct expression *expression)
{
    const struct tracepoint_format *format = evaluation->all->format;
    struct span data;
    if (field_data(&format->fields.items[expression->number], evaluation->raw, format->big_endian,
                   &data))
        return data;
    return (struct span){evaluation->raw.data, no_value(evaluation)};
}

const struct expression *evaluate_choices(struct evaluation *evaluation,
                                          const struct expression *expression)
{
    while (expression->operation == OP_CHOICE)
        expression =
            operand(evaluation, expression,
                    evaluate_number(evaluation, operand(evaluation, expression, 0)) ? 1 : 2);
    return expression;
}

struct span evaluate_bytes(struct evaluation *evaluation, const struct expression *expression)
{
    expression = evaluate_choices(evaluation, expression);
    if (expression->operation == OP_FIELD || expression->operation == OP_BITMASK)
        return data_of(evaluation, expression);
    if (expression->operation == OP_STRING)
        return string_of(evaluation->all, (u32)(expression - evaluation->all->list.items));
    return (struct span){evaluation->raw.data, no_value(evaluation)};
}

static u64 element_of(struct evaluation *evaluation, struct span array, u64 index, size_t size)
{
    return index < array.size / size ? number_in((struct span){array.data + index * size, size},
                                                 evaluation->all->format->big_endian)
                                     : no_value(evaluation);
}

static u64 divide(struct evaluation *evaluation, enum operation operation, u64 left, u64 right,
                  bool is_signed)
{
    if (!right)
        return no_value(evaluation);
    u64 quotient = !is_signed            ? left / right
                   : right == UINT64_MAX ? -left
                                         : (u64)((i64)left / (i64)right);
    return operation == OP_DIVIDE ? quotient : left - quotient * right;
}

static u64 compare(enum operation operation, u64 left, u64 right, bool is_signed)
{
    int order = is_signed ? COMPARE((i64)left, (i64)right) : COMPARE(left, right);
    return operation == OP_EQUAL      ? order == 0
           : operation == OP_UNEQUAL  ? order != 0
           : operation == OP_AT_MOST  ? order <= 0
           : operation == OP_AT_LEAST ? order >= 0
           : operation == OP_LESS     ? order < 0
                                      : order > 0;
}

static u64 evaluate_binary(struct evaluation *evaluation, const struct expression *expression)
{
    enum operation operation = expression->operation;
    struct integer_type type = expression->type;
    u64 left = evaluate_number(evaluation, operand(evaluation, expression, 0));
    if (operation == (left ? OP_OR_ELSE : OP_AND_ALSO))
        return left != 0;
    u64 right = evaluate_number(evaluation, operand(evaluation, expression, 1));
    switch (operation) {
    case OP_OR_ELSE:
    case OP_AND_ALSO:
        return right != 0;
    case OP_SHIFT_LEFT:
        return left << (right & 63);
    case OP_SHIFT_RIGHT:
        return type.is_signed ? (u64)((i64)left >> (right & 63)) : left >> (right & 63);
    case OP_OR:
        return left | right;
    case OP_XOR:
        return left ^ right;
    case OP_AND:
        return left & right;
    case OP_ADD:
        return left + right;
    case OP_SUBTRACT:
        return left - right;
    case OP_MULTIPLY:
        return left * right;
    case OP_DIVIDE:
    case OP_REMAINDER:
        return divide(evaluation, operation, convert_integer(left, type),
                      convert_integer(right, type), type.is_signed);
    default:
        return compare(operation, left, right, operand(evaluation, expression, 0)->type.is_signed);
    }
}

static u64 evaluate_unconverted(struct evaluation *evaluation, const struct expression *expression)
{
    if (!is_number(evaluation->all, expression))
        return no_value(evaluation);
    switch (expression->operation) {
    case OP_UNKNOWN:
        return no_value(evaluation);
    case OP_NUMBER:
        return expression->number;
    case OP_FIELD:
        return element_of(evaluation, data_of(evaluation, expression), 0, expression->type.size);
    case OP_LENGTH:
        return data_of(evaluation, expression).size;
    case OP_INDEX: {
        struct span array = evaluate_bytes(evaluation, operand(evaluation, expression, 0));
        return element_of(evaluation, array,
                          evaluate_number(evaluation, operand(evaluation, expression, 1)),
                          expression->type.size);
    }
    case OP_CAST:
        return evaluate_number(evaluation, operand(evaluation, expression, 0));
    case OP_CHOICE:
        return evaluate_number(evaluation, evaluate_choices(evaluation, expression));
    default:
        return evaluate_binary(evaluation, expression);
    }
}

u64 evaluate_number(struct evaluation *evaluation, const struct expression *expression)
{
    return convert_integer(evaluate_unconverted(evaluation, expression), expression->type);
}

/* Where perf and the kernel print a value differently, as they do a pointer, this follows perf. */
#include "decoders/tracepoint/conversions.h"
#include "decoders/tracepoint/pointers.h"

enum {
    MAX_TEXT = 1 << 18 /* of one sample, whose format could repeat a long field many times */
};

struct printing {
    struct evaluation evaluation;
    const struct kernel_strings *strings;
    const struct print_sink *sink;
    struct buffer *out;
};

static const struct expression *expression_at(const struct printing *printing, u32 index)
{
    return &printing->evaluation.all->list.items[index];
}

static u64 number_at(struct printing *printing, u32 index)
{
    return evaluate_number(&printing->evaluation, expression_at(printing, index));
}

static struct span bytes_at(struct printing *printing, u32 index)
{
    return evaluate_bytes(&printing->evaluation, expression_at(printing, index));
}

static void put_span(struct buffer *out, struct span text)
{
    put_bytes(out, text.data, text.size);
}

static void put_symbolic(struct printing *printing, const struct expression *call)
{
    const struct expressions *all = printing->evaluation.all;
    u64 value = number_at(printing, call->operands[0]);
    for (size_t i = call->number; i < call->number + call->size; i++) {
        if (all->names.items[i].value == value) {
            put_span(printing->out, string_of(all, all->names.items[i].text));
            return;
        }
    }
    put_address(printing->out, value);
}

static void put_flags(struct printing *printing, const struct expression *call)
{
    const struct expressions *all = printing->evaluation.all;
    struct integer_type type = {expression_at(printing, call->operands[0])->type.size};
    u64 value = convert_integer(number_at(printing, call->operands[0]), type), left = value;
    struct span separator = bytes_at(printing, call->operands[1]);
    for (size_t i = call->number; left && i < call->number + call->size; i++) {
        u64 mask = all->names.items[i].value;
        if (!mask || (left & mask) != mask)
            continue;
        put_bytes(printing->out, separator.data, left != value ? separator.size : 0);
        put_span(printing->out, string_of(all, all->names.items[i].text));
        left &= ~mask;
    }
    if (left) {
        put_bytes(printing->out, separator.data, left != value ? separator.size : 0);
        put_address(printing->out, left);
    }
}

static void put_array(struct printing *printing, const struct expression *call)
{
    struct span bytes = bytes_at(printing, call->operands[0]);
    u64 count = number_at(printing, call->operands[1]),
        size = number_at(printing, call->operands[2]);
    printing->evaluation.failed |= size != 1 && size != 2 && size != 4 && size != 8;
    if (printing->evaluation.failed)
        return;
    put_char(printing->out, '{');
    for (size_t i = 0; i < MIN(count, bytes.size / size); i++) {
        put_text(printing->out, i ? "," : "");
        put_address(printing->out, number_in((struct span){bytes.data + i * size, size},
                                             printing->evaluation.all->format->big_endian));
    }
    put_char(printing->out, '}');
}

/* An array of longs, printed as groups of 32 bits with the highest first. */
static void put_bitmask(struct printing *printing, const struct expression *mask)
{
    const struct tracepoint_format *format = printing->evaluation.all->format;
    struct span bytes = evaluate_bytes(&printing->evaluation, mask);
    for (size_t i = bytes.size / format->long_size * format->long_size; i; i--) {
        size_t at = format->big_endian ? (i - 1) ^ (format->long_size - 1) : i - 1;
        put_hex_bytes(printing->out, (struct span){bytes.data + at, 1});
        put_text(printing->out, i > 1 && i % 4 == 1 ? "," : "");
    }
}

static void put_string(struct printing *printing, const struct expression *expression)
{
    struct evaluation *evaluation = &printing->evaluation;
    expression = evaluate_choices(evaluation, expression);
    enum operation operation = expression->operation;
    if (is_number(evaluation->all, expression)) {
        u64 address = evaluate_number(evaluation, expression);
        const struct span *text = map_get(&printing->strings->by_address, address);
        if (text)
            put_span(printing->out, *text);
        else
            put_hex(printing->out, address);
    } else if (operation == OP_SYMBOLIC) {
        put_symbolic(printing, expression);
    } else if (operation == OP_FLAGS) {
        put_flags(printing, expression);
    } else if (operation == OP_ARRAY) {
        put_array(printing, expression);
    } else if (operation == OP_BITMASK) {
        put_bitmask(printing, expression);
    } else if (operation == OP_HEX || operation == OP_HEX_STRING) {
        struct span bytes = bytes_at(printing, expression->operands[0]);
        u64 size = number_at(printing, expression->operands[1]);
        put_joined_hex(printing->out, (struct span){bytes.data, MIN(bytes.size, size)},
                       operation == OP_HEX ? " " : "");
    } else {
        put_span(printing->out, span_to_nul(evaluate_bytes(evaluation, expression)));
    }
}

static void put_pointer(struct printing *printing, const struct conversion *conversion)
{
    struct span letters = conversion->letters;
    if (!conversion->argument) {
        put_char(printing->out, '?');
        return;
    }
    if (letters.size && prints_pointee(letters)) {
        bool fits = put_pointee(printing->out, letters, bytes_at(printing, conversion->argument),
                                printing->evaluation.all->format->big_endian);
        printing->evaluation.failed |= !fits;
        return;
    }
    u64 address =
        convert_integer(number_at(printing, conversion->argument),
                        (struct integer_type){(u8)printing->evaluation.all->format->long_size});
    bool is_code = letters.size && strchr("sSfFB", *letters.data);
    if (is_code && printing->sink->put_code(printing->sink, address, strchr("SFB", *letters.data)))
        return;
    if (address || is_code)
        put_address(printing->out, address);
    else
        put_text(printing->out, "(nil)");
}

/* Backwards from `end`. Returns the first. */
static char *write_in_base(char *end, u64 value, char letter)
{
    const char *digits = letter == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    unsigned bits = letter == 'o' ? 3 : letter == 'x' || letter == 'X' ? 4 : 0;
    for (; value; value = bits ? value >> bits : value / 10)
        *--end = digits[bits ? value & (BIT(bits) - 1) : value % 10];
    return end;
}

static void put_integer(struct buffer *out, const struct conversion *conversion, u64 value)
{
    char letter = conversion->letter, digits[24], *end = digits + sizeof digits;
    bool is_signed = letter == 'd' || letter == 'i';
    value = convert_integer(value, (struct integer_type){conversion->size, is_signed});
    bool is_negative = is_signed && (i64)value < 0;
    size_t start = out->size;
    if (is_negative || (is_signed && conversion->sign))
        put_char(out, (char)(is_negative ? '-' : conversion->sign));
    if (conversion->has_prefix && value)
        put_text(out, letter == 'x' ? "0x" : letter == 'X' ? "0X" : letter == 'o' ? "0" : "");
    const char *first = write_in_base(end, is_negative ? -value : value, letter);
    int least = conversion->precision != NO_PRECISION ? conversion->precision
                : conversion->has_zeros && !conversion->is_left
                    ? MAX(1, conversion->width - (int)(out->size - start))
                    : 1;
    for (; least > end - first; least--)
        put_char(out, '0');
    put_bytes(out, first, (size_t)(end - first));
}

static void put_conversion(struct printing *printing, const struct conversion *conversion)
{
    struct buffer *out = printing->out;
    size_t start = out->size;
    if (conversion->letter == 's') {
        put_string(printing, expression_at(printing, conversion->argument));
        if (conversion->precision != NO_PRECISION)
            out->size = MIN(out->size, start + (size_t)conversion->precision);
    } else if (conversion->letter == 'c') {
        char character = (char)number_at(printing, conversion->argument);
        put_bytes(out, &character, character != 0);
    } else if (conversion->letter == 'p') {
        put_pointer(printing, conversion);
    } else {
        put_integer(out, conversion, number_at(printing, conversion->argument));
    }
    if (conversion->width)
        (conversion->is_left ? align_left : align_right)(out, start, (size_t)conversion->width);
}

static void put_with_stars(struct printing *printing, struct conversion conversion)
{
    if (conversion.width_argument) {
        i64 width = (i32)number_at(printing, conversion.width_argument);
        conversion.is_left |= width < 0;
        conversion.width = (int)MIN(width < 0 ? -width : width, MAX_WIDTH);
    }
    if (conversion.precision_argument) {
        i32 precision = (i32)number_at(printing, conversion.precision_argument);
        conversion.precision = precision < 0 ? NO_PRECISION : MIN(precision, MAX_TEXT);
    }
    put_conversion(printing, &conversion);
}

bool print_format_apply(const struct print_format *print, struct span raw,
                        const struct kernel_strings *strings, const struct print_sink *sink)
{
    struct printing printing = {{&print->expressions, raw}, strings, sink, sink->out};
    size_t start = sink->out->size;
    vec_each (conversion, &print->conversions) {
        put_span(sink->out, conversion->before);
        if (conversion->width_argument || conversion->precision_argument)
            put_with_stars(&printing, *conversion);
        else if (conversion->letter)
            put_conversion(&printing, conversion);
        if (printing.evaluation.failed || sink->out->size - start > MAX_TEXT)
            return false;
    }
    return true;
}

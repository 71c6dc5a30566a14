/* Parses by precedence climbing. Constants are folded, since macros leave thousands of them. */
#include "decoders/tracepoint/expression.h"

#include <ctype.h>

#include "base/text.h"

enum {
    MAX_DEPTH = 200,
    UNKNOWN = 0
};

static const struct integer_type int_type = {4, true};

struct parser {
    struct expressions *all;
    struct span rest;
    unsigned depth;
    bool failed;
};

static u32 parse_expression(struct parser *parser);
static u32 parse_unary(struct parser *parser);

static u32 give_up(struct parser *parser)
{
    parser->failed = true;
    parser->rest.size = 0;
    return UNKNOWN;
}

static struct span advance(struct parser *parser, size_t size)
{
    struct span taken = {parser->rest.data, size};
    parser->rest = (struct span){taken.data + size, parser->rest.size - size};
    return taken;
}

/* The next character that is no space; 0 at the end. */
static u8 peek(struct parser *parser)
{
    while (parser->rest.size && isspace(*parser->rest.data))
        advance(parser, 1);
    return parser->rest.size ? *parser->rest.data : 0;
}

static bool take(struct parser *parser, const char *token)
{
    return peek(parser) && span_starts_with(parser->rest, token) &&
           advance(parser, strlen(token)).size;
}

static void expect(struct parser *parser, const char *token)
{
    if (!take(parser, token))
        give_up(parser);
}

/* A name or a number. */
static struct span take_word(struct parser *parser)
{
    size_t size = 0;
    for (peek(parser); size < parser->rest.size &&
                       (isalnum(parser->rest.data[size]) || parser->rest.data[size] == '_');)
        size++;
    return advance(parser, size);
}

static const struct expression *at(const struct parser *parser, u32 index)
{
    return &parser->all->list.items[index];
}

/* Anything made from an unknown is unknown, and anything made from numbers is a number. */
static u32 add(struct parser *parser, struct expression expression, unsigned operands)
{
    bool is_constant = operands && expression.operation < OP_SYMBOLIC;
    for (unsigned i = 0; i < operands; i++) {
        if (expression.operands[i] == UNKNOWN)
            return UNKNOWN;
        const struct expression *operand = at(parser, expression.operands[i]);
        expression.depth = MAX(expression.depth, (u16)(operand->depth + 1));
        is_constant &= operand->operation == OP_NUMBER;
    }
    if (expression.depth > MAX_DEPTH)
        return give_up(parser);
    struct evaluation evaluation = {parser->all};
    if (is_constant)
        expression = (struct expression){OP_NUMBER, expression.type,
                                         .number = evaluate_number(&evaluation, &expression)};
    vec_push(&parser->all->list, expression);
    return evaluation.failed ? UNKNOWN : (u32)parser->all->list.count - 1;
}

static u32 add_number(struct parser *parser, u64 value, struct integer_type type)
{
    return add(parser, (struct expression){OP_NUMBER, type, .number = value}, 0);
}

static struct integer_type long_type(const struct parser *parser)
{
    return (struct integer_type){(u8)parser->all->format->long_size};
}

static struct integer_type promoted(struct integer_type type)
{
    return type.size < 4 ? int_type : type;
}

static struct integer_type common_type(const struct parser *parser, u32 left, u32 right)
{
    struct integer_type a = promoted(at(parser, left)->type), b = promoted(at(parser, right)->type);
    return a.size == b.size  ? (struct integer_type){a.size, a.is_signed && b.is_signed}
           : a.size > b.size ? a
                             : b;
}

static u32 add_binary(struct parser *parser, enum operation operation, u32 left, u32 right)
{
    bool is_shift = operation == OP_SHIFT_LEFT || operation == OP_SHIFT_RIGHT;
    struct integer_type type = common_type(parser, left, is_shift ? left : right);
    if (operation >= OP_EQUAL && operation <= OP_GREATER) {
        left = add(parser, (struct expression){OP_CAST, type, .operands = {left}}, 1);
        right = add(parser, (struct expression){OP_CAST, type, .operands = {right}}, 1);
    }
    return add(parser,
               (struct expression){operation, is_shift || operation > OP_GREATER ? type : int_type,
                                   .operands = {left, right}},
               2);
}

static u32 parse_number(struct parser *parser)
{
    struct span word = take_word(parser);
    bool is_unsigned = false;
    unsigned longs = 0;
    for (; word.size > 1 && strchr("uUlL", word.data[word.size - 1]); word.size--) {
        is_unsigned |= tolower(word.data[word.size - 1]) == 'u';
        longs += tolower(word.data[word.size - 1]) == 'l';
    }
    AUTO_FREE char *digits = xspandup(word);
    char *end;
    u64 value = strtoull(digits, &end, 0);
    u8 size = longs > 1 ? 8 : longs ? long_type(parser).size : 4;
    size = value > (*digits == '0' || is_unsigned ? UINT32_MAX : INT32_MAX) ? 8 : size;
    return *end ? give_up(parser)
                : add_number(
                      parser, value,
                      (struct integer_type){size, !is_unsigned && !(value >> (8 * size - 1))});
}

/* A sample is one line, so a line break or a tab becomes a space. */
static char take_character(struct parser *parser)
{
    u8 character = *advance(parser, 1).data;
    if (character != '\\' || !parser->rest.size)
        return (char)(isspace(character) ? ' ' : character);
    character = *advance(parser, 1).data;
    return (char)(character == '0' ? 0 : strchr("nrt", character) ? ' ' : character);
}

static u32 parse_string(struct parser *parser)
{
    struct buffer *strings = &parser->all->strings;
    size_t start = strings->size;
    while (take(parser, "\"")) {
        while (parser->rest.size && *parser->rest.data != '"')
            put_char(strings, take_character(parser));
        expect(parser, "\"");
    }
    return add(parser,
               (struct expression){OP_STRING, long_type(parser), .number = start,
                                   .size = strings->size - start},
               0);
}

/* For an array, the type is that of an element. */
static u32 parse_field(struct parser *parser, enum operation operation)
{
    const struct tracepoint_format *format = parser->all->format;
    struct span name = take_word(parser);
    vec_each (field, &format->fields) {
        if (!span_equals(name, field->name))
            continue;
        u32 size = field_is_number(field) ? field->size : MAX(field->element_size, 1);
        struct integer_type type = {(u8)size, field->type == FIELD_SIGNED};
        return add(parser,
                   (struct expression){operation, operation == OP_LENGTH ? int_type : type,
                                       .number = (u64)(field - format->fields.items)},
                   0);
    }
    return give_up(parser);
}

static void apply_type_word(struct span word, struct integer_type *type)
{
    word = span_starts_with(word, "__") ? (struct span){word.data + 2, word.size - 2} : word;
    u64 bits = 0;
    if (word.size > 1 && strchr("us", *word.data) &&
        parse_u64((struct span){word.data + 1, word.size - 1}, 10, &bits) &&
        (bits == 8 || bits == 16 || bits == 32 || bits == 64))
        *type = (struct integer_type){(u8)(bits / 8), *word.data == 's'};
    else if (span_equals(word, "unsigned") || span_equals(word, "int"))
        *type = (struct integer_type){type->size ? type->size : 4,
                                      type->is_signed && span_equals(word, "int")};
    else if (span_equals(word, "short") || span_equals(word, "char"))
        type->size = span_equals(word, "char") ? 1 : 2;
}

/* Reads up to and over the closing bracket. The size stays 0 for a type that only the kernel knows.
 */
static bool take_type(struct parser *parser, struct integer_type *type)
{
    *type = (struct integer_type){0, true};
    bool is_named = false;
    unsigned longs = 0;
    for (struct span word; (word = take_word(parser)).size; is_named = true) {
        if (isdigit(*word.data) || span_equals(word, "REC"))
            return false;
        longs += span_equals(word, "long");
        apply_type_word(word, type);
    }
    type->size = longs > 1 ? 8 : longs ? long_type(parser).size : type->size;
    while (take(parser, "*"))
        *type = long_type(parser);
    return is_named && take(parser, ")");
}

/* After a bracket. `(NAME) - 1` is a cast only if NAME is known to be a type. */
static u32 parse_bracketed(struct parser *parser)
{
    struct span start = parser->rest;
    struct integer_type type;
    if (take_type(parser, &type) && peek(parser) &&
        (type.size || isalnum(peek(parser)) || strchr("(_~", peek(parser)))) {
        u32 operand = parse_unary(parser);
        const struct expression *inner = at(parser, operand);
        return !type.size || !is_number(parser->all, inner)
                   ? operand
                   : add(parser, (struct expression){OP_CAST, type, .operands = {operand}}, 1);
    }
    parser->rest = start;
    u32 inner = parse_expression(parser);
    expect(parser, ")");
    return inner;
}

/* The pairs in braces. Those whose value only the kernel knows are left out. */
static void parse_names(struct parser *parser, struct expression *call)
{
    VEC(struct value_name) names = {0};
    while (take(parser, ",") && take(parser, "{")) {
        if (take(parser, "}"))
            continue;
        u32 value = parse_expression(parser);
        expect(parser, ",");
        u32 text = parse_expression(parser);
        expect(parser, "}");
        if (at(parser, value)->operation == OP_NUMBER && at(parser, text)->operation == OP_STRING)
            vec_push(&names, (struct value_name){at(parser, value)->number, text});
    }
    call->number = parser->all->names.count;
    call->size = names.count;
    vec_each (name, &names)
        vec_push(&parser->all->names, *name);
    vec_free(&names);
}

static const struct helper {
    const char *name;
    enum operation operation;
    unsigned operands; /* 0: it takes the bare name of a field */
} helpers[] = {
    {"__get_str", OP_FIELD},
    {"__get_rel_str", OP_FIELD},
    {"__get_dynamic_array", OP_FIELD},
    {"__get_rel_dynamic_array", OP_FIELD},
    {"__get_sockaddr", OP_FIELD},
    {"__get_dynamic_array_len", OP_LENGTH},
    {"__get_rel_dynamic_array_len", OP_LENGTH},
    {"__get_bitmask", OP_BITMASK},
    {"__get_rel_bitmask", OP_BITMASK},
    {"__get_cpumask", OP_BITMASK},
    {"__get_rel_cpumask", OP_BITMASK},
    {"__print_symbolic", OP_SYMBOLIC, 1},
    {"__print_symbolic_u64", OP_SYMBOLIC, 1},
    {"__print_flags", OP_FLAGS, 2},
    {"__print_flags_u64", OP_FLAGS, 2},
    {"__print_hex", OP_HEX, 2},
    {"__print_hex_str", OP_HEX_STRING, 2},
    {"__print_array", OP_ARRAY, 3},
    {"__builtin_expect", OP_CAST, 2},
};

static u32 parse_helper(struct parser *parser, const struct helper *helper)
{
    if (!helper->operands)
        return parse_field(parser, helper->operation);
    struct expression call = {helper->operation, {8, true}};
    for (unsigned i = 0; i < helper->operands; i++) {
        if (i)
            expect(parser, ",");
        call.operands[i] = parse_expression(parser);
    }
    parse_names(parser, &call);
    return add(parser, call, helper->operands);
}

static u32 parse_call(struct parser *parser, struct span name)
{
    struct integer_type type;
    if (span_equals(name, "sizeof"))
        return take_type(parser, &type) && type.size
                   ? add_number(parser, type.size, long_type(parser))
                   : give_up(parser);
    for (size_t i = 0; i < ARRAY_SIZE(helpers); i++) {
        if (span_equals(name, helpers[i].name)) {
            u32 call = parse_helper(parser, &helpers[i]);
            expect(parser, ")");
            return call;
        }
    }
    return give_up(parser);
}

static u32 parse_primary(struct parser *parser)
{
    if (take(parser, "REC->") || take(parser, "(REC)->"))
        return parse_field(parser, OP_FIELD);
    if (take(parser, "("))
        return parse_bracketed(parser);
    if (peek(parser) == '"')
        return parse_string(parser);
    if (isdigit(peek(parser)))
        return parse_number(parser);
    if (take(parser, "'") && parser->rest.size) {
        u32 character = add_number(parser, (u8)take_character(parser), int_type);
        expect(parser, "'");
        return character;
    }
    struct span name = take_word(parser);
    if (span_equals(name, "true") || span_equals(name, "false"))
        return add_number(parser, span_equals(name, "true"), int_type);
    return !name.size ? give_up(parser) : take(parser, "(") ? parse_call(parser, name) : UNKNOWN;
}

static u32 parse_postfix(struct parser *parser)
{
    u32 array = parse_primary(parser);
    if (!take(parser, "["))
        return array;
    u32 index = parse_expression(parser);
    expect(parser, "]");
    return add(parser,
               (struct expression){OP_INDEX, at(parser, array)->type, .operands = {array, index}},
               2);
}

/* Each unary operator is a binary one with a constant. Every recursion passes through here. */
static u32 parse_unary(struct parser *parser)
{
    static const struct {
        const char *token;
        enum operation operation;
        i32 left;
    } operators[] = {{"-", OP_SUBTRACT}, {"+", OP_ADD}, {"!", OP_EQUAL}, {"~", OP_SUBTRACT, -1}};
    if (parser->depth >= MAX_DEPTH)
        return give_up(parser);
    parser->depth++;
    size_t i = 0;
    while (i < ARRAY_SIZE(operators) && !take(parser, operators[i].token))
        i++;
    u32 result = i == ARRAY_SIZE(operators) ? parse_postfix(parser) : parse_unary(parser);
    if (i < ARRAY_SIZE(operators))
        result = add_binary(parser, operators[i].operation,
                            add_number(parser, (u64)operators[i].left, int_type), result);
    parser->depth--;
    return result;
}

static u32 parse_binary(struct parser *parser, unsigned least)
{
    static const struct {
        const char *token;
        unsigned precedence;
    } operators[] = {{"||", 1}, {"&&", 2}, {"<<", 8}, {">>", 8}, {"==", 6}, {"!=", 6},
                     {"<=", 7}, {">=", 7}, {"<", 7},  {">", 7},  {"|", 3},  {"^", 4},
                     {"&", 5},  {"+", 9},  {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10}};
    u32 left = parse_unary(parser);
    while (peek(parser)) {
        unsigned i = 0;
        while (i < ARRAY_SIZE(operators) && !span_starts_with(parser->rest, operators[i].token))
            i++;
        if (i == ARRAY_SIZE(operators) || operators[i].precedence < least)
            break;
        take(parser, operators[i].token);
        left = add_binary(parser, OP_OR_ELSE + i, left,
                          parse_binary(parser, operators[i].precedence + 1));
    }
    return left;
}

static u32 parse_expression(struct parser *parser)
{
    u32 condition = parse_binary(parser, 1);
    if (!take(parser, "?"))
        return condition;
    parser->depth++;
    u32 yes = parse_expression(parser);
    expect(parser, ":");
    u32 no = parse_expression(parser);
    parser->depth--;
    if (at(parser, condition)->operation == OP_NUMBER)
        return at(parser, condition)->number ? yes : no;
    return add(parser,
               (struct expression){OP_CHOICE, common_type(parser, yes, no),
                                   .operands = {condition, yes, no}},
               3);
}

bool parse_expressions(struct expressions *all, struct span text, struct expression_list *parsed)
{
    struct parser parser = {all, text};
    vec_push(&all->list, (struct expression){OP_UNKNOWN, int_type});
    buffer_reserve(&all->strings, 1);
    do {
        u32 expression = parse_expression(&parser);
        vec_push(&parsed->list, expression);
    } while (take(&parser, ","));
    return !parser.failed && !peek(&parser);
}

void expressions_free(struct expressions *all)
{
    vec_free(&all->list);
    vec_free(&all->names);
    buffer_free(&all->strings);
}

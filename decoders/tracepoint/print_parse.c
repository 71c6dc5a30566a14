#include <ctype.h>

#include "decoders/tracepoint/conversions.h"
#include "decoders/tracepoint/pointers.h"

enum {
    MAX_PRINT_FORMAT = 1 << 16
};

struct scanner {
    const u8 *at, *end;
    const struct expression_list *arguments;
    size_t used;
    bool failed;
};

/* The next character if it is one of these, and otherwise 0. */
static char take_any(struct scanner *scanner, const char *characters)
{
    bool found = scanner->at < scanner->end && *scanner->at && strchr(characters, *scanner->at);
    return (char)(found ? *scanner->at++ : 0);
}

static u32 next_argument(struct scanner *scanner)
{
    scanner->failed |= scanner->used == scanner->arguments->list.count;
    return scanner->failed ? 0 : scanner->arguments->list.items[scanner->used++];
}

static int take_width(struct scanner *scanner, u32 *argument)
{
    int width = 0;
    if (take_any(scanner, "*"))
        scanner->failed |= !(*argument = next_argument(scanner));
    for (char digit; (digit = take_any(scanner, "0123456789"));)
        width = MIN(10 * width + digit - '0', MAX_WIDTH);
    return width;
}

static u8 take_size(struct scanner *scanner, unsigned long_size)
{
    if (take_any(scanner, "h"))
        return take_any(scanner, "h") ? 1 : 2;
    if (take_any(scanner, "Lj"))
        return 8;
    return !take_any(scanner, "lzZt") ? 4 : take_any(scanner, "l") ? 8 : (u8)long_size;
}

static void take_conversion(struct scanner *scanner, struct conversion *conversion,
                            unsigned long_size)
{
    for (char flag; (flag = take_any(scanner, "-0#+ "));) {
        conversion->is_left |= flag == '-';
        conversion->has_zeros |= flag == '0';
        conversion->has_prefix |= flag == '#';
        if (flag == '+' || (flag == ' ' && !conversion->sign))
            conversion->sign = flag;
    }
    conversion->width = take_width(scanner, &conversion->width_argument);
    conversion->precision = take_any(scanner, ".")
                                ? take_width(scanner, &conversion->precision_argument)
                                : NO_PRECISION;
    conversion->size = take_size(scanner, long_size);
    conversion->letter = take_any(scanner, "diuxXocsp");
    conversion->argument = next_argument(scanner);
    struct span *letters = &conversion->letters;
    *letters = (struct span){scanner->at};
    for (; conversion->letter == 'p' && scanner->at < scanner->end && isalnum(*scanner->at);
         scanner->at++)
        letters->size++;
    /* A pointer that the kernel works out, as to a struct page, is no loss. Any other value is. */
    scanner->failed |= !conversion->letter || (!conversion->argument && conversion->letter != 'p');
    scanner->failed |= letters->size && !prints_pointee(*letters) &&
                       !(letters->size == 1 && strchr("sSfFBxK", *letters->data));
}

static bool scan_conversions(struct print_format *print, const struct expression_list *arguments)
{
    const struct expressions *all = &print->expressions;
    if (all->list.items[arguments->list.items[0]].operation != OP_STRING)
        return false;
    struct span text = string_of(all, arguments->list.items[0]);
    struct scanner scanner = {text.data, text.data + text.size, arguments, 1};
    while (scanner.at < scanner.end && !scanner.failed) {
        struct conversion conversion = {{scanner.at}};
        for (; scanner.at < scanner.end && *scanner.at != '%'; scanner.at++)
            conversion.before.size++;
        bool has_more = take_any(&scanner, "%");
        if (take_any(&scanner, "%"))
            conversion.before.size++;
        else if (has_more)
            take_conversion(&scanner, &conversion, all->format->long_size);
        vec_push(&print->conversions, conversion);
    }
    return !scanner.failed;
}

struct print_format *print_format_parse(const struct tracepoint_format *format, struct span text)
{
    struct print_format *print = NEW(struct print_format);
    print->expressions.format = format;
    struct expression_list arguments = {0};
    bool is_valid = text.size <= MAX_PRINT_FORMAT &&
                    parse_expressions(&print->expressions, text, &arguments) &&
                    scan_conversions(print, &arguments);
    vec_free(&arguments.list);
    if (is_valid)
        return print;
    print_format_free(print);
    return NULL;
}

void print_format_free(struct print_format *print)
{
    if (!print)
        return;
    expressions_free(&print->expressions);
    vec_free(&print->conversions);
    free(print);
}

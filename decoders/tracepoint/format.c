/*
 * libtraceevent trusts its input, so it sees only field lines of a known-good shape, one at a time,
 * and never the `print fmt` expression.
 */
#include "decoders/tracepoint/format.h"

#include <regex.h>
#include <traceevent/event-parse.h>

#include "base/text.h"
#include "decoders/tracepoint/print.h"

#define NAME "[A-Za-z_][A-Za-z0-9_]*"
#define PRINT_KEYWORD "print fmt:"
#define NUMBER "[0-9]{1,5}"

/* The groups that are used are named below. */
#define FIELD_LINE                                                           \
    "^field:((" NAME "[ *]+)*" NAME "(\\[\\])?[ *]+" NAME ")(\\[[^;]*\\])?;" \
    "([ \t]+offset:" NUMBER ";[ \t]+size:" NUMBER ";([ \t]+signed:[01];)?)$"

enum {
    DECLARATION_GROUP = 1,
    DYNAMIC_GROUP = 3,
    BRACKETS_GROUP,
    NUMBERS_GROUP,
    GROUP_COUNT,
};

enum {
    MAX_LINE = 256,
    MAX_FIELDS = 256,
};

static bool is_integer_size(unsigned size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

/* The kernel keeps most addresses in an unsigned long, so only the name gives them away. */
static bool is_named_like_an_address(const char *name)
{
    static const char *const words[] = {"ip",  "pc",     "addr", "address", "vaddr",
                                        "rip", "caller", "site", "gpa",     "gva"};
    const char *last = strrchr(name, '_');
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (!strcmp(last ? last + 1 : name, words[i]))
            return true;
    return false;
}

static enum field_type number_type(const struct tep_format_field *field, unsigned size,
                                   unsigned long_size)
{
    if (field->flags & TEP_FIELD_IS_POINTER)
        return FIELD_HEX;
    if (field->flags & TEP_FIELD_IS_SIGNED)
        return FIELD_SIGNED;
    return size >= long_size && is_named_like_an_address(field->name) ? FIELD_HEX : FIELD_NUMBER;
}

static unsigned element_size(const struct tep_format_field *field, unsigned long_size)
{
    if (field->arraylen)
        return field->elementsize;
    if (strstr(field->type, "long long"))
        return 8;
    if (field->flags & (TEP_FIELD_IS_LONG | TEP_FIELD_IS_POINTER))
        return long_size;
    return field->flags & TEP_FIELD_IS_DYNAMIC ? field->elementsize : 0;
}

static struct tracepoint_field convert(const struct tep_format_field *field, unsigned long_size)
{
    struct tracepoint_field result = {xstrdup(field->name), (u32)field->offset, (u32)field->size,
                                      .type = FIELD_BYTES};
    if (field->flags & TEP_FIELD_IS_DYNAMIC && field->size == 4)
        result.place = field->flags & TEP_FIELD_IS_RELATIVE ? PLACE_REL_LOC : PLACE_DATA_LOC;
    else if (!field->size)
        result.place = PLACE_TO_THE_END;

    bool is_array = field->flags & TEP_FIELD_IS_ARRAY || result.place != PLACE_FIXED;
    unsigned size = is_array ? element_size(field, long_size) : result.size;
    /* libtraceevent also takes arrays of u8 for strings, but they are addresses and packets. */
    bool is_char = strstr(field->type, "char") && !strstr(field->type, "unsigned") &&
                   !(field->flags & TEP_FIELD_IS_POINTER);
    if (is_array && is_char) {
        result.type = FIELD_TEXT;
    } else if (is_integer_size(size) && (!is_array || size > 1)) {
        result.type = number_type(field, size, long_size);
        result.element_size = is_array ? size : 0;
    }
    return result;
}

static int length_of(regmatch_t group)
{
    return group.rm_eo - group.rm_so;
}

/* A format with just this field, or NULL. A length that is no plain number is dropped. */
static char *isolate(const regex_t *shape, const char *line)
{
    regmatch_t groups[GROUP_COUNT];
    if (regexec(shape, line, GROUP_COUNT, groups, 0))
        return NULL;
    int size = length_of(groups[BRACKETS_GROUP]);
    bool is_dynamic = span_starts_with(span_of(line), "field:__data_loc ") ||
                      span_starts_with(span_of(line), "field:__rel_loc ");
    if (is_dynamic ? size : length_of(groups[DYNAMIC_GROUP]))
        return NULL;
    const char *brackets = size ? line + groups[BRACKETS_GROUP].rm_so : "";
    if (size && (size > 7 || strspn(brackets + 1, "0123456789") + 2 != (size_t)size)) {
        brackets = "[]";
        size = 2;
    }
    return xasprintf("name: event\nID: 1\nformat:\n\tfield:%.*s%.*s;%s\n\n\nprint fmt: \"\"\n",
                     length_of(groups[DECLARATION_GROUP]), line + groups[DECLARATION_GROUP].rm_so,
                     size, brackets, line + groups[NUMBERS_GROUP].rm_so);
}

/* Kernels built with clang leave their __user annotations in, as attributes. */
static void blank_attributes(char *line)
{
    const char *keyword = "__attribute__";
    for (char *at; (at = strstr(line, keyword));) {
        memset(at, ' ', strlen(keyword));
        at += strlen(keyword);
        for (int depth = 0; *at == '(' || (*at && depth); *at++ = ' ')
            depth += (*at == '(') - (*at == ')');
    }
}

static bool parse_field(struct tracepoint_field *field, const regex_t *shape, struct span line,
                        unsigned long_size)
{
    if (line.size > MAX_LINE)
        return false;
    AUTO_FREE char *terminated = xspandup(line);
    blank_attributes(terminated);
    AUTO_FREE char *text = isolate(shape, terminated);
    if (!text)
        return false;
    struct tep_handle *parser = tep_alloc();
    if (!parser)
        out_of_memory();
    tep_set_long_size(parser, (int)long_size);
    struct tep_event *event = NULL;
    bool parsed = !tep_parse_format(parser, &event, text, strlen(text), "system") && event &&
                  event->format.common_fields;
    if (parsed)
        *field = convert(event->format.common_fields, long_size);
    tep_free(parser);
    return parsed;
}

static bool has_field(const struct tracepoint_format *format, const char *name)
{
    vec_each (field, &format->fields)
        if (!strcmp(field->name, name))
            return true;
    return false;
}

/* Some tracepoints use a name twice, which a JSON object cannot. */
static void add_field(struct tracepoint_format *format, struct tracepoint_field field)
{
    if (has_field(format, field.name)) {
        AUTO_FREE char *taken = field.name;
        field.name = xasprintf("%s#%zu", taken, format->fields.count);
    }
    vec_push(&format->fields, field);
}

void format_parse(struct tracepoint_format *format, const struct format_file *file,
                  bool show_common_fields)
{
    *format = (struct tracepoint_format){.big_endian = file->big_endian, file->long_size};
    regex_t shape;
    if (regcomp(&shape, FIELD_LINE, REG_EXTENDED))
        out_of_memory();
    tep_set_loglevel(TEP_LOG_NONE);
    struct span rest = file->text;
    for (struct span line; (line = span_next_word(&rest, "\n")).size;) {
        line = span_trim(line);
        if (span_starts_with(line, PRINT_KEYWORD)) {
            /* It runs to the end, since a kernel leaves the line breaks in its strings. */
            const u8 *start = line.data + strlen(PRINT_KEYWORD);
            struct span text = {start, (size_t)(file->text.data + file->text.size - start)};
            format->print = show_common_fields ? NULL : print_format_parse(format, text);
            break;
        }
        if (!span_starts_with(line, "field"))
            continue;
        struct tracepoint_field field;
        if (format->fields.count + format->unreadable_fields >= MAX_FIELDS ||
            !parse_field(&field, &shape, line, file->long_size)) {
            format->unreadable_fields++;
            continue;
        }
        field.shown = show_common_fields || !span_starts_with(span_of(field.name), "common_");
        add_field(format, field);
    }
    regfree(&shape);
}

void format_free(struct tracepoint_format *format)
{
    vec_each (field, &format->fields)
        free(field->name);
    vec_free(&format->fields);
    print_format_free(format->print);
}

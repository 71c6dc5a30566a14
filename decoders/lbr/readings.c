#include "decoders/lbr/readings.h"

#include <strings.h>

#include "base/hashmap.h"
#include "base/text.h"
#include "decoders/lbr/console.h"
#include "decoders/lbr/layout.h"

#define SEPARATORS " \t=:,;|\"'[]\xc2\xa0"

enum {
    MAX_QUOTED = 60, /* bytes of a bad line */
    MAX_PREFIXES = 8,
};

static const struct note_kind unreadable = {
    "lbr_unreadable_lines", SEVERITY_DAMAGE,
    "lines left out that are not an MSR and its value, both in hex", "a comment starts with #"};

static const struct note_kind faulted = {"lbr_failed_reads", SEVERITY_WARNING,
                                         "reads of an MSR that failed, left out"};
static const struct note_kind written = {"lbr_writes", SEVERITY_INFO, "writes to an MSR, left out"};

struct tagged_reading {
    i32 cpu;
    struct reading reading;
};

struct parser {
    struct readings *readings;
    struct hashmap latest; /* by MSR, one more than the index of its last reading */
    size_t start;          /* of the snapshot in hand */
    i32 cpu;
    bool after_blank;
    struct notes *notes;
    /* Lines that each name their CPU may be interleaved, so they wait to be sorted. */
    VEC(struct tagged_reading) tagged;
};

/* Where a line comes from. */
struct origin {
    size_t line;
    i32 cpu; /* -1 unless the line itself says */
};

static bool is_word(struct span word, const char *lower_case)
{
    return word.size == strlen(lower_case) &&
           !strncasecmp((const char *)word.data, lower_case, word.size);
}

static struct span without_comment(struct span line)
{
    for (size_t i = 0; i < line.size; i++) {
        struct span rest = {line.data + i, line.size - i};
        if (line.data[i] == '#' || line.data[i] == '(' || span_starts_with(rest, "//"))
            return (struct span){line.data, i};
    }
    return span_starts_with(line, ";") ? (struct span){line.data, 0} : line;
}

/* Also as manuals and debuggers write it: 680H, ffffffff`81000000, 0000_0680. */
static bool parse_hex(struct span word, u64 *value)
{
    u8 digits[40];
    size_t count = 0;
    if (word.size > sizeof digits)
        return false;
    for (size_t i = 0; i < word.size; i++)
        if (word.data[i] != '`' && word.data[i] != '_')
            digits[count++] = word.data[i];
    if (count && (digits[count - 1] | 0x20) == 'h')
        count--;
    return parse_u64((struct span){digits, count}, 16, value);
}

static void end_snapshot(struct parser *parser, size_t end)
{
    if (end > parser->start)
        vec_push(&parser->readings->snapshots,
                 (struct snapshot){parser->start, end - parser->start, parser->cpu});
    parser->start = end;
}

/*
 * A register has come again, so a new snapshot has begun: here, or at the last blank line if the
 * two list different slots. Blank lines alone say nothing, since they also set off FROM from TO.
 */
static size_t find_border(const struct parser *parser, size_t earlier)
{
    const struct reading *all = parser->readings->all.items;
    size_t end = parser->readings->all.count;
    bool has_source = false;
    for (size_t i = end - 1; i > earlier && !parser->after_blank; i--) {
        has_source |= is_usual_from_register(all[i].msr);
        if (all[i].after_blank)
            return has_source ? i : end;
    }
    return end;
}

static void add_reading(struct parser *parser, u32 msr, u64 value, size_t line)
{
    u64 *latest = hashmap_put(&parser->latest, &(u64){msr});
    if (*latest > parser->start)
        end_snapshot(parser, find_border(parser, *latest - 1));
    vec_push(&parser->readings->all, (struct reading){msr, parser->after_blank, value, line});
    *latest = parser->readings->all.count;
    parser->after_blank = false;
}

/* "cpu 3", "CPU3:" */
static bool parse_cpu_heading(struct span first, struct span second, u64 *cpu)
{
    if (first.size < 3 || !is_word((struct span){first.data, 3}, "cpu"))
        return false;
    struct span attached = {first.data + 3, first.size - 3};
    return !(attached.size && second.size) &&
           parse_u64(attached.size ? attached : second, 10, cpu) && *cpu <= INT32_MAX;
}

static bool parse_half(struct span word, u64 *half)
{
    return parse_hex(word, half) && *half <= UINT32_MAX;
}

static bool has_eight_digits(struct span word)
{
    return word.size == (word.size > 2 && (word.data[1] | 0x20) == 'x' ? 10 : 8);
}

static bool names_high_half(struct span word)
{
    return is_word(word, "hi") || is_word(word, "high") || is_word(word, "edx");
}

static bool names_low_half(struct span word)
{
    return is_word(word, "lo") || is_word(word, "low") || is_word(word, "eax");
}

/* One number, or two halves. Those without names must be written in full, the high one first. */
static bool parse_value(struct span rest, u64 *value)
{
    struct span words[5];
    size_t count = 0;
    while (count < ARRAY_SIZE(words) && (words[count] = span_next_word(&rest, SEPARATORS)).size)
        count += count || !is_word(words[0], "value");
    if (count == 1)
        return parse_hex(words[0], value);
    size_t high_at, low_at;
    if (count == 2 && has_eight_digits(words[0]) && has_eight_digits(words[1]))
        high_at = 0, low_at = 1;
    else if (count == 4 && names_high_half(words[0]) && names_low_half(words[2]))
        high_at = 1, low_at = 3;
    else if (count == 4 && names_low_half(words[0]) && names_high_half(words[2]))
        high_at = 3, low_at = 1;
    else
        return false;
    u64 high, low;
    if (!parse_half(words[high_at], &high) || !parse_half(words[low_at], &low))
        return false;
    *value = high << 32 | low;
    return true;
}

static bool parse_heading(struct parser *parser, struct span first, struct span rest)
{
    struct span second = span_next_word(&rest, SEPARATORS);
    u64 cpu;
    if (span_next_word(&rest, SEPARATORS).size || !parse_cpu_heading(first, second, &cpu))
        return false;
    end_snapshot(parser, parser->readings->all.count);
    parser->cpu = (i32)cpu;
    return true;
}

static bool parse_words(struct parser *parser, struct span rest, struct origin origin)
{
    struct span first = span_next_word(&rest, SEPARATORS);
    if (!first.size) {
        parser->after_blank = true;
        return true;
    }
    bool labelled = is_word(first, "msr") || is_word(first, "rdmsr");
    if (labelled)
        first = span_next_word(&rest, SEPARATORS);
    if (parse_heading(parser, first, rest))
        return true;
    u64 number, value;
    if (!parse_half(first, &number) || !parse_value(rest, &value))
        return labelled && is_word(first, "value") && !span_next_word(&rest, SEPARATORS).size;
    if (origin.cpu < 0)
        add_reading(parser, (u32)number, value, origin.line);
    else
        vec_push(&parser->tagged,
                 (struct tagged_reading){origin.cpu, {(u32)number, false, value, origin.line}});
    return true;
}

static bool has_digit(struct span text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] >= '0' && text.data[i] <= '9')
            return true;
    return false;
}

/* A parenthesis is a console's prefix if it is one word and text follows, or if numbers do. */
static bool is_comment(struct span line)
{
    if (!span_starts_with(line, "("))
        return line.size && !without_comment(line).size;
    const u8 *end = memchr(line.data, ')', line.size);
    if (!end)
        return true;
    size_t size = (size_t)(end + 1 - line.data);
    struct span rest = {end + 1, line.size - size};
    return !rest.size || (memchr(line.data, ' ', size) && !has_digit(rest));
}

static bool parse_bare_line(struct parser *parser, struct span whole, struct origin origin)
{
    if (is_comment(whole))
        return true;
    if (span_starts_with(whole, "---") || span_starts_with(whole, "===") ||
        span_starts_with(whole, "***")) {
        end_snapshot(parser, parser->readings->all.count);
        find_cpu(whole, &parser->cpu);
        return true;
    }
    if (span_starts_with(whole, "("))
        return false;
    struct span text = span_trim(without_comment(whole));
    if (!span_starts_with(text, "nr="))
        return parse_words(parser, text, origin);
    if (!parser->readings->layout)
        parser->readings->layout = xspandup(text);
    return span_equals(text, parser->readings->layout);
}

static bool parse_line(struct parser *parser, struct span text, size_t line)
{
    struct origin origin = {line, -1};
    text = span_trim(text);
    enum traced_access access = parse_traced_access(&text, &origin.cpu);
    if (access == TRACED_FAULT || access == TRACED_WRITE) {
        note(parser->notes, access == TRACED_FAULT ? &faulted : &written, 1, NO_OFFSET);
        return true;
    }
    for (int i = 0; i < MAX_PREFIXES; i++) {
        if (parse_bare_line(parser, span_trim(text), origin))
            return true;
        if (!strip_console_prefix(&text, &origin.cpu))
            break;
    }
    return false;
}

static int compare_tagged(const void *left, const void *right)
{
    const struct tagged_reading *a = left, *b = right;
    return a->cpu != b->cpu ? COMPARE(a->cpu, b->cpu) : COMPARE(a->reading.line, b->reading.line);
}

static int compare_first_lines(const void *left, const void *right, void *readings)
{
    const struct snapshot *a = left, *b = right;
    const struct reading *all = readings;
    return COMPARE(all[a->first].line, all[b->first].line);
}

static void add_tagged(struct parser *parser)
{
    struct readings *readings = parser->readings;
    vec_sort(&parser->tagged, compare_tagged);
    parser->after_blank = false;
    vec_each (each, &parser->tagged) {
        if (each->cpu != parser->cpu)
            end_snapshot(parser, readings->all.count);
        parser->cpu = each->cpu;
        add_reading(parser, each->reading.msr, each->reading.value, each->reading.line);
    }
    end_snapshot(parser, readings->all.count);
    if (parser->tagged.count)
        qsort_r(readings->snapshots.items, readings->snapshots.count, sizeof(struct snapshot),
                compare_first_lines, readings->all.items);
    vec_free(&parser->tagged);
}

void readings_parse(struct readings *readings, struct span bytes, struct notes *notes)
{
    *readings = (struct readings){0};
    struct parser parser = {readings, .cpu = -1, .notes = notes};
    hashmap_init(&parser.latest, 1, 1);
    struct text text;
    text_open(&text, bytes);
    for (struct span line; text_next_line(&text, &line);) {
        if (parse_line(&parser, line, text.line))
            continue;
        if (readings->unreadable_lines++)
            note(notes, &unreadable, 1, NO_OFFSET);
        else
            note_detail(notes, &unreadable, 1, NO_OFFSET, "first on line %zu: %.*s", text.line,
                        (int)MIN(line.size, (size_t)MAX_QUOTED), line.data);
    }
    end_snapshot(&parser, readings->all.count);
    add_tagged(&parser);
    text_close(&text);
    hashmap_free(&parser.latest);
}

void readings_free(struct readings *readings)
{
    vec_free(&readings->all);
    vec_free(&readings->snapshots);
    free(readings->layout);
}

bool readings_find(const struct readings *readings, u32 msr, u64 *value)
{
    vec_each (reading, &readings->all) {
        if (reading->msr == msr) {
            *value = reading->value;
            return true;
        }
    }
    return false;
}

#include "decoders/lbr/readings.h"

#include <strings.h>

#include "base/hashmap.h"
#include "base/text.h"
#include "decoders/lbr/layout.h"

#define SEPARATORS " \t=:,;|\"'[]\xc2\xa0"

enum {
    MAX_QUOTED = 60 /* bytes of a bad line */
};

static const struct note_kind unreadable = {
    "lbr_unreadable_lines", SEVERITY_DAMAGE,
    "lines left out that are not an MSR and its value, both in hex", "a comment starts with #"};

struct parser {
    struct readings *readings;
    struct hashmap latest; /* by MSR, one more than the index of its last reading */
    size_t start;          /* of the snapshot in hand */
    i32 cpu;
    bool after_blank;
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

static bool parse_words(struct parser *parser, struct span rest, size_t line)
{
    struct span first = span_next_word(&rest, SEPARATORS);
    if (!first.size) {
        parser->after_blank = true;
        return true;
    }
    bool labelled = is_word(first, "msr") || is_word(first, "rdmsr");
    if (labelled)
        first = span_next_word(&rest, SEPARATORS);
    struct span second = span_next_word(&rest, SEPARATORS);
    u64 number, value;
    if (span_next_word(&rest, SEPARATORS).size)
        return false;
    if (parse_cpu_heading(first, second, &number)) {
        end_snapshot(parser, parser->readings->all.count);
        parser->cpu = (i32)number;
        return true;
    }
    if (!parse_hex(first, &number) || number > UINT32_MAX || !parse_hex(second, &value))
        return labelled && is_word(first, "value") && !second.size;
    add_reading(parser, (u32)number, value, line);
    return true;
}

static bool parse_line(struct parser *parser, struct span whole, size_t line)
{
    struct span text = span_trim(without_comment(span_trim(whole)));
    if (!text.size && span_trim(whole).size)
        return true;
    if (span_starts_with(text, "---") || span_starts_with(text, "===")) {
        end_snapshot(parser, parser->readings->all.count);
        return true;
    }
    if (!span_starts_with(text, "nr="))
        return parse_words(parser, text, line);
    if (!parser->readings->layout)
        parser->readings->layout = xspandup(text);
    return span_equals(text, parser->readings->layout);
}

void readings_parse(struct readings *readings, struct span bytes, struct notes *notes)
{
    *readings = (struct readings){0};
    struct parser parser = {readings, .cpu = -1};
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

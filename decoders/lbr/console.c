#include "decoders/lbr/console.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"

static struct span after(struct span text, size_t count)
{
    return (struct span){text.data + count, text.size - count};
}

/* Where the first `word` ends, or 0. */
static size_t end_of(struct span text, const char *word)
{
    const u8 *found = text.size ? memmem(text.data, text.size, word, strlen(word)) : NULL;
    return found ? (size_t)(found - text.data) + strlen(word) : 0;
}

static bool parse_cpu(struct span digits, i32 *cpu)
{
    u64 number;
    if (!parse_u64(digits, 10, &number) || number > INT32_MAX)
        return false;
    *cpu = (i32)number;
    return true;
}

bool find_cpu(struct span text, i32 *cpu)
{
    static const char separators[] = " \t-=*#:,()[]";
    for (struct span word; (word = span_next_word(&text, separators)).size;) {
        if (word.size < 3 || strncasecmp((const char *)word.data, "cpu", 3) != 0)
            continue;
        struct span rest = text;
        if (parse_cpu(word.size > 3 ? after(word, 3) : span_next_word(&rest, separators), cpu))
            return true;
    }
    return false;
}

/* "680:" and "[680]" are registers, and no prefixes. */
static bool is_number(struct span text)
{
    return parse_u64(span_trim(text), 16, &(u64){0});
}

static size_t bracketed_size(struct span line)
{
    if (span_starts_with(line, "("))
        return end_of(line, ")");
    if (span_starts_with(line, "<"))
        return end_of(line, ">");
    size_t size = span_starts_with(line, "[") ? end_of(line, "]") : 0;
    return size && !is_number((struct span){line.data + 1, size - 2}) ? size : 0;
}

/* dmesg marks what an interrupt printed with its CPU, as "[    C3]", which is also a hex number. */
static size_t caller_size(struct span line, i32 *cpu)
{
    size_t size = span_starts_with(line, "[ ") ? end_of(line, "]") : 0;
    struct span caller = size ? span_trim((struct span){line.data + 1, size - 2}) : span_of("");
    return span_starts_with(caller, "C") && parse_cpu(after(caller, 1), cpu) ? size : 0;
}

static size_t label_size(struct span line)
{
    size_t size = end_of(line, ": ");
    if (!size || !isalpha(line.data[0]))
        return 0;
    struct span label = {line.data, size - 2};
    bool is_one_word = !end_of(label, " ") && !end_of(label, "[") && !is_number(label);
    bool is_cpu = label.size <= strlen("cpu 12345") && find_cpu(label, &(i32){0});
    return is_one_word || is_cpu ? size : 0;
}

bool strip_console_prefix(struct span *line, i32 *cpu)
{
    size_t size = caller_size(*line, cpu);
    size = size ? size : bracketed_size(*line);
    size = size ? size : label_size(*line);
    size = size ? size : end_of(*line, " kernel: ");
    find_cpu((struct span){line->data, size}, cpu);
    *line = span_trim(after(*line, size));
    return size;
}

/* The last "[003]", since a task's name may look like one. */
static void find_traced_cpu(struct span head, i32 *cpu)
{
    for (struct span word; (word = span_next_word(&head, " \t")).size;)
        if (word.size > 2 && word.data[0] == '[' && word.data[word.size - 1] == ']')
            parse_cpu((struct span){word.data + 1, word.size - 2}, cpu);
}

enum traced_access parse_traced_access(struct span *line, i32 *cpu)
{
    if (span_starts_with(*line, "#") || !end_of(*line, "_msr:"))
        return NOT_TRACED;
    size_t size = end_of(*line, "read_msr:");
    if (!size)
        return end_of(*line, "write_msr:") ? TRACED_WRITE : NOT_TRACED;
    find_traced_cpu((struct span){line->data, size}, cpu);
    *line = after(*line, size);
    return end_of(*line, "#GP") ? TRACED_FAULT : TRACED_READ;
}

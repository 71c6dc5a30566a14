#include "decoders/tracepoint/tracing_data.h"

#include "base/cursor.h"
#include "base/text.h"

enum {
    MAX_NAME = 512
};

static struct span read_string(struct cursor *cursor)
{
    struct span rest = {cursor->at, MIN(cursor->left, (size_t)MAX_NAME)};
    struct span text = cursor_bytes(cursor, span_to_nul(rest).size);
    cursor_skip(cursor, 1);
    return text;
}

static struct span read_sized(struct cursor *cursor)
{
    return cursor_bytes(cursor, cursor_u64(cursor));
}

static bool read_header(struct cursor *cursor, struct format_file *file)
{
    const char *magic = "\x17\x08\x44tracing";
    if (!span_equals(cursor_bytes(cursor, strlen(magic)), magic))
        return false;
    read_string(cursor); /* the version */
    cursor->big_endian = file->big_endian = cursor_u8(cursor);
    file->long_size = cursor_u8(cursor) == 4 ? 4 : 8;
    cursor_u32(cursor); /* the page size */
    const char *const ring_buffer_formats[] = {"header_page", "header_event"};
    for (size_t i = 0; i < ARRAY_SIZE(ring_buffer_formats); i++) {
        if (!span_equals(read_string(cursor), ring_buffer_formats[i]))
            return false;
        read_sized(cursor);
    }
    return !cursor->overrun;
}

/* A format begins "name: NAME\nID: NUMBER\n". */
static bool read_name_and_id(struct format_file *file)
{
    struct span head = {file->text.data, MIN(file->text.size, (size_t)MAX_NAME)};
    if (!span_equals(span_next_word(&head, " "), "name:"))
        return false;
    file->name = span_trim(span_next_word(&head, "\n"));
    return span_equals(span_next_word(&head, " \n"), "ID:") &&
           parse_u64(span_next_word(&head, " \n"), 10, &file->id);
}

static void list_system(struct format_files *files, struct cursor *cursor, struct format_file file)
{
    for (u32 left = cursor_u32(cursor); left && !cursor->overrun; left--) {
        file.text = read_sized(cursor);
        if (read_name_and_id(&file))
            vec_push(&files->list, file);
    }
}

/* A line is `0xADDRESS : "TEXT"`. */
static void list_strings(struct kernel_strings *strings, struct span text)
{
    for (struct span line; (line = span_next_word(&text, "\n")).size;) {
        u64 address;
        if (!parse_u64(span_next_word(&line, " "), 16, &address))
            continue;
        const u8 *quote = memchr(line.data, '"', line.size), *last = line.data + line.size - 1;
        if (quote && quote < last)
            *map_put(&strings->by_address, address) =
                (struct span){quote + 1, (size_t)(last - quote - 1)};
    }
}

struct format_files list_format_files(struct span tracing_data)
{
    struct cursor cursor = cursor_over(tracing_data, false);
    struct format_file file = {.system = span_of("ftrace")};
    if (!read_header(&cursor, &file))
        return (struct format_files){.is_damaged = tracing_data.size};
    struct format_files files = {0};
    list_system(&files, &cursor, file);
    for (u32 left = cursor_u32(&cursor); left && !cursor.overrun; left--) {
        file.system = read_string(&cursor);
        list_system(&files, &cursor, file);
    }
    files.is_damaged = cursor.overrun;
    cursor_skip(&cursor, cursor_u32(&cursor)); /* kallsyms */
    list_strings(&files.strings, cursor_bytes(&cursor, cursor_u32(&cursor)));
    return files;
}

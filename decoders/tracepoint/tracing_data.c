#include "decoders/tracepoint/tracing_data.h"

#include "base/cursor.h"
#include "base/text.h"

/* An id has 16 bits. With these, searching once for each event stays cheap. */
enum {
    MAX_ENTRIES = 1 << 16,
    MAX_NAME = 512,
};

struct search {
    struct cursor cursor;
    u64 id;
    size_t entries;
    struct format_file *file;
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
static bool has_id(struct format_file *file, u64 wanted)
{
    struct span head = {file->text.data, MIN(file->text.size, (size_t)MAX_NAME)};
    u64 id;
    if (!span_equals(span_next_word(&head, " "), "name:"))
        return false;
    file->name = span_trim(span_next_word(&head, "\n"));
    return span_equals(span_next_word(&head, " \n"), "ID:") &&
           parse_u64(span_next_word(&head, " \n"), 10, &id) && id == wanted;
}

static bool may_go_on(struct search *search)
{
    search->cursor.overrun |= ++search->entries > MAX_ENTRIES;
    return !search->cursor.overrun;
}

static bool search_system(struct search *search, struct span system)
{
    search->file->system = system;
    for (u32 left = cursor_u32(&search->cursor); left && may_go_on(search); left--) {
        search->file->text = read_sized(&search->cursor);
        if (has_id(search->file, search->id))
            return true;
    }
    return false;
}

enum format_search find_format_file(struct span tracing_data, u64 id, struct format_file *file)
{
    struct search search = {cursor_over(tracing_data, false), id, .file = file};
    if (!tracing_data.size)
        return FORMAT_ABSENT;
    if (!read_header(&search.cursor, file))
        return FORMAT_DATA_DAMAGED;
    if (search_system(&search, span_of("ftrace")))
        return FORMAT_FOUND;
    for (u32 left = cursor_u32(&search.cursor); left && may_go_on(&search); left--)
        if (search_system(&search, read_string(&search.cursor)))
            return FORMAT_FOUND;
    return search.cursor.overrun ? FORMAT_DATA_DAMAGED : FORMAT_ABSENT;
}

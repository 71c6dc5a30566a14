#include "model/jitdump.h"

enum {
    HEADER_SIZE = 40,
    PREFIX_SIZE = 16,
    FLAG_CYCLES = 1,
    /* V8 adds the offset at which perf inject once put the code in its ELF files. */
    V8_LINE_SHIFT = 0x40,
};

#define V8_PADDING 0xdeadbeef

bool is_jitdump_path(const char *path)
{
    const char *name = path_basename(path);
    if (strncmp(name, "jit-", 4) != 0)
        return false;
    size_t digits = strspn(name + 4, "0123456789");
    return digits && !strcmp(name + 4 + digits, ".dump");
}

bool jitdump_open(struct jitdump *dump, struct span bytes)
{
    bool big_endian = span_starts_with(bytes, "JiTD");
    if (!big_endian && !span_starts_with(bytes, "DTiJ"))
        return false;
    struct cursor cursor = cursor_over(bytes, big_endian);
    cursor_skip(&cursor, 8); /* magic, version */
    u32 size = cursor_u32(&cursor);
    u16 machine = (u16)cursor_u32(&cursor);
    u64 line_shift = cursor_u32(&cursor) == V8_PADDING ? V8_LINE_SHIFT : 0;
    cursor_skip(&cursor, 12); /* pid, time */
    bool counts_cycles = cursor_u64(&cursor) & FLAG_CYCLES;
    cursor_skip(&cursor, (u64)size - HEADER_SIZE);
    *dump = (struct jitdump){bytes, cursor, counts_cycles, line_shift, machine};
    return !cursor.overrun;
}

static struct span read_name(struct cursor *cursor)
{
    struct span text = span_to_nul((struct span){cursor->at, cursor->left});
    cursor_skip(cursor, text.size + 1);
    return text;
}

static void read_body(const struct jitdump *dump, struct cursor *body, struct jit_record *record)
{
    if (record->type == JIT_LINES) {
        record->address = cursor_u64(body);
        cursor_skip(body, 8); /* their number, which the size also tells */
        record->lines = cursor_rest(body);
        return;
    }
    cursor_skip(body, record->type == JIT_MOVE ? 24 : 16); /* pid, tid, vma; the old address */
    record->address = cursor_u64(body);
    record->size = cursor_u64(body);
    record->index = cursor_u64(body);
    if (record->type == JIT_MOVE)
        return;
    record->name = (const char *)read_name(body).data;
    /* The code comes last, as perf inject takes it, whatever padding follows the name. */
    if (cursor_has(body, record->size))
        record->offset = (u64)(body->at - dump->bytes.data) + body->left - record->size;
}

bool jitdump_next(struct jitdump *dump, struct jit_record *record)
{
    struct cursor *records = &dump->records;
    while (records->left && !dump->damage_offset) {
        u64 offset = dump->bytes.size - records->left;
        u32 type = cursor_u32(records), size = cursor_u32(records);
        u64 time = cursor_u64(records);
        struct cursor body =
            cursor_over(cursor_bytes(records, (u64)size - PREFIX_SIZE), records->big_endian);
        if (type <= JIT_LINES && !records->overrun) {
            *record = (struct jit_record){(enum jit_record_type)type, time};
            read_body(dump, &body, record);
        }
        if (records->overrun || body.overrun)
            dump->damage_offset = offset;
        else if (type <= JIT_LINES)
            return true;
    }
    return false;
}

bool jitdump_next_line(const struct jitdump *dump, struct span *lines, struct jit_line *line)
{
    struct cursor cursor = cursor_over(*lines, dump->records.big_endian);
    line->address = cursor_u64(&cursor) - dump->line_shift;
    line->number = cursor_u32(&cursor);
    cursor_skip(&cursor, 4); /* the column */
    struct span file = read_name(&cursor);
    if (!span_equals(file, "\xff"))
        line->file = file;
    *lines = cursor_rest(&cursor);
    return !cursor.overrun;
}

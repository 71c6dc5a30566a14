#include "symbols/go_table.h"

#include "symbols/leb128.h"

#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

enum {
    LONGEST_PADDING = 32 /* after the last function */
};

struct go_table {
    bool big_endian;
    u8 instruction_size;
    u8 entry_size; /* of the two fields that the index has for each function */
    u64 count;
    u64 text; /* what functions' addresses count from */
    struct span names, unit_files, paths, values, functions;
};

struct go_function {
    u64 start, end;
    u32 name, files, lines, unit;
};

static u64 read_word(struct cursor *cursor, unsigned size)
{
    return size == 8 ? cursor_u64(cursor) : cursor_u32(cursor);
}

static struct span from_offset(struct span bytes, u64 offset)
{
    offset = MIN(offset, bytes.size);
    return (struct span){bytes.data + offset, bytes.size - offset};
}

/* So that any offset in it starts a string that ends in it. */
static struct span whole_strings(struct span bytes)
{
    while (bytes.size && bytes.data[bytes.size - 1])
        bytes.size--;
    return bytes;
}

static const char *string_at(struct span strings, u64 offset)
{
    return offset < strings.size ? (const char *)strings.data + offset : NULL;
}

static struct cursor cursor_at(const struct go_table *table, struct span bytes, u64 offset)
{
    return cursor_over(from_offset(bytes, offset), table->big_endian);
}

static u64 start_of(const struct go_table *table, u64 index)
{
    struct cursor entry = cursor_at(table, table->functions, 2 * index * table->entry_size);
    return table->text + read_word(&entry, table->entry_size);
}

/* An external linker puts C code before Go's, which would shift every name. */
static bool find_text(struct go_table *table, const struct elf_file *file)
{
    GElf_Shdr text;
    u64 size = start_of(table, table->count);
    if (!elf_file_section(file, ".text", &text) || text.sh_size > size + LONGEST_PADDING)
        return false;
    table->text = text.sh_addr;
    return true;
}

struct go_table *go_table_open(const struct elf_file *file)
{
    struct span bytes = elf_file_section_bytes(file, ".gopclntab");
    if (!bytes.size)
        bytes = elf_file_section_bytes(file, ".data.rel.ro.gopclntab");
    struct cursor header = cursor_over(bytes, file->big_endian);
    u32 magic = cursor_u32(&header);
    cursor_skip(&header, 2);
    struct go_table table = {file->big_endian, cursor_u8(&header)};
    u8 word = cursor_u8(&header);
    if ((magic != MAGIC_1_16 && magic != MAGIC_1_18 && magic != MAGIC_1_20) ||
        (word != 4 && word != 8))
        return NULL;
    table.entry_size = magic == MAGIC_1_16 ? word : 4;
    table.count = read_word(&header, word);
    cursor_skip(&header, word); /* the number of files */
    table.text = magic == MAGIC_1_16 ? 0 : read_word(&header, word);
    table.names = whole_strings(from_offset(bytes, read_word(&header, word)));
    table.unit_files = from_offset(bytes, read_word(&header, word));
    table.paths = whole_strings(from_offset(bytes, read_word(&header, word)));
    table.values = from_offset(bytes, read_word(&header, word));
    table.functions = from_offset(bytes, read_word(&header, word));
    if (header.overrun || table.count >= table.functions.size / 2 / table.entry_size)
        return NULL;
    /* Where the dynamic linker fills it in, the file has 0. */
    if (magic != MAGIC_1_16 && !table.text && !find_text(&table, file))
        return NULL;
    struct go_table *kept = NEW(struct go_table);
    *kept = table;
    return kept;
}

static bool read_function(const struct go_table *table, u64 index, struct go_function *function)
{
    struct cursor entry = cursor_at(table, table->functions, (2 * index + 1) * table->entry_size);
    struct cursor body = cursor_at(table, table->functions, read_word(&entry, table->entry_size));
    *function = (struct go_function){start_of(table, index), start_of(table, index + 1)};
    cursor_skip(&body, table->entry_size);
    function->name = cursor_u32(&body);
    cursor_skip(&body, 12); /* arguments, deferred return, stack sizes */
    function->files = cursor_u32(&body);
    function->lines = cursor_u32(&body);
    cursor_skip(&body, 4);
    function->unit = cursor_u32(&body);
    return !body.overrun && function->start < function->end;
}

void go_list_symbols(const struct image *image, struct symtab *table)
{
    for (u64 i = 0; i < image->go->count; i++) {
        struct go_function function;
        u64 start;
        if (!read_function(image->go, i, &function) || !image_offset(image, function.start, &start))
            continue;
        const char *name = string_at(image->go->names, function.name);
        if (name && *name)
            symtab_add(table, (struct listed_symbol){start, function.end - function.start, name,
                                                     BINDING_GLOBAL});
    }
}

/* A table has pairs: a change of the value, and for how many instructions it holds. -1 if none. */
static i32 value_at(const struct go_table *table, u32 offset, u64 distance)
{
    struct cursor cursor = cursor_at(table, table->values, offset);
    u32 value = UINT32_MAX;
    for (u64 end = 0; offset;) {
        u32 change = (u32)read_leb128(&cursor, false);
        if (!change && end)
            break;
        value += -(change & 1) ^ change >> 1;
        end += read_leb128(&cursor, false) * table->instruction_size;
        if (cursor.overrun)
            break;
        if (distance < end)
            return (i32)value;
    }
    return -1;
}

struct source_line go_line(const struct go_table *table, u64 address)
{
    u64 low = 0, high = table->count;
    while (high - low > 1) {
        u64 middle = low + (high - low) / 2;
        *(start_of(table, middle) <= address ? &low : &high) = middle;
    }
    struct go_function function;
    if (!read_function(table, low, &function) || address < function.start ||
        address >= function.end)
        return (struct source_line){0};
    i32 file = value_at(table, function.files, address - function.start);
    i32 number = value_at(table, function.lines, address - function.start);
    struct cursor slot = cursor_at(table, table->unit_files, 4 * ((u64)function.unit + (u32)file));
    const char *path = string_at(table->paths, cursor_u32(&slot));
    if (file < 0 || number <= 0 || slot.overrun || !path)
        return (struct source_line){0};
    return (struct source_line){path, (unsigned)number};
}

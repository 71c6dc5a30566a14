/* The functions that had samples, which simpleperf lists for each file in a feature section. */
#include "decoders/perf/perf.h"

enum file_type {
    FILE_KERNEL,
    FILE_KERNEL_MODULE,
    FILE_ELF,
};

/* The numbers of the fields in the second form, which is a protocol buffer. */
enum {
    FILE_PATH = 1,
    FILE_TYPE = 2,
    FILE_LOWEST_ADDRESS = 3,
    FILE_SYMBOL = 4,
    FILE_ELF_DETAILS = 6,
    FILE_MODULE_DETAILS = 7,
    SYMBOL_ADDRESS = 1,
    SYMBOL_SIZE = 2,
    SYMBOL_NAME = 3,
    DETAILS_OFFSET = 1,
};

enum wire_type {
    WIRE_VARINT,
    WIRE_64,
    WIRE_BYTES,
    WIRE_32 = 5,
};

struct wire_field {
    u64 number, value;
    struct span bytes;
};

static u64 read_varint(struct cursor *cursor)
{
    u64 value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        u8 byte = cursor_u8(cursor);
        value |= (u64)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

static bool next_field(struct cursor *cursor, struct wire_field *field)
{
    if (!cursor->left)
        return false;
    u64 tag = read_varint(cursor), type = tag & 7;
    *field = (struct wire_field){tag >> 3, .bytes = {cursor->at}};
    if (type == WIRE_VARINT)
        field->value = read_varint(cursor);
    else if (type == WIRE_BYTES)
        field->bytes = cursor_bytes(cursor, read_varint(cursor));
    else
        cursor_skip(cursor, type == WIRE_64 ? 8 : type == WIRE_32 ? 4 : UINT64_MAX);
    return !cursor->overrun;
}

static struct wire_field field_of(struct span message, u64 number)
{
    struct cursor cursor = cursor_over(message, false);
    for (struct wire_field field; next_field(&cursor, &field);)
        if (field.number == number)
            return field;
    return (struct wire_field){.bytes = {message.data}};
}

static void add_symbol(struct perf_data *perf, struct stored_file *file, u64 address, u64 size,
                       struct span name)
{
    if (name.size)
        vec_push(&file->symbols,
                 (struct stored_symbol){address, size,
                                        pool_intern(&perf->recording->catalog->strings, name)});
}

static void read_first_form(struct perf_data *perf, struct cursor *cursor, struct stored_file *file)
{
    file->path = perf_keep_path(perf, read_terminated(cursor));
    file->type = cursor_u32(cursor);
    file->lowest_address = cursor_u64(cursor);
    for (u32 left = cursor_u32(cursor); left && !cursor->overrun; left--) {
        u64 address = cursor_u64(cursor), size = cursor_u32(cursor);
        add_symbol(perf, file, address, size, read_terminated(cursor));
    }
    /* Early releases end here. */
    file->has_offset = cursor->left >= 8;
    if (file->has_offset)
        file->offset = cursor_u64(cursor);
}

static void read_second_form(struct perf_data *perf, struct cursor *cursor,
                             struct stored_file *file)
{
    for (struct wire_field field; next_field(cursor, &field);) {
        if (field.number == FILE_PATH) {
            file->path = perf_keep_path(perf, field.bytes);
        } else if (field.number == FILE_TYPE) {
            file->type = field.value;
        } else if (field.number == FILE_LOWEST_ADDRESS) {
            file->lowest_address = field.value;
        } else if (field.number == FILE_SYMBOL) {
            add_symbol(perf, file, field_of(field.bytes, SYMBOL_ADDRESS).value,
                       field_of(field.bytes, SYMBOL_SIZE).value,
                       field_of(field.bytes, SYMBOL_NAME).bytes);
        } else if (field.number == FILE_ELF_DETAILS || field.number == FILE_MODULE_DETAILS) {
            file->has_offset = true;
            file->offset = field_of(field.bytes, DETAILS_OFFSET).value;
        }
    }
}

void read_stored_symbols(struct perf_data *perf, struct cursor *cursor, bool is_second_form)
{
    while (cursor->left) {
        struct cursor entry = perf_cursor(perf, cursor_bytes(cursor, cursor_u32(cursor)));
        struct stored_file file = {0};
        (is_second_form ? read_second_form : read_first_form)(perf, &entry, &file);
        cursor->overrun |= entry.overrun;
        if (file.path && file.symbols.count && !entry.overrun) {
            struct stored_file *kept = map_put(&perf->stored_files, file.path);
            vec_free(&kept->symbols);
            *kept = file;
        } else {
            vec_free(&file.symbols);
        }
    }
}

/* What to add to the file's addresses, to get offsets in the module. */
static u64 stored_bias(const struct stored_file *file, const struct module *module,
                       const struct mapping_facts *facts)
{
    if (file->type == FILE_KERNEL_MODULE)
        return file->has_offset && file->lowest_address + file->offset
                   ? file->offset - file->lowest_address
                   : -module->address;
    if (file->type != FILE_ELF || facts->is_by_address)
        return 0;
    return (file->has_offset ? file->offset : facts->code_offset) - file->lowest_address;
}

void attach_stored_symbols(struct perf_data *perf, struct module *module,
                           const struct mapping_facts *facts)
{
    struct stored_file *file =
        map_get(&perf->stored_files, perf_keep_path(perf, span_of(module->path)));
    /* They were read from the file that had the path when the recording ended. */
    if (!file || module->is_replaced)
        return;
    if (!file->pooled) {
        struct span bytes = {(const u8 *)file->symbols.items,
                             file->symbols.count * sizeof *file->symbols.items};
        file->pooled = (const void *)pool_intern(&perf->recording->catalog->strings, bytes);
    }
    module->stored = (struct stored_symbols){file->pooled, file->symbols.count,
                                             stored_bias(file, module, facts)};
}

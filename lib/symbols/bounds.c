#include "symbols/bounds.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/map.h"
#include "symbols/leb128.h"
#include "symbols/search.h"

struct frames {
    const struct elf_file *file;
    struct span bytes;
    u64 address;
    bool is_64;
};

static u64 read_encoded(const struct frames *frames, struct cursor *cursor, u8 encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return frames->is_64 ? cursor_u64(cursor) : cursor_u32(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (u64)(i32)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    case DW_EH_PE_uleb128:
    case DW_EH_PE_sleb128:
        return read_leb128(cursor, (encoding & 0x0f) == DW_EH_PE_sleb128);
    default:
        cursor->overrun = true;
        return 0;
    }
}

/* How the entries that refer to this one give their addresses. Each letter has data of its own. */
static u8 address_encoding(const struct frames *frames, const Dwarf_CIE *common)
{
    struct span data = {common->augmentation_data, common->augmentation_data_size};
    struct cursor cursor = cursor_over(data, frames->file->big_endian);
    for (const char *letter = common->augmentation; *letter && !cursor.overrun; letter++) {
        u8 encoding = strchr("RLP", *letter) ? cursor_u8(&cursor) : 0;
        if (*letter == 'R')
            return encoding;
        if (*letter == 'P')
            read_encoded(frames, &cursor, encoding);
    }
    return cursor.overrun ? DW_EH_PE_omit : DW_EH_PE_absptr;
}

static bool read_extent(const struct frames *frames, const Dwarf_FDE *entry, u8 encoding,
                        u64 *address, u64 *size)
{
    struct span bytes = {entry->start, (size_t)(entry->end - entry->start)};
    struct cursor cursor = cursor_over(bytes, frames->file->big_endian);
    *address = read_encoded(frames, &cursor, encoding);
    *size = read_encoded(frames, &cursor, encoding);
    if ((encoding & 0xf0) == DW_EH_PE_pcrel)
        *address += frames->address + (u64)(bytes.data - frames->bytes.data);
    else if (encoding & 0xf0)
        return false;
    return !cursor.overrun && *size;
}

void bounds_add_image(struct bounds *bounds, const struct image *image, const struct symtab *named)
{
    const struct elf_file *file = image->file;
    GElf_Shdr header;
    Elf_Data *data = elf_rawdata(elf_file_section(file, ".eh_frame", &header), NULL);
    if (!data || !data->d_buf || file->type == ET_REL)
        return;
    const struct frames frames = {file,
                                  {data->d_buf, data->d_size},
                                  header.sh_addr,
                                  file->bytes.data[EI_CLASS] == ELFCLASS64};
    MAP(u64, u8) encodings = {0};
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off at = 0, next; !dwarf_next_cfi(file->bytes.data, data, true, at, &next, &entry);
         at = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            *map_put(&encodings, at) = address_encoding(&frames, &entry.cie);
            continue;
        }
        const u8 *encoding = map_get(&encodings, entry.fde.CIE_pointer);
        u64 address, size, start;
        if (encoding && read_extent(&frames, &entry.fde, *encoding, &address, &size) &&
            image_offset(image, address, &start) && !symtab_find(named, start))
            vec_push(&bounds->list, (struct symbol){start, size});
    }
    map_free(&encodings);
}

static int compare_starts(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->size, b->size);
}

void bounds_seal(struct bounds *bounds)
{
    vec_sort(&bounds->list, compare_starts);
}

const struct symbol *bounds_find(const struct bounds *bounds, u64 offset)
{
    const struct symbol *symbol = vec_floor(&bounds->list, offset);
    return symbol && offset - symbol->start < symbol->size ? symbol : NULL;
}

void bounds_free(struct bounds *bounds)
{
    if (bounds)
        vec_free(&bounds->list);
    free(bounds);
}

#include "symbols/debug_sections.h"

#include <zlib.h>
#include <zstd.h>

#include "base/cursor.h"
#include "symbols/elf_symbols.h"
#include "symbols/xz.h"

enum {
    COMPRESS_ZSTD = 2 /* which older elf.h lacks */
};

struct copy {
    const struct elf_file *file;
    struct buffer bytes;
    GElf_Ehdr header;
    bool is_64;
};

static void store(const struct copy *copy, u64 offset, unsigned size, u64 value)
{
    for (unsigned i = 0; i < size; i++)
        copy->bytes.data[offset + (copy->file->big_endian ? size - 1 - i : i)] =
            (char)(value >> 8 * i);
}

/* Gives the kind of compression, or 0; and takes its header off `bytes`. */
static u32 compression_in(const struct elf_file *file, const GElf_Shdr *header, struct span *bytes,
                          u64 *plain_size)
{
    *bytes = (struct span){0};
    span_slice(file->bytes, header->sh_offset, header->sh_size, bytes);
    *plain_size = bytes->size;
    if (!(header->sh_flags & SHF_COMPRESSED))
        return 0;
    struct cursor cursor = cursor_over(*bytes, file->big_endian);
    bool is_64 = gelf_getclass(file->elf) == ELFCLASS64;
    u32 kind = cursor_u32(&cursor);
    cursor_skip(&cursor, is_64 ? 4 : 0);
    *plain_size = is_64 ? cursor_u64(&cursor) : cursor_u32(&cursor);
    cursor_skip(&cursor, is_64 ? 8 : 4);
    *bytes = cursor_rest(&cursor);
    return kind;
}

bool needs_plain_copy(const struct elf_file *file)
{
    GElf_Shdr header;
    struct span bytes;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) &&
            compression_in(file, &header, &bytes, &(u64){0}) == COMPRESS_ZSTD)
            return true;
    return file->type == ET_REL;
}

static bool rewrite_header(const struct copy *copy, size_t index, const GElf_Shdr *header)
{
    size_t size = copy->is_64 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    u64 at = add_saturating(copy->header.e_shoff, index * size);
    if (!span_slice(copy->file->bytes, at, size, &(struct span){0}))
        return false;
    /* After the name and the type come four words: flags, address, offset and size. */
    unsigned word = copy->is_64 ? 8 : 4;
    store(copy, at + 8, word, header->sh_flags);
    store(copy, at + 8 + 2 * (u64)word, word, header->sh_offset);
    store(copy, at + 8 + 3 * (u64)word, word, header->sh_size);
    return true;
}

static bool expand_section(struct copy *copy, Elf_Scn *section)
{
    GElf_Shdr header;
    struct span packed;
    u64 size;
    u32 kind =
        gelf_getshdr(section, &header) ? compression_in(copy->file, &header, &packed, &size) : 0;
    if (!kind)
        return true;
    if (add_saturating(size, copy->bytes.size) > expansion_limit(copy->file->bytes.size))
        return false;
    while (copy->bytes.size % 8)
        put_char(&copy->bytes, 0);
    u8 *plain = (u8 *)buffer_reserve(&copy->bytes, size + 1);
    uLongf got = size;
    if (kind == COMPRESS_ZSTD)
        got = ZSTD_decompress(plain, size, packed.data, packed.size);
    else if (kind != ELFCOMPRESS_ZLIB || uncompress(plain, &got, packed.data, packed.size) != Z_OK)
        return false;
    header.sh_flags &= ~(u64)SHF_COMPRESSED;
    header.sh_offset = copy->bytes.size;
    header.sh_size = size;
    copy->bytes.size += size;
    return got == size && rewrite_header(copy, elf_ndxscn(section), &header);
}

/* Of the relocations that put an address or an offset in place; 0 for any other. */
static unsigned relocation_size(u16 machine, u64 type)
{
    static const struct {
        u16 machine, word, half;
    } types[] = {
        {EM_X86_64, R_X86_64_64, R_X86_64_32},
        {EM_AARCH64, R_AARCH64_ABS64, R_AARCH64_ABS32},
        {EM_PPC64, R_PPC64_ADDR64, R_PPC64_ADDR32},
        {EM_S390, R_390_64, R_390_32},
    };
    for (size_t i = 0; i < ARRAY_SIZE(types); i++)
        if (types[i].machine == machine)
            return type == types[i].word ? 8 : type == types[i].half ? 4 : 0;
    return 0;
}

/* Code that the kernel frees after loading counts as discarded, and debug sections start at 0. */
static u64 symbol_value(const struct elf_file *file, const GElf_Sym *symbol, i64 addend)
{
    GElf_Shdr header;
    bool is_loaded = gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &header) &&
                     (header.sh_flags & SHF_ALLOC);
    u64 value = symbol->st_value + (u64)addend;
    if (!is_loaded)
        return value;
    vec_each (segment, &file->segments)
        if (segment->section == symbol->st_shndx)
            return MODULE_DEBUG_BASE + segment->address + value;
    /* Not 0, of which two in a row would end a list of ranges. */
    return 1;
}

static bool relocate_section(struct elf_file *file, Elf_Scn *relocations, const GElf_Shdr *target)
{
    struct copy copy = {file, {file->copy}};
    struct elf_symbols symbols;
    Elf_Data *data = elf_getdata(relocations, NULL);
    struct span bytes;
    if (!data || !elf_symbols_open(&symbols, file, SHT_SYMTAB) ||
        !span_slice(file->bytes, target->sh_offset, target->sh_size, &bytes))
        return false;
    GElf_Rela relocation;
    GElf_Sym symbol;
    for (int i = 0; i < INT32_MAX && gelf_getrela(data, i, &relocation); i++) {
        unsigned size = relocation_size(file->machine, GELF_R_TYPE(relocation.r_info));
        if (!GELF_R_TYPE(relocation.r_info))
            continue;
        if (!size || !span_slice(bytes, relocation.r_offset, size, &(struct span){0}) ||
            !elf_symbols_get(&symbols, GELF_R_SYM(relocation.r_info), &symbol))
            return false;
        store(&copy, target->sh_offset + relocation.r_offset, size,
              symbol_value(file, &symbol, relocation.r_addend));
    }
    return true;
}

/* Writes to the bytes of `file`, which is a copy. */
static bool relocate(struct elf_file *file)
{
    GElf_Shdr header, target;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_RELA && header.sh_type != SHT_REL) ||
            !gelf_getshdr(elf_getscn(file->elf, header.sh_info), &target) ||
            strncmp(elf_section_name(file, &target), ".debug_", 7) != 0)
            continue;
        if (header.sh_type == SHT_REL || !relocate_section(file, section, &target))
            return false;
    }
    return true;
}

struct elf_file *plain_copy(const struct elf_file *file)
{
    struct copy copy = {file, .is_64 = gelf_getclass(file->elf) == ELFCLASS64};
    put_bytes(&copy.bytes, file->bytes.data, file->bytes.size);
    bool is_whole = gelf_getehdr(file->elf, &copy.header);
    for (Elf_Scn *section = NULL; is_whole && (section = elf_nextscn(file->elf, section));)
        is_whole = expand_section(&copy, section);
    struct elf_file *plain = is_whole ? elf_file_adopt(file->path, &copy.bytes) : NULL;
    buffer_free(&copy.bytes);
    if (plain && plain->type == ET_REL && !relocate(plain)) {
        elf_file_close(plain);
        return NULL;
    }
    return plain;
}

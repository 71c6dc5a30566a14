/* The functions in an image's symbol tables. */
#include "symbols/elf_symbols.h"
#include "base/cursor.h"
#include "symbols/go_table.h"

bool elf_symbols_open(struct elf_symbols *symbols, const struct elf_file *file, u32 type)
{
    GElf_Shdr header, strings;
    *symbols = (struct elf_symbols){0};
    for (Elf_Scn *section = NULL; file && (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != type)
            continue;
        if (!gelf_getshdr(elf_getscn(file->elf, header.sh_link), &strings) ||
            strings.sh_type != SHT_STRTAB ||
            !span_slice(file->bytes, strings.sh_offset, strings.sh_size, &symbols->names))
            return false;
        while (symbols->names.size && symbols->names.data[symbols->names.size - 1])
            symbols->names.size--;
        symbols->data = elf_getdata(section, NULL);
        break;
    }
    return symbols->data;
}

const char *elf_symbols_get(const struct elf_symbols *symbols, size_t index, GElf_Sym *symbol)
{
    if (index > INT32_MAX || !gelf_getsym(symbols->data, (int)index, symbol))
        return NULL;
    return symbol->st_name && symbol->st_name < symbols->names.size
               ? (const char *)symbols->names.data + symbol->st_name
               : "";
}

/* Labels count, for code written in assembly; the marks that tell code from data do not. */
static bool names_code(const struct elf_file *file, const GElf_Sym *symbol, const char *name)
{
    if (!symbol->st_name || symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE)
        return false;
    unsigned type = GELF_ST_TYPE(symbol->st_info),
             visibility = GELF_ST_VISIBILITY(symbol->st_other);
    if (type != STT_NOTYPE)
        return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT;
    bool has_marks =
        file->machine == EM_ARM || file->machine == EM_AARCH64 || file->machine == EM_RISCV;
    return *name && !(has_marks && *name == '$') && strncmp(name, ".L", 2) != 0 &&
           visibility != STV_HIDDEN && visibility != STV_INTERNAL;
}

/* In the first 64-bit PowerPC ABI, a function's symbol is that of a descriptor, which points to it.
 */
static bool follow_descriptor(const struct elf_file *file, u64 *address)
{
    const struct segment *segment = segment_at_address(file, *address);
    struct span descriptor;
    if (!segment || !span_slice(segment->bytes, *address - segment->address, 8, &descriptor))
        return false;
    *address = load_u64(descriptor.data, file->big_endian);
    return true;
}

/* Finds the link-time address of a symbol's code, and how much of its section lies after that. */
static bool locate_code(const struct image *image, const struct elf_file *file,
                        const GElf_Sym *symbol, u64 *address, u64 *room)
{
    GElf_Shdr section;
    if (!gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &section))
        return false;
    bool is_function = GELF_ST_TYPE(symbol->st_info) == STT_FUNC;
    bool is_thumb = file->machine == EM_ARM && GELF_ST_TYPE(symbol->st_info) != STT_OBJECT;
    *address = symbol->st_value & ~(u64)is_thumb;
    *room = symbol->st_size;
    if (!(section.sh_flags & SHF_EXECINSTR))
        return is_function && file->machine == EM_PPC64 && follow_descriptor(image->file, address);
    if (*address - section.sh_addr >= section.sh_size)
        return false;
    *room = section.sh_size - (*address - section.sh_addr);
    if (file->type != ET_REL)
        return true;
    vec_each (segment, &file->segments) {
        if (segment->section == symbol->st_shndx) {
            *address += segment->address - section.sh_addr;
            return true;
        }
    }
    return false;
}

static bool list_table(const struct image *image, const struct elf_file *file, u32 type,
                       struct symtab *table)
{
    struct elf_symbols symbols;
    if (!elf_symbols_open(&symbols, file, type))
        return false;
    vec_reserve(&table->listed, table->listed.count + symbols.data->d_size / sizeof(Elf32_Sym));
    GElf_Sym symbol;
    const char *name;
    for (size_t i = 0; (name = elf_symbols_get(&symbols, i, &symbol)); i++) {
        u64 address, room, start;
        if (!names_code(file, &symbol, name) ||
            !locate_code(image, file, &symbol, &address, &room) ||
            !image_offset(image, address, &start))
            continue;
        symtab_add(table, (struct listed_symbol){
                              .start = start,
                              .size = symbol.st_size ? symbol.st_size : room,
                              .name = name,
                              .binding = elf_binding(&symbol),
                              .unsized = !symbol.st_size,
                          });
    }
    return true;
}

static enum symbol_source list_own_functions(const struct image *image, struct symtab *table)
{
    if (list_table(image, image->debug, SHT_SYMTAB, table))
        return SOURCE_DEBUG_FILE;
    if (list_table(image, image->file, SHT_SYMTAB, table))
        return SOURCE_SYMTAB;
    if (list_table(image, image->mini, SHT_SYMTAB, table))
        return SOURCE_MINI;
    if (!image->go)
        return SOURCE_NONE;
    go_list_symbols(image, table);
    return SOURCE_GO;
}

enum symbol_source image_list_symbols(const struct image *image, struct symtab *table)
{
    enum symbol_source source = list_own_functions(image, table);
    size_t count = table->listed.count;
    list_table(image, image->file, SHT_DYNSYM, table);
    if (!source)
        source = table->listed.count > count                             ? SOURCE_DYNSYM
                 : elf_file_section_bytes(image->file, ".eh_frame").size ? SOURCE_EH_FRAME
                                                                         : SOURCE_NAMELESS;
    image_list_stubs(image, table);
    return source;
}

bool image_symbol_address(const struct image *image, const char *name, u64 *address)
{
    struct elf_symbols symbols;
    if (!elf_symbols_open(&symbols, image->file, SHT_SYMTAB) &&
        !elf_symbols_open(&symbols, image->debug, SHT_SYMTAB))
        return false;
    GElf_Sym symbol;
    const char *candidate;
    for (size_t i = 0; (candidate = elf_symbols_get(&symbols, i, &symbol)); i++) {
        if (symbol.st_shndx != SHN_UNDEF && !strcmp(candidate, name)) {
            *address = symbol.st_value;
            return true;
        }
    }
    return false;
}

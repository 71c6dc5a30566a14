#include "symbols/variables.h"

#include "symbols/elf_symbols.h"
#include "symbols/store.h"

/* The last executable segment that starts below the address, or else the first. */
static const struct segment *code_near(const struct elf_file *file, u64 address)
{
    const struct segment *near = NULL;
    vec_each (segment, &file->segments)
        if (segment->is_executable && (!near || segment->address <= address))
            near = segment;
    return near;
}

static bool is_variable(const struct elf_file *file, const GElf_Sym *symbol, GElf_Shdr *section)
{
    return GELF_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_size &&
           symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < SHN_LORESERVE &&
           gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), section) &&
           (section->sh_flags & SHF_ALLOC);
}

static bool list_table(const struct image *image, const struct elf_file *file, u32 type,
                       struct variables *variables)
{
    struct elf_symbols symbols;
    if (!elf_symbols_open(&symbols, file, type))
        return false;
    GElf_Sym symbol;
    GElf_Shdr section;
    const char *name;
    for (size_t i = 0; (name = elf_symbols_get(&symbols, i, &symbol)); i++) {
        const struct segment *code = code_near(image->file, symbol.st_value);
        u64 start;
        if (!*name || !code || !is_variable(file, &symbol, &section) ||
            !image_offset(image, code->address, &start))
            continue;
        start += symbol.st_value - code->address;
        symtab_add(&variables->table,
                   (struct listed_symbol){start, symbol.st_size, name, elf_binding(&symbol)});
        /* In a debug file, every section looks empty, so the program's own file must tell. */
        if (!segment_at_address(image->file, symbol.st_value) || image->file->is_debug_only)
            variables->first_zeroed = MIN(variables->first_zeroed, start);
    }
    return true;
}

static void list_image_variables(struct image *image, struct variables *variables)
{
    if (image->file->type == ET_REL)
        return;
    pthread_mutex_lock(&image->lock);
    if (!list_table(image, image->debug, SHT_SYMTAB, variables) &&
        !list_table(image, image->file, SHT_SYMTAB, variables))
        list_table(image, image->file, SHT_DYNSYM, variables);
    pthread_mutex_unlock(&image->lock);
}

static const struct variables *read_variables(struct loaded_module *loaded)
{
    pthread_mutex_lock(&loaded->lock);
    if (!loaded->variables) {
        struct variables *variables = NEW(struct variables);
        variables->first_zeroed = UINT64_MAX;
        vec_each (image, &loaded->images)
            list_image_variables(*image, variables);
        symtab_seal(&variables->table);
        loaded->variables = variables;
    }
    pthread_mutex_unlock(&loaded->lock);
    return loaded->variables;
}

bool find_variable(struct symbols *symbols, struct place place, struct variable *found)
{
    struct loaded_module *loaded = symbols_module(symbols, place.module);
    if (!loaded)
        return false;
    const struct variables *variables = loaded->variables;
    variables = variables ? variables : read_variables(loaded);
    const struct symbol *symbol = symtab_find(&variables->table, place.offset);
    if (!symbol)
        return false;
    const struct symtab_entry *entry = CONTAINER_OF(symbol, const struct symtab_entry, symbol);
    *found = (struct variable){symbol, (u32)(entry - variables->table.entries.items),
                               symbol->start >= variables->first_zeroed};
    return true;
}

const struct symbol *variable_symbol(struct symbols *symbols, u32 module, u32 number)
{
    const struct variables *variables = symbols_module(symbols, module)->variables;
    return &variables->table.entries.items[number].symbol;
}

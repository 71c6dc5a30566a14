/* An ELF symbol table with its names, which are not touched until they are used. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/symtab.h"

struct elf_symbols {
    Elf_Data *data;
    struct span names; /* ends with a NUL */
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM. False if `file` is NULL or has no such table. */
bool elf_symbols_open(struct elf_symbols *symbols, const struct elf_file *file, u32 type);

/* The symbol's name, which may be empty. NULL past the end. */
const char *elf_symbols_get(const struct elf_symbols *symbols, size_t index, GElf_Sym *symbol);

/* An enum binding, as a listed symbol holds it. */
static inline u8 elf_binding(const GElf_Sym *symbol)
{
    unsigned binding = GELF_ST_BIND(symbol->st_info);
    return binding == STB_WEAK     ? BINDING_WEAK
           : binding == STB_GLOBAL ? BINDING_GLOBAL
                                   : BINDING_LOCAL;
}

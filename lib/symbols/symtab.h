/*
 * A module's functions by offset. Symbols are added as their source lists them, aliases, labels and
 * all. Sealing settles which one each offset belongs to; after that, any thread can look them up.
 */
#pragma once

#include <stdatomic.h>

#include "symbols/symbols.h"

enum binding {
    BINDING_WEAK,
    BINDING_LOCAL,
    BINDING_GLOBAL,
};

struct listed_symbol {
    u64 start;
    u64 size;         /* if `unsized`, the most that it may reach */
    const char *name; /* borrowed; NULL only marks where the symbol before it ends */
    u8 binding;
    bool unsized;    /* reaches to the next symbol */
    bool supersedes; /* replaces what was added before it at the same start */
    u32 line;        /* its position in a JIT map */
};

struct symtab_entry {
    struct symbol symbol;
    _Atomic(char *) demangled[2]; /* by name_style, once asked for */
};

/* From `start` to the next stretch, offsets belong to `entry`, which may be NULL. */
struct stretch {
    u64 start;
    const struct symtab_entry *entry;
};

/* All zero is empty. */
struct symtab {
    VEC(struct listed_symbol) listed;
    VEC(struct symtab_entry) entries;
    VEC(struct alias) aliases; /* the names that lost to an entry's, by start */
    VEC(struct stretch) stretches;
    /* Spares most of the search: the last stretch that starts at or below each multiple of a step.
     */
    VEC(u32) signposts;
    unsigned step_bits;
    VEC(char *) made_names;
};

void symtab_add(struct symtab *table, struct listed_symbol symbol);
/* Takes over a name that no file holds. */
const char *symtab_keep(struct symtab *table, char *name);
/* Of `listed`, by start. Sealing does it too. */
void symtab_sort(struct symtab *table);
void symtab_seal(struct symtab *table);
void symtab_free(struct symtab *table);

/* Offsets from `first` to `last` that all have one function, or that all have none. */
struct named_stretch {
    u64 first, last;
    const struct symtab_entry *entry;
};

struct named_stretch symtab_stretch(const struct symtab *table, u64 offset);
const struct symbol *symtab_find(const struct symtab *table, u64 offset);
/* Returns how many other names the symbol that starts there has. */
size_t symtab_aliases(const struct symtab *table, u64 start, const struct alias **first);

void symtab_entry_free(struct symtab_entry *entry);
/* Of a symbol that is part of a symtab_entry. */
const char *symtab_demangled(const struct symbol *symbol, enum name_style style);

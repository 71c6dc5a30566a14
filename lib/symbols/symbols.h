/*
 * Symbols, link-time addresses and code for places; resolve.h adds lines and inlined frames. A
 * module's files are found and read the first time that somebody asks about it. Every query is safe
 * from any thread, and whatever it returns lasts until symbols_close. While a recording is
 * being opened, only the thread that opens it may ask.
 */
#pragma once

#include "base/settings.h"
#include "model/decoder.h"

struct symbols;

extern const struct option_spec symbol_options[];
/* By the last of --inline and --no-inline. */
bool wants_inlined(const struct settings *settings, bool by_default);

/* Fails if a file that an option names cannot be used. Under --no-symbols, no query finds anything.
 */
struct symbols *symbols_open(const struct settings *settings, const struct catalog *catalog,
                             struct error *error);
void symbols_close(struct symbols *symbols);

struct symbol {
    u64 start; /* an offset in the module, like a place's */
    u64 size;
    const char *raw_name; /* NULL if only its bounds are known */
};

/* The function that holds the place, or NULL. */
const struct symbol *symbols_function(struct symbols *symbols, struct place place);

/* For a caller that looks up very many places. It is empty if the module has no functions. */
const struct symtab *symbols_table(struct symbols *symbols, u32 module);

/* False if nothing can be known of any place of the module. */
bool symbols_are_found(struct symbols *symbols, u32 module);

/* Another name of the function that starts there. */
struct alias {
    u64 start;
    const char *raw_name;
};

size_t symbols_aliases(struct symbols *symbols, struct place start, const struct alias **first);

enum name_style {
    NAME_SHORT, /* demangled, without parameters: as perf prints it */
    NAME_FULL,  /* with them, so that overloads differ */
};

/* NULL if it has none. */
const char *symbols_name(struct symbols *symbols, const struct symbol *symbol,
                         enum name_style style);

/* The link-time address, as nm prints it. In a jitdump file, where the code was first loaded. */
bool symbols_address(struct symbols *symbols, struct place place, u64 *address);

struct source_line {
    const char *file; /* equal paths have equal pointers */
    unsigned number;  /* 0 if there is no line */
};

const struct catalog *symbols_catalog(const struct symbols *symbols);

struct code_reader symbols_code_reader(struct symbols *symbols);

/* Adds what was missing or refused among the modules that were asked about. */
void symbols_explain(struct symbols *symbols, struct notes *notes);

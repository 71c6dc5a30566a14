/* Where a module's names came from, or why it has none and what would supply them. */
#pragma once

#include "symbols/symbols.h"

struct origin {
    const char *source;      /* a word for programs; "none" if nothing was found */
    const char *description; /* the same for people */
    const char *path;        /* of the file that was read, or NULL */
    char *trouble;           /* why names are missing or doubtful, or NULL */
    const char *remedy;      /* may be NULL */
};

/* Loads the module. The caller frees `trouble`, which symbols_explain then does not repeat. */
struct origin symbols_origin(struct symbols *symbols, u32 module);

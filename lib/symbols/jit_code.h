/* The names, lines and code in a jitdump file, by offset there: see model/jitdump.h. */
#pragma once

#include "base/mapped.h"
#include "model/jitdump.h"
#include "symbols/symtab.h"

struct jit_function {
    u64 offset, size;
    u64 address; /* where it was first loaded */
    struct span lines;
};

struct jit_code {
    struct mapped content;
    struct jitdump dump;
    VEC(struct jit_function) functions;
};

/* Adds its functions to `table`. The message does not name the file. */
struct jit_code *jit_code_open(const char *path, struct symtab *table, struct error *error);
void jit_code_free(struct jit_code *code);

bool jit_code_address(const struct jit_code *code, u64 offset, u64 *address);
/* Its number is 0 if there is no line. The path lies in the file. */
struct source_line jit_code_line(const struct jit_code *code, u64 offset);

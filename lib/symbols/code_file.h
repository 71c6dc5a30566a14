/* The file that a place's code is read from. */
#pragma once

#include "symbols/symbols.h"

struct code_file {
    const char *path; /* NULL if no ELF or jitdump file holds the place */
    u16 machine;
    bool big_endian;
};

struct code_file symbols_code_file(struct symbols *symbols, struct place place);

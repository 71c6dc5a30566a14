/*
 * Runs a unit's line program. libdw does too, but it sorts all rows by address, after which those
 * of code that the linker discarded, which count from 0, cannot be told from those of live code.
 * It also keeps every table that it has read, which is too much for a pass over a whole program.
 */
#pragma once

#include "base/vec.h"

struct program_row {
    u64 address;
    u32 file;   /* an index */
    u32 number; /* 0 for code that has no line, and at the end of a sequence */
    u32 discriminator;
    u32 order; /* from 1; 0 at the end of a sequence */
};

struct program_rows {
    VEC(struct program_row) list;
};

/* Gives the rows of live code, by address. False if the program is cut or malformed. */
bool run_line_program(struct span program, bool big_endian, struct program_rows *rows);

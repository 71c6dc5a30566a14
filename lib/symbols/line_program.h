/*
 * Runs a unit's line program. libdw does too, but it sorts all rows by address, after which those
 * of code that the linker discarded, which count from 0, cannot be told from those of live code.
 */
#pragma once

#include "base/vec.h"

struct program_row {
    u64 address;
    u64 file;   /* an index */
    u32 number; /* 0 at the end of a sequence */
    u32 order;
};

struct program_rows {
    VEC(struct program_row) list;
};

/* Gives the rows of live code, by address. False if the program is cut or malformed. */
bool run_line_program(struct span program, bool big_endian, struct program_rows *rows);

/*
 * The calls that the compiler inlined, from DWARF. A unit's functions are listed when one of them
 * is first asked about, and a function's inlined calls when it is.
 */
#pragma once

#include "symbols/inlined_names.h"
#include "symbols/units.h"

struct inlined_call {
    const struct declaration *callee;
    const struct inlined_call *outer; /* NULL if the real function made the call */
    /* Where the call is written. The file is an index, since a path costs the unit's line table. */
    struct unit *unit;
    u32 file, line, discriminator;
};

/* The innermost one that holds the link-time address, or NULL. */
const struct inlined_call *inlined_call_at(struct unit *unit, u64 address);
/* The same, and lowers `end` to where the answer may change. */
const struct inlined_call *inlined_call_until(struct unit *unit, u64 address, u64 *end);

/* A function that has code of its own. */
struct outline {
    struct unit *unit;
    const struct declaration *declaration;
    struct code_ranges ranges; /* in DWARF's order, so calls enter the first */
};

/* The one that holds the link-time address; NULL if there is none, or it has no name. */
const struct outline *outline_at(struct unit *unit, u64 address);

void unit_functions_free(struct unit_functions *functions);

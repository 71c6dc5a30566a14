/*
 * A module's global and static variables. Much of a program's data is not in its file, and so has
 * no file offset. A variable's place is therefore where it would be if the mapping of the module's
 * code reached that far.
 */
#pragma once

#include "symbols/symbols.h"

struct variable {
    const struct symbol *symbol;
    u32 number;     /* within its module */
    bool is_zeroed; /* it is not in the file, so anonymous memory may hold it */
};

/* The variable that holds the place. */
bool find_variable(struct symbols *symbols, struct place place, struct variable *found);

/* By the number that find_variable gave. */
const struct symbol *variable_symbol(struct symbols *symbols, u32 module, u32 number);

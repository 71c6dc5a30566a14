/* Which function an inlined call is of. Each is kept once in an image, whichever units inline it.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/image.h"

struct inlined_function {
    /* Has no extent. The raw name is the linkage name, or else the name with its scopes. */
    struct symtab_entry entry;
    const char *own_name; /* as DWARF has it, with no scopes; may be NULL */
    unsigned line;        /* of the declaration, where no linkage name tells it apart */
};

/* A function as one unit declares it, which is how its compiler knows it in a profile. */
struct declaration {
    const struct inlined_function *function;
    const char *linkage_name; /* NULL if it has none */
    unsigned line;            /* 0 if it has none */
    unsigned nearest_line;    /* its own, or for a lambda the first of its class */
    bool is_artificial;       /* the compiler made it up, as for a coroutine or an OpenMP region */
};

/* Of a function's DIE or an inlined call's. The caller holds the image's lock. NULL if the DIE
 * leads to no name. */
const struct declaration *declaration_for(struct image *image, Dwarf_Die *die);

void inlined_names_free(struct inlined_names *names);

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

/* The caller holds the image's lock. NULL if the call's DIE leads to no name. */
const struct inlined_function *inlined_function_of(struct image *image, Dwarf_Die *call);

void inlined_names_free(struct inlined_names *names);

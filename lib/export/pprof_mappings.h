/*
 * Where each module lies in a pprof profile. `go tool pprof -disasm` takes addresses as they are
 * and compares them with a binary's symbols, whichever mapping they are in. So the program gets its
 * link-time addresses, and a file that would overlap it is moved far away.
 */
#pragma once

#include "aggregate/stack_tree.h"

struct pprof_mapping {
    u32 module;
    u64 start, limit, offset; /* as in profile.proto */
    const char *found_path;   /* of the file that holds its code here, or NULL */
    bool is_moved; /* its addresses are `start` plus what their offsets have over `offset` */
    bool has_functions, has_lines; /* for the writer to set */

    bool is_given, is_program;
    u64 samples;         /* those that it is a frame of, once for each frame */
    u64 lowest, highest; /* of their offsets */
};

struct pprof_mappings {
    VEC(struct pprof_mapping) list; /* the program first, since pprof takes the first for it */
    u32 *ids;                       /* by module: its index plus one, or 0 */
};

/* For a tree of places. */
void pprof_mappings_make(struct pprof_mappings *mappings, const struct stack_tree *tree,
                         struct symbols *symbols, const struct settings *settings);
void pprof_mappings_free(struct pprof_mappings *mappings);

u64 pprof_address(const struct pprof_mapping *mapping, struct symbols *symbols, u64 offset);

/* Code is identified by (module, offset): known without the binary, and equal across processes. */
#pragma once

#include "base/types.h"

struct place {
    u32 module; /* in the catalog */
    u64 offset;
};

/* Modules that every catalog starts with. Each is called [unknown], and its offsets are addresses.
 */
enum {
    MODULE_UNKNOWN,           /* outside every mapping of a process */
    MODULE_BARE_USER,         /* user code in an input that has no user mappings at all */
    MODULE_BARE_KERNEL,       /* the upper half of the address space, outside every mapping */
    MODULE_BARE_GUEST_KERNEL, /* the same in a guest */
    FIRST_NAMED_MODULE,
};

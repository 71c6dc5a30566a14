/* Code is identified by (module, offset): known without the binary, and equal across processes. */
#pragma once

#include "base/types.h"

struct place {
    u32 module; /* in the catalog */
    u64 offset;
};

/* A place as the key of a map, which must have no padding. */
struct place_key {
    u64 module, offset;
};

static inline struct place_key place_key(struct place place)
{
    return (struct place_key){place.module, place.offset};
}

static inline struct place key_place(struct place_key key)
{
    return (struct place){(u32)key.module, key.offset};
}

static inline bool same_place(struct place a, struct place b)
{
    return a.module == b.module && a.offset == b.offset;
}

/* Where to look up a frame's function and line: a call can be the last thing in its function. */
static inline struct place call_site(struct place place, bool is_return)
{
    return (struct place){place.module, place.offset - (is_return && place.offset)};
}

/* Modules that every catalog starts with. Each is called [unknown], and its offsets are addresses.
 */
enum {
    MODULE_UNKNOWN,           /* outside every mapping of a process */
    MODULE_BARE_USER,         /* user code in an input that has no user mappings at all */
    MODULE_BARE_KERNEL,       /* the upper half of the address space, outside every mapping */
    MODULE_BARE_GUEST_KERNEL, /* the same in a guest */
    FIRST_NAMED_MODULE,
};

/* Hardware gives 0 for a target that it does not know. */
static inline bool place_was_recorded(struct place place)
{
    return place.offset || place.module >= FIRST_NAMED_MODULE;
}

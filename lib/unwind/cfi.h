/*
 * Call frame information: how to find the caller's registers at one address. libdw interprets it,
 * and the rules are copied out so that they can be cached and applied without libdw or its lock.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/image.h"

/* Registers go by their DWARF numbers, and only the general ones matter. */
enum {
    MAX_REGISTERS = 32
};

/* A DWARF expression, as part of the rules' operations. */
struct expression {
    u32 first, count;
};

struct register_rule {
    unsigned number;
    struct expression location;
};

struct frame_rules {
    struct expression cfa;
    unsigned return_register;
    bool is_outermost;
    bool switches_stack; /* its callees run on another stack than its caller; set by rules_at */
    bool has_frame;      /* the stack pointer has moved since the call; known only for POWER */
    bool saves_return;   /* the return address has been stored in memory */
    bool is_signal;      /* the caller was interrupted: its address is no return address */
    VEC(struct register_rule) changed; /* the other registers keep their values */
    VEC(Dwarf_Op) operations;
};

/* From .eh_frame, or else .debug_frame. NULL if neither covers the link-time address. */
struct frame_rules *image_frame_rules(struct image *image, u64 address);
void frame_rules_free(struct frame_rules *rules);

/* What differs between processors. */
#pragma once

#include "base/types.h"

struct machine {
    /* The lengths of call instructions, in bytes. */
    unsigned shortest_call, direct_call, longest_call;
    /* A jump this near would have a shorter form than a direct call has; 0 if all are one size. */
    unsigned short_jump_reach;
    u64 cache_line, page;         /* the sizes that Linux usually runs with */
    u64 kernel_start;             /* the lowest address that a kernel can have */
    bool chain_has_link_register; /* as the second entry of a user call chain */
};

/* By ELF's e_machine. One that is not known is taken to be like x86-64. */
const struct machine *machine_for(u16 elf_machine);

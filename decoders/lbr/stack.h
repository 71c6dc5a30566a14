/* One snapshot of the registers, as a branch stack. */
#pragma once

#include "decoders/lbr/layout.h"
#include "model/branch.h"

struct lbr_stack {
    struct branch entries[MAX_LBR_DEPTH];
    u64 counters[MAX_LBR_DEPTH];
    struct branch_stack stack; /* points into the above */
    bool has_top;
    u32 top; /* the slot of the newest entry, in a ring */
};

/* False if the readings hold no slot's register, and so are no snapshot. */
bool lbr_read_stack(struct lbr_stack *result, const struct lbr_layout *layout,
                    const struct reading *readings, size_t count, struct notes *notes);

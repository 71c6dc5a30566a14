/* One worker's means of walking stacks, which the files of this folder share. */
#pragma once

#include "base/map.h"
#include "symbols/resolve.h"
#include "unwind/cfi.h"
#include "unwind/stack.h"

struct known_rules {
    bool is_known;
    struct frame_rules *rules; /* NULL if there are none */
};

struct stack_walker {
    struct symbols *symbols;
    VEC(struct frame) frames;
    bool is_truncated;
    MAP(struct place_key, struct known_rules) rules;
    u64 stacks, truncated_stacks;
};

static inline void push_frame(struct stack_walker *walker, struct locator *locator, u64 address,
                              enum mode mode, bool is_return)
{
    vec_push(&walker->frames,
             (struct frame){address, locate_frame(locator, address, is_return), mode, is_return});
}

static inline struct frame own_frame(struct locator *locator, const struct sample *sample)
{
    return (struct frame){sample->has & HAS_IP ? sample->ip : 0, locate_sample(locator, sample),
                          sample->mode};
}

/* user_state.c */
const struct frame_rules *rules_at(struct stack_walker *walker, struct place place);
void forget_rules(struct stack_walker *walker);
/* Adds the user's frames to the kernel's. */
void walk_user_state(struct stack_walker *walker, struct scan_worker *worker,
                     const struct sample *sample);

/* repair.c: these mend the frames in hand. */
void repair_link_register(struct stack_walker *walker);
void repair_leaf(struct stack_walker *walker, struct locator *locator, const struct sample *sample);

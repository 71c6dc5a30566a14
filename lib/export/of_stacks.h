/* What the exports of call stacks share. */
#pragma once

#include "export/exporter.h"

/* The shape of an export's tree: the selected samples by command, and frames with these details. */
static inline struct stack_shape exported_stacks(unsigned details)
{
    return (struct stack_shape){details | STACKS_BY_COMMAND, TRAIT_SELECTED};
}

/* Folds the tree, and adds up each event's samples, for which it has room. Fails if there are none.
 */
bool export_fold_stacks(struct export_run *run, struct stack_shape shape, struct stack_tree *tree,
                        u64 *samples, struct error *error);

/* The call tree from the top: each function under its caller, with all that ran below it. */
#include "columns/trees.h"
#include "views/view.h"

static struct stack_shape shape_of(const struct view_run *run)
{
    return (struct stack_shape){readable_stacks(run), TRAIT_AMONG_STACKS | TRAIT_SELECTED, 0,
                                run->grouping.keys};
}

static void request_stacks(struct view_run *run)
{
    stacks_require(run->shared->stacks, shape_of(run));
}

static void request(struct view_run *run)
{
    request_stacks(run);
    run->shared->wants_traced_stacks = true;
    waits_require(&run->shared->waits, WAITS_WITH_STACKS);
}

static bool finish(struct view_run *run, struct table *table)
{
    AUTO_STACK_TREE tree = stacks_fold(run->shared->stacks, shape_of(run));
    add_tree(table, &tree,
             &(struct tree_rows){run->symbols, &run->grouping, run->shown, .depth_discount = 1});
    return stacks_were_seen(run->shared->stacks, shape_of(run));
}

const struct view tree_view = {
    .name = "tree",
    .title = "Call tree",
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_STACK | HAS_CALL_STACK | HAS_TRANSFERS,
    .lack = "call stacks",
    .remedy = STACK_REMEDY,
    .orders_itself = true,
    .is_tree = true,
    .text_rows = 60,
    .group_keys = (GROUP_KEYS_OF_ANY_SAMPLE | GROUP_KEYS_OF_DATA) & ~GROUP_KEYS_OF_CODE,
    .request = request,
    .finish = finish,
};

const struct view companion_tree_view = {
    .name = "tree",
    .title = "Call tree",
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_STACK | HAS_CALL_STACK | HAS_TRANSFERS,
    .filters_rows = true,
    .orders_itself = true,
    .is_tree = true,
    .request = request_stacks,
    .finish = finish,
};

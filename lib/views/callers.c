/*
 * The call tree from the bottom: a function, and under it whoever called it. The functions at the
 * top are those of --symbol, with all samples that have them on the stack; or else the samples'
 * own.
 */
#include "aggregate/callers.h"

#include "columns/trees.h"
#include "views/view.h"

static struct stack_shape shape_of(const struct view_run *run)
{
    return (struct stack_shape){readable_stacks(run),
                                TRAIT_AMONG_STACKS | (run->is_chosen ? 0 : TRAIT_SELECTED), 0,
                                run->grouping.keys};
}

static void request(struct view_run *run)
{
    stacks_require(run->shared->stacks, shape_of(run));
    run->shared->wants_traced_stacks = true;
    waits_require(&run->shared->waits, WAITS_WITH_STACKS);
}

static struct inverted_calls find_callers(const struct view_run *run)
{
    AUTO_STACK_TREE calls = stacks_fold(run->shared->stacks, shape_of(run));
    AUTO_FREE struct amount *chosen =
        run->is_chosen
            ? innermost_amounts(&calls, run->symbols, run->is_chosen, run->chosen_context)
            : NULL;
    VEC(struct ascent) ascents = {0};
    for (u32 i = 0; i < calls.nodes.count; i++) {
        struct amount amount = chosen ? chosen[i] : calls.nodes.items[i].self;
        if (calls.nodes.items[i].depth && amount.samples)
            vec_push(&ascents, (struct ascent){i, amount});
    }
    struct inverted_calls callers =
        invert_calls(&calls, ascents.items, ascents.count, (struct inversion){0});
    vec_free(&ascents);
    return callers;
}

static bool finish(struct view_run *run, struct table *table)
{
    CLEANUP(inverted_calls_free) struct inverted_calls callers = find_callers(run);
    add_tree(table, &callers.tree,
             &(struct tree_rows){run->symbols, &run->grouping, run->shown,
                                 .depth_discount = run->is_chosen ? 0.95 : 0.8,
                                 .has_self_at_top_only = true});
    return stacks_were_seen(run->shared->stacks, shape_of(run));
}

const struct view callers_view = {
    .name = "callers",
    .title = "Functions and their callers",
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_STACK | HAS_CALL_STACK | HAS_TRANSFERS,
    .lack = "call stacks",
    .remedy = STACK_REMEDY,
    .matches_stacks = true,
    .orders_itself = true,
    .is_tree = true,
    .text_rows = 40,
    .group_keys = GROUP_KEYS_OF_ANY_SAMPLE & ~GROUP_KEYS_OF_CODE,
    .request = request,
    .finish = finish,
};

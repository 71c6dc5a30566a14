/*
 * The call tree from the bottom: a function, and under it whoever called it. The functions at the
 * top are those of --symbol, with all samples that have them on the stack; or else the samples'
 * own.
 */
#include "columns/trees.h"
#include "symbols/labels.h"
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

/* Adds the way from a node up to its root. */
static void add_callers(struct stack_tree *callers, const struct stack_tree *calls,
                        const struct stack_node *node, struct amount total)
{
    struct amount self = node->self;
    u32 number = stack_tree_root(callers, node_root(calls, node));
    for (; node->depth; node = &calls->nodes.items[node->parent]) {
        number = stack_tree_child(callers, number, node->function);
        amount_add(&callers->nodes.items[number].total, total);
        amount_add(&callers->nodes.items[number].self, self);
    }
}

static bool is_outer_call(const struct view_run *run, struct function outer, struct function inner)
{
    return is_one_in_source(run->symbols, outer, inner) &&
           run->is_chosen(run->chosen_context, outer);
}

/* A sample counts for the innermost call of a function that recurses, so the outer ones give it up.
 */
static void add_chosen(struct stack_tree *callers, const struct stack_tree *calls,
                       const struct view_run *run)
{
    const struct stack_node *nodes = calls->nodes.items;
    AUTO_FREE struct amount *amounts = xcalloc(calls->nodes.count, sizeof *amounts);
    for (size_t i = 0; i < calls->nodes.count; i++) {
        if (!nodes[i].depth || !run->is_chosen(run->chosen_context, nodes[i].function))
            continue;
        amounts[i] = nodes[i].total;
        u32 outer = nodes[i].parent;
        while (nodes[outer].depth && !is_outer_call(run, nodes[outer].function, nodes[i].function))
            outer = nodes[outer].parent;
        if (nodes[outer].depth) {
            amounts[outer].weight -= MIN(amounts[outer].weight, amounts[i].weight);
            amounts[outer].samples -= MIN(amounts[outer].samples, amounts[i].samples);
        }
    }
    for (size_t i = 0; i < calls->nodes.count; i++)
        if (amounts[i].samples)
            add_callers(callers, calls, &nodes[i], amounts[i]);
}

static bool finish(struct view_run *run, struct table *table)
{
    AUTO_STACK_TREE calls = stacks_fold(run->shared->stacks, shape_of(run));
    AUTO_STACK_TREE callers = {0};
    vec_each (node, &calls.nodes) {
        if (!node->depth) {
            u32 root = stack_tree_root(&callers, node_root(&calls, node));
            callers.nodes.items[root].total = node->total;
        } else if (!run->is_chosen && node->self.samples) {
            add_callers(&callers, &calls, node, node->self);
        }
    }
    if (run->is_chosen)
        add_chosen(&callers, &calls, run);
    add_tree(table, &callers,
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

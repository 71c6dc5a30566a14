#include "aggregate/stack_tree.h"

#include "symbols/labels.h"

void stack_tree_free(struct stack_tree *tree)
{
    vec_free(&tree->nodes);
    vec_free(&tree->roots);
    map_free(&tree->root_nodes);
    map_free(&tree->children);
}

u32 stack_tree_root(struct stack_tree *tree, const struct stack_root *root)
{
    u32 *number = map_put(&tree->root_nodes, *root);
    if (!*number) {
        vec_push(&tree->nodes,
                 (struct stack_node){.parent = NO_NODE, .root = (u32)tree->roots.count});
        vec_push(&tree->roots, *root);
        *number = (u32)tree->nodes.count;
    }
    return *number - 1;
}

u32 stack_tree_child(struct stack_tree *tree, u32 parent, struct function function)
{
    u32 *number = map_put(&tree->children, {parent, function});
    if (!*number) {
        const struct stack_node *above = &tree->nodes.items[parent];
        vec_push(&tree->nodes,
                 (struct stack_node){function, parent, above->root, above->depth + 1});
        *number = (u32)tree->nodes.count;
    }
    return *number - 1;
}

void stack_tree_sum(struct stack_tree *tree)
{
    struct stack_node *nodes = tree->nodes.items;
    for (size_t i = tree->nodes.count; i--;) {
        amount_add(&nodes[i].total, nodes[i].self);
        if (nodes[i].depth)
            amount_add(&nodes[nodes[i].parent].total, nodes[i].total);
    }
}

struct sibling_order {
    const struct stack_node *nodes;
    node_comparison *compare;
    void *context;
};

static int compare_siblings(const void *a, const void *b, void *context)
{
    const struct sibling_order *order = context;
    return order->compare(&order->nodes[*(const u32 *)a], &order->nodes[*(const u32 *)b],
                          order->context);
}

/* A family is the children of one node. That of node n is number n + 1, and the roots are family 0.
 */
static size_t family_of(const struct stack_node *node)
{
    return node->depth ? (size_t)node->parent + 1 : 0;
}

/* Without recursion: the input decides how deep a stack is. */
u32 *stack_tree_order(const struct stack_tree *tree, node_comparison *compare, void *context)
{
    const size_t count = tree->nodes.count;
    AUTO_FREE u32 *starts =
        xcalloc(count + 2, sizeof *starts); /* of each family among the members */
    AUTO_FREE u32 *members = xcalloc(count, sizeof *members);
    vec_each (node, &tree->nodes)
        starts[family_of(node)]++;
    for (size_t family = 1; family <= count + 1; family++)
        starts[family] += starts[family - 1];
    for (u32 i = 0; i < count; i++)
        members[--starts[family_of(&tree->nodes.items[i])]] = i;

    /* The end of the result serves as the stack of the nodes that are still to come. */
    u32 *order = xcalloc(count, sizeof *order);
    size_t done = 0, waiting = count;
    for (size_t family = 0;; family = (size_t)order[done++] + 1) {
        size_t size = starts[family + 1] - starts[family];
        waiting -= size;
        memcpy(order + waiting, members + starts[family], size * sizeof *order);
        if (compare && size > 1)
            qsort_r(order + waiting, size, sizeof *order, compare_siblings,
                    &(struct sibling_order){tree->nodes.items, compare, context});
        if (waiting == count)
            return order;
        order[done] = order[waiting++];
    }
}

int compare_by_code(const struct stack_node *a, const struct stack_node *b, void *tree)
{
    return a->depth ? compare_functions(a->function, b->function)
                    : compare_roots(node_root(tree, a), node_root(tree, b));
}

int compare_roots(const struct stack_root *a, const struct stack_root *b)
{
    if (group_event(a->group) != group_event(b->group))
        return COMPARE(group_event(a->group), group_event(b->group));
    return a->comm && b->comm ? strcmp(a->comm, b->comm)
                              : COMPARE(a->comm != NULL, b->comm != NULL);
}

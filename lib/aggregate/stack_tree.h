/*
 * A tree of call stacks, callers above callees. A node is known by its number, and a parent's is
 * lower than its children's. Numbers depend on how samples fell to workers: to show a tree, order
 * it.
 */
#pragma once

#include "aggregate/amount.h"
#include "aggregate/grouping.h"
#include "base/map.h"

#define NO_NODE UINT32_MAX

/* What the samples under one root have in common. It is a key, whose unused words are 0. */
struct stack_root {
    const char *comm; /* NULL unless commands are kept and the thread has a name */
    u64 traits;       /* see aggregate/stacks.h */
    u64 group[1 + GROUP_KEY_COUNT -
              GROUP_PROCESS]; /* a key of a grouping that has no keys of code */
};

struct stack_node {
    struct function function; /* nothing in a root */
    u32 parent;               /* NO_NODE in a root */
    u32 root;                 /* an index into the tree's roots */
    u32 depth;                /* 0 in a root */
    struct amount self, total;
};

struct child_key {
    u64 parent;
    struct function function;
};

/* All zero is empty. */
struct stack_tree {
    VEC(struct stack_node) nodes;
    VEC(struct stack_root) roots;
    MAP(struct stack_root, u32) root_nodes; /* these two hold a node's number plus one */
    MAP(struct child_key, u32) children;
};

void stack_tree_free(struct stack_tree *tree);
#define AUTO_STACK_TREE CLEANUP(stack_tree_free) struct stack_tree

/* These give a node's number, and add the node if it is new. */
u32 stack_tree_root(struct stack_tree *tree, const struct stack_root *root);
u32 stack_tree_child(struct stack_tree *tree, u32 parent, struct function function);

static inline const struct stack_root *node_root(const struct stack_tree *tree,
                                                 const struct stack_node *node)
{
    return &tree->roots.items[node->root];
}

static inline u32 node_event(const struct stack_tree *tree, const struct stack_node *node)
{
    return group_event(node_root(tree, node)->group);
}

/* Works out each node's total from its own amount and its children's. */
void stack_tree_sum(struct stack_tree *tree);

/* Compares two children of one node, or two roots. */
typedef int node_comparison(const struct stack_node *a, const struct stack_node *b, void *context);
/* The numbers of all nodes, depth first; the caller frees them. Without `compare`, siblings have no
 * order. */
u32 *stack_tree_order(const struct stack_tree *tree, node_comparison *compare, void *context);

/* An order that depends only on the input, for trees that have no groups. Its context is the tree.
 */
int compare_by_code(const struct stack_node *a, const struct stack_node *b, void *tree);
/* By event and then by command, for trees that have no groups. */
int compare_roots(const struct stack_root *a, const struct stack_root *b);

/*
 * The stack tree while it is counted: one for all workers, so that its memory does not grow with
 * their number, and nothing has to be merged. A worker remembers only the nodes that it met lately.
 */
#pragma once

#include "aggregate/stack_tree.h"
#include "base/partitioned.h"

struct shared_tree *shared_tree_new(unsigned jobs);
void shared_tree_free(struct shared_tree *tree);

/* One worker's way into it. */
struct tree_visitor {
    struct shared_tree *shared;
    MAP(struct stack_root, u32) roots; /* these two hold a node's number plus one */
    MAP(struct child_key, u32) children;
    struct partition_queues amounts;
};

void tree_visitor_init(struct tree_visitor *visitor, struct shared_tree *shared);
void tree_visitor_free(struct tree_visitor *visitor);

/* These give a node's number, and add the node if it is new. */
u32 shared_tree_root(struct tree_visitor *visitor, const struct stack_root *root);
u32 shared_tree_child(struct tree_visitor *visitor, u32 parent, struct function function);

struct node_amount {
    u64 node;
    struct amount amount;
};

static inline void shared_tree_add(struct tree_visitor *visitor, u32 node, struct amount amount)
{
    *(struct node_amount *)queues_add(&visitor->amounts, partition_of(node)) =
        (struct node_amount){node, amount};
}

/* Once every visitor's amounts are flushed. The result can only be read, and this one only freed.
 */
struct stack_tree shared_tree_seal(struct shared_tree *tree);

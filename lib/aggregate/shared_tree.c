#include "aggregate/shared_tree.h"

#include <stdatomic.h>

#include "base/workers.h"

enum {
    /* Workers divide these slots, of 32 bytes, among them. */
    SLOTS_OF_ALL = 1 << 21,
    MOST_SLOTS = 1 << 19,
    NODES_WORTH_A_THREAD = 1 << 14,
};

struct family_part {
    pthread_mutex_t lock;
    MAP(struct child_key, u32) children; /* a node's number plus one */
    u8 gap[64];                          /* keeps neighbours' locks off one cache line */
};

struct shared_tree {
    unsigned jobs;
    size_t remembered; /* by each worker */
    struct family_part parts[PARTITIONS];
    pthread_mutex_t root_lock;
    MAP(struct stack_root, u32) roots;
    struct partitioned amounts;
    /* A node gets its number after its parent has, so that is lower. */
    _Atomic u32 count;
    struct stack_node *nodes; /* while it is sealed */
};

struct shared_tree *shared_tree_new(unsigned jobs)
{
    struct shared_tree *tree = NEW(struct shared_tree);
    tree->jobs = jobs;
    /* As many as a table holds just before it would grow. */
    size_t slots = MOST_SLOTS;
    while (slots * jobs > SLOTS_OF_ALL)
        slots /= 2;
    tree->remembered = hashmap_limit(slots) - 1;
    for (unsigned i = 0; i < PARTITIONS; i++)
        tree->parts[i].lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    tree->root_lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    partitioned_init(&tree->amounts, sizeof(u64), sizeof(struct node_amount));
    return tree;
}

void shared_tree_free(struct shared_tree *tree)
{
    if (!tree)
        return;
    for (unsigned i = 0; i < PARTITIONS; i++)
        map_free(&tree->parts[i].children);
    map_free(&tree->roots);
    partitioned_free(&tree->amounts);
    free(tree);
}

void tree_visitor_init(struct tree_visitor *visitor, struct shared_tree *shared)
{
    *visitor = (struct tree_visitor){shared};
    queues_init(&visitor->amounts, &shared->amounts);
}

void tree_visitor_free(struct tree_visitor *visitor)
{
    map_free(&visitor->roots);
    map_free(&visitor->children);
    queues_free(&visitor->amounts);
}

/* Takes a slot of a table whose lock is held, and releases that. */
static u32 number_in(struct shared_tree *tree, u32 *slot, pthread_mutex_t *lock)
{
    u32 number = *slot = *slot ? *slot : ++tree->count;
    pthread_mutex_unlock(lock);
    return number;
}

u32 shared_tree_root(struct tree_visitor *visitor, const struct stack_root *root)
{
    struct shared_tree *tree = visitor->shared;
    /* A root is five times the size of a child. */
    if (UNLIKELY(map_count(&visitor->roots) >= tree->remembered / 8))
        hashmap_clear(&visitor->roots.table);
    u32 *known = map_put(&visitor->roots, *root);
    if (UNLIKELY(!*known)) {
        pthread_mutex_lock(&tree->root_lock);
        *known = number_in(tree, map_put(&tree->roots, *root), &tree->root_lock);
    }
    return *known - 1;
}

u32 shared_tree_child(struct tree_visitor *visitor, u32 parent, struct function function)
{
    struct shared_tree *tree = visitor->shared;
    if (UNLIKELY(map_count(&visitor->children) >= tree->remembered))
        hashmap_clear(&visitor->children.table);
    u32 *known = map_put(&visitor->children, {parent, function});
    if (UNLIKELY(!*known)) {
        struct family_part *part = &tree->parts[partition_of(function.offset + parent)];
        pthread_mutex_lock(&part->lock);
        *known = number_in(tree, map_put(&part->children, {parent, function}), &part->lock);
    }
    return *known - 1;
}

static void place_children(void *context, UNUSED unsigned worker, size_t partition)
{
    struct shared_tree *tree = context;
    map_each (child, &tree->parts[partition].children) {
        struct stack_node *node = &tree->nodes[child->value - 1];
        node->function = child->key.function;
        node->parent = (u32)child->key.parent;
    }
    map_free(&tree->parts[partition].children);
    struct hashmap *amounts = &tree->amounts.partitions[partition].counts;
    hashmap_each (slot, amounts)
        tree->nodes[slot[0]].self = (struct amount){slot[1], slot[2]};
    hashmap_free(amounts);
}

struct stack_tree shared_tree_seal(struct shared_tree *tree)
{
    struct stack_tree sealed = {0};
    size_t count = sealed.nodes.count = sealed.nodes.capacity = tree->count;
    struct stack_node *nodes = tree->nodes = sealed.nodes.items = xcalloc(count, sizeof *nodes);
    run_parallel((unsigned)MIN(tree->jobs, count / NODES_WORTH_A_THREAD + 1), PARTITIONS,
                 place_children, tree);
    map_each (root, &tree->roots) {
        nodes[root->value - 1].parent = NO_NODE;
        nodes[root->value - 1].root = (u32)sealed.roots.count;
        vec_push(&sealed.roots, root->key);
    }
    for (struct stack_node *node = nodes; node < nodes + count; node++) {
        if (node->parent != NO_NODE) {
            node->root = nodes[node->parent].root;
            node->depth = nodes[node->parent].depth + 1;
        }
    }
    return sealed;
}

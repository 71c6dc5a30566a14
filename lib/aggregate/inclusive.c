#include "aggregate/inclusive.h"

struct group {
    struct inclusive_amounts amounts;
    u64 inlined_weight;
    size_t open; /* how many frames of the path in hand are in it */
};

struct origin {
    u64 group;
    const char *file;
    u64 line;
};

/* A frame of the path in hand. */
struct open_frame {
    u32 depth;
    size_t group;
};

struct summer {
    struct symbols *symbols;
    struct groups numbers; /* of the groups, from 1 */
    VEC(struct group) groups;
    VEC(u64) keys; /* of the groups, one after the other */
    VEC(struct open_frame) path;
    MAP(struct origin, u64) origins;
};

struct stack_shape inclusive_shape(const struct grouping *grouping)
{
    enum group_key code = grouping_code_key(grouping);
    unsigned of_functions =
        STACKS_BY_FUNCTION | STACKS_WITH_UNNAMED | (grouping->by_inlined ? STACKS_WITH_INLINED : 0);
    unsigned details = code == GROUP_KEY_COUNT  ? 0
                       : code == GROUP_DSO      ? STACKS_BY_FILE
                       : code == GROUP_FUNCTION ? of_functions
                                                : STACKS_BY_PLACE;
    return (struct stack_shape){details, TRAIT_INSTRUCTION | TRAIT_SELECTED, 0,
                                grouping->keys & ~GROUP_KEYS_OF_CODE};
}

/* Returns the group's index. */
static size_t enter(struct summer *summer, const struct stack_tree *tree,
                    const struct stack_node *node, struct group_code code, bool is_innermost)
{
    u64 key[MAX_GROUP_WORDS];
    grouper_key_of_code(&summer->numbers.grouper, code, node_root(tree, node)->group, key);
    size_t *number = groups_put(&summer->numbers, key);
    if (!*number) {
        vec_push(&summer->groups, (struct group){0});
        for (size_t i = 0; i < summer->numbers.table.key_words; i++)
            vec_push(&summer->keys, key[i]);
        *number = summer->groups.count;
    }
    struct group *group = &summer->groups.items[*number - 1];
    if (is_innermost)
        amount_add(&group->amounts.self, node->self);
    if (!group->open++)
        amount_add(&group->amounts.inclusive, node->total);
    vec_push(&summer->path, (struct open_frame){node->depth, *number - 1});
    return *number - 1;
}

static void enter_lines(struct summer *summer, const struct stack_tree *tree,
                        const struct stack_node *node)
{
    struct grouper *grouper = &summer->numbers.grouper;
    struct location frame = *resolve_cached(&grouper->resolver, function_place(node->function));
    bool is_innermost = true;
    do {
        size_t group = enter(summer, tree, node, grouper_code(grouper, &frame), is_innermost);
        struct source_line origin = inlined_at(summer->symbols, frame);
        if (origin.number)
            *map_put(&summer->origins, {group, origin.file, origin.number}) += node->total.weight;
        is_innermost = false;
    } while (location_step_out(summer->symbols, &frame));
}

static void enter_node(struct summer *summer, const struct stack_tree *tree,
                       const struct stack_node *node)
{
    const struct grouper *grouper = &summer->numbers.grouper;
    for (; summer->path.count && vec_last(&summer->path)->depth >= node->depth;
         summer->path.count--)
        summer->groups.items[vec_last(&summer->path)->group].open--;

    if (grouper->code_key == GROUP_KEY_COUNT)
        enter(summer, tree, node, (struct group_code){0}, true);
    else if (!node->depth || node->function.kind == FUNCTION_TRUNCATED)
        return;
    else if (grouper->code_key == GROUP_LINE)
        enter_lines(summer, tree, node);
    else if (grouper->code_key == GROUP_FUNCTION)
        enter(summer, tree, node, (struct group_code){node->function}, true);
    else
        enter(summer, tree, node,
              grouper_code(grouper, &(struct location){function_place(node->function)}), true);
}

static void choose_origins(struct summer *summer)
{
    map_each (entry, &summer->origins) {
        struct group *group = &summer->groups.items[entry->key.group];
        struct source_line line = {entry->key.file, (unsigned)entry->key.line},
                           best = group->amounts.inlined_at;
        int order = !best.number ? -1
                    : entry->value != group->inlined_weight
                        ? COMPARE(group->inlined_weight, entry->value)
                    : line.file != best.file ? strcmp(line.file, best.file)
                                             : COMPARE(line.number, best.number);
        if (order < 0) {
            group->amounts.inlined_at = line;
            group->inlined_weight = entry->value;
        }
    }
}

void visit_inclusive(struct stack_tree tree, const struct group_setup *setup,
                     void (*visit)(void *context, const u64 *key,
                                   const struct inclusive_amounts *amounts),
                     void *context)
{
    struct summer summer = {setup->symbols};
    groups_init(&summer.numbers, setup, 0, sizeof(size_t));
    AUTO_FREE u32 *order = stack_tree_order(&tree, NULL, NULL);
    for (size_t i = 0; i < tree.nodes.count; i++)
        enter_node(&summer, &tree, &tree.nodes.items[order[i]]);
    stack_tree_free(&tree);
    choose_origins(&summer);

    /* In the tree's order, rows that will be sorted together lie close in memory. */
    size_t words = summer.numbers.table.key_words;
    groups_free(&summer.numbers);
    for (size_t i = 0; i < summer.groups.count; i++)
        visit(context, summer.keys.items + i * words, &summer.groups.items[i].amounts);
    vec_free(&summer.keys);
    vec_free(&summer.groups);
    vec_free(&summer.path);
    map_free(&summer.origins);
}

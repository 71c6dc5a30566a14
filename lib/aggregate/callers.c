#include "aggregate/callers.h"

#include <float.h>

#include "base/pool.h"
#include "symbols/labels.h"

/* Only functions of one name can be one in source, so a node is held against just those. */
struct namesakes {
    struct symbols *symbols;
    struct pool names;
    MAP(struct function, u32) of_function; /* these two hold a number plus one */
    MAP(struct function, u32) of_name;
};

static u32 number_of_name(struct namesakes *namesakes, struct function function)
{
    u32 *known = map_put(&namesakes->of_function, function);
    if (*known)
        return *known - 1;
    const char *name = function_raw_name(namesakes->symbols, function);
    if (name)
        function = (struct function){function.module,
                                     FUNCTION_INLINED,
                                     {(uintptr_t)pool_intern(&namesakes->names, span_of(name))}};
    u32 *number = map_put(&namesakes->of_name, function);
    if (!*number)
        *number = (u32)map_count(&namesakes->of_name);
    *known = *number;
    return *known - 1;
}

static void namesakes_free(struct namesakes *namesakes)
{
    pool_free(&namesakes->names);
    map_free(&namesakes->of_function);
    map_free(&namesakes->of_name);
}

struct open_call {
    u32 node, name;
};

struct amount *innermost_amounts(const struct stack_tree *calls, struct symbols *symbols,
                                 bool (*is_chosen)(const void *context, struct function function),
                                 const void *context)
{
    const struct stack_node *nodes = calls->nodes.items;
    struct amount *amounts = xcalloc(calls->nodes.count, sizeof *amounts);
    AUTO_FREE u32 *order = stack_tree_order(calls, NULL, NULL),
                  *outer_namesake = xcalloc(calls->nodes.count, sizeof *outer_namesake);
    /* By name: the last node on the path in hand that has it. */
    AUTO_FREE u32 *innermost = xcalloc(calls->nodes.count, sizeof *innermost);
    for (size_t i = 0; i < calls->nodes.count; i++)
        innermost[i] = NO_NODE;
    CLEANUP(namesakes_free) struct namesakes namesakes = {symbols};
    VEC(struct open_call) path = {0};
    for (size_t i = 0; i < calls->nodes.count; i++) {
        const struct stack_node *node = &nodes[order[i]];
        for (; path.count && nodes[vec_last(&path)->node].depth >= node->depth; path.count--)
            innermost[vec_last(&path)->name] = outer_namesake[vec_last(&path)->node];
        if (!node->depth || (is_chosen && !is_chosen(context, node->function)))
            continue;
        u32 name = number_of_name(&namesakes, node->function);
        u32 outer = outer_namesake[order[i]] = innermost[name];
        innermost[name] = order[i];
        vec_push(&path, (struct open_call){order[i], name});
        amounts[order[i]] = node->total;
        while (outer != NO_NODE &&
               !is_one_in_source(symbols, nodes[outer].function, node->function))
            outer = outer_namesake[outer];
        if (outer != NO_NODE) {
            amounts[outer].weight -= MIN(amounts[outer].weight, node->total.weight);
            amounts[outer].samples -= MIN(amounts[outer].samples, node->total.samples);
        }
    }
    vec_free(&path);
    return amounts;
}

static int descending(const void *a, const void *b)
{
    return COMPARE(*(const double *)b, *(const double *)a);
}

double priority_floor(const double *priorities, size_t count, size_t most)
{
    if (!most || count <= most)
        return -1;
    /* Few of millions get past the floor so far, so this sorts far less than all. */
    size_t room = 2 * (most + 1), held = 0;
    AUTO_FREE double *highest = xcalloc(room, sizeof *highest);
    double floor = -1;
    for (size_t i = 0; i < count; i++) {
        if (priorities[i] > floor)
            highest[held++] = priorities[i];
        if (held < room && i + 1 < count)
            continue;
        qsort(highest, held, sizeof *highest, descending);
        floor = highest[most];
        held = most + 1;
    }
    return floor;
}

/* An ascent that is still being followed. */
struct climber {
    struct ascent *ascent;
    u32 next; /* in the calls */
};

/* Adds one frame of each climber, and gives the new nodes their priorities. */
static void climb(struct inverted_calls *inverted, const struct stack_tree *calls,
                  struct climber *climbers, size_t count, double discount)
{
    struct stack_tree *tree = &inverted->tree;
    for (struct climber *climber = climbers; climber < climbers + count; climber++) {
        const struct stack_node *frame = &calls->nodes.items[climber->next];
        struct ascent *ascent = climber->ascent;
        ascent->reached = stack_tree_child(tree, ascent->reached, frame->function);
        struct stack_node *node = &tree->nodes.items[ascent->reached];
        amount_add(&node->total, ascent->amount);
        if (node->depth == 1)
            amount_add(&node->self, frame->self);
        if (inverted->priorities.count < tree->nodes.count)
            vec_push(&inverted->priorities, 0);
        inverted->priorities.items[ascent->reached] =
            (double)node->total.weight * ascent->scale * discount;
        climber->next = frame->parent;
    }
}

static void copy_roots(struct inverted_calls *inverted, const struct stack_tree *calls)
{
    vec_each (node, &calls->nodes) {
        if (node->depth)
            continue;
        u32 root = stack_tree_root(&inverted->tree, node_root(calls, node));
        inverted->tree.nodes.items[root].total = node->total;
        vec_push(&inverted->priorities, DBL_MAX);
    }
}

struct inverted_calls invert_calls(const struct stack_tree *calls, struct ascent *ascents,
                                   size_t count, struct inversion inversion)
{
    struct inverted_calls inverted = {.floor = -1};
    copy_roots(&inverted, calls);
    size_t most = inversion.most ? inversion.most + inverted.tree.nodes.count : 0, ranked = 0;
    AUTO_FREE struct climber *climbers = xcalloc(count, sizeof *climbers);
    for (size_t i = 0; i < count; i++) {
        climbers[i] = (struct climber){&ascents[i], ascents[i].from};
        ascents[i].reached =
            stack_tree_root(&inverted.tree, node_root(calls, &calls->nodes.items[ascents[i].from]));
    }
    double discount = 1;
    for (size_t depth = 1; count; depth++) {
        climb(&inverted, calls, climbers, count, discount);
        discount *= depth == 1 ? 1 : depth == 2 ? inversion.first_discount : inversion.discount;
        /* The floor only rises, so an old one merely lets some climb for longer. */
        if (inverted.priorities.count > ranked + ranked / 2) {
            ranked = inverted.priorities.count;
            inverted.floor = priority_floor(inverted.priorities.items, ranked, most);
        }
        size_t left = 0;
        for (size_t i = 0; i < count; i++)
            if (calls->nodes.items[climbers[i].next].depth &&
                inverted.priorities.items[climbers[i].ascent->reached] > inverted.floor)
                climbers[left++] = climbers[i];
        count = left;
    }
    inverted.floor = priority_floor(inverted.priorities.items, inverted.priorities.count, most);
    return inverted;
}

void inverted_calls_free(struct inverted_calls *inverted)
{
    stack_tree_free(&inverted->tree);
    vec_free(&inverted->priorities);
}

#include "columns/trees.h"

#include <math.h>

#include "table/leaders.h"

enum {
    DEPTH_COLUMN,
    SHARE_COLUMN,
    SELF_SHARE_COLUMN,
    WAITED_COLUMN,
    SAMPLES_COLUMN,
    PERIOD_COLUMN,
    SELF_SAMPLES_COLUMN,
    SELF_PERIOD_COLUMN,
    INLINED_COLUMN,
    GROUP_COLUMNS,
};

static const struct column_spec columns[GROUP_COLUMNS] = {
    {"depth", NULL, COLUMN_COUNT, COLUMN_KEY},
    {"share", "Total", COLUMN_PERCENT},
    {"self_share", "Self", COLUMN_PERCENT},
    {"waited", "Waited", COLUMN_DURATION, COLUMN_NO_DATA},
    {"samples", "Samples", COLUMN_COUNT, COLUMN_OPTIONAL},
    {"period", NULL, COLUMN_COUNT},
    {"self_samples", NULL, COLUMN_COUNT},
    {"self_period", NULL, COLUMN_COUNT},
    {"inlined", NULL, COLUMN_FLAG, COLUMN_KEY},
};

struct tree_order {
    const struct stack_tree *tree;
    const struct grouping *grouping;
};

static int heaviest_first(const struct stack_node *a, const struct stack_node *b, void *context)
{
    const struct tree_order *order = context;
    const struct stack_root *first = node_root(order->tree, a), *second = node_root(order->tree, b);
    if (!a->depth && compare_roots(first, second))
        return compare_roots(first, second);
    if (!a->depth && (order->grouping->keys & GROUP_KEYS(GROUP_TIME))) {
        u64 left = group_value(order->grouping, first->group, GROUP_TIME).number,
            right = group_value(order->grouping, second->group, GROUP_TIME).number;
        if (left != right)
            return COMPARE(left, right);
    }
    if (a->total.weight != b->total.weight)
        return COMPARE(b->total.weight, a->total.weight);
    if (a->total.samples != b->total.samples)
        return COMPARE(b->total.samples, a->total.samples);
    return a->depth ? compare_functions(a->function, b->function)
                    : compare_groups(order->grouping, first->group, second->group);
}

static void add_row(struct table *table, const struct stack_tree *tree,
                    const struct stack_node *node, const struct tree_rows *rows)
{
    size_t row = add_group_row(table, GROUP_COLUMNS, rows->grouping, rows->symbols,
                               node_root(tree, node)->group);
    u64 whole = table->events.items[node_event(tree, node)].weight;
    table_set(table, row, DEPTH_COLUMN, node->depth - 1);
    table_set_ratio(table, row, SHARE_COLUMN, node->total.weight, whole);

    table_set(table, row, SAMPLES_COLUMN, node->total.samples);
    table_set(table, row, PERIOD_COLUMN, node->total.weight);
    if (is_wait_event(table->events.items[node_event(tree, node)].name))
        table_set(table, row, WAITED_COLUMN, node->total.weight);
    if (node->depth == 1 || !rows->has_self_at_top_only) {
        table_set_ratio(table, row, SELF_SHARE_COLUMN, node->self.weight, whole);
        table_set(table, row, SELF_SAMPLES_COLUMN, node->self.samples);
        table_set(table, row, SELF_PERIOD_COLUMN, node->self.weight);
    }
    table_set(table, row, INLINED_COLUMN, node->function.kind == FUNCTION_INLINED);
    set_function(table, row, group_place_column(rows->grouping, GROUP_COLUMNS), rows->symbols,
                 node->function);
}

/* Adds up the events' totals, and leaves only the nodes that can be rows in `order`. Returns how
 * many. */
static size_t take_out_roots(struct table *table, const struct stack_tree *tree, u32 *order)
{
    size_t count = 0;
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct stack_node *node = &tree->nodes.items[order[i]];
        struct table_event *event = &table->events.items[node_event(tree, node)];
        if (node->depth) {
            event->rows++;
            order[count++] = order[i];
        } else {
            event->weight = add_saturating(event->weight, node->total.weight);
            event->independent = event->observations += node->total.samples;
        }
    }
    return count;
}

void add_tree(struct table *table, const struct stack_tree *tree, const struct tree_rows *rows)
{
    table_add_columns(table, columns, GROUP_COLUMNS);
    add_group_columns(table, rows->grouping);
    add_place_columns(table, "", "Function", SHOW_FILE);
    table->weight = PERIOD_COLUMN;
    table->observations = SAMPLES_COLUMN;
    table->depth = DEPTH_COLUMN;

    const struct stack_node *nodes = tree->nodes.items;
    AUTO_FREE u32 *order =
        stack_tree_order(tree, heaviest_first, &(struct tree_order){tree, rows->grouping});
    size_t count = take_out_roots(table, tree, order);
    AUTO_FREE double *priorities = xcalloc(tree->nodes.count, sizeof *priorities);
    AUTO_FREE bool *is_shown = xcalloc(tree->nodes.count, sizeof *is_shown);
    for (size_t i = 0; i < tree->nodes.count; i++)
        priorities[i] = (double)nodes[i].total.weight * pow(rows->depth_discount, nodes[i].depth);
    for (size_t first = 0, size; first < count; first += size) {
        size = table->events.items[node_event(tree, &nodes[order[first]])].rows;
        mark_foremost(priorities, order + first, size, rows->shown ? rows->shown : size, is_shown);
    }
    for (size_t i = 0; i < count; i++)
        if (is_shown[order[i]])
            add_row(table, tree, &nodes[order[i]], rows);
}

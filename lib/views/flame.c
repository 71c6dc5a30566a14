/*
 * The trees of flame graphs, as tables: each event's frames depth first, under a root that has no
 * name. In `flame` the commands come next, and callees under their callers. In `inverted` the
 * samples' own functions come next, and callers under their callees. Both keep the widest frames.
 */
#include "aggregate/callers.h"
#include "columns/links.h"
#include "views/view.h"

enum {
    DEPTH_COLUMN,
    COMMAND_COLUMN,
    FUNCTION_COLUMN,
    WEIGHT_COLUMN,
    SAMPLES_COLUMN,
    TIMES_COLUMN,
    COLUMNS
};

static const struct column_spec columns[COLUMNS] = {
    {"depth", NULL, COLUMN_COUNT, COLUMN_FOR_PAGE},
    {"command", NULL, COLUMN_TEXT, COLUMN_FOR_PAGE},
    {"function", NULL, COLUMN_ID, COLUMN_FOR_PAGE | COLUMN_FUNCTIONS},
    {"weight", NULL, COLUMN_COUNT, COLUMN_FOR_PAGE},
    {"samples", NULL, COLUMN_COUNT, COLUMN_FOR_PAGE},
    /* Of the samples that are in the frame, and in none below it that has times. */
    {"times", NULL, COLUMN_LIST, COLUMN_FOR_PAGE},
};

enum {
    TIMES_FOR_A_FRAME = 2 /* on average */
};

struct flame {
    const struct stack_tree *tree;
    const double *shares; /* by node; none is above its parent's */
    double floor;         /* frames that are no wider are left out */
    struct timed_amounts times;
    size_t *rows; /* by node, of those that are kept */
};

static struct stack_shape shape_of(const struct view_run *run, unsigned details)
{
    unsigned traits = TRAIT_INSTRUCTION | TRAIT_AMONG_STACKS | TRAIT_SELECTED;
    return (struct stack_shape){readable_stacks(run) | details,
                                traits | (run->shared->waits.are_the_subject ? TRAIT_WAIT : 0U)};
}

static void request(struct view_run *run)
{
    stacks_require(run->shared->stacks, shape_of(run, STACKS_BY_COMMAND));
    stacks_require_times(run->shared->stacks);
    run->shared->wants_traced_stacks = true;
    waits_require(&run->shared->waits, WAITS_WITH_STACKS);
}

static void add_totals(struct table *table, const struct stack_tree *tree)
{
    vec_each (node, &tree->nodes) {
        struct table_event *event = &table->events.items[node_event(tree, node)];
        event->weight = add_saturating(event->weight, node->depth ? 0 : node->total.weight);
        event->observations += node->depth ? 0 : node->total.samples;
    }
}

static double share_of_one(const struct table *table, const struct stack_tree *tree,
                           const struct stack_node *node)
{
    return 1 / (double)MAX(table->events.items[node_event(tree, node)].weight, 1);
}

static size_t add_row(struct table *table, u32 event, u64 depth, struct amount amount)
{
    size_t row = table_add_row(table, event);
    table_set(table, row, DEPTH_COLUMN, depth);
    table_set(table, row, WEIGHT_COLUMN, amount.weight);
    table_set(table, row, SAMPLES_COLUMN, amount.samples);
    return row;
}

/* The roots and the frames that are kept, depth first. The others are most of a large tree, and
 * are not sorted. Returns how many there are. */
static size_t order_kept(const struct flame *flame, u32 *order)
{
    const struct stack_tree *tree = flame->tree;
    AUTO_STACK_TREE kept = {0};
    AUTO_FREE u32 *copies = xcalloc(tree->nodes.count, sizeof *copies),
                  *originals = xcalloc(tree->nodes.count, sizeof *originals);
    for (u32 i = 0; i < tree->nodes.count; i++) {
        const struct stack_node *node = &tree->nodes.items[i];
        if (node->depth && flame->shares[i] <= flame->floor)
            continue;
        copies[i] = node->depth ? stack_tree_child(&kept, copies[node->parent], node->function)
                                : stack_tree_root(&kept, node_root(tree, node));
        originals[copies[i]] = i;
    }
    AUTO_FREE u32 *order_of_copies = stack_tree_order(&kept, compare_by_code, &kept);
    for (size_t i = 0; i < kept.nodes.count; i++)
        order[i] = originals[order_of_copies[i]];
    return kept.nodes.count;
}

static void add_frames(struct table *table, struct flame *flame)
{
    const struct stack_tree *tree = flame->tree;
    AUTO_FREE u32 *order = xcalloc(tree->nodes.count, sizeof *order);
    size_t root = 0;
    for (size_t i = 0, count = order_kept(flame, order); i < count; i++) {
        const struct stack_node *node = &tree->nodes.items[order[i]];
        const char *command = node_root(tree, node)->comm;
        u32 event = node_event(tree, node);
        struct table_event *totals = &table->events.items[event];
        if (!totals->rows) {
            root = add_row(table, event, 0, (struct amount){totals->weight, totals->observations});
            totals->rows++;
        }
        flame->rows[order[i]] = root;
        if (flame->shares[order[i]] <= flame->floor || (!node->depth && !command))
            continue;
        size_t row = flame->rows[order[i]] =
            add_row(table, event, node->depth + !!command, node->total);
        if (node->depth)
            set_functions(table, row, FUNCTION_COLUMN, &node->function, 1);
        else
            table_set_text(table, row, COMMAND_COLUMN, command);
    }
    vec_each (node, &tree->nodes)
        table->events.items[node_event(tree, node)].rows +=
            node->depth || node_root(tree, node)->comm;
}

/* Hands the times of frames that are no wider than `floor` to their parents. */
static void coarsen_times(struct flame *flame, double floor)
{
    const struct stack_node *nodes = flame->tree->nodes.items;
    AUTO_FREE u32 *heirs = xcalloc(flame->tree->nodes.count, sizeof *heirs);
    for (u32 i = 0; i < flame->tree->nodes.count; i++)
        heirs[i] = flame->shares[i] > floor || !nodes[i].depth ? i : heirs[nodes[i].parent];
    vec_each (time, &flame->times.list)
        time->node = heirs[time->node];
    timed_amounts_sum(&flame->times);
}

static void add_times(struct table *table, struct flame *flame, size_t most)
{
    double floor = flame->floor;
    coarsen_times(flame, floor);
    for (size_t frames = most;
         flame->times.list.count > TIMES_FOR_A_FRAME * most && (frames /= 2);) {
        floor = MAX(floor, priority_floor(flame->shares, flame->tree->nodes.count, frames));
        coarsen_times(flame, floor);
    }
    if (floor > flame->floor)
        remark(&table->notes,
               "In a span of time, frames of at most %.2g%% of the whole recording are left out.",
               100 * floor);
    vec_each (time, &flame->times.list)
        time->node = (u32)flame->rows[time->node];
    timed_amounts_sum(&flame->times);
    const struct timed_amount *times = flame->times.list.items;
    for (size_t first = 0, end = 0; first < flame->times.list.count; first = end) {
        while (end < flame->times.list.count && times[end].node == times[first].node)
            end++;
        set_series(table, times[first].node, TIMES_COLUMN, times + first, end - first);
    }
}

/* Frames of one width stay or go together. It frees the times. */
static void fill(const struct view_run *run, struct table *table, struct flame flame)
{
    AUTO_FREE size_t *rows = xcalloc(flame.tree->nodes.count, sizeof *rows);
    flame.rows = rows;
    add_frames(table, &flame);
    if (flame.floor >= 0)
        remark(&table->notes,
               "Frames of at most %.2g%% each are left out; those above include their weight.",
               100 * flame.floor);
    if (has_one_clock(run))
        add_times(table, &flame, run->shown);
    vec_free(&flame.times.list);
}

static bool finish_flame(struct view_run *run, struct table *table)
{
    table_add_columns(table, columns, COLUMNS);
    struct stack_shape shape = shape_of(run, STACKS_BY_COMMAND);
    if (!stacks_were_seen(run->shared->stacks, shape))
        return false;
    struct timed_amounts times;
    AUTO_STACK_TREE tree = stacks_fold_with_times(run->shared->stacks, shape, &times);
    add_totals(table, &tree);
    AUTO_FREE double *shares = xcalloc(tree.nodes.count, sizeof *shares);
    vec_each (node, &tree.nodes)
        shares[node - tree.nodes.items] =
            (double)node->total.weight * share_of_one(table, &tree, node);
    double floor = priority_floor(shares, tree.nodes.count, run->shown);
    fill(run, table, (struct flame){&tree, shares, floor, times});
    return true;
}

static bool finish_inverted(struct view_run *run, struct table *table)
{
    table_add_columns(table, columns, COLUMNS);
    if (!stacks_were_seen(run->shared->stacks, shape_of(run, 0)))
        return false;
    struct timed_amounts times;
    AUTO_STACK_TREE calls = stacks_fold_with_times(run->shared->stacks, shape_of(run, 0), &times);
    add_totals(table, &calls);
    AUTO_FREE struct ascent *ascents = xcalloc(calls.nodes.count, sizeof *ascents);
    AUTO_FREE u32 *ascent_of = xcalloc(calls.nodes.count, sizeof *ascent_of);
    u32 count = 0;
    for (u32 i = 0; i < calls.nodes.count; i++) {
        const struct stack_node *node = &calls.nodes.items[i];
        ascent_of[i] = count;
        if (node->depth && node->self.samples)
            ascents[count++] = (struct ascent){i, node->self, share_of_one(table, &calls, node)};
    }
    CLEANUP(inverted_calls_free)
    struct inverted_calls inverted =
        invert_calls(&calls, ascents, count, (struct inversion){run->shown, 1, 1});
    vec_each (time, &times.list) {
        const struct stack_node *node = &calls.nodes.items[time->node];
        time->node = node->depth ? ascents[ascent_of[time->node]].reached
                                 : stack_tree_root(&inverted.tree, node_root(&calls, node));
    }
    fill(run, table,
         (struct flame){&inverted.tree, inverted.priorities.items, inverted.floor, times});
    return true;
}

#define FLAME_GRAPH                                      \
    .title = "Flame graph", .kinds = KINDS(KIND_SAMPLE), \
    .needs = HAS_IP | HAS_PLACE | HAS_TRANSFERS, .orders_itself = true, .request = request

const struct view flame_view = {.name = "flame", FLAME_GRAPH, .finish = finish_flame};
const struct view inverted_view = {.name = "inverted", FLAME_GRAPH, .finish = finish_inverted};

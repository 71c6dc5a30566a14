/*
 * The call tree of a flame graph, as a table: each event's frames depth first, callees by name.
 * Under the root come the commands. It keeps about the widest frames that are to be shown.
 */
#include "symbols/labels.h"
#include "views/view.h"

enum {
    DEPTH_COLUMN,
    NAME_COLUMN,
    FILE_COLUMN,
    WEIGHT_COLUMN,
    SAMPLES_COLUMN,
    INLINED_COLUMN,
    COLUMNS
};

static const struct column_spec columns[COLUMNS] = {
    {"depth", "Depth", COLUMN_COUNT},     {"name", "Name", COLUMN_TEXT},
    {"file", "File", COLUMN_TEXT},        {"weight", "Weight", COLUMN_COUNT},
    {"samples", "Samples", COLUMN_COUNT}, {"inlined", "Inlined", COLUMN_FLAG},
};

struct flame {
    struct stack_tree tree;
    bool *is_kept;       /* by node */
    const char **labels; /* likewise, of the frames that are kept */
    struct labeller labeller;
};

static struct stack_shape shape_of(const struct view_run *run)
{
    unsigned traits = TRAIT_INSTRUCTION | TRAIT_AMONG_STACKS | TRAIT_SELECTED;
    return (struct stack_shape){readable_stacks(run) | STACKS_BY_COMMAND,
                                traits | (run->shared->waits.are_the_subject ? TRAIT_WAIT : 0U)};
}

static void request(struct view_run *run)
{
    stacks_require(run->shared->stacks, shape_of(run));
    run->shared->wants_traced_stacks = true;
    waits_require(&run->shared->waits, WAITS_WITH_STACKS);
}

static void add_totals(struct table *table, const struct stack_tree *tree)
{
    vec_each (node, &tree->nodes) {
        struct table_event *event = &table->events.items[node_event(tree, node)];
        event->rows += (size_t)!event->rows + (node->depth || node_root(tree, node)->comm);
        event->weight = add_saturating(event->weight, node->depth ? 0 : node->total.weight);
        event->observations += node->depth ? 0 : node->total.samples;
    }
}

static int descending(const void *a, const void *b)
{
    return COMPARE(*(const double *)b, *(const double *)a);
}

static double share_of(const struct table *table, const struct stack_tree *tree, size_t number)
{
    const struct stack_node *node = &tree->nodes.items[number];
    return (double)node->total.weight /
           (double)MAX(table->events.items[node_event(tree, node)].weight, 1);
}

/* Frames of one width stay or go together. None is wider than its caller, so what is left is a
 * tree. */
static void prune(struct flame *flame, struct table *table, size_t most)
{
    size_t count = flame->tree.nodes.count, dropped = 0;
    double widest_dropped = -1;
    if (count > most) {
        AUTO_FREE double *shares = xcalloc(count, sizeof *shares);
        for (size_t i = 0; i < count; i++)
            shares[i] = share_of(table, &flame->tree, i);
        qsort(shares, count, sizeof *shares, descending);
        widest_dropped = shares[most];
    }
    for (size_t i = 0; i < count; i++) {
        flame->is_kept[i] = share_of(table, &flame->tree, i) > widest_dropped;
        dropped += !flame->is_kept[i];
    }
    AUTO_BUFFER frames = {0};
    put_quantity(&frames, dropped, "frame", "frames");
    if (dropped)
        remark(&table->notes,
               "%s of at most %.2g%% each are left out; their callers include their weight.",
               buffer_text(&frames), 100 * widest_dropped);
}

static void label_frames(struct flame *flame, struct table *table)
{
    const struct stack_node *nodes = flame->tree.nodes.items;
    for (size_t i = 0; i < flame->tree.nodes.count; i++)
        if (flame->is_kept[i] && nodes[i].depth)
            labeller_add_function(&flame->labeller, nodes[i].function);
    labeller_settle(&flame->labeller);
    AUTO_BUFFER label = {0};
    for (size_t i = 0; i < flame->tree.nodes.count; i++, label.size = 0) {
        if (flame->is_kept[i] && nodes[i].depth)
            put_function_label(&label, &flame->labeller, nodes[i].function);
        flame->labels[i] = table_keep(table, span_of(buffer_text(&label)));
    }
}

static int by_label(const struct stack_node *a, const struct stack_node *b, void *context)
{
    struct flame *flame = context;
    int order = strcmp(flame->labels[a - flame->tree.nodes.items],
                       flame->labels[b - flame->tree.nodes.items]);
    return order ? order : compare_by_code(a, b, &flame->tree);
}

static size_t add_row(struct table *table, u32 event, u64 depth, const char *name,
                      struct amount amount)
{
    size_t row = table_add_row(table, event);
    table_set(table, row, DEPTH_COLUMN, depth);
    table_set_text(table, row, NAME_COLUMN, name);
    table_set(table, row, WEIGHT_COLUMN, amount.weight);
    table_set(table, row, SAMPLES_COLUMN, amount.samples);
    return row;
}

static void add_node(struct table *table, const struct flame *flame, u32 number)
{
    const struct stack_node *node = &flame->tree.nodes.items[number];
    const char *command = node_root(&flame->tree, node)->comm;
    u32 event = node_event(&flame->tree, node);
    const struct table_event *totals = &table->events.items[event];
    if (!table->rows.count || *vec_last(&table->rows) != event)
        add_row(table, event, 0, "all", (struct amount){totals->weight, totals->observations});
    if (!flame->is_kept[number] || (!node->depth && !command))
        return;
    size_t row = add_row(table, event, node->depth + !!command,
                         node->depth ? flame->labels[number] : command, node->total);
    if (node->depth && node->function.kind != FUNCTION_TRUNCATED)
        table_set_text(table, row, FILE_COLUMN,
                       module_label(&flame->labeller, node->function.module));
    if (node->function.kind == FUNCTION_INLINED)
        table_set(table, row, INLINED_COLUMN, true);
}

static bool finish(struct view_run *run, struct table *table)
{
    table_add_columns(table, columns, COLUMNS);
    if (!stacks_were_seen(run->shared->stacks, shape_of(run)))
        return false;
    struct flame flame = {stacks_fold(run->shared->stacks, shape_of(run)),
                          .labeller = {run->symbols}};
    size_t count = flame.tree.nodes.count;
    flame.is_kept = xcalloc(count, sizeof *flame.is_kept);
    flame.labels = xcalloc(count, sizeof *flame.labels);
    add_totals(table, &flame.tree);
    prune(&flame, table, run->shown ? run->shown : count);
    label_frames(&flame, table);
    AUTO_FREE u32 *order = stack_tree_order(&flame.tree, by_label, &flame);
    for (size_t i = 0; i < count; i++)
        add_node(table, &flame, order[i]);

    stack_tree_free(&flame.tree);
    labeller_free(&flame.labeller);
    free(flame.is_kept);
    free(flame.labels);
    return true;
}

const struct view flame_view = {
    .name = "flame",
    .title = "Flame graph",
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_IP | HAS_PLACE | HAS_TRANSFERS,
    .orders_itself = true,
    .request = request,
    .finish = finish,
};

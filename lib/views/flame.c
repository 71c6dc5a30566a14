#include "views/flame.h"

#include "symbols/frames.h"

enum {
    DEPTH_COLUMN,
    NAME_COLUMN,
    FILE_COLUMN,
    WEIGHT_COLUMN,
    SAMPLES_COLUMN,
    COLUMNS
};

static const struct column_spec columns[COLUMNS] = {
    {"depth", "Depth", COLUMN_COUNT},     {"name", "Name", COLUMN_TEXT},
    {"file", "File", COLUMN_TEXT},        {"weight", "Weight", COLUMN_COUNT},
    {"samples", "Samples", COLUMN_COUNT},
};

/* Both are pooled, so frames of one name are one, whatever their addresses. */
struct label {
    const char *name, *file;
};

/* Nodes are numbered from 1, and a parent comes before its children. */
struct node {
    size_t number, parent; /* a root's parent is 0 */
    struct label label;
    u32 event, depth;
    u64 weight, samples;
};

struct tree {
    struct pool names;
    VEC(struct node) nodes;
    struct hashmap children; /* a node's number, by parent, event and label */
    struct hashmap labels;   /* by place */
    struct stack_walker *walker;
    struct notes unheard;
    bool has_stacks;
};

struct flame {
    struct analysis_setup setup;
    struct tree **trees; /* by worker, made on first use */
};

static struct tree *tree_new(struct symbols *symbols)
{
    struct tree *tree = NEW(struct tree);
    hashmap_init(&tree->children, 4, 1);
    hashmap_init(&tree->labels, 2, 2);
    tree->walker = stack_walker_new(symbols);
    return tree;
}

static void tree_free(struct tree *tree)
{
    if (!tree)
        return;
    pool_free(&tree->names);
    vec_free(&tree->nodes);
    hashmap_free(&tree->children);
    hashmap_free(&tree->labels);
    stack_walker_free(tree->walker);
    notes_free(&tree->unheard);
    free(tree);
}

static const char *keep(struct tree *tree, const char *text)
{
    return text ? pool_intern(&tree->names, span_of(text)) : NULL;
}

/* Adds `step`'s weight and samples to its node, and returns that node's number. */
static size_t add_step(struct tree *tree, struct node step)
{
    u64 *number =
        hashmap_put(&tree->children, (u64[]){step.parent, step.event, (uintptr_t)step.label.name,
                                             (uintptr_t)step.label.file});
    if (*number) {
        struct node *node = &tree->nodes.items[*number - 1];
        node->weight = add_saturating(node->weight, step.weight);
        node->samples += step.samples;
    } else {
        step.number = *number = tree->nodes.count + 1;
        vec_push(&tree->nodes, step);
    }
    return *number;
}

static void descend(struct tree *tree, struct node *step, struct label label)
{
    step->label = label;
    step->parent = add_step(tree, *step);
    step->depth++;
}

static struct label label_of(const struct flame *flame, struct tree *tree, struct place place)
{
    u64 *words = hashmap_put(&tree->labels, (u64[]){place.module, place.offset});
    if (!words[0]) {
        struct symbols *symbols = flame->setup.symbols;
        const char *file = path_basename(catalog_module(flame->setup.catalog, place.module)->path);
        const struct symbol *symbol = symbols_function(symbols, place);
        AUTO_FREE char *bracketed = file[0] == '[' ? xstrdup(file) : xasprintf("[%s]", file);
        words[0] =
            (uintptr_t)keep(tree, symbol ? symbols_name(symbols, symbol, NAME_SHORT) : bracketed);
        words[1] = (uintptr_t)keep(tree, file);
    }
    return (struct label){(const char *)(uintptr_t)words[0], (const char *)(uintptr_t)words[1]};
}

static void add(void *context, struct scan_worker *worker, const struct sample *sample)
{
    const struct flame *flame = context;
    struct filter *filter = flame->setup.filter;
    bool may_have_stack =
        sample_has_stack(sample) || (worker->recording->offers & (HAS_CHAIN | HAS_USER_STATE));
    if (!may_have_stack || !(sample->has & (HAS_IP | HAS_PLACE)) ||
        (filter_has_places(filter) && !filter_accepts_with_place(filter, worker, sample)))
        return;
    if (!flame->trees[worker->number])
        flame->trees[worker->number] = tree_new(flame->setup.symbols);
    struct tree *tree = flame->trees[worker->number];
    tree->has_stacks |= sample_has_stack(sample);

    /* The view beside the graph walks the same stack, and has counted any trouble with it. */
    struct notes *notes = worker->notes;
    worker->notes = &tree->unheard;
    struct frames frames = walk_stack(tree->walker, worker, sample);
    worker->notes = notes;

    const char *command = tasks_name_of(&worker->recording->tasks, sample);
    struct node step = {.event = sample->event, .weight = sample_weight(sample), .samples = 1};
    descend(tree, &step, (struct label){keep(tree, "all")});
    if (command)
        descend(tree, &step, (struct label){keep(tree, command)});
    for (size_t i = frames.count; i--;)
        descend(tree, &step, label_of(flame, tree, frame_call_site(&frames.items[i])));
}

struct flame *flame_new(struct analysis *analysis, const struct analysis_setup *setup)
{
    struct flame *flame = NEW(struct flame);
    *flame = (struct flame){*setup, xcalloc(setup->jobs, sizeof *flame->trees)};
    analysis_add_observer(analysis, KINDS(KIND_SAMPLE), add, NULL, flame);
    return flame;
}

void flame_free(struct flame *flame)
{
    if (!flame)
        return;
    for (unsigned worker = 0; worker < flame->setup.jobs; worker++)
        tree_free(flame->trees[worker]);
    free(flame->trees);
    free(flame);
}

static void merge(struct tree *into, const struct tree *from)
{
    AUTO_FREE size_t *numbers = xcalloc(from->nodes.count + 1, sizeof *numbers);
    into->has_stacks |= from->has_stacks;
    vec_each (node, &from->nodes) {
        struct node step = *node;
        step.parent = numbers[node->parent];
        step.label = (struct label){keep(into, node->label.name), keep(into, node->label.file)};
        numbers[node->number] = add_step(into, step);
    }
}

static int descending(const void *a, const void *b)
{
    return COMPARE(*(const double *)b, *(const double *)a);
}

static double share_of(const struct table *table, const struct node *node)
{
    return (double)node->weight / (double)MAX(table->events.items[node->event].weight, 1);
}

/* No frame is wider than its caller, so what is left is still a tree. */
static void prune(struct tree *tree, struct table *table, size_t most)
{
    size_t count = tree->nodes.count, kept = 0;
    if (count <= most)
        return;
    AUTO_FREE double *shares = xcalloc(count, sizeof *shares);
    for (size_t i = 0; i < count; i++)
        shares[i] = share_of(table, &tree->nodes.items[i]);
    qsort(shares, count, sizeof *shares, descending);
    vec_each (node, &tree->nodes)
        if (!node->parent || share_of(table, node) > shares[most])
            tree->nodes.items[kept++] = *node;
    tree->nodes.count = kept;
    AUTO_BUFFER remark = {0};
    put_quantity(&remark, count - kept, "frame", "frames");
    put_format(&remark, " of at most %.2g%% each are left out; their callers include their weight.",
               100 * shares[most]);
    table->remark = table_keep(table, buffer_span(&remark));
}

static int compare_siblings(const void *left, const void *right)
{
    const struct node *a = left, *b = right;
    if (a->parent != b->parent || a->event != b->event)
        return a->parent != b->parent ? COMPARE(a->parent, b->parent) : COMPARE(a->event, b->event);
    int order = strcmp(a->label.name, b->label.name);
    if (order || !a->label.file || !b->label.file)
        return order ? order : COMPARE(a->label.file != NULL, b->label.file != NULL);
    return strcmp(a->label.file, b->label.file);
}

static void add_row(struct table *table, const struct node *node)
{
    size_t row = table_add_row(table, node->event);
    table_set(table, row, DEPTH_COLUMN, node->depth);
    table_set_text(table, row, NAME_COLUMN, node->label.name);
    table_set_text(table, row, FILE_COLUMN, node->label.file);
    table_set(table, row, WEIGHT_COLUMN, node->weight);
    table_set(table, row, SAMPLES_COLUMN, node->samples);
}

/* Without recursion: the input decides how deep a stack is. */
static void add_rows(struct table *table, struct tree *tree, size_t numbers)
{
    vec_sort(&tree->nodes, compare_siblings);
    const struct node *nodes = tree->nodes.items;
    AUTO_FREE size_t *first_child = xcalloc(numbers + 1, sizeof *first_child);
    for (size_t i = tree->nodes.count; i--;)
        first_child[nodes[i].parent] = i;
    VEC(size_t) waiting = {0};
    vec_push(&waiting, 0);
    while (waiting.count) {
        size_t i = waiting.items[--waiting.count];
        add_row(table, &nodes[i]);
        if (i + 1 < tree->nodes.count && nodes[i + 1].parent == nodes[i].parent)
            vec_push(&waiting, i + 1);
        if (first_child[nodes[i].number])
            vec_push(&waiting, first_child[nodes[i].number]);
    }
    vec_free(&waiting);
}

struct table *flame_finish(struct flame *flame, size_t most)
{
    struct tree **trees = flame->trees;
    if (!trees[0])
        trees[0] = tree_new(flame->setup.symbols);
    struct tree *tree = trees[0];
    for (unsigned worker = 1; worker < flame->setup.jobs; worker++)
        if (trees[worker])
            merge(tree, trees[worker]);
    if (!tree->has_stacks)
        return NULL;
    struct table *table = table_new("flame", "Flame graph");
    table_add_columns(table, columns, COLUMNS);
    vec_each (event, &flame->setup.catalog->events)
        table_add_event(table, *event);
    vec_each (node, &tree->nodes) {
        struct table_event *event = &table->events.items[node->event];
        event->rows++;
        event->weight = MAX(event->weight, node->weight);
        event->observations = MAX(event->observations, node->samples);
    }
    size_t numbers = tree->nodes.count;
    prune(tree, table, most);
    add_rows(table, tree, numbers);
    return table;
}

/*
 * Folded stacks, which flame graph tools read: "thread;outer;inner period", a line for each stack.
 *
 * Lines of inlined C++ are too long to keep and sort. So stacks go into a second tree whose nodes
 * are pieces of text, "outer;" or "inner". Equal lines meet there, and its order is that of the
 * lines.
 */
#include "base/escape.h"
#include "export/of_stacks.h"
#include "symbols/labels.h"

/* The numbers of a label's piece at the end of a line and before it, from 1. */
struct pieces {
    u32 last, leading;
};

struct folder {
    struct labeller labeller;
    struct pool pool;
    MAP(const char *, u32) numbers; /* of the pooled texts, from 1 */
    VEC(const char *) texts;
    MAP(struct function, struct pieces) known;
    struct stack_tree lines; /* a node's offset is the number of its text */
};

/* The format has no escape for its separator. */
static u32 number_piece(struct folder *folder, struct span name, const char *ending)
{
    AUTO_BUFFER text = {0};
    put_printable(&text, name);
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] == ';')
            text.data[i] = ':';
    put_text(&text, ending);
    const char *pooled = pool_intern(&folder->pool, buffer_span(&text));
    u32 *number = map_put(&folder->numbers, pooled);
    if (!*number) {
        vec_push(&folder->texts, pooled);
        *number = (u32)folder->texts.count;
    }
    return *number;
}

static u32 add_piece(struct folder *folder, u32 parent, u32 number)
{
    return stack_tree_child(&folder->lines, parent, (struct function){.offset = number});
}

static u32 add_frame(struct folder *folder, u32 parent, struct function function, bool is_last)
{
    struct pieces *pieces = map_put(&folder->known, function);
    u32 *number = is_last ? &pieces->last : &pieces->leading;
    if (!*number) {
        AUTO_BUFFER label = {0};
        put_function_label(&label, &folder->labeller, function);
        *number = number_piece(folder, buffer_span(&label), is_last ? "" : ";");
    }
    return add_piece(folder, parent, *number);
}

static void add_lines(struct folder *folder, const struct stack_tree *stacks, u32 event)
{
    vec_each (node, &stacks->nodes)
        if (node->depth && node_event(stacks, node) == event)
            labeller_add_function(&folder->labeller, node->function);
    labeller_settle(&folder->labeller);

    u32 top = stack_tree_root(&folder->lines, &(struct stack_root){0});
    AUTO_FREE u32 *leads =
        xcalloc(stacks->nodes.count, sizeof *leads); /* where each node's callees go */
    for (size_t i = 0; i < stacks->nodes.count; i++) {
        const struct stack_node *node = &stacks->nodes.items[i];
        const char *command = node_root(stacks, node)->comm;
        if (node_event(stacks, node) != event)
            continue;
        if (!node->depth) {
            leads[i] = command && *command
                           ? add_piece(folder, top, number_piece(folder, span_of(command), ";"))
                           : top;
            continue;
        }
        if (node->self.samples < node->total.samples)
            leads[i] = add_frame(folder, leads[node->parent], node->function, false);
        if (node->self.samples) {
            u32 line = add_frame(folder, leads[node->parent], node->function, true);
            amount_add(&folder->lines.nodes.items[line].self, node->self);
        }
    }
}

static const char *text_of(const struct folder *folder, const struct stack_node *node)
{
    return node->depth ? folder->texts.items[node->function.offset - 1] : "";
}

static int compare_pieces(const struct stack_node *a, const struct stack_node *b, void *folder)
{
    return strcmp(text_of(folder, a), text_of(folder, b));
}

/* Returns how many there were. */
static u64 write_lines(struct folder *folder, struct output *output)
{
    AUTO_FREE u32 *order = stack_tree_order(&folder->lines, compare_pieces, folder);
    AUTO_BUFFER line = {0};
    /* Where in the line the piece of each depth starts. */
    AUTO_FREE size_t *starts = xcalloc(folder->lines.nodes.count + 1, sizeof *starts);
    u64 written = 0;
    for (size_t i = 0; i < folder->lines.nodes.count && output_pace(output); i++) {
        const struct stack_node *node = &folder->lines.nodes.items[order[i]];
        line.size = starts[node->depth];
        put_text(&line, text_of(folder, node));
        starts[node->depth + 1] = line.size;
        if (node->self.samples) {
            put_bytes(&output->buffer, buffer_text(&line), line.size);
            put_format(&output->buffer, " %" PRIu64 "\n", node->self.weight);
            written++;
        }
    }

    return written;
}

static void folder_free(struct folder *folder)
{
    labeller_free(&folder->labeller);
    pool_free(&folder->pool);
    map_free(&folder->numbers);
    vec_free(&folder->texts);
    map_free(&folder->known);
    stack_tree_free(&folder->lines);
}

static struct stack_shape shape_of(const struct export_run *run)
{
    return exported_stacks(STACKS_BY_FUNCTION |
                           (wants_inlined(run->settings, true) ? STACKS_WITH_INLINED : 0));
}

static void request(struct export_run *run)
{
    stacks_require(run->shared.stacks, shape_of(run));
    run->shared.wants_traced_stacks = true;
}

static bool finish(struct export_run *run, struct error *error)
{
    AUTO_STACK_TREE stacks = {0};
    AUTO_FREE u64 *samples = xcalloc(run->catalog->events.count, sizeof *samples);
    if (!export_fold_stacks(run, shape_of(run), &stacks, samples, error))
        return false;
    u32 event;
    export_choose_event(run, samples, "samples", &event);

    CLEANUP(folder_free) struct folder folder = {{run->symbols}};
    add_lines(&folder, &stacks, event);
    stack_tree_free(&stacks);
    u64 written = write_lines(&folder, run->output);
    remark_on_export(run, samples[event], "sample", "samples", "in", written, "stack", "stacks");
    if (run->shared.waits.were_passed_over)
        remark(&run->remarks, "--event " WAIT_EVENT " exports the time off the CPU instead");
    return true;
}

const struct exporter folded_exporter = {
    .name = "folded",
    .summary = "folded stacks, for flame graphs",
    .next = {"flamegraph.pl ", " > flame.svg"},
    .request = request,
    .finish = finish,
};

/* Where threads wait: the time that they spend off the CPU, with a row for each stack. */
#include "columns/groups.h"
#include "table/leaders.h"
#include "views/view.h"

/* In text. JSON and CSV have the whole stack. */
enum {
    SHOWN_FRAMES = 8
};

enum {
    SHARE_COLUMN,
    TOTAL_COLUMN,
    BLOCKED_COLUMN,
    PREEMPTED_COLUMN,
    COUNT_COLUMN,
    GROUP_COLUMNS,
};

/* These follow the group's. */
enum {
    KERNEL_COLUMN,
    FRAMES_COLUMN,
    SYMBOL_COLUMN,
    DSO_COLUMN,
    STACK_COLUMN,
    STACK_COLUMNS,
};

static const struct column_spec time_columns[GROUP_COLUMNS] = {
    {"share", "Share", COLUMN_PERCENT},
    {"total_ns", "Total", COLUMN_DURATION, COLUMN_OPTIONAL},
    {"blocked_ns", "Blocked", COLUMN_DURATION},
    {"preempted_ns", "Preempted", COLUMN_DURATION},
    {"count", "Waits", COLUMN_COUNT},
};

static const struct column_spec stack_columns[STACK_COLUMNS] = {
    {"kernel_symbol", "In the kernel", COLUMN_TEXT, COLUMN_OPTIONAL},
    {"frames", "Function and its callers", COLUMN_TEXT, COLUMN_NO_DATA | COLUMN_WRAPS},
    {"symbol", NULL, COLUMN_TEXT},
    {"dso", NULL, COLUMN_TEXT},
    {"stack", NULL, COLUMN_TEXT, COLUMN_KEY | COLUMN_WRAPS},
};

struct filler {
    struct view_run *run;
    struct table *table;
    size_t first; /* of the stack's columns */
    struct stack_tree tree;
    u64 *blocked, *preempted; /* by node */
    struct labeller labeller;
    VEC(struct function) frames; /* of the row in hand, innermost first */
};

static struct stack_shape shape_of(const struct view_run *run, unsigned reason)
{
    return (struct stack_shape){readable_stacks(run), TRAIT_WAIT | reason, 0, run->grouping.keys};
}

static void request(struct view_run *run)
{
    stacks_require(run->shared->stacks, shape_of(run, 0));
    waits_require(&run->shared->waits, run->is_implied ? WAITS_WITH_STACKS : WAITS_ALL);
    run->shared->waits.are_the_subject = !run->is_implied;
}

/* By the nodes of `all`, which has every stack that a part of it has. */
static u64 *times_of(const struct view_run *run, struct stack_tree *all, unsigned reason)
{
    AUTO_STACK_TREE part = stacks_fold(run->shared->stacks, shape_of(run, reason));
    AUTO_FREE u32 *numbers = xcalloc(part.nodes.count, sizeof *numbers);
    u64 *times = xcalloc(all->nodes.count, sizeof *times);
    for (size_t i = 0; i < part.nodes.count; i++) {
        const struct stack_node *node = &part.nodes.items[i];
        numbers[i] = node->depth ? stack_tree_child(all, numbers[node->parent], node->function)
                                 : stack_tree_root(all, node_root(&part, node));
        times[numbers[i]] = node->self.weight;
    }
    return times;
}

/* By node: whether --dso and --symbol accept it or one of its callers. */
static bool *choose_stacks(const struct view_run *run, const struct stack_tree *tree)
{
    bool *is_chosen = xcalloc(tree->nodes.count, sizeof *is_chosen);
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct stack_node *node = &tree->nodes.items[i];
        struct place file = {node->function.module};
        is_chosen[i] = !node->depth              ? !run->has_selection
                       : is_chosen[node->parent] ? true
                       : run->is_chosen ? run->is_chosen(run->chosen_context, node->function)
                                        : run->choose_places(run->chosen_context, &file, 1) != 0;
    }
    return is_chosen;
}

static bool is_in_kernel(const struct filler *filler, struct function function)
{
    const struct catalog *catalog = symbols_catalog(filler->run->symbols);
    return function.module == MODULE_BARE_KERNEL ||
           module_is_kernel(catalog_module(catalog, function.module));
}

/* Every wait, or every preemption, ends in these, so they do not say what it is for. */
static bool is_scheduler(const char *name)
{
    static const char *const parts[] = {"sched_switch",        "context_switch", "sched_out",
                                        "prepare_task_switch", "perf_sw_event",  "irqentry_exit",
                                        "exit_to_user_mode",   "cond_resched"};
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        if (strstr(name, parts[i]))
            return true;
    /* A reschedule is the interrupt by which another CPU preempts this one. */
    return strstr(name, "schedule") && !strstr(name, "reschedule");
}

/* Returns the first frame to show: the innermost of the user's, or else of the kernel's own. */
static size_t set_symbols(struct filler *filler, size_t row)
{
    struct table *table = filler->table;
    struct symbols *symbols = filler->run->symbols;
    const struct function *frames = filler->frames.items;
    size_t count = filler->frames.count, user = 0, kernel = 0;
    for (; user < count && is_in_kernel(filler, frames[user]); user++) {
        const char *name = function_name(symbols, frames[user]);
        if (name && !table_has(table, row, filler->first + KERNEL_COLUMN) && !is_scheduler(name)) {
            table_set_text(table, row, filler->first + KERNEL_COLUMN, name);
            kernel = user;
        }
    }
    if (user == count || frames[user].kind == FUNCTION_TRUNCATED)
        return kernel;
    table_set_text(table, row, filler->first + SYMBOL_COLUMN, function_name(symbols, frames[user]));
    table_set_text(table, row, filler->first + DSO_COLUMN,
                   catalog_module(symbols_catalog(symbols), frames[user].module)->path);
    return user;
}

/* Recursion and code without names would fill the line with one label. */
static void put_foremost_frames(struct buffer *out, const struct filler *filler, size_t at)
{
    const struct function *frames = filler->frames.items;
    size_t count = filler->frames.count;
    for (size_t shown = 0; at < count && shown < SHOWN_FRAMES; shown++) {
        size_t first = at;
        while (at < count && same_function(frames[at], frames[first]))
            at++;
        put_text(out, shown ? ", " : "");
        put_function_label(out, &filler->labeller, frames[first]);
        if (at - first > 1)
            put_format(out, " (%zu times)", at - first);
    }
    if (at < count)
        put_format(out, ", and %zu more", count - at);
}

static void set_stack(struct filler *filler, size_t row)
{
    AUTO_BUFFER stack = {0}, shown = {0};
    for (size_t i = filler->frames.count; i--; put_text(&stack, i ? ";" : ""))
        put_function_label(&stack, &filler->labeller, filler->frames.items[i]);
    put_foremost_frames(&shown, filler, set_symbols(filler, row));
    table_set_text(filler->table, row, filler->first + STACK_COLUMN, buffer_text(&stack));
    table_set_text(filler->table, row, filler->first + FRAMES_COLUMN, buffer_text(&shown));
}

static void add_row(struct filler *filler, size_t number)
{
    struct table *table = filler->table;
    const struct stack_node *nodes = filler->tree.nodes.items, *node = &nodes[number];
    size_t row = add_group_row(table, GROUP_COLUMNS, &filler->run->grouping, filler->run->symbols,
                               node_root(&filler->tree, node)->group);
    table_set(table, row, TOTAL_COLUMN, node->self.weight);
    table_set(table, row, COUNT_COLUMN, node->self.samples);
    if (filler->blocked[number] || filler->preempted[number]) {
        table_set(table, row, BLOCKED_COLUMN, filler->blocked[number]);
        table_set(table, row, PREEMPTED_COLUMN, filler->preempted[number]);
    }
    for (filler->frames.count = 0; node->depth; node = &nodes[node->parent])
        vec_push(&filler->frames, node->function);
    set_stack(filler, row);
}

static void add_rows(struct filler *filler)
{
    const struct stack_tree *tree = &filler->tree;
    vec_each (node, &tree->nodes)
        if (node->depth)
            labeller_add_function(&filler->labeller, node->function);
    labeller_settle(&filler->labeller);
    AUTO_FREE bool *is_chosen = choose_stacks(filler->run, tree);
    AUTO_LEADERS leaders = leaders_start(filler->table, filler->run->shown);
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct stack_node *node = &tree->nodes.items[i];
        if (node->self.samples && is_chosen[i] &&
            leaders_admit(&leaders, node_event(tree, node), node->self.weight, node->self.samples))
            add_row(filler, i);
    }
}

static bool finish(struct view_run *run, struct table *table)
{
    table_add_columns(table, time_columns, GROUP_COLUMNS);
    add_group_columns(table, &run->grouping);
    table->weight = TOTAL_COLUMN;
    table->observations = COUNT_COLUMN;
    table->share = SHARE_COLUMN;
    struct filler filler = {run, table, table_add_columns(table, stack_columns, STACK_COLUMNS),
                            stacks_fold(run->shared->stacks, shape_of(run, 0)),
                            .labeller = {run->symbols}};
    filler.blocked = times_of(run, &filler.tree, TRAIT_BLOCKED);
    filler.preempted = times_of(run, &filler.tree, TRAIT_PREEMPTED);
    add_rows(&filler);
    bool has_waits = filler.tree.nodes.count;

    stack_tree_free(&filler.tree);
    free(filler.blocked);
    free(filler.preempted);
    labeller_free(&filler.labeller);
    vec_free(&filler.frames);
    /* The remarks then say why there is no row. */
    return has_waits || run->shared->waits.doubts.across_losses;
}

const struct view offcpu_view = {
    .name = "offcpu",
    .title = "Time off the CPU",
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_WAIT,
    .lack = "waits with a beginning and an end",
    .remedy = "perf record -g -e context-switches/period=1/ --switch-events -- COMMAND",
    .matches_stacks = true,
    .group_keys = GROUP_KEYS_OF_ANY_SAMPLE & ~GROUP_KEYS_OF_CODE,
    .request = request,
    .finish = finish,
};

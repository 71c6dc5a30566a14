/*
 * For a page: each function that was on a stack, heaviest first, followed by what it calls and by
 * the tree of its callers. Those are the rows of `callers --symbol`, which start with the function
 * itself. A sample counts once for a callee, however often that pair is on its stack.
 */
#include "aggregate/callers.h"
#include "columns/links.h"
#include "symbols/labels.h"
#include "views/view.h"

enum {
    RELATION_COLUMN, /* none in a function's own row */
    DEPTH_COLUMN,
    FUNCTION_COLUMN,
    WEIGHT_COLUMN,
    SAMPLES_COLUMN,
    COLUMNS
};

static const struct column_spec columns[COLUMNS] = {
    {"relation", NULL, COLUMN_TEXT, COLUMN_FOR_PAGE},
    {"depth", NULL, COLUMN_COUNT, COLUMN_FOR_PAGE},
    {"function", NULL, COLUMN_ID, COLUMN_FOR_PAGE | COLUMN_FUNCTIONS},
    {"weight", NULL, COLUMN_COUNT, COLUMN_FOR_PAGE},
    {"samples", NULL, COLUMN_COUNT, COLUMN_FOR_PAGE},
};

/* On average, for each function that may be kept. */
enum {
    CALLERS_EACH = 5,
    CALLEES_EACH = 2
};

/* A light function gets its own callers before a heavy one gets its remotest. */
static const double INDIRECT_DISCOUNT = 0.02, DEPTH_DISCOUNT = 0.95;

struct event_function {
    u64 event;
    struct function function;
};

/* A function, or a pair of caller and callee. */
struct member {
    struct event_function key;
    u32 caller; /* of a pair: its number */
    u32 open;   /* how often it is on the path in hand */
    struct amount self, inclusive;
    double scale; /* turns the weight of its relatives into shares; 0 if it is left out */
    size_t first_callee, first_caller; /* in the sorted pairs and the ordered callers, plus one */
};

struct members {
    VEC(struct member) list;
};

struct family {
    struct table *table;
    struct stack_tree calls;
    u32 *member_of; /* by node */
    struct members functions, pairs;
    MAP(struct event_function, u32) function_numbers; /* these two hold a number plus one */
    MAP(u64, u32) pair_numbers;
    struct inverted_calls callers;
    u32 *caller_order;
};

static struct stack_shape shape_of(const struct view_run *run)
{
    return (struct stack_shape){readable_stacks(run),
                                TRAIT_INSTRUCTION | TRAIT_AMONG_STACKS | TRAIT_SELECTED};
}

static void request(struct view_run *run)
{
    stacks_require(run->shared->stacks, shape_of(run));
}

/* `number` is its slot in the map. Returns its index. */
static u32 enter(struct members *members, u32 *number, struct member fresh,
                 const struct stack_node *node)
{
    if (!*number) {
        vec_push(&members->list, fresh);
        *number = (u32)members->list.count;
    }
    struct member *member = &members->list.items[*number - 1];
    amount_add(&member->self, node->self);
    if (!member->open++)
        amount_add(&member->inclusive, node->total);
    return *number - 1;
}

struct open_frame {
    u32 function, pair;
};

static void sum_members(struct family *family)
{
    const struct stack_tree *calls = &family->calls;
    AUTO_FREE u32 *order = stack_tree_order(calls, NULL, NULL);
    VEC(struct open_frame) path = {0};
    vec_reserve(&family->functions.list, 1);
    vec_reserve(&family->pairs.list, 1);
    for (size_t i = 0; i < calls->nodes.count; i++) {
        const struct stack_node *node = &calls->nodes.items[order[i]];
        for (; path.count && path.count >= node->depth; path.count--) {
            family->functions.list.items[vec_last(&path)->function].open--;
            if (path.count > 1)
                family->pairs.list.items[vec_last(&path)->pair].open--;
        }
        struct member fresh = {{node_event(calls, node), node->function}};
        struct table_event *totals = &family->table->events.items[fresh.key.event];
        if (!node->depth) {
            totals->weight = add_saturating(totals->weight, node->total.weight);
            totals->observations += node->total.samples;
            continue;
        }
        struct open_frame frame = {
            enter(&family->functions, map_put(&family->function_numbers, fresh.key), fresh, node)};
        if (path.count) {
            fresh.caller = vec_last(&path)->function;
            u32 *number = map_put(&family->pair_numbers, (u64)fresh.caller << 32 | frame.function);
            frame.pair = enter(&family->pairs, number, fresh, node);
        }
        family->member_of[order[i]] = frame.function;
        vec_push(&path, frame);
    }
    vec_free(&path);
}

static void choose_functions(struct family *family, size_t most)
{
    struct member *functions = family->functions.list.items;
    size_t count = family->functions.list.count;
    AUTO_FREE double *shares = xcalloc(count, sizeof *shares);
    for (size_t i = 0; i < count; i++) {
        struct table_event *totals = &family->table->events.items[functions[i].key.event];
        shares[i] = (double)MAX(functions[i].inclusive.weight, 1) / (double)MAX(totals->weight, 1);
        totals->rows++;
    }
    double floor = priority_floor(shares, count, most);
    for (size_t i = 0; i < count; i++)
        if (shares[i] > floor)
            functions[i].scale = shares[i] / (double)MAX(functions[i].inclusive.weight, 1);
    if (floor >= 0)
        remark(&family->table->notes, "Functions of at most %.2g%% each are left out.",
               100 * floor);
}

static int heaviest_first(const struct member *a, const struct member *b)
{
    return a->key.event != b->key.event ? COMPARE(a->key.event, b->key.event)
           : a->inclusive.weight != b->inclusive.weight
               ? COMPARE(b->inclusive.weight, a->inclusive.weight)
               : compare_functions(a->key.function, b->key.function);
}

static int compare_members(const void *a, const void *b)
{
    return heaviest_first(a, b);
}

static int compare_pairs(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return a->caller != b->caller ? COMPARE(a->caller, b->caller) : heaviest_first(a, b);
}

static void choose_callees(struct family *family, size_t most)
{
    struct member *functions = family->functions.list.items, *pairs = family->pairs.list.items;
    size_t count = family->pairs.list.count, kept = 0;
    AUTO_FREE double *priorities = xcalloc(count, sizeof *priorities);
    for (size_t i = 0; i < count; i++)
        priorities[i] = (double)pairs[i].inclusive.weight * functions[pairs[i].caller].scale;
    double floor = priority_floor(priorities, count, most);
    for (size_t i = 0; i < count; i++)
        if (priorities[i] > floor)
            pairs[kept++] = pairs[i];
    family->pairs.list.count = kept;
    vec_sort(&family->pairs.list, compare_pairs);
    while (kept--)
        functions[pairs[kept].caller].first_callee = kept + 1;
}

static int heaviest_caller_first(const struct stack_node *a, const struct stack_node *b, void *tree)
{
    return a->depth && a->total.weight != b->total.weight
               ? COMPARE(b->total.weight, a->total.weight)
               : compare_by_code(a, b, tree);
}

static void choose_callers(struct family *family, struct symbols *symbols, size_t most)
{
    const struct stack_tree *calls = &family->calls;
    struct member *functions = family->functions.list.items;
    AUTO_FREE struct amount *amounts = innermost_amounts(calls, symbols, NULL, NULL);
    VEC(struct ascent) ascents = {0};
    for (u32 i = 0; i < calls->nodes.count; i++)
        if (amounts[i].samples && functions[family->member_of[i]].scale > 0)
            vec_push(&ascents,
                     (struct ascent){i, amounts[i], functions[family->member_of[i]].scale});
    family->callers = invert_calls(calls, ascents.items, ascents.count,
                                   (struct inversion){most, INDIRECT_DISCOUNT, DEPTH_DISCOUNT});
    vec_free(&ascents);
    if (family->callers.floor >= 0)
        remark(&family->table->notes,
               "The lightest callers are left out; --view callers --symbol NAME has them all.");

    struct stack_tree *tree = &family->callers.tree;
    family->caller_order = stack_tree_order(tree, heaviest_caller_first, tree);
    for (size_t i = 0; i < tree->nodes.count; i++) {
        const struct stack_node *node = &tree->nodes.items[family->caller_order[i]];
        if (node->depth == 1)
            functions[*map_put(&family->function_numbers,
                               {node_event(tree, node), node->function}) -
                      1]
                .first_caller = i + 1;
    }
}

static void add_row(struct table *table, const char *relation, u32 depth, struct event_function key,
                    struct amount amount)
{
    size_t row = table_add_row(table, (u32)key.event);
    table_set_text(table, row, RELATION_COLUMN, relation);
    table_set(table, row, DEPTH_COLUMN, depth);
    set_functions(table, row, FUNCTION_COLUMN, &key.function, 1);
    table_set(table, row, WEIGHT_COLUMN, amount.weight);
    table_set(table, row, SAMPLES_COLUMN, amount.samples);
}

static void add_function(const struct family *family, const struct member *function)
{
    add_row(family->table, NULL, 0, function->key, function->inclusive);
    if (function->self.samples)
        add_row(family->table, "self", 0, function->key, function->self);
    const struct member *pairs = family->pairs.list.items;
    for (size_t first = function->first_callee - 1, i = first;
         i < family->pairs.list.count && pairs[i].caller == pairs[first].caller; i++)
        add_row(family->table, "callee", 0, pairs[i].key, pairs[i].inclusive);

    const struct stack_tree *tree = &family->callers.tree;
    for (size_t first = function->first_caller - 1, i = first; i < tree->nodes.count; i++) {
        u32 number = family->caller_order[i];
        const struct stack_node *node = &tree->nodes.items[number];
        if (i > first && node->depth <= 1)
            break;
        if (i == first || family->callers.priorities.items[number] > family->callers.floor)
            add_row(family->table, "caller", node->depth - 1,
                    (struct event_function){function->key.event, node->function}, node->total);
    }
}

static void family_free(struct family *family)
{
    stack_tree_free(&family->calls);
    free(family->member_of);
    vec_free(&family->functions.list);
    vec_free(&family->pairs.list);
    map_free(&family->function_numbers);
    map_free(&family->pair_numbers);
    inverted_calls_free(&family->callers);
    free(family->caller_order);
}

static bool finish(struct view_run *run, struct table *table)
{
    table_add_columns(table, columns, COLUMNS);
    if (!stacks_were_seen(run->shared->stacks, shape_of(run)))
        return false;
    CLEANUP(family_free)
    struct family family = {table, stacks_fold(run->shared->stacks, shape_of(run))};
    family.member_of = xcalloc(family.calls.nodes.count, sizeof *family.member_of);
    sum_members(&family);
    choose_functions(&family, run->shown);
    choose_callees(&family, CALLEES_EACH * run->shown);
    choose_callers(&family, run->symbols, CALLERS_EACH * run->shown);
    vec_sort(&family.functions.list, compare_members);
    vec_each (function, &family.functions.list)
        if (function->scale > 0)
            add_function(&family, function);
    return true;
}

const struct view relatives_view = {
    .name = "relatives",
    .title = "Callers and callees",
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_STACK | HAS_CALL_STACK | HAS_TRANSFERS,
    .filters_rows = true,
    .orders_itself = true,
    .request = request,
    .finish = finish,
};

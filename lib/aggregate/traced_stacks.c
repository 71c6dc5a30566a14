#include "aggregate/traced_stacks.h"

#include "aggregate/thread_stack.h"

enum {
    MAX_TREE_DEPTH = 1024
};

static const struct note_kind deep_note = {"traced_stacks_cut", SEVERITY_WARNING,
                                           "instructions that ran over 1,024 frames deep",
                                           "they count for the function at that depth"};

/* What else the stack tree may tell runs apart by. */
struct run_key {
    u32 node;
    i32 cpu;
    u64 is_kernel : 1, interval : 63; /* the number of that in which it began, if by time */
};

/*
 * One thread's stacks since its last gap. Each time that an outer caller is found, a new root
 * begins, and that caller lies over all the roots before it.
 */
struct held_stacks {
    struct stack_tree tree;
    u32 root;
    VEC(struct function) callers; /* innermost first */
    MAP(struct run_key, struct amount) amounts;
};

static void add_root(struct held_stacks *held)
{
    held->root = stack_tree_root(&held->tree, &(struct stack_root){.traits = held->callers.count});
}

static struct held_stacks *held_of(struct thread_stack *stack)
{
    if (!stack->runs)
        add_root(stack->runs = NEW(struct held_stacks));
    return stack->runs;
}

/* A frame's mark is its node plus one. */
static u32 node_of(struct held_stacks *held, struct thread_stack *stack)
{
    struct call_frame *frames = stack->frames.items;
    size_t depth = MIN(stack->frames.count, MAX_TREE_DEPTH), known = depth;
    while (known && !frames[known - 1].mark)
        known--;
    for (; known < depth; known++)
        frames[known].mark =
            1 + stack_tree_child(&held->tree, known ? frames[known - 1].mark - 1 : held->root,
                                 frames[known].function);
    return frames[depth - 1].mark - 1;
}

/* Keeps the part of a run that --time selects, and as much of its instructions. */
static bool clip(const struct call_filter *filter, u64 *begin, u64 *end, u64 *instructions)
{
    u64 whole = *end - *begin;
    *begin = MAX(*begin, filter->since);
    *end = MIN(*end, filter->until);
    if (*begin > *end || (whole && *begin == *end))
        return false;
    if (*end - *begin < whole)
        *instructions = MAX((u64)((unsigned __int128)*instructions * (*end - *begin) / whole), 1);
    return true;
}

static void take_run(void *context, struct scan_worker *worker, struct thread_stack *stack,
                     u64 begin, u64 end, u64 instructions)
{
    const struct call_filter *filter = ((const struct traced_stacks *)context)->filter;
    struct sample *thread = &stack->thread;
    bool is_kernel = vec_last(&stack->frames)->is_kernel;
    if (filter->accepts) {
        if (!clip(filter, &begin, &end, &instructions))
            return;
        set_origin(thread, worker, begin, is_kernel);
        if (!filter_accepts_origin(filter, worker, thread))
            return;
    }
    if (!instructions && begin == end)
        return;
    if (UNLIKELY(stack->frames.count > MAX_TREE_DEPTH) && instructions)
        note(worker->notes, &deep_note, instructions, NO_OFFSET);
    struct held_stacks *held = held_of(stack);
    const struct time_intervals *intervals = &worker->recording->intervals;
    u64 interval = intervals->length ? interval_number(intervals, begin) : 0;
    amount_add(map_put(&held->amounts,
                       {node_of(held, stack), thread->cpu, is_kernel, interval & INT64_MAX}),
               (struct amount){thread->has & HAS_TIME ? end - begin : instructions, instructions});
}

static bool is_under(const struct call_filter *filter, const struct function *functions,
                     size_t count)
{
    for (size_t i = 0; filter->is_under && i < count; i++)
        if (filter->is_under(filter->code_context, functions[i]))
            return true;
    return !filter->is_under;
}

/* Outermost first. Returns their number. */
static size_t list_functions(const struct held_stacks *held, u32 number, struct function *functions)
{
    const struct stack_node *node = &held->tree.nodes.items[number];
    size_t outer = held->callers.count - node_root(&held->tree, node)->traits;
    size_t count = outer + node->depth;
    for (size_t i = 0; i < outer; i++)
        functions[i] = held->callers.items[held->callers.count - 1 - i];
    for (; node->depth; node = &held->tree.nodes.items[node->parent])
        functions[outer + node->depth - 1] = node->function;
    return count;
}

static void hand_over(const struct traced_stacks *traced, struct scan_worker *worker,
                      const struct thread_stack *stack)
{
    const struct held_stacks *held = stack->runs;
    const struct call_filter *filter = traced->filter;
    AUTO_FREE struct function *functions = xreallocarray(
        NULL, held->callers.count + MIN(held->tree.nodes.count, MAX_TREE_DEPTH), sizeof *functions);
    const struct time_intervals *intervals = &worker->recording->intervals;
    struct sample thread = stack->thread;
    map_each (run, &held->amounts) {
        size_t count = list_functions(held, run->key.node, functions);
        if (!is_under(filter, functions, count))
            continue;
        thread.cpu = run->key.cpu;
        set_origin(&thread, worker, stack->time, run->key.is_kernel);
        if (intervals->length)
            thread.time = intervals->start + run->key.interval * intervals->length;
        worker->is_selected =
            !filter->is_chosen || filter->is_chosen(filter->code_context, functions[count - 1]);
        /* Readers take a stack with no samples for one that never ran. */
        stacks_add_traced(traced->stacks, worker, &thread, functions, count,
                          (struct amount){run->value.weight, MAX(run->value.samples, 1)});
    }
}

static void forget(void *context, struct scan_worker *worker, struct thread_stack *stack)
{
    struct held_stacks *held = stack->runs;
    if (!held)
        return;
    hand_over(context, worker, stack);
    stack_tree_free(&held->tree);
    vec_free(&held->callers);
    map_free(&held->amounts);
    free(held);
    stack->runs = NULL;
}

static void find_caller(void *context, struct scan_worker *worker, struct thread_stack *stack,
                        struct function caller)
{
    struct held_stacks *held = held_of(stack);
    vec_push(&held->callers, caller);
    add_root(held);
    if (held->callers.count == MAX_TREE_DEPTH)
        forget(context, worker, stack);
}

struct call_observer traced_stacks_observer(struct traced_stacks *traced)
{
    return (struct call_observer){traced, .take_run = take_run, .find_caller = find_caller,
                                  .forget = forget};
}

#include "aggregate/stacks.h"

#include "aggregate/chain_cache.h"
#include "aggregate/leaves.h"
#include "aggregate/shared_tree.h"
#include "model/ranges.h"

enum {
    OF_FRAMES = STACKS_BY_FILE | STACKS_BY_FUNCTION | STACKS_BY_PLACE,
    IS_WANTED = 1 << 15, /* marks the details of samples that any shape takes */
};

struct path_step {
    struct function function;
    u32 node;
};

struct stack_counter {
    const struct stacks *stacks;
    struct tree_visitor shared;
    struct stack_tree tree; /* in its place, for one that folds */
    struct partition_queues leaves;
    u64 placeless;
    bool has_samples;

    struct grouper grouper;
    struct resolver resolvers[2];   /* without and with inlined frames */
    VEC(struct function) functions; /* at one place, innermost first */
    /* The last sample's root and frames. The next mostly starts alike, which saves the lookups. */
    struct stack_root root;
    u32 root_node;
    VEC(struct path_step) path;
    struct chain_cache chains;
};

struct stacks {
    struct symbols *symbols;
    struct unwinder *unwinder;
    unsigned jobs;
    unsigned details[TRAIT_SETS]; /* by a sample's traits */
    struct grouping grouping;
    struct consumer consumer;
    struct partitioned leaves;
    struct shared_tree *counted; /* until it is sealed */
    struct stack_tree tree;      /* from then on */
    u64 placeless;
    struct stack_times *times;  /* NULL unless they are required */
    VEC(enum stack_unit) units; /* by event, up to the last that a trace gave */
};

static bool shape_takes(struct stack_shape shape, u64 traits)
{
    return (traits & shape.with) == shape.with && !(traits & shape.without);
}

/* Otherwise each place would be kept once for every thread or CPU. */
static bool is_only_in_leaves(const struct stacks *stacks, u64 traits)
{
    unsigned details = stacks->details[traits];
    return !(traits & TRAIT_STACK) && (details & OF_FRAMES) && !(details & STACKS_BY_COMMAND) &&
           !stacks->grouping.keys;
}

static struct stack_counter *counter_new(const struct stacks *stacks)
{
    struct stack_counter *counter = NEW(struct stack_counter);
    *counter = (struct stack_counter){
        stacks, .resolvers = {{stacks->symbols}, {stacks->symbols, RESOLVE_INLINED}},
        .root_node = NO_NODE, .chains = chain_cache_for(stacks->jobs)};
    grouper_init(&counter->grouper, &stacks->grouping, stacks->symbols);
    return counter;
}

static void *create(void *context)
{
    struct stacks *stacks = context;
    struct stack_counter *counter = counter_new(stacks);
    tree_visitor_init(&counter->shared, stacks->counted);
    queues_init(&counter->leaves, &stacks->leaves);
    return counter;
}

static void destroy(void *state)
{
    struct stack_counter *counter = state;
    tree_visitor_free(&counter->shared);
    stack_tree_free(&counter->tree);
    queues_free(&counter->leaves);
    grouper_free(&counter->grouper);
    for (size_t i = 0; i < ARRAY_SIZE(counter->resolvers); i++)
        resolver_free(&counter->resolvers[i]);
    vec_free(&counter->functions);
    vec_free(&counter->path);
    chain_cache_free(&counter->chains);
    free(counter);
}

/* What stands for a real function or a place, with these details. */
static struct function coarsen(struct function function, unsigned details)
{
    bool is_kept =
        function.kind == FUNCTION_TRUNCATED ||
        (function.kind == FUNCTION_PLACE ? details & (STACKS_BY_PLACE | STACKS_WITH_UNNAMED)
                                         : details & (STACKS_BY_FUNCTION | STACKS_BY_PLACE));
    return is_kept ? function : (struct function){function.module, FUNCTION_UNNAMED};
}

/* Fills the counter's `functions`. */
static void list_functions(struct stack_counter *counter, struct place place, unsigned details)
{
    counter->functions.count = 0;
    struct function real = function_of_place(place);
    if ((details & STACKS_BY_FUNCTION) && !(details & STACKS_BY_PLACE)) {
        struct location location =
            *resolve_cached(&counter->resolvers[!!(details & STACKS_WITH_INLINED)], place);
        for (; location.call; location_step_out(counter->stacks->symbols, &location))
            vec_push(&counter->functions, location_function(&location));
        real = real_function(&location);
    }
    vec_push(&counter->functions, coarsen(real, details));
}

static u32 child_of(struct stack_counter *counter, u32 parent, struct function function)
{
    return counter->shared.shared ? shared_tree_child(&counter->shared, parent, function)
                                  : stack_tree_child(&counter->tree, parent, function);
}

/* Extends the path from `depth`, and returns the new depth. */
static size_t descend(struct stack_counter *counter, size_t depth, struct function function)
{
    if (depth < counter->path.count && same_function(counter->path.items[depth].function, function))
        return depth + 1;
    u32 parent = depth ? counter->path.items[depth - 1].node : counter->root_node;
    counter->path.count = depth;
    vec_push(&counter->path, (struct path_step){function, child_of(counter, parent, function)});
    return depth + 1;
}

static u32 node_of_stack(struct stack_counter *counter, struct stack stack, unsigned details)
{
    size_t depth =
        stack.is_truncated ? descend(counter, 0, (struct function){.kind = FUNCTION_TRUNCATED}) : 0;
    for (size_t i = stack.count; i--;) {
        list_functions(counter, frame_call_site(&stack.frames[i]), details);
        for (size_t k = counter->functions.count; k--;)
            depth = descend(counter, depth, counter->functions.items[k]);
    }
    return depth ? counter->path.items[depth - 1].node : counter->root_node;
}

/* The node of the innermost function at a place that was called from `parent`. */
static u32 node_of_place(struct stack_counter *counter, u32 parent, struct place place,
                         unsigned details)
{
    list_functions(counter, place, details);
    for (size_t i = counter->functions.count; i--;)
        parent = child_of(counter, parent, counter->functions.items[i]);
    return parent;
}

static void flush(void *state)
{
    struct stack_counter *counter = state;
    queues_flush(&counter->shared.amounts);
    queues_flush(&counter->leaves);
}

static unsigned traits_of_wait(enum wait_reason reason)
{
    return TRAIT_WAIT | (reason == WAIT_BLOCKED ? TRAIT_BLOCKED : 0U) |
           (reason == WAIT_PREEMPTED ? TRAIT_PREEMPTED : 0U);
}

static unsigned traits_of(const struct scan_worker *worker, const struct sample *sample)
{
    bool has_records = (sample->has & HAS_BRANCHES) && sample->branches.kind != STACK_CALLS;
    bool has_history = has_records && stack_is_history(&sample->branches) &&
                       sample->branches.count && !branch_is_padding(sample->branches.entries);
    return (sample->has & (HAS_IP | HAS_PLACE) ? TRAIT_INSTRUCTION : 0U) |
           (sample_has_stack(sample) ? TRAIT_STACK | TRAIT_AMONG_STACKS : 0U) |
           (worker->recording->offers & (HAS_CHAIN | HAS_USER_STATE) ? TRAIT_AMONG_STACKS : 0U) |
           (has_history ? TRAIT_HISTORY : 0U) | (has_records ? TRAIT_BRANCH_RECORDS : 0U) |
           (worker->is_selected ? TRAIT_SELECTED : 0U) |
           (UNLIKELY(sample->has & HAS_WAIT) ? traits_of_wait(sample->thread_switch->reason) : 0U);
}

/* Gives the root the sample's group. Returns whether that is another than it had. */
static bool regroup(struct stack_counter *counter, struct scan_worker *worker,
                    const struct sample *sample)
{
    u64 group[MAX_GROUP_WORDS], change = 0, *own = counter->root.group;
    grouper_key(&counter->grouper, worker, sample, group);
    /* After the first word there is one for each key. */
    u32 left = counter->grouper.plain_keys << 1 | 1;
    for (size_t i = 0; left; left &= left - 1, i++) {
        change |= own[i] ^ group[i];
        own[i] = group[i];
    }
    return change;
}

static void enter_root(struct stack_counter *counter, struct scan_worker *worker,
                       const struct sample *sample, unsigned traits)
{
    const struct stacks *stacks = counter->stacks;
    const char *comm = stacks->details[traits] & STACKS_BY_COMMAND
                           ? tasks_name_of(&worker->recording->tasks, sample)
                           : NULL;
    bool is_alike = counter->root_node != NO_NODE && counter->root.comm == comm &&
                    counter->root.traits == traits &&
                    group_event(counter->root.group) == sample->event;
    if (is_alike && !stacks->grouping.keys)
        return;
    if (!regroup(counter, worker, sample) && is_alike)
        return;
    counter->root.comm = comm;
    counter->root.traits = traits;
    u32 node = shared_tree_root(&counter->shared, &counter->root);
    if (node != counter->root_node)
        counter->path.count = 0;
    counter->root_node = node;
}

static u32 node_of_sample(struct stack_counter *counter, struct scan_worker *worker,
                          const struct sample *sample, unsigned details)
{
    if (!sample_has_stack(sample))
        return node_of_place(counter, counter->root_node, locate_sample(&worker->locator, sample),
                             details);
    struct unwinder *unwinder = counter->stacks->unwinder;
    bool is_chain = stack_is_chain(sample);
    u32 start = is_chain ? start_of_callers(worker, sample) : 0;
    /* With its instruction, a chain comes again often enough only where a thread waits. */
    struct known_chain *chain = start || (is_chain && (sample->has & HAS_WAIT))
                                    ? chain_cache_find(&counter->chains, &worker->locator, sample,
                                                       counter->root_node, start)
                                    : NULL;
    if (!chain)
        return node_of_stack(counter, walk_stack(unwinder, worker, sample), details);
    if (chain->is_known) {
        unwinder_count_stack(unwinder, worker, chain->is_truncated);
    } else {
        struct stack stack = walk_stack(unwinder, worker, sample);
        stack.frames += !!start;
        stack.count -= !!start;
        *chain =
            (struct known_chain){true, stack.is_truncated, node_of_stack(counter, stack, details)};
    }
    return start ? node_of_place(counter, chain->node, locate_sample(&worker->locator, sample),
                                 details)
                 : chain->node;
}

static void end_recording(void *state, UNUSED struct notes *notes)
{
    chain_cache_free(&((struct stack_counter *)state)->chains);
}

static void take(void *state, struct scan_worker *worker, const struct sample *sample)
{
    struct stack_counter *counter = state;
    const struct stacks *stacks = counter->stacks;
    unsigned traits = traits_of(worker, sample), details = stacks->details[traits];
    if (!details)
        return;
    if (!(traits & (TRAIT_INSTRUCTION | TRAIT_STACK))) {
        counter->placeless++;
        return;
    }
    counter->has_samples = true;
    enter_root(counter, worker, sample, traits);
    bool only_in_leaves = is_only_in_leaves(stacks, traits);
    if (only_in_leaves || (details & STACKS_WITH_LEAVES)) {
        struct place place = locate_sample(&worker->locator, sample);
        leaves_add(&counter->leaves, (struct leaf){(u16)sample->event, (u16)traits, place.module,
                                                   place.offset, amount_of(sample)});
        if (only_in_leaves && stacks->times)
            stack_times_add_alone(stacks->times, worker, sample, place);
    }
    if (only_in_leaves)
        return;
    u32 node =
        details & OF_FRAMES ? node_of_sample(counter, worker, sample, details) : counter->root_node;
    shared_tree_add(&counter->shared, node, amount_of(sample));
    if (stacks->times)
        stack_times_add(stacks->times, worker, sample, node);
}

static void merge(void *state, void *other)
{
    struct stack_counter *into = state, *from = other;
    into->placeless += from->placeless;
}

static const struct consumer_type stack_consumer = {
    .kinds = KINDS(KIND_SAMPLE),
    .ignores_selection = true,
    .create = create,
    .take = take,
    .end_recording = end_recording,
    .flush = flush,
    .merge = merge,
    .destroy = destroy,
};

struct stacks *stacks_new(struct symbols *symbols, struct unwinder *unwinder, unsigned jobs)
{
    struct stacks *stacks = NEW(struct stacks);
    *stacks = (struct stacks){symbols, unwinder, jobs};
    stacks->counted = shared_tree_new(jobs);
    leaves_init(&stacks->leaves);
    return stacks;
}

void stacks_release(struct stacks *stacks)
{
    consumer_free(&stacks->consumer);
    shared_tree_free(stacks->counted);
    stacks->counted = NULL;
    stack_tree_free(&stacks->tree);
    partitioned_free(&stacks->leaves);
    leaves_init(&stacks->leaves);
}

void stacks_free(struct stacks *stacks)
{
    stacks_release(stacks);
    stack_times_free(stacks->times);
    vec_free(&stacks->units);
    free(stacks);
}

void stacks_require(struct stacks *stacks, struct stack_shape shape)
{
    for (unsigned traits = 0; traits < TRAIT_SETS; traits++)
        stacks->details[traits] |= shape_takes(shape, traits) ? shape.details | IS_WANTED : 0;
    stacks->grouping.keys |= shape.group_keys;
    if (!stacks->consumer.states)
        consumer_init(&stacks->consumer, &stack_consumer, stacks, stacks->jobs);
}

void stacks_require_times(struct stacks *stacks)
{
    if (!stacks->times)
        stacks->times = stack_times_new(stacks->symbols, stacks->jobs);
}

void stacks_keep_skid(struct stacks *stacks)
{
    unwinder_keep_skid(stacks->unwinder);
}

struct consumer *stacks_consumer(struct stacks *stacks)
{
    return stacks->consumer.states ? &stacks->consumer : NULL;
}

bool stacks_have_samples(const struct stacks *stacks)
{
    for (unsigned worker = 0; stacks->consumer.states && worker < stacks->jobs; worker++) {
        const struct stack_counter *counter = stacks->consumer.states[worker];
        if (counter && counter->has_samples)
            return true;
    }
    return false;
}

void stacks_add_traced(struct stacks *stacks, struct scan_worker *worker,
                       const struct sample *thread, const struct function *functions, size_t count,
                       struct amount amount)
{
    unsigned traits = TRAIT_INSTRUCTION | TRAIT_STACK | TRAIT_AMONG_STACKS |
                      (worker->is_selected ? TRAIT_SELECTED : 0U);
    unsigned details = stacks->details[traits];
    if (!details)
        return;
    while (stacks->units.count <= thread->event)
        vec_push(&stacks->units, UNIT_SAMPLES);
    enum stack_unit *known = &stacks->units.items[thread->event];
    enum stack_unit unit =
        thread->has & HAS_TIME ? UNIT_TRACED_NANOSECONDS : UNIT_TRACED_INSTRUCTIONS;
    *known = *known == UNIT_SAMPLES || *known == unit ? unit : UNIT_TRACED_MIXED;
    struct stack_counter *counter = consumer_state(&stacks->consumer, worker);
    enter_root(counter, worker, thread, traits);
    size_t depth = 0;
    while ((details & OF_FRAMES) && depth < count)
        depth = descend(counter, depth, coarsen(functions[depth], details));
    u32 node = depth ? counter->path.items[depth - 1].node : counter->root_node;
    shared_tree_add(&counter->shared, node, amount);
}

enum stack_unit stacks_unit(const struct stacks *stacks, u32 event)
{
    return event < stacks->units.count ? stacks->units.items[event] : UNIT_SAMPLES;
}

void stacks_remark_on_units(const struct stacks *stacks, struct notes *remarks)
{
    static const char *const weights[] = {
        [UNIT_TRACED_NANOSECONDS] = "nanoseconds",
        [UNIT_TRACED_INSTRUCTIONS] = "too",
        [UNIT_TRACED_MIXED] = "nanoseconds, or instructions in the parts that have no times",
    };
    for (u32 event = 0; event < stacks->units.count; event++)
        if (stacks_unit(stacks, event))
            remark(remarks, "In the trace %s, samples are instructions, and weights are %s.",
                   symbols_catalog(stacks->symbols)->events.items[event],
                   weights[stacks_unit(stacks, event)]);
}

void stacks_seal(struct stacks *stacks)
{
    if (!stacks->consumer.states)
        return;
    stacks->placeless = ((struct stack_counter *)consumer_result(&stacks->consumer))->placeless;
    consumer_free(&stacks->consumer);
    leaves_seal(&stacks->leaves, stacks->jobs);
    stacks->tree = shared_tree_seal(stacks->counted);
    shared_tree_free(stacks->counted);
    stacks->counted = NULL;
}

static u32 fold_root(struct stack_tree *tree, const struct stack_root *fine,
                     struct stack_shape shape)
{
    if (!shape_takes(shape, fine->traits))
        return NO_NODE;
    struct stack_root root = {
        shape.details & STACKS_BY_COMMAND ? fine->comm : NULL, 0, {group_event(fine->group)}};
    if (shape.group_keys)
        memcpy(root.group, fine->group, sizeof root.group);
    return stack_tree_root(tree, &root);
}

/* The node that stands for `function` under `parent`, which may be `parent` itself. */
static u32 fold_frame(struct stack_counter *folded, u32 parent, struct function function,
                      unsigned details)
{
    if (!(details & OF_FRAMES) ||
        (function.kind == FUNCTION_INLINED && !(details & STACKS_WITH_INLINED)))
        return parent;
    if (function.kind != FUNCTION_PLACE)
        return stack_tree_child(&folded->tree, parent, coarsen(function, details));
    return node_of_place(folded, parent, function_place(function), details);
}

struct leaf_folder {
    struct stack_counter *folded;
    struct stack_shape shape;
    bool takes[TRAIT_SETS];
};

static void fold_leaf(void *context, const struct leaf *leaf)
{
    struct leaf_folder *folder = context;
    if (!folder->takes[leaf->traits])
        return;
    struct stack_tree *tree = &folder->folded->tree;
    u32 root = stack_tree_root(tree, &(struct stack_root){.group = {leaf->event}});
    u32 node = fold_frame(folder->folded, root, function_of_place(leaf_place(leaf)),
                          folder->shape.details);
    amount_add(&tree->nodes.items[node].self, leaf->amount);
}

static void fold_leaves(struct stack_counter *folded, struct stack_shape shape)
{
    const struct stacks *stacks = folded->stacks;
    struct leaf_folder folder = {folded, shape};
    for (unsigned traits = 0; traits < TRAIT_SETS; traits++)
        folder.takes[traits] = shape_takes(shape, traits) && is_only_in_leaves(stacks, traits);
    const struct leaf_choice choice = {folder.takes, stacks->symbols,
                                       shape.details & STACKS_WITH_INLINED ? RESOLVE_INLINED : 0,
                                       stacks->jobs};
    if ((shape.details & STACKS_BY_FUNCTION) && !(shape.details & STACKS_BY_PLACE))
        leaves_visit_by_frames(&stacks->leaves, &choice, fold_leaf, &folder);
    else
        leaves_visit(&stacks->leaves, fold_leaf, &folder);
}

struct stack_tree stacks_fold(const struct stacks *stacks, struct stack_shape shape)
{
    return stacks_fold_with_times(stacks, shape, NULL);
}

struct stack_tree stacks_fold_with_times(const struct stacks *stacks, struct stack_shape shape,
                                         struct timed_amounts *times)
{
    const struct stack_tree *fine = &stacks->tree;
    struct stack_counter *folded = counter_new(stacks);
    AUTO_FREE u32 *numbers = xcalloc(fine->nodes.count, sizeof *numbers);
    for (size_t i = 0; i < fine->nodes.count; i++) {
        const struct stack_node *node = &fine->nodes.items[i];
        numbers[i] = !node->depth ? fold_root(&folded->tree, node_root(fine, node), shape)
                     : numbers[node->parent] == NO_NODE
                         ? NO_NODE
                         : fold_frame(folded, numbers[node->parent], node->function, shape.details);
        if (numbers[i] != NO_NODE)
            amount_add(&folded->tree.nodes.items[numbers[i]].self, node->self);
    }
    fold_leaves(folded, shape);
    struct stack_tree tree = folded->tree;
    folded->tree = (struct stack_tree){0};
    destroy(folded);
    stack_tree_sum(&tree);
    if (times)
        *times = stack_times_list(stacks->times, numbers, &tree);
    return tree;
}

bool stacks_were_seen(const struct stacks *stacks, struct stack_shape shape)
{
    vec_each (root, &stacks->tree.roots)
        if (shape_takes(shape, root->traits) && (root->traits & TRAIT_STACK))
            return true;
    return false;
}

u64 stacks_placeless(const struct stacks *stacks)
{
    return stacks->placeless;
}

struct leaf_visit {
    struct stack_shape shape;
    void (*visit)(void *context, u32 event, struct place place, struct amount amount);
    void *context;
};

static void visit_leaf(void *context, const struct leaf *leaf)
{
    const struct leaf_visit *inner = context;
    if (shape_takes(inner->shape, leaf->traits))
        inner->visit(inner->context, leaf->event, leaf_place(leaf), leaf->amount);
}

void stacks_visit_leaves(const struct stacks *stacks, struct stack_shape shape,
                         void (*visit)(void *context, u32 event, struct place place,
                                       struct amount amount),
                         void *context)
{
    leaves_visit(&stacks->leaves, visit_leaf, &(struct leaf_visit){shape, visit, context});
}

/*
 * Caller to callee, by function. An indirect branch keeps its own site, so that its targets can be
 * compared. Without branch records, the neighbouring frames of call stacks stand in.
 */
#include "symbols/frames.h"
#include "views/branch_keys.h"
#include "views/ranges.h"

/* Of each distinct branch. The middle three are evidence about one whose type is unknown. */
enum counter {
    COUNT,
    RETURNED,
    RETURNED_AS_DIRECT,
    RECURRED,
    TRAITS,
    COUNTERS
};
/* Of each row. LAST_SAMPLE keeps recursion from counting a pair of frames twice. */
enum {
    ROW_COUNT,
    ROW_TYPE,
    SITE_COUNT,
    SITE_TARGETS,
    LAST_SAMPLE,
    ROW_COUNTERS
};

enum {
    SHARE_COLUMN,
    COUNT_COLUMN,
    TYPE_COLUMN,
    SITE_SHARE_COLUMN,
    TARGETS_COLUMN,
    FROM_COLUMNS,
    TO_COLUMNS = FROM_COLUMNS + PLACE_COLUMNS,
};

/* The most entries that are searched for a return, and the lengths of x86's calls. */
enum {
    RETURN_WINDOW = 64,
    SHORTEST_CALL = 2,
    DIRECT_CALL = 5,
    LONGEST_CALL = 7,
    SHORT_JUMP_REACH = 130
};

#define KEY_INDIRECT ((u64)MAX_EVENTS)

static const struct column_spec columns[FROM_COLUMNS] = {
    {"share", "Share", COLUMN_PERCENT},        {"count", "Count", COLUMN_COUNT},
    {"type", "Type", COLUMN_TEXT, COLUMN_KEY}, {"site_share", "Of site", COLUMN_PERCENT},
    {"targets", NULL, COLUMN_COUNT},
};

struct calls {
    struct tally rows; /* until the end, only pairs of frames */
    struct hashmap branches;
    struct stack_walker *walker;
    u64 samples;
};

static void *create(const struct view_setup *setup)
{
    struct calls *state = NEW(struct calls);
    tally_init(&state->rows, setup, BRANCH_KEY_WORDS, ROW_COUNTERS);
    hashmap_init(&state->branches, BRANCH_KEY_WORDS, COUNTERS);
    state->walker = stack_walker_new(setup->symbols);
    return state;
}

/*
 * A call is followed by a return to just behind it, and a loop's jump by itself. A conditional jump
 * to cold code comes back too, but it has only one target, and is either short or not five bytes.
 */
static void weigh_evidence(const struct branch_stack *stack, u32 index, u64 *counters)
{
    const struct branch *branch = &stack->entries[index];
    for (u32 later = index; later-- && index - later <= RETURN_WINDOW;) {
        const struct branch *next = &stack->entries[later];
        bool returns = next->to - branch->from - SHORTEST_CALL <= LONGEST_CALL - SHORTEST_CALL;
        if (returns || next->from == branch->from) {
            returns &= next->from >= branch->to;
            counters[returns ? RETURNED : RECURRED]++;
            bool is_near = branch->to - branch->from + SHORT_JUMP_REACH < 2 * (u64)SHORT_JUMP_REACH;
            counters[RETURNED_AS_DIRECT] +=
                returns && next->to - branch->from == DIRECT_CALL && !is_near;
            return;
        }
    }
}

static u64 *count_branch(struct calls *state, const u64 *key, u64 flags, u64 times)
{
    u64 *counters = hashmap_put(&state->branches, key);
    counters[COUNT] += times;
    counters[TRAITS] |= branch_traits(flags);
    return counters;
}

static bool may_be_shown(u64 flags)
{
    enum branch_type type = branch_type(flags);
    return !(flags & BRANCH_NOT_TAKEN) &&
           (type == BRANCH_UNKNOWN || type == BRANCH_CALL || type == BRANCH_INDIRECT_CALL ||
            type == BRANCH_CONDITIONAL_CALL || type == BRANCH_INDIRECT_JUMP);
}

static void add_branches(struct calls *state, struct locator *locator, const struct sample *sample)
{
    const struct branch_stack *stack = &sample->branches;
    locator_enter(locator, sample);
    for (u32 i = 0; i < stack->count; i++) {
        u64 flags = branch_flags(stack, i), key[BRANCH_KEY_WORDS];
        if (!may_be_shown(flags) || !branch_was_executed(stack, i) || !stack->entries[i].to)
            continue;
        locate_branch_key(key, locator, sample->event, &stack->entries[i], 0);
        u64 *counters = count_branch(state, key, flags, 1);
        if (!branch_type(flags) && stack_is_history(stack))
            weigh_evidence(stack, i, counters);
    }
}

static void add_frames(struct calls *state, struct scan_worker *worker, const struct sample *sample)
{
    struct frames frames = walk_stack(state->walker, worker, sample);
    struct place callee = {0};
    state->samples++;
    for (size_t i = 0; i < frames.count; i++) {
        struct place caller =
            function_start(state->rows.setup->symbols, frame_call_site(&frames.items[i]));
        u64 key[BRANCH_KEY_WORDS];
        make_branch_key(key, sample->event, caller, callee, 0);
        u64 *counters = i ? hashmap_put(&state->rows.counters, key) : NULL;
        if (counters && counters[LAST_SAMPLE] != state->samples) {
            counters[LAST_SAMPLE] = state->samples;
            counters[ROW_COUNT]++;
        }
        callee = caller;
    }
}

static void add(void *state, struct scan_worker *worker, const struct sample *sample)
{
    if (sample->kind == KIND_EDGE) {
        const struct edge *edge = sample->edge;
        u64 key[BRANCH_KEY_WORDS];
        make_branch_key(key, sample->event, edge->from, edge->to, 0);
        if (!edge->is_range && may_be_shown(edge->flags))
            count_branch(state, key, edge->flags, edge->count);
    } else if ((sample->has & HAS_BRANCHES) && sample->branches.kind != STACK_CALLS) {
        add_branches(state, &worker->locator, sample);
    } else {
        add_frames(state, worker, sample);
    }
}

static void combine(u64 *into, u64 *from)
{
    for (size_t i = 0; i < TRAITS; i++)
        into[i] += from[i];
    into[TRAITS] |= from[TRAITS];
}

static void merge(void *into, void *from)
{
    tally_merge(into, from);
    hashmap_merge(&((struct calls *)into)->branches, &((struct calls *)from)->branches, combine);
}

/* For a branch with no type. BRANCH_UNKNOWN if it is neither a call nor an indirect jump. */
static enum branch_type infer_type(struct symbols *symbols, const u64 *key, bool has_many_targets)
{
    const u64 *counters = key + BRANCH_KEY_WORDS;
    struct place to = pair_second(key);
    const struct symbol *callee = symbols_function(symbols, to);
    /* A return has many targets too, and now and then the function behind it is called next. */
    bool as_indirect = has_many_targets && counters[RETURNED] > counters[COUNT] / 2;
    u64 returns = counters[as_indirect ? RETURNED : RETURNED_AS_DIRECT];
    bool is_call = callee ? callee->start == to.offset : returns > 4 * counters[RECURRED];
    if (is_call)
        return has_many_targets ? BRANCH_INDIRECT_CALL : BRANCH_CALL;
    /* A recursive function's returns stay inside too; LEAVES_FUNCTION rules those out. */
    bool stays_inside = callee && callee == symbols_function(symbols, pair_first(key));
    return stays_inside && has_many_targets ? BRANCH_INDIRECT_JUMP : BRANCH_UNKNOWN;
}

/* By a branch's source: how often it was taken, to how many targets, and whether any was far. */
enum {
    TAKEN,
    TARGETS,
    LEAVES_FUNCTION,
    SITE_COUNTERS
};

static u64 *site_of(struct hashmap *sites, const u64 *key)
{
    return hashmap_put(sites, (u64[]){bits_of(key[0], 0, 40), key[1]});
}

static void count_sites(const struct calls *state, struct hashmap *sites)
{
    struct symbols *symbols = state->rows.setup->symbols;
    hashmap_init(sites, 2, SITE_COUNTERS);
    hashmap_each (slot, &state->branches) {
        u64 *site = site_of(sites, slot);
        site[TAKEN] += slot[BRANCH_KEY_WORDS + COUNT];
        site[TARGETS]++;
        if (!traits_type(slot[BRANCH_KEY_WORDS + TRAITS]))
            site[LEAVES_FUNCTION] |= symbols_function(symbols, pair_first(slot)) !=
                                     symbols_function(symbols, pair_second(slot));
    }
}

/* Returns whether any type had to be inferred. */
static bool fold_branches(struct calls *state)
{
    struct symbols *symbols = state->rows.setup->symbols;
    CLEANUP(hashmap_free) struct hashmap sites;
    count_sites(state, &sites);
    bool inferred = false;
    hashmap_each (slot, &state->branches) {
        const u64 *site = site_of(&sites, slot);
        enum branch_type type = traits_type(slot[BRANCH_KEY_WORDS + TRAITS]);
        if (!type) {
            inferred = true;
            type = infer_type(symbols, slot, site[TARGETS] > 1);
            if (!type || (type == BRANCH_INDIRECT_JUMP && site[LEAVES_FUNCTION]))
                continue;
        }
        bool indirect = type == BRANCH_INDIRECT_CALL || type == BRANCH_INDIRECT_JUMP;
        u64 key[BRANCH_KEY_WORDS] = {slot[0] | (indirect ? KEY_INDIRECT : 0), slot[1], slot[2]};
        if (!indirect)
            key[1] = function_start(symbols, pair_first(slot)).offset;
        u64 *row = hashmap_put(&state->rows.counters, key);
        row[ROW_COUNT] += slot[BRANCH_KEY_WORDS + COUNT];
        row[ROW_TYPE] = indirect ? type : BRANCH_CALL;
        row[SITE_COUNT] = indirect ? site[TAKEN] : 0;
        row[SITE_TARGETS] = indirect ? site[TARGETS] : 0;
    }
    return inferred;
}

static void add_row(const struct tally *tally, struct table *table, const u64 *key,
                    const u64 *counters)
{
    const struct catalog *catalog = tally->setup->catalog;
    size_t row = table_add_row(table, key_event(key));
    bool indirect = key[0] & KEY_INDIRECT;
    table_set(table, row, COUNT_COLUMN, counters[ROW_COUNT]);
    table_set_text(table, row, TYPE_COLUMN, branch_type_name((enum branch_type)counters[ROW_TYPE]));
    table_set_ratio(table, row, SITE_SHARE_COLUMN, counters[ROW_COUNT], counters[SITE_COUNT]);
    if (indirect)
        table_set(table, row, TARGETS_COLUMN, counters[SITE_TARGETS]);
    set_place(table, row, FROM_COLUMNS, catalog, pair_first(key),
              indirect ? PLACE_OF_INSTRUCTION : PLACE_OF_FUNCTION);
    set_place(table, row, TO_COLUMNS, catalog, pair_second(key),
              counters[ROW_TYPE] == BRANCH_INDIRECT_JUMP ? PLACE_OF_INSTRUCTION
                                                         : PLACE_OF_FUNCTION);
}

static bool finish(void *opaque, struct table *table)
{
    struct calls *state = opaque;
    table_add_columns(table, columns, FROM_COLUMNS);
    add_place_columns(table, "from", "Caller", SHOW_LINE);
    add_place_columns(table, "to", "Callee", 0);
    table->weight = table->observations = COUNT_COLUMN;
    table->share = SHARE_COLUMN;
    if (state->rows.counters.count)
        table->remark = "Rows with no type come from call stacks: they count samples, not calls.";
    if (fold_branches(state))
        table->remark =
            "The branches have no types, so calls are inferred from symbols or returns; "
            "perf record -j any,save_type records them.";
    tally_rows(&state->rows, table, add_row);
    return true;
}

static void destroy(void *opaque)
{
    struct calls *state = opaque;
    hashmap_free(&state->branches);
    stack_walker_free(state->walker);
    tally_destroy(state);
}

const struct view calls_view = {
    .name = "calls",
    .title = "Calls, and the targets of indirect branches",
    .kinds = KINDS_WITH_BRANCHES,
    .needs = HAS_BRANCHES | HAS_CHAIN | HAS_USER_STATE,
    .lack = "branch records or call stacks",
    .remedy = BRANCH_REMEDY,
    .filters_rows = true,
    .create = create,
    .add = add,
    .merge = merge,
    .finish = finish,
    .destroy = destroy,
};

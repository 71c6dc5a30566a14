/* Straight-line ranges: how often each ran, and for how many cycles. */
#include "views/branch_keys.h"
#include "views/ranges.h"

enum counter {
    WEIGHT,
    COUNT,
    CYCLES,
    TIMED,
    COUNTERS
};

enum {
    SHARE_COLUMN,
    COUNT_COLUMN,
    CYCLES_COLUMN,
    MEAN_COLUMN,
    SIZE_COLUMN,
    WEIGHT_COLUMN,
    START_COLUMNS,
    END_COLUMNS = START_COLUMNS + PLACE_COLUMNS,
};

static const struct column_spec columns[START_COLUMNS] = {
    {"share", "Share", COLUMN_PERCENT},
    {"count", "Executions", COLUMN_COUNT},
    {"cycles", "Cycles", COLUMN_COUNT},
    {"mean_cycles", "Mean", COLUMN_REAL},
    {"bytes", "Bytes", COLUMN_COUNT, COLUMN_OPTIONAL},
    {"weight", NULL, COLUMN_COUNT},
};

struct blocks {
    struct tally tally;
    struct hashmap suspects; /* ranges that a repeated newest entry may have made up */
    bool has_false_repeats;
    u64 left_out;
};

static void *create(const struct view_setup *setup)
{
    struct blocks *state = NEW(struct blocks);
    tally_init(&state->tally, setup, BRANCH_KEY_WORDS, COUNTERS);
    hashmap_init(&state->suspects, BRANCH_KEY_WORDS, COUNTERS);
    return state;
}

static void add_range(struct blocks *state, struct hashmap *map, u32 event,
                      const struct edge *range)
{
    if (range->from.module != range->to.module || range->from.offset > range->to.offset) {
        state->left_out += range->count;
        return;
    }
    u64 key[BRANCH_KEY_WORDS];
    make_branch_key(key, event, range->from, range->to, 0);
    u64 *counters = hashmap_put(map, key);
    counters[COUNT] += range->count;
    counters[CYCLES] += range->cycles;
    counters[TIMED] += range->timed;
}

static void add_stack(struct blocks *state, struct locator *locator, const struct sample *sample)
{
    const struct branch_stack *stack = &sample->branches;
    bool repeated = newest_is_repeated(stack);
    state->has_false_repeats |= repeated && stack->entries[0].to > stack->entries[0].from;
    locator_enter(locator, sample);
    for (u32 newer = 0, older; newer < stack->count; newer++) {
        if (!branch_was_executed(stack, newer) || !previous_branch(stack, newer, &older))
            continue;
        struct edge range = {.count = 1, .cycles = branch_cycles(branch_flags(stack, newer))};
        range.timed = range.cycles != 0;
        range.from = locate(locator, stack->entries[older].to);
        range.to = locate(locator, stack->entries[newer].from);
        add_range(state, repeated && !newer ? &state->suspects : &state->tally.counters,
                  sample->event, &range);
    }
}

static void add_edge(struct blocks *state, u32 event, const struct edge *edge)
{
    if (!edge->is_range || edge->spans_kernel)
        return;
    state->has_false_repeats |= edge->is_repeat && edge->from.module == edge->to.module &&
                                edge->from.offset > edge->to.offset;
    add_range(state, edge->is_repeat ? &state->suspects : &state->tally.counters, event, edge);
}

static void add(void *opaque, struct scan_worker *worker, const struct sample *sample)
{
    struct blocks *state = opaque;
    if (sample->kind == KIND_EDGE)
        add_edge(state, sample->event, sample->edge);
    else if (stack_is_history(&sample->branches))
        add_stack(state, &worker->locator, sample);
}

static void merge(void *opaque, void *other)
{
    struct blocks *into = opaque, *from = other;
    tally_merge(into, from);
    hashmap_add(&into->suspects, &from->suspects);
    into->has_false_repeats |= from->has_false_repeats;
    into->left_out += from->left_out;
}

/* On a CPU that is known to repeat entries, a suspect is real only if it ran elsewhere too. */
static void settle_suspects(struct blocks *state)
{
    hashmap_each (slot, &state->suspects) {
        if (state->has_false_repeats && !hashmap_get(&state->tally.counters, slot)) {
            state->left_out += slot[BRANCH_KEY_WORDS + COUNT];
            continue;
        }
        u64 *counters = hashmap_put(&state->tally.counters, slot);
        for (size_t i = 0; i < COUNTERS; i++)
            counters[i] += slot[BRANCH_KEY_WORDS + i];
    }
}

/* By cycles for an event that has them, else by executions. Returns whether any has. */
static bool set_weights(struct hashmap *map, size_t event_count)
{
    AUTO_FREE bool *timed = xcalloc(event_count, sizeof *timed);
    bool any = false;
    hashmap_each (slot, map)
        if (slot[BRANCH_KEY_WORDS + TIMED])
            any = timed[key_event(slot)] = true;
    hashmap_each (slot, map)
        slot[BRANCH_KEY_WORDS + WEIGHT] =
            slot[BRANCH_KEY_WORDS + (timed[key_event(slot)] ? CYCLES : COUNT)];
    return any;
}

static void add_row(const struct tally *tally, struct table *table, const u64 *key,
                    const u64 *counters)
{
    size_t row = table_add_row(table, key_event(key));
    table_set(table, row, WEIGHT_COLUMN, counters[WEIGHT]);
    table_set(table, row, COUNT_COLUMN, counters[COUNT]);
    if (counters[TIMED])
        table_set(table, row, CYCLES_COLUMN, counters[CYCLES]);
    table_set_ratio(table, row, MEAN_COLUMN, counters[CYCLES], counters[TIMED]);
    table_set(table, row, SIZE_COLUMN, key[2] - key[1]);
    set_place(table, row, START_COLUMNS, tally->setup->catalog, pair_first(key),
              PLACE_OF_INSTRUCTION);
    set_place(table, row, END_COLUMNS, tally->setup->catalog, pair_second(key),
              PLACE_OF_INSTRUCTION);
}

static bool finish(void *opaque, struct table *table)
{
    struct blocks *state = opaque;
    table_add_columns(table, columns, START_COLUMNS);
    add_place_columns(table, "start", "Start", SHOW_LINE);
    add_place_columns(table, "end", "End", 0);
    table->weight = WEIGHT_COLUMN;
    table->observations = COUNT_COLUMN;
    table->share = SHARE_COLUMN;
    settle_suspects(state);
    AUTO_BUFFER remark = {0};
    if (!set_weights(&state->tally.counters, table->events.count) && state->tally.counters.count)
        put_text(&remark, "There are no cycle counts, so blocks are ranked by executions.");
    if (state->left_out) {
        put_text(&remark, remark.size ? " " : "");
        put_text(&remark, "Ranges left out as backward, repeated or crossing files: ");
        put_grouped(&remark, state->left_out);
        put_char(&remark, '.');
    }
    table->remark = remark.size ? table_keep(table, buffer_span(&remark)) : NULL;
    tally_rows(&state->tally, table, add_row);
    return state->tally.counters.count || state->left_out;
}

static void destroy(void *state)
{
    hashmap_free(&((struct blocks *)state)->suspects);
    tally_destroy(state);
}

const struct view blocks_view = {
    .name = "blocks",
    .title = "Hottest straight-line blocks",
    .kinds = KINDS_WITH_BRANCHES,
    .needs = HAS_BRANCHES,
    .lack = "unfiltered branch history",
    .remedy = BRANCH_REMEDY,
    .filters_rows = true,
    .create = create,
    .add = add,
    .merge = merge,
    .finish = finish,
    .destroy = destroy,
};

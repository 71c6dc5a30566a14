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

/* False, having counted it as left out, for a range that no code can have run. */
static ALWAYS_INLINE bool make_range_key(struct blocks *state, u64 *key, u32 event,
                                         struct place start, struct place end, u64 count)
{
    bool possible = start.module == end.module && start.offset <= end.offset;
    state->left_out += possible ? 0 : count;
    make_branch_key(key, event, start, end, 0);
    return possible;
}

static void count_range(u64 *counters, u64 count, u64 cycles, u64 timed)
{
    counters[COUNT] += count;
    counters[CYCLES] += cycles;
    counters[TIMED] += timed;
}

/* The ranges that entries `begin` to `end` close. */
static void add_batch(struct blocks *state, struct hashmap *map, struct locator *locator,
                      const struct sample *sample, u32 begin, u32 end)
{
    const struct branch_stack *stack = &sample->branches;
    struct key_batch batch;
    u64 cycles[KEY_BATCH];
    batch.count = 0;
    for (u32 newer = begin, older; newer < end; newer++) {
        if (!branch_was_executed(stack, newer) || !previous_branch(stack, newer, &older))
            continue;
        struct place start = locate(locator, stack->entries[older].to);
        cycles[batch.count] = branch_cycles(branch_flags(stack, newer));
        batch.count += make_range_key(state, batch.keys[batch.count], sample->event, start,
                                      locate(locator, stack->entries[newer].from), 1);
    }
    put_key_batch(map, &batch, COUNTERS);
    for (size_t i = 0; i < batch.count; i++)
        count_range(batch.counters[i], 1, cycles[i], cycles[i] != 0);
}

static void add_stack(struct blocks *state, struct locator *locator, const struct sample *sample)
{
    const struct branch_stack *stack = &sample->branches;
    bool repeated = newest_is_repeated(stack);
    locator_enter(locator, sample);
    if (repeated) {
        state->has_false_repeats |= stack->entries[0].to > stack->entries[0].from;
        add_batch(state, &state->suspects, locator, sample, 0, 1);
    }
    for (u32 begin = repeated; begin < stack->count; begin += KEY_BATCH)
        add_batch(state, &state->tally.counters, locator, sample, begin,
                  MIN(begin + KEY_BATCH, stack->count));
}

static void add_edge(struct blocks *state, u32 event, const struct edge *edge)
{
    if (!edge->is_range || edge->spans_kernel)
        return;
    state->has_false_repeats |= edge->is_repeat && edge->from.module == edge->to.module &&
                                edge->from.offset > edge->to.offset;
    u64 key[BRANCH_KEY_WORDS];
    if (make_range_key(state, key, event, edge->from, edge->to, edge->count))
        count_range(hashmap_put(edge->is_repeat ? &state->suspects : &state->tally.counters, key),
                    edge->count, edge->cycles, edge->timed);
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
    .suits = HAS_HISTORY,
    .lack = "unfiltered branch history",
    .remedy = BRANCH_REMEDY,
    .filters_rows = true,
    .create = create,
    .add = add,
    .merge = merge,
    .finish = finish,
    .destroy = destroy,
};

/* Where the samples fell (self), and what was on the stack when they did (inclusive). */
#include "symbols/frames.h"
#include "views/tally.h"

/* LAST_SAMPLE keeps a recursive function from being counted twice in one stack. */
enum counter {
    WEIGHT,
    SAMPLES,
    INCLUSIVE_WEIGHT,
    INCLUSIVE_SAMPLES,
    LAST_SAMPLE,
    COUNTERS
};

enum {
    SHARE_COLUMN,
    INCLUSIVE_SHARE_COLUMN,
    SAMPLES_COLUMN,
    PERIOD_COLUMN,
    INCLUSIVE_SAMPLES_COLUMN,
    INCLUSIVE_PERIOD_COLUMN,
    GROUP_COLUMNS,
};

static const struct column_spec columns[GROUP_COLUMNS] = {
    {"share", "Self", COLUMN_PERCENT},         {"inclusive_share", "Inclusive", COLUMN_PERCENT},
    {"samples", "Samples", COLUMN_COUNT},      {"period", NULL, COLUMN_COUNT},
    {"inclusive_samples", NULL, COLUMN_COUNT}, {"inclusive_period", NULL, COLUMN_COUNT},
};

/*
 * A sample with no stack, grouped by code alone, is the hot case. Those are counted by place, a
 * batch at a time so that their cache misses overlap, and each place is folded into its group at
 * the end.
 */
enum {
    PLACE_WORDS = 2,
    PLACE_SLOT_WORDS = PLACE_WORDS + INCLUSIVE_WEIGHT,
    BATCH = 32,
};

struct functions {
    struct tally tally;
    struct hashmap by_place;
    struct {
        u64 key[PLACE_WORDS], weight;
    } batch[BATCH];
    size_t batched;
    struct stack_walker *walker;
    u64 samples;
    bool has_stacks;
};

static void *create(const struct view_setup *setup)
{
    struct functions *state = NEW(struct functions);
    tally_init(&state->tally, setup, grouping_words(&setup->grouping), COUNTERS);
    hashmap_init(&state->by_place, PLACE_WORDS, PLACE_SLOT_WORDS - PLACE_WORDS);
    state->walker = stack_walker_new(setup->symbols);
    return state;
}

static void count_batch(struct functions *state)
{
    struct hashmap *map = &state->by_place;
    size_t homes[BATCH], count = state->batched;
    hashmap_reserve(map, count);
    for (size_t i = 0; i < count; i++)
        homes[i] = hashmap_home(map, state->batch[i].key, PLACE_WORDS, PLACE_SLOT_WORDS);
    for (size_t i = 0; i < count; i++) {
        u64 *counters =
            hashmap_put_at(map, homes[i], state->batch[i].key, PLACE_WORDS, PLACE_SLOT_WORDS);
        counters[WEIGHT] += state->batch[i].weight;
        counters[SAMPLES]++;
    }
    state->batched = 0;
}

static void add_by_place(struct functions *state, struct place place, const struct sample *sample)
{
    state->batch[state->batched].key[0] = sample->event | (u64)place.module << 16;
    state->batch[state->batched].key[1] = place.offset;
    state->batch[state->batched].weight = sample_weight(sample);
    if (++state->batched == BATCH)
        count_batch(state);
}

static void fold_places(struct functions *state)
{
    count_batch(state);
    hashmap_each (slot, &state->by_place) {
        u64 key[MAX_GROUP_WORDS];
        grouper_key(&state->tally.grouper, NULL, &(struct sample){.event = key_event(slot)},
                    (struct place){(u32)(slot[0] >> 16), slot[1]}, key);
        u64 *counters = hashmap_put(&state->tally.counters, key);
        for (size_t i = WEIGHT; i <= SAMPLES; i++) {
            counters[i] += slot[PLACE_WORDS + i];
            counters[INCLUSIVE_WEIGHT + i] += slot[PLACE_WORDS + i];
        }
    }
}

static void include(const struct functions *state, u64 *counters, u64 weight)
{
    if (counters[LAST_SAMPLE] == state->samples)
        return;
    counters[LAST_SAMPLE] = state->samples;
    counters[INCLUSIVE_WEIGHT] += weight;
    counters[INCLUSIVE_SAMPLES]++;
}

static void add(void *opaque, struct scan_worker *worker, const struct sample *sample)
{
    struct functions *state = opaque;
    struct tally *tally = &state->tally;
    if (!sample_has_stack(sample) && !(tally->grouper.keys & ~GROUP_KEYS_OF_CODE)) {
        add_by_place(state, locate_sample(&worker->locator, sample), sample);
        return;
    }
    u64 weight = sample_weight(sample), *counters = tally_group(tally, worker, sample);
    state->samples++;
    counters[WEIGHT] += weight;
    counters[SAMPLES]++;
    include(state, counters, weight);
    if (!sample_has_stack(sample) || !(tally->grouper.keys & GROUP_KEYS_OF_CODE))
        return;
    state->has_stacks = true;
    struct frames frames = walk_stack(state->walker, worker, sample);
    for (size_t i = 0; i < frames.count; i++) {
        u64 key[MAX_GROUP_WORDS];
        grouper_key(&tally->grouper, worker, sample, frame_call_site(&frames.items[i]), key);
        include(state, hashmap_put(&tally->counters, key), weight);
    }
}

static void merge(void *into, void *from)
{
    struct functions *state = into, *other = from;
    state->has_stacks |= other->has_stacks;
    count_batch(other);
    hashmap_add(&state->by_place, &other->by_place);
    tally_merge(into, from);
}

static void add_row(const struct tally *tally, struct table *table, const u64 *key,
                    const u64 *counters)
{
    const struct view_setup *setup = tally->setup;
    size_t row = add_group_row(table, GROUP_COLUMNS, &setup->grouping, setup->catalog, key);
    table_set(table, row, SAMPLES_COLUMN, counters[SAMPLES]);
    table_set(table, row, PERIOD_COLUMN, counters[WEIGHT]);
    if (CONTAINER_OF(tally, const struct functions, tally)->has_stacks) {
        table_set(table, row, INCLUSIVE_SAMPLES_COLUMN, counters[INCLUSIVE_SAMPLES]);
        table_set(table, row, INCLUSIVE_PERIOD_COLUMN, counters[INCLUSIVE_WEIGHT]);
    }
}

static void set_inclusive_shares(const struct tally *tally, struct table *table)
{
    AUTO_FREE u64 *totals = xcalloc(table->events.count, sizeof *totals);
    hashmap_each (slot, &tally->counters)
        totals[key_event(slot)] += slot[tally->counters.key_words + WEIGHT];
    for (size_t row = 0; row < table->rows.count; row++)
        table_set_ratio(table, row, INCLUSIVE_SHARE_COLUMN,
                        table_get(table, row, INCLUSIVE_PERIOD_COLUMN),
                        totals[table->rows.items[row]]);
}

static bool finish(void *opaque, struct table *table)
{
    struct functions *state = opaque;
    fold_places(state);
    table_add_columns(table, columns, GROUP_COLUMNS);
    add_group_columns(table, &state->tally.setup->grouping);
    table->weight = PERIOD_COLUMN;
    table->observations = SAMPLES_COLUMN;
    table->share = SHARE_COLUMN;
    tally_rows(&state->tally, table, add_row);
    if (state->has_stacks)
        set_inclusive_shares(&state->tally, table);
    return true;
}

static void destroy(void *state)
{
    hashmap_free(&((struct functions *)state)->by_place);
    stack_walker_free(((struct functions *)state)->walker);
    tally_destroy(state);
}

const struct view functions_view = {
    .name = "functions",
    .title = "Hottest code",
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_IP | HAS_PLACE,
    .lack = "samples with an instruction address",
    .remedy = "perf record -g -- COMMAND",
    .summary_rank = 60,
    .group_keys = GROUP_KEYS_OF_ANY_SAMPLE,
    .default_group = "function",
    .create = create,
    .add = add,
    .merge = merge,
    .finish = finish,
    .destroy = destroy,
};

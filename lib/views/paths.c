/*
 * The most frequent runs of consecutive taken branches. Each worker numbers the branches that it
 * meets, so that a path's key is a few small numbers and not three words a step.
 */
#include "views/branch_keys.h"
#include "views/ranges.h"

enum {
    DEFAULT_LENGTH = 4,
    MAX_KEY_WORDS = 1 + MAX_PATH_LENGTH / 2
};
enum counter {
    COUNT,
    MISPREDICTS,
    PREDICTED,
    COUNTERS
};

enum {
    SHARE_COLUMN,
    COUNT_COLUMN,
    MISPREDICTS_COLUMN,
    PATH_COLUMN,
    FROM_COLUMNS,
    TO_COLUMNS = FROM_COLUMNS + PLACE_COLUMNS,
};

static const struct column_spec columns[FROM_COLUMNS] = {
    {"share", "Share", COLUMN_PERCENT},
    {"count", "Count", COLUMN_COUNT},
    {"mispredicts", "Mispred", COLUMN_COUNT},
    {"path", "Path", COLUMN_TEXT, COLUMN_KEY | COLUMN_WRAPS},
};

static const struct option_spec options[] = {
    {"path-length", "N", "branches in a path, from 2 to 16 (default 4)"},
    {0},
};

struct branch_key {
    u64 words[BRANCH_KEY_WORDS];
};

struct step {
    u32 number;
    u32 run; /* how many steps, up to this one, followed each other without a break */
    u64 flags;
};

/* A key is 32-bit halves: the event, then the branches' numbers, newest first. */
struct paths {
    struct tally tally;
    unsigned length;
    struct hashmap numbers; /* a branch's index, plus one */
    VEC(struct branch_key) branches;
    VEC(struct step) steps; /* of the stack in hand */
};

static bool read_length(const struct settings *settings, u64 *length, struct error *error)
{
    *length = DEFAULT_LENGTH;
    return settings_number(settings, "path-length", 2, MAX_PATH_LENGTH, length, error);
}

static bool check(const struct settings *settings, struct error *error)
{
    return read_length(settings, &(u64){0}, error);
}

static void *create(const struct view_setup *setup)
{
    struct paths *state = NEW(struct paths);
    u64 length;
    read_length(setup->settings, &length, &(struct error){0});
    state->length = (unsigned)length;
    tally_init(&state->tally, setup, 1 + state->length / 2, COUNTERS);
    hashmap_init(&state->numbers, BRANCH_KEY_WORDS, 1);
    return state;
}

static void add_step(u64 *key, unsigned step, u32 number)
{
    key[(step + 1) / 2] |= (u64)number << (step % 2 ? 0 : 32);
}

static u32 step_of(const u64 *key, unsigned step)
{
    return (u32)(key[(step + 1) / 2] >> (step % 2 ? 0 : 32));
}

/* `successor` is the branch's value in state->numbers. */
static u32 number_of(struct paths *state, const u64 *key, u64 *successor)
{
    if (!*successor) {
        vec_push(&state->branches, (struct branch_key){{key[0], key[1], key[2]}});
        *successor = state->branches.count;
    }
    return (u32)*successor - 1;
}

/* The batch holds the branches of the last steps. */
static void number_steps(struct paths *state, struct key_batch *batch)
{
    put_key_batch(&state->numbers, batch, 1);
    for (size_t i = 0; i < batch->count; i++)
        state->steps.items[state->steps.count - batch->count + i].number =
            number_of(state, batch->keys[i], batch->counters[i]);
    batch->count = 0;
}

static void list_steps(struct paths *state, struct locator *locator,
                       const struct branch_stack *stack)
{
    struct key_batch batch;
    u64 newer_from = UINT64_MAX;
    u32 run = 0, end = stack->count + MIN(stack->context, state->length - 1);
    batch.count = state->steps.count = 0;
    for (u32 i = 0; i < end; i++) {
        const struct branch *branch = &stack->entries[i];
        run = branch_is_padding(branch) ? 0 : run;
        if (!branch_was_executed(stack, i))
            continue;
        run = branch->to > newer_from ? 1 : run + 1;
        newer_from = branch->from;
        vec_push(&state->steps, (struct step){0, run, branch_flags(stack, i)});
        locate_branch_key(batch.keys[batch.count++], locator, 0, branch, 0);
        if (batch.count == KEY_BATCH)
            number_steps(state, &batch);
    }
    number_steps(state, &batch);
}

/* The paths that end in the KEY_BATCH steps from `begin`, in two passes so that cache misses
 * overlap. */
static void count_paths(struct paths *state, u32 event, size_t begin)
{
    struct hashmap *map = &state->tally.counters;
    struct {
        u64 key[MAX_KEY_WORDS], mispredicts, flags;
        size_t home;
    } batch[KEY_BATCH], *last = batch;
    hashmap_reserve(map, KEY_BATCH);
    for (size_t end = begin; end < MIN(begin + KEY_BATCH, state->steps.count); end++) {
        if (state->steps.items[end].run < state->length)
            continue;
        const struct step *steps = &state->steps.items[end + 1 - state->length];
        memset(last->key, 0, sizeof last->key);
        last->key[0] = event;
        last->mispredicts = last->flags = 0;
        for (unsigned i = 0; i < state->length; i++) {
            add_step(last->key, i, steps[i].number);
            last->mispredicts += steps[i].flags & BRANCH_MISPREDICTED;
            last->flags |= steps[i].flags;
        }
        last->home = hashmap_home(map, last->key, map->key_words, map->slot_words);
        last++;
    }
    for (__auto_type path = &batch[0]; path < last; path++) {
        u64 *counters = hashmap_put_at(map, path->home, path->key, map->key_words, map->slot_words);
        counters[COUNT]++;
        counters[MISPREDICTS] += path->mispredicts;
        counters[PREDICTED] += !!(path->flags & BRANCH_PREDICTION_MASK);
    }
}

static void add(void *opaque, struct scan_worker *worker, const struct sample *sample)
{
    struct paths *state = opaque;
    if (!stack_is_history(&sample->branches))
        return;
    locator_enter(&worker->locator, sample);
    list_steps(state, &worker->locator, &sample->branches);
    for (size_t begin = 0; begin < state->steps.count; begin += KEY_BATCH)
        count_paths(state, sample->event, begin);
}

static void merge(void *opaque, void *other)
{
    struct paths *into = opaque, *from = other;
    AUTO_FREE u32 *numbers = xcalloc(from->branches.count, sizeof *numbers);
    for (size_t i = 0; i < from->branches.count; i++) {
        const u64 *key = from->branches.items[i].words;
        numbers[i] = number_of(into, key, hashmap_put(&into->numbers, key));
    }
    hashmap_each (slot, &from->tally.counters) {
        u64 key[MAX_KEY_WORDS] = {key_event(slot)};
        for (unsigned step = 0; step < into->length; step++)
            add_step(key, step, numbers[step_of(slot, step)]);
        u64 *counters = hashmap_put(&into->tally.counters, key);
        for (size_t i = 0; i < COUNTERS; i++)
            counters[i] += slot[from->tally.counters.key_words + i];
    }
}

/* A name is given once; "+0x1c" is in the same function or file as the place before it. */
static void put_step(struct buffer *out, const struct view_setup *setup, struct place place,
                     const void **scope)
{
    const struct symbol *symbol = symbols_function(setup->symbols, place);
    const void *own = symbol ? (const void *)symbol : catalog_module(setup->catalog, place.module);
    if (own == *scope && (symbol || place.module >= FIRST_NAMED_MODULE)) {
        put_char(out, '+');
        put_address(out, place.offset - (symbol ? symbol->start : 0));
    } else {
        put_place_label(out, setup->catalog, setup->symbols, place);
    }
    *scope = own;
}

static void add_row(const struct tally *tally, struct table *table, const u64 *key,
                    const u64 *counters)
{
    const struct paths *state = CONTAINER_OF(tally, const struct paths, tally);
    const struct branch_key *branches = state->branches.items;
    AUTO_BUFFER path = {0};
    const void *scope = NULL;
    for (unsigned step = state->length; step--;) {
        put_step(&path, tally->setup, pair_first(branches[step_of(key, step)].words), &scope);
        put_text(&path, " -> ");
        put_step(&path, tally->setup, pair_second(branches[step_of(key, step)].words), &scope);
        put_text(&path, step ? ", " : "");
    }
    size_t row = table_add_row(table, key_event(key));
    table_set(table, row, COUNT_COLUMN, counters[COUNT]);
    if (counters[PREDICTED])
        table_set(table, row, MISPREDICTS_COLUMN, counters[MISPREDICTS]);
    table_set_text(table, row, PATH_COLUMN, buffer_text(&path));
    set_place(table, row, FROM_COLUMNS, tally->setup->catalog,
              pair_first(branches[step_of(key, state->length - 1)].words), PLACE_OF_INSTRUCTION);
    set_place(table, row, TO_COLUMNS, tally->setup->catalog,
              pair_second(branches[step_of(key, 0)].words), PLACE_OF_INSTRUCTION);
}

static bool finish(void *opaque, struct table *table)
{
    const struct paths *state = opaque;
    table_add_columns(table, columns, FROM_COLUMNS);
    add_place_columns(table, "from", NULL, 0);
    add_place_columns(table, "to", NULL, 0);
    table->weight = table->observations = COUNT_COLUMN;
    table->share = SHARE_COLUMN;
    tally_rows(&state->tally, table, add_row);
    return state->tally.counters.count;
}

static void destroy(void *opaque)
{
    struct paths *state = opaque;
    hashmap_free(&state->numbers);
    vec_free(&state->branches);
    vec_free(&state->steps);
    tally_destroy(state);
}

const struct view paths_view = {
    .name = "paths",
    .title = "Hottest sequences of branches",
    .options = options,
    .kinds = KINDS(KIND_SAMPLE) | KINDS(KIND_FLOW),
    .needs = HAS_BRANCHES,
    .suits = HAS_HISTORY,
    .lack = "unfiltered branch history as long as a path",
    .remedy = BRANCH_REMEDY,
    .filters_rows = true,
    .check = check,
    .create = create,
    .add = add,
    .merge = merge,
    .finish = finish,
    .destroy = destroy,
};

#include "views/tally.h"

void tally_init(struct tally *tally, const struct view_setup *setup, unsigned key_words,
                unsigned counter_count)
{
    tally->setup = setup;
    hashmap_init(&tally->counters, key_words, counter_count);
    grouper_init(&tally->grouper, &setup->grouping, setup->catalog, setup->symbols);
}

void tally_release(struct tally *tally)
{
    hashmap_free(&tally->counters);
    grouper_free(&tally->grouper);
}

struct tally *tally_new(const struct view_setup *setup, unsigned key_words, unsigned counter_count)
{
    struct tally *tally = NEW(struct tally);
    tally_init(tally, setup, key_words, counter_count);
    return tally;
}

void tally_merge(void *into, void *from)
{
    hashmap_add(&((struct tally *)into)->counters, &((struct tally *)from)->counters);
}

void tally_destroy(void *state)
{
    tally_release(state);
    free(state);
}

u64 *tally_group(struct tally *tally, struct scan_worker *worker, const struct sample *sample)
{
    u64 key[MAX_GROUP_WORDS];
    struct place place = {0};
    if (tally->grouper.keys & GROUP_KEYS_OF_CODE)
        place = locate_sample(&worker->locator, sample);
    grouper_key(&tally->grouper, worker, sample, place, key);
    return hashmap_put(&tally->counters, key);
}

/* The heaviest weights of one event so far, and a weight that enough of them reach. */
struct leaders {
    VEC(u64) weights;
    u64 floor;
};

static int descending(const void *a, const void *b)
{
    return COMPARE(*(const u64 *)b, *(const u64 *)a);
}

static void raise_floor(struct leaders *leaders, size_t shown)
{
    if (leaders->weights.count < shown)
        return;
    vec_sort(&leaders->weights, descending);
    leaders->weights.count = shown;
    leaders->floor = leaders->weights.items[shown - 1];
}

static void find_floors(const struct tally *tally, struct leaders *events, size_t event_count)
{
    size_t shown = tally->setup->shown;
    hashmap_each (slot, &tally->counters) {
        struct leaders *leaders = &events[key_event(slot)];
        u64 weight = slot[tally->counters.key_words];
        if (weight <= leaders->floor)
            continue;
        vec_push(&leaders->weights, weight);
        if (leaders->weights.count / 2 >= shown)
            raise_floor(leaders, shown);
    }
    for (size_t i = 0; i < event_count; i++) {
        raise_floor(&events[i], shown);
        vec_free(&events[i].weights);
    }
}

void tally_rows(const struct tally *tally, struct table *table,
                void (*add_row)(const struct tally *tally, struct table *table, const u64 *key,
                                const u64 *counters))
{
    AUTO_FREE struct leaders *events = xcalloc(table->events.count, sizeof *events);
    if (tally->setup->shown)
        find_floors(tally, events, table->events.count);
    hashmap_each (slot, &tally->counters) {
        const u64 *counters = slot + tally->counters.key_words;
        if (counters[0] >= events[key_event(slot)].floor) {
            add_row(tally, table, slot, counters);
            continue;
        }
        struct table_event *totals = &table->events.items[key_event(slot)];
        totals->rows++;
        totals->weight = add_saturating(totals->weight, counters[0]);
        totals->observations += counters[table->observations != table->weight];
    }
}

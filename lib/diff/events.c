/* Which event of the old side goes with which of the new, and what each side's shares are of. */
#include "diff/state.h"

enum {
    EVENTS_NAMED = 3
};

/* cycles:u, cpu/cycles/P and cycles are all "cycles"; sched:sched_switch stays whole. */
static struct span without_modifiers(const char *name)
{
    const char *mark = strrchr(name, '/') ? strrchr(name, '/') : strrchr(name, ':');
    if (!mark || mark[1 + strspn(mark + 1, ":ukhpPGHSDIWeb")])
        return span_of(name);
    const char *start = !strncmp(name, "cpu/", 4) && mark > name + 3 ? name + 4 : name;
    return (struct span){(const u8 *)start, (size_t)(mark - start)};
}

static bool is_free(const struct comparer *comparer, enum side side, size_t event)
{
    return comparer->tables[side]->events.items[event].weight &&
           comparer->event_of[side][event] == UNPAIRED;
}

static void pair(struct comparer *comparer, size_t old, size_t new)
{
    const char *before = comparer->tables[OLD]->events.items[old].name;
    const char *after = comparer->tables[NEW]->events.items[new].name;
    comparer->event_of[OLD][old] = comparer->event_of[NEW][new] =
        table_add_event(comparer->result, after);
    bool was_time = comparer->tables[OLD]->events.items[old].is_time;
    bool is_time = comparer->tables[NEW]->events.items[new].is_time;
    bool is_same = table_keep(comparer->result, without_modifiers(before)) ==
                   table_keep(comparer->result, without_modifiers(after));
    vec_push(&comparer->events,
             (struct compared_event){.is_time = is_time,
                                     .has_one_unit = was_time == is_time && (is_time || is_same) &&
                                                     has_one_weight(comparer)});
    if (strcmp(before, after) != 0)
        remark(&comparer->result->notes, "The event %s is compared with %s.", before, after);
}

static struct span any_name(UNUSED const char *name)
{
    return span_of("");
}

/* Pairs the events whose names reduce to the same text, where only one on each side does. */
static void pair_by(struct comparer *comparer, struct span (*reduce)(const char *name))
{
    CLEANUP(hashmap_free) struct hashmap groups; /* a count for each side, then the last old one */
    hashmap_init(&groups, 1, SIDES + 1);
    for (unsigned pass = 0; pass <= SIDES; pass++) {
        enum side side = pass == OLD ? OLD : NEW;
        const struct table *table = comparer->tables[side];
        for (size_t event = 0; event < table->events.count; event++) {
            if (!is_free(comparer, side, event))
                continue;
            const char *name =
                table_keep(comparer->result, reduce(table->events.items[event].name));
            u64 *group = hashmap_put(&groups, (u64[]){(uintptr_t)name});
            if (pass < SIDES)
                group[side]++;
            if (pass == OLD)
                group[SIDES] = event;
            else if (pass == SIDES && group[OLD] == 1 && group[NEW] == 1)
                pair(comparer, group[SIDES], event);
        }
    }
}

/* Returns how many there are. */
static size_t put_free_events(struct buffer *out, const struct comparer *comparer, enum side side)
{
    size_t count = 0;
    for (size_t event = 0; event < comparer->tables[side]->events.count; event++)
        if (is_free(comparer, side, event) && count++ < EVENTS_NAMED)
            put_format(out, "%s%s", count > 1 ? ", " : "",
                       comparer->tables[side]->events.items[event].name);
    if (count > EVENTS_NAMED)
        put_format(out, " and %zu more", count - EVENTS_NAMED);
    return count;
}

struct listed {
    u64 rows, weight, last;
    bool is_unranked;
};

static struct population population_of(const struct table_event *event, const struct listed *listed)
{
    struct population population = {(double)event->weight, (double)event->observations,
                                    (double)event->independent};
    population.rows_weight = (double)MAX(event->weight, listed->weight);
    population.hidden = population.heaviest = population.rows_weight - (double)listed->weight;
    double unlisted = (double)event->rows - (double)listed->rows;
    /* Unless --sort chose the rows, none that was left out outweighs the last one kept. */
    if (!listed->is_unranked && population.hidden <= unlisted * (double)listed->last)
        population.heaviest = MIN(population.hidden, (double)listed->last);
    return population;
}

static bool weigh_side(struct comparer *comparer, enum side side, struct error *error)
{
    const struct table *table = comparer->tables[side];
    AUTO_FREE struct listed *events = xcalloc(table->events.count, sizeof *events);
    for (size_t row = 0; row < table->rows.count; row++) {
        struct listed *listed = &events[table->rows.items[row]];
        u64 weight = table_get(table, row, comparer->weights[side]);
        listed->is_unranked |= listed->rows++ && weight > listed->last;
        listed->weight = add_saturating(listed->weight, listed->last = weight);
    }
    double most_hidden = 0;
    for (size_t i = 0; i < table->events.count; i++) {
        struct table_event event = table->events.items[i];
        if (comparer->event_of[side][i] == UNPAIRED)
            continue;
        events[i].weight = table->arcs ? event.weight : events[i].weight;
        bool is_reweighed = comparer->weights[side] != table->weight;
        if ((is_reweighed || comparer->is_tree) && events[i].rows < event.rows)
            return fail(error,
                        "a saved %s report compares %sonly if it is whole; save it with --top 0",
                        table->view, comparer->options->is_inclusive ? "inclusively " : "");
        if (is_reweighed && !includes_callees(comparer))
            event.weight = MAX(events[i].weight, 1);
        /* Durations vary within a row too. Exponential ones would double the variance. */
        if (comparer->weights[side] == table_find_column(table, SUMMED_COLUMN))
            event.independent /= 2;
        struct population population = population_of(&event, &events[i]);
        if (includes_callees(comparer))
            population.hidden = population.heaviest = 0;
        comparer->events.items[comparer->event_of[side][i]].sides[side] = population;
        most_hidden = MAX(most_hidden, population.hidden / population.weight);
    }
    if (most_hidden > 0)
        remark(&comparer->result->notes,
               "The %s report leaves out rows with %.2f%% of its weight, so a change is the "
               "least that is certain; save it with --view %s --top 0.",
               side == OLD ? "old" : "new", 100 * most_hidden, table->view);
    return true;
}

/*
 * Rows that overlap are shares of a whole, such as all samples, and not of their sum. A report of
 * the first revision does not give it. There it is estimated from the other side's, in proportion
 * to the independent draws, which is exact if both are of one recording.
 */
static void take_shares_of_wholes(struct comparer *comparer)
{
    AUTO_FREE double(*wholes)[SIDES] = xcalloc(comparer->events.count, sizeof *wholes);
    for (enum side side = OLD; side < SIDES; side++)
        for (size_t i = 0; i < comparer->tables[side]->events.count; i++)
            if (comparer->event_of[side][i] != UNPAIRED)
                wholes[comparer->event_of[side][i]][side] =
                    (double)comparer->tables[side]->events.items[i].whole;

    for (size_t i = 0; i < comparer->events.count; i++) {
        struct population *sides = comparer->events.items[i].sides;
        enum side known = wholes[i][OLD] > 0 ? OLD : NEW;
        if (!(wholes[i][known] > 0))
            continue;
        if (!(wholes[i][!known] > 0))
            wholes[i][!known] = wholes[i][known] * MAX(sides[!known].independent, 1) /
                                MAX(sides[known].independent, 1);
        for (enum side side = OLD; side < SIDES; side++)
            sides[side].weight = sides[side].observations = sides[side].independent =
                wholes[i][side];
    }
}

bool pair_events(struct comparer *comparer, struct error *error)
{
    for (enum side side = OLD; side < SIDES; side++) {
        size_t count = comparer->tables[side]->events.count;
        comparer->event_of[side] = xcalloc(count, sizeof(u32));
        memset(comparer->event_of[side], 0xff, count * sizeof(u32));
    }
    pair_by(comparer, span_of);
    pair_by(comparer, without_modifiers);
    /* perf falls back from cycles to cpu-clock on a machine with no counters. */
    if (!comparer->events.count)
        pair_by(comparer, any_name);

    AUTO_BUFFER old = {0}, new = {0};
    if (put_free_events(&old, comparer, OLD))
        remark(&comparer->result->notes, "Left out, as only the old side has it: %s.",
               buffer_text(&old));
    if (put_free_events(&new, comparer, NEW))
        remark(&comparer->result->notes, "Left out, as only the new side has it: %s.",
               buffer_text(&new));
    if (!comparer->events.count)
        return fail(error, "no event is on both sides: the old has %s, and the new has %s",
                    old.size ? buffer_text(&old) : "none", new.size ? buffer_text(&new) : "none");
    for (size_t i = 0; comparer->options->is_absolute && i < comparer->events.count; i++)
        if (!comparer->events.items[i].has_one_unit)
            return fail(error,
                        "the old side counts something else than the new side's %s, so only "
                        "shares compare; leave out --absolute",
                        comparer->result->events.items[i].name);
    if (!weigh_side(comparer, OLD, error) || !weigh_side(comparer, NEW, error))
        return false;
    take_shares_of_wholes(comparer);
    return true;
}

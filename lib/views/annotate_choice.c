#include "views/annotate_choice.h"

#include "base/sort.h"
#include "symbols/labels.h"
#include "table/leaders.h"

struct event_place {
    u64 event;
    struct place_key place;
};

struct heat {
    u64 weight;  /* of the samples there */
    u64 bytes;   /* that ran in the ranges which start there */
    u64 longest; /* of those ranges */
};

struct chooser {
    const struct view_run *run;
    struct disassembler disassembler;
    struct notes *remarks;
    MAP(struct event_place, struct heat) heats; /* wherever anything was recorded */
    VEC(struct place) places;
};

/* Unless a filter asks about single places, a function's start stands for all of them. That leaves
 * far fewer to keep and to sort. */
static struct heat *heat_at(struct chooser *chooser, u32 event, struct place place)
{
    const struct view_run *run = chooser->run;
    const struct symbol *symbol = run->has_selection ? NULL : symbols_function(run->symbols, place);
    struct place start = {place.module, symbol ? symbol->start : 0};
    /* Symbols may overlap. */
    bool start_serves = symbol && symbols_function(run->symbols, start) == symbol;
    return map_put(&chooser->heats, {event, place_key(start_serves ? start : place)});
}

static void add_leaf(void *context, u32 event, struct place place, struct amount amount)
{
    struct heat *heat = heat_at(context, event, place);
    heat->weight = add_saturating(heat->weight, amount.weight);
}

static void add_step(void *context, const struct step *step, const struct step_counts *counts)
{
    struct chooser *chooser = context;
    if (!step_range_ran(&chooser->run->shared->totals.repeats, step)) {
        heat_at(chooser, step->event, step->from);
        return;
    }
    struct heat *heat = heat_at(chooser, step->event, step->to);
    u64 size = step->end.offset - step->to.offset + 1;
    heat->bytes += size * counts->count;
    heat->longest = MAX(heat->longest, size);
}

static int compare_places(const void *a, const void *b)
{
    return order_places(*(const struct place *)a, *(const struct place *)b);
}

/* No real range is longer, and the limit bounds the work that a corrupt one can cause. */
enum {
    LONGEST_SEARCHED = 4096
};

static void add_inner_places(struct chooser *chooser, struct place start, u64 size)
{
    struct code code = code_at(&chooser->disassembler, start);
    struct instruction instruction;
    for (u64 done = 0; next_instruction(&code, &instruction) && range_may_cross(&instruction) &&
                       (done += instruction.length) < MIN(size, LONGEST_SEARCHED);)
        vec_push(&chooser->places, (struct place){start.module, start.offset + done});
}

/* Keeps the recorded places that --dso and --symbol accept, sorted. */
static void choose_places(struct chooser *chooser, bool inside_ranges)
{
    const struct view_run *run = chooser->run;
    chooser->places.count = 0;
    map_each (entry, &chooser->heats) {
        vec_push(&chooser->places, key_place(entry->key.place));
        if (inside_ranges && entry->value.longest)
            add_inner_places(chooser, key_place(entry->key.place), entry->value.longest);
    }
    if (run->has_selection && chooser->places.count)
        chooser->places.count =
            run->choose_places(run->chosen_context, chooser->places.items, chooser->places.count);
    vec_sort_in_parallel(&chooser->places, compare_places, run->jobs);
}

static bool chose_inlined(const struct chooser *chooser)
{
    const struct view_run *run = chooser->run;
    vec_each (place, &chooser->places)
        if (!run->is_chosen(run->chosen_context, function_at(run->symbols, *place)))
            return true;
    return false;
}

static bool can_list(const struct chooser *chooser, struct place place)
{
    return symbols_function(chooser->run->symbols, place) &&
           code_at(&chooser->disassembler, place).set;
}

/* Completes "... cannot be listed: ". */
static void put_obstacle(struct buffer *out, const struct chooser *chooser, struct place place)
{
    const struct module *module =
        catalog_module(symbols_catalog(chooser->run->symbols), place.module);
    struct code code = code_at(&chooser->disassembler, place);
    if (code.set)
        put_format(out, "%s has no function there; give a copy that has symbols with --binary",
                   module->path);
    else if (code.bytes.size)
        put_text(out, "only x86, AArch64 and 64-bit POWER code can be disassembled");
    else if (module->kind == MODULE_KIND_KERNEL)
        put_text(out, "it needs the kernel's image; give it with --vmlinux, or record with "
                      "perf record --kcore");
    else if (module->kind == MODULE_KIND_KERNEL_MODULE)
        put_format(out, "the code of %s needs a recording by perf record --kcore", module->path);
    else if (module->kind == MODULE_KIND_JIT)
        put_text(out, "generated code needs the runtime's jitdump file");
    else
        put_format(out, "it needs %s; give it with --binary FILE or --symfs DIR",
                   place.module < FIRST_NAMED_MODULE ? "the program that was recorded"
                                                     : module->path);
}

static void remark_on_obstacle(const struct chooser *chooser, const char *what, struct place place)
{
    AUTO_BUFFER label = {0}, obstacle = {0};
    struct symbols *symbols = chooser->run->symbols;
    put_function_label(&label, &(struct labeller){symbols}, function_at(symbols, place));
    put_obstacle(&obstacle, chooser, place);
    remark(chooser->remarks, "%s%s cannot be listed: %s.", what, buffer_text(&label),
           buffer_text(&obstacle));
}

/* The one with the most samples, or if there are none, the most branches. */
static u32 busiest_event(const struct totals *totals)
{
    u32 best = 0;
    for (u32 event = 1; event < totals->events.count; event++) {
        const struct event_totals *a = &totals->events.items[event],
                                  *b = &totals->events.items[best];
        if (a->samples != b->samples ? a->samples > b->samples : a->branches > b->branches)
            best = event;
    }
    return best;
}

struct candidate {
    struct place place;
    u64 weight, bytes;
    bool exists;
};

static void consider(struct candidate *best, struct candidate other)
{
    if (other.exists &&
        (!best->exists ||
         (other.weight != best->weight ? other.weight > best->weight : other.bytes > best->bytes)))
        *best = other;
}

/* Returns false if no function can be listed. Code without symbols counts as one for each file. */
static bool find_hottest(struct chooser *chooser, struct place *place)
{
    struct symbols *symbols = chooser->run->symbols;
    u32 event = busiest_event(&chooser->run->shared->totals);
    const struct place *places = chooser->places.items;
    struct candidate hottest = {0}, listable = {0};
    for (size_t i = 0; i < chooser->places.count;) {
        struct candidate next = {places[i], .exists = true};
        const struct symbol *symbol = symbols_function(symbols, next.place);
        for (; i < chooser->places.count && places[i].module == next.place.module &&
               symbols_function(symbols, places[i]) == symbol;
             i++) {
            const struct heat *heat = map_get(&chooser->heats, {event, place_key(places[i])});
            if (!heat || (i && same_place(places[i], places[i - 1])))
                continue;
            next.weight = add_saturating(next.weight, heat->weight);
            next.bytes += heat->bytes;
        }
        consider(&hottest, next);
        if (can_list(chooser, next.place))
            consider(&listable, next);
    }
    if (hottest.exists && !(listable.exists && same_place(hottest.place, listable.place)))
        remark_on_obstacle(chooser, "The hottest code at ", hottest.place);
    *place = listable.place;
    return listable.exists;
}

static void add_named_parts(struct chooser *chooser, struct parts *parts)
{
    bool has_remarked = false;
    vec_each (place, &chooser->places) {
        if (can_list(chooser, *place)) {
            parts_add_function(parts, chooser->run->symbols, *place);
        } else if (!has_remarked) {
            remark_on_obstacle(chooser, "", *place);
            has_remarked = true;
        }
    }
}

static void add_recorded_cold_parts(const struct chooser *chooser, struct parts *parts)
{
    VEC(struct place) places = {0};
    map_each (entry, &chooser->heats)
        vec_push(&places, key_place(entry->key.place));
    parts_add_cold(parts, &chooser->disassembler, places.items, places.count);
    vec_free(&places);
}

static bool *shown_instructions(const struct view_run *run, const struct code_listing *listing,
                                bool is_inlined)
{
    size_t count = listing->list.count;
    bool *is_shown = xcalloc(count, sizeof *is_shown);
    AUTO_FREE struct place *places = xcalloc(count, sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[i] = listing->list.items[i].place;
    if (is_inlined)
        count = run->choose_places(run->chosen_context, places, count);
    for (size_t i = 0; i < count; i++)
        is_shown[listed_at(listing, places[i]) - listing->list.items] = true;
    return is_shown;
}

static void measure_heat(struct chooser *chooser)
{
    stacks_visit_leaves(chooser->run->shared->stacks, LISTING_SHAPE, add_leaf, chooser);
    edges_visit_steps(chooser->run->shared->edges, add_step, chooser);
    choose_places(chooser, false);
}

static struct choice start_choice(const struct chooser *chooser, const struct parts *parts,
                                  size_t units)
{
    size_t events = symbols_catalog(chooser->run->symbols)->events.count;
    return (struct choice){list_instructions(parts, &chooser->disassembler), NULL, units,
                           xcalloc(events, sizeof(bool *)), events};
}

static void list_unit_for(struct choice *choice, u64 event, u32 unit)
{
    if (!choice->units_of_event[event])
        choice->units_of_event[event] = xcalloc(choice->units, sizeof(bool));
    choice->units_of_event[event][unit] = true;
}

static void chooser_free(struct chooser *chooser)
{
    vec_free(&chooser->places);
    map_free(&chooser->heats);
}

struct choice choose_code(const struct view_run *run, struct notes *remarks)
{
    CLEANUP(chooser_free)
    struct chooser chooser = {run, {run->symbols, run->instruction_set}, remarks};
    measure_heat(&chooser);
    /* An inlined function may lie wholly inside ranges, and finding it there takes decoding. */
    if (run->is_chosen && (!chooser.places.count || chose_inlined(&chooser)))
        choose_places(&chooser, true);

    struct parts parts = {0};
    struct place hottest;
    if (run->is_chosen)
        add_named_parts(&chooser, &parts);
    else if (find_hottest(&chooser, &hottest))
        parts_add_function(&parts, run->symbols, hottest);
    parts_complete(&parts, &chooser.disassembler);
    add_recorded_cold_parts(&chooser, &parts);

    struct choice choice = start_choice(&chooser, &parts, 1);
    bool is_inlined = run->is_chosen && chose_inlined(&chooser);
    choice.is_shown = shown_instructions(run, &choice.listing, is_inlined);
    if (is_inlined && choice.listing.list.count)
        remark(remarks, "The named code is inlined, so the rest of what holds it is left out.");
    map_each (entry, &chooser.heats)
        if (part_at(&parts, key_place(entry->key.place)))
            list_unit_for(&choice, entry->key.event, 0);
    vec_free(&parts.list);
    return choice;
}

/* Each event costs a pass over all places and edges, and each unit a search of the others. */
enum {
    MOST_EVENTS_LISTED = 8,
    MOST_UNITS = 1000,
    BYTES_OF_AN_INSTRUCTION = 4
};

struct hot_function {
    struct place place;
    double heat; /* its highest share of any event's samples or executed bytes */
    u32 events;  /* a bit for each of the listed ones that recorded anything in it */
    struct heat heats[MOST_EVENTS_LISTED];
};

struct hot_functions {
    u32 events[MOST_EVENTS_LISTED];
    size_t event_count;
    VEC(struct hot_function) list;
    VEC(struct place) cold_parts;
};

static void choose_events(struct hot_functions *hot, const struct totals *totals)
{
    size_t count = totals->events.count;
    AUTO_FREE double *sizes = xcalloc(count, sizeof *sizes);
    AUTO_FREE u32 *order = xcalloc(count, sizeof *order);
    AUTO_FREE bool *marks = xcalloc(count, sizeof *marks);
    for (u32 i = 0; i < count; i++)
        sizes[order[i] = i] =
            (double)totals->events.items[i].samples + (double)totals->events.items[i].branches;
    mark_foremost(sizes, order, count, MOST_EVENTS_LISTED, marks);
    for (u32 event = 0; event < count; event++)
        if (marks[event])
            hot->events[hot->event_count++] = event;
}

static void add_heat(struct heat *into, const struct heat *more)
{
    into->weight = add_saturating(into->weight, more->weight);
    into->bytes += more->bytes;
}

static int hottest_first(const void *left, const void *right)
{
    const struct hot_function *a = left, *b = right;
    int order = COMPARE(b->heat, a->heat);
    return order ? order : order_places(a->place, b->place);
}

static void rank_functions(struct hot_functions *hot, const struct chooser *chooser)
{
    struct heat wholes[MOST_EVENTS_LISTED] = {0};
    const struct symbol *last = NULL;
    vec_each (place, &chooser->places) {
        const struct symbol *symbol = symbols_function(chooser->run->symbols, *place);
        if (place > chooser->places.items && same_place(*place, place[-1]))
            continue;
        if (!hot->list.count || symbol != last || place->module != place[-1].module) {
            vec_push(&hot->list, (struct hot_function){*place});
            if (symbol && cold_mark(symbol))
                vec_push(&hot->cold_parts, *place);
        }
        last = symbol;
        for (size_t i = 0; i < hot->event_count; i++) {
            const struct heat *heat = map_get(&chooser->heats, {hot->events[i], place_key(*place)});
            if (!heat)
                continue;
            vec_last(&hot->list)->events |= 1U << i;
            add_heat(&vec_last(&hot->list)->heats[i], heat);
            add_heat(&wholes[i], heat);
        }
    }
    vec_each (function, &hot->list)
        for (size_t i = 0; i < hot->event_count; i++)
            function->heat =
                MAX(MAX(function->heat,
                        (double)function->heats[i].weight / (double)MAX(wholes[i].weight, 1)),
                    (double)function->heats[i].bytes / (double)MAX(wholes[i].bytes, 1));
    vec_sort(&hot->list, hottest_first);
}

static bool overlaps(const struct parts *parts, const struct parts *others)
{
    vec_each (a, &parts->list)
        vec_each (b, &others->list)
            if (a->start.module == b->start.module &&
                (a->start.offset - b->start.offset < b->size ||
                 b->start.offset - a->start.offset < a->size))
                return true;
    return false;
}

static u64 estimate_rows(const struct chooser *chooser, const struct parts *parts, u32 events)
{
    u64 rows = 0;
    vec_each (part, &parts->list)
        rows += part_code(&chooser->disassembler, part).bytes.size / BYTES_OF_AN_INSTRUCTION + 1;
    return rows * (u64)__builtin_popcount(events);
}

/* Returns about how many rows that takes, or 0 if it was not added. */
static u64 add_unit(struct parts *all, const struct chooser *chooser,
                    const struct hot_functions *hot, const struct hot_function *function, u32 unit,
                    u64 room)
{
    struct parts own = {0};
    parts_add_function(&own, chooser->run->symbols, function->place);
    /* Finding its other parts takes decoding, and most functions come when there is no room. */
    if (estimate_rows(chooser, &own, function->events) <= room) {
        parts_complete(&own, &chooser->disassembler);
        parts_add_cold(&own, &chooser->disassembler, hot->cold_parts.items, hot->cold_parts.count);
    }
    vec_each (part, &own.list)
        part->unit = unit;
    u64 rows = estimate_rows(chooser, &own, function->events);
    if (rows > room || overlaps(&own, all))
        rows = 0;
    for (size_t i = 0; rows && i < own.list.count; i++)
        vec_push(&all->list, own.list.items[i]);
    vec_free(&own.list);
    return rows;
}

static int compare_parts(const void *a, const void *b)
{
    return order_places(((const struct part *)a)->start, ((const struct part *)b)->start);
}

struct choice choose_hot_code(const struct view_run *run, struct notes *remarks)
{
    CLEANUP(chooser_free)
    struct chooser chooser = {run, {run->symbols, run->instruction_set}, remarks};
    struct hot_functions hot = {0};
    measure_heat(&chooser);
    choose_events(&hot, &run->shared->totals);
    rank_functions(&hot, &chooser);
    if (hot.list.count && !can_list(&chooser, hot.list.items->place))
        remark_on_obstacle(&chooser, "The hottest code at ", hot.list.items->place);

    struct parts parts = {0};
    u32 events_of_unit[MOST_UNITS], units = 0;
    u64 room = run->shown;
    for (size_t i = 0; i < MIN(hot.list.count, MOST_UNITS); i++) {
        const struct hot_function *function = &hot.list.items[i];
        u64 rows = can_list(&chooser, function->place)
                       ? add_unit(&parts, &chooser, &hot, function, units, room)
                       : 0;
        room -= rows;
        if (rows)
            events_of_unit[units++] = function->events;
    }
    vec_sort(&parts.list, compare_parts);
    struct choice choice = start_choice(&chooser, &parts, units);
    choice.is_shown = shown_instructions(run, &choice.listing, false);
    for (u32 unit = 0; unit < units; unit++)
        for (u32 left = events_of_unit[unit]; left; left &= left - 1)
            list_unit_for(&choice, hot.events[__builtin_ctz(left)], unit);
    vec_free(&parts.list);
    vec_free(&hot.list);
    vec_free(&hot.cold_parts);
    return choice;
}

void choice_free(struct choice *choice)
{
    vec_free(&choice->listing.list);
    free(choice->is_shown);
    for (size_t event = 0; event < choice->events; event++)
        free(choice->units_of_event[event]);
    free(choice->units_of_event);
}

#include "views/annotate_choice.h"

#include "symbols/labels.h"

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

static void add_leaf(void *context, u32 event, struct place place, struct amount amount)
{
    struct heat *heat = map_put(&((struct chooser *)context)->heats, {event, place_key(place)});
    heat->weight = add_saturating(heat->weight, amount.weight);
}

static void add_step(void *context, const struct step *step, const struct step_counts *counts)
{
    struct chooser *chooser = context;
    if (!step_range_ran(&chooser->run->shared->totals.repeats, step)) {
        map_put(&chooser->heats, {step->event, place_key(step->from)});
        return;
    }
    struct heat *heat = map_put(&chooser->heats, {step->event, place_key(step->to)});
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
    vec_sort(&chooser->places, compare_places);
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

struct choice choose_code(const struct view_run *run, struct notes *remarks)
{
    struct chooser chooser = {run, {run->symbols, run->instruction_set}, remarks};
    stacks_visit_leaves(run->shared->stacks, LISTING_SHAPE, add_leaf, &chooser);
    edges_visit_steps(run->shared->edges, add_step, &chooser);
    choose_places(&chooser, false);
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

    struct choice choice = {list_instructions(&parts, &chooser.disassembler)};
    bool is_inlined = run->is_chosen && chose_inlined(&chooser);
    choice.is_shown = shown_instructions(run, &choice.listing, is_inlined);
    if (is_inlined && choice.listing.list.count)
        remark(remarks, "The named code is inlined, so the rest of what holds it is left out.");
    choice.has_event = xcalloc(symbols_catalog(run->symbols)->events.count, sizeof(bool));
    map_each (entry, &chooser.heats)
        choice.has_event[entry->key.event] |= part_at(&parts, key_place(entry->key.place)) != NULL;
    vec_free(&parts.list);
    vec_free(&chooser.places);
    map_free(&chooser.heats);
    return choice;
}

void choice_free(struct choice *choice)
{
    vec_free(&choice->listing.list);
    free(choice->is_shown);
    free(choice->has_event);
}

#include "aggregate/listing.h"

struct code_listing list_instructions(const struct parts *parts,
                                      const struct disassembler *disassembler)
{
    struct code_listing listing = {0};
    vec_each (part, &parts->list) {
        struct code code = part_code(disassembler, part);
        struct listed_instruction next = {
            .place = part->start, code.bytes.data, code.set, !part->is_cold, part->unit};
        while (next_instruction(&code, &next.instruction)) {
            vec_push(&listing.list, next);
            next.place.offset += next.instruction.length;
            next.bytes = code.bytes.data;
            next.is_entry = false;
        }
    }
    return listing;
}

static int compare_with_instruction(const void *key, const void *item)
{
    const struct place *place = key;
    const struct listed_instruction *listed = item;
    bool is_inside = place->module == listed->place.module &&
                     place->offset - listed->place.offset < listed->instruction.length;
    return is_inside ? 0 : order_places(*place, listed->place);
}

const struct listed_instruction *listed_at(const struct code_listing *listing, struct place place)
{
    return listing->list.count ? bsearch(&place, listing->list.items, listing->list.count,
                                         sizeof *listing->list.items, compare_with_instruction)
                               : NULL;
}

/* What only the counting needs of an instruction. */
struct tally {
    size_t barriers; /* the places before it that no range can cross */
    u64 starts;      /* of ranges */
    u64 stops;       /* the ranges whose last instruction it is */
    u64 jumps_in;
};

struct target_key {
    u64 source;
    struct place_key place;
};

struct counter {
    const struct code_listing *listing;
    const struct repeats *repeats;
    u32 event;
    struct listing_counts counts;
    struct tally *tallies;
    MAP(struct target_key, u64) targets;
    struct flow_graph graph;
};

static size_t index_of(const struct counter *counter, const struct listed_instruction *listed)
{
    return (size_t)(listed - counter->listing->list.items);
}

static void add_leaf(void *context, u32 event, struct place place, struct amount amount)
{
    struct counter *counter = context;
    if (event != counter->event)
        return;
    amount_add(&counter->counts.whole, amount);
    const struct listed_instruction *listed = listed_at(counter->listing, place);
    if (!listed)
        return;
    amount_add(&counter->counts.amount, amount);
    amount_add(&counter->counts.instructions[index_of(counter, listed)].amount, amount);
    counter->counts.misfit_samples += same_place(place, listed->place) ? 0 : amount.samples;
}

static bool is_followed(const struct code_listing *listing, size_t index)
{
    const struct listed_instruction *listed = &listing->list.items[index];
    return index + 1 < listing->list.count && listed[1].unit == listed->unit &&
           listed[1].place.module == listed->place.module &&
           listed[1].place.offset == listed->place.offset + listed->instruction.length;
}

static void mark_barriers(struct counter *counter)
{
    const struct code_listing *listing = counter->listing;
    for (size_t i = 0; i + 1 < listing->list.count; i++)
        counter->tallies[i + 1].barriers =
            counter->tallies[i].barriers +
            (!range_may_cross(&listing->list.items[i].instruction) || !is_followed(listing, i));
}

static void add_jump(struct counter *counter, const struct listed_instruction *source,
                     size_t target, u64 count)
{
    if (!source || !type_is_jump(source->instruction.type) ||
        source->unit != counter->listing->list.items[target].unit)
        return;
    counter->tallies[target].jumps_in += count;
    vec_push(&counter->graph.edges,
             (struct flow_edge){(u32)index_of(counter, source) + 1, (u32)target + 1, count});
}

static void add_range(struct counter *counter, const struct step *step,
                      const struct step_counts *counts, const struct listed_instruction *source)
{
    const struct listed_instruction *start = listed_at(counter->listing, step->to),
                                    *end = listed_at(counter->listing, step->end);
    if (!start && !end)
        return;
    counter->counts.ranges += counts->count;
    bool enters_kernel = step->flags & STEP_ENTERS_KERNEL;
    if (!start || !end || !same_place(start->place, step->to) ||
        !same_place(end->place, step->end) ||
        !range_may_end_at(end->instruction.type, enters_kernel) ||
        counter->tallies[index_of(counter, start)].barriers !=
            counter->tallies[index_of(counter, end)].barriers) {
        counter->counts.misfit_ranges += counts->count;
        return;
    }
    size_t first = index_of(counter, start), last = index_of(counter, end);
    bool is_interrupted = range_is_interrupted(end->instruction.type, enters_kernel);
    add_jump(counter, source, first, counts->count);
    if (is_interrupted && first == last)
        return;
    counter->tallies[first].starts += counts->count;
    counter->tallies[last - is_interrupted].stops += counts->count;
    if (is_interrupted)
        return;
    struct instruction_counts *closing = &counter->counts.instructions[last];
    closing->outcomes.taken += counts->count;
    closing->cycles.total += counts->cycles;
    closing->cycles.timed += counts->timed;
    closing->timed_instructions += counts->timed * (last - first + 1);
}

static void add_step(void *context, const struct step *step, const struct step_counts *counts)
{
    struct counter *counter = context;
    if (step->event != counter->event)
        return;
    const struct listed_instruction *source = listed_at(counter->listing, step->from);
    if (source && !(step->flags & STEP_HAS_NO_BRANCH) && place_was_recorded(step->to) &&
        !step_is_interrupt(step) &&
        (source->instruction.type == BRANCH_INDIRECT_JUMP ||
         source->instruction.type == BRANCH_INDIRECT_CALL))
        *map_put(&counter->targets, {index_of(counter, source), place_key(step->to)}) +=
            counts->count;
    if (!step_range_ran(counter->repeats, step))
        return;
    counter->counts.has_flow = true;
    add_range(counter, step, counts, source);
}

static void sum_executions(struct counter *counter)
{
    u64 running = 0;
    for (size_t i = 0; i < counter->listing->list.count; i++) {
        struct instruction_counts *counts = &counter->counts.instructions[i];
        counts->executions = running + counter->tallies[i].starts;
        counts->outcomes.not_taken = counts->executions - counts->outcomes.taken;
        running = counts->executions - counter->tallies[i].stops;
    }
}

/* Which way each branch went has been counted already, from just the ranges that fit. */
static void add_predictions(struct counter *counter, const struct edges *edges)
{
    struct branch_sites sites = {0};
    vec_each (listed, &counter->listing->list)
        if (listed->instruction.type)
            vec_push(&sites.list, (struct branch_site){counter->event, listed->place});
    count_outcomes(&sites, edges, counter->repeats, NULL);
    vec_each (site, &sites.list) {
        size_t index = index_of(counter, listed_at(counter->listing, site->place));
        struct outcomes *outcomes = &counter->counts.instructions[index].outcomes;
        outcomes->judged = site->outcomes.judged;
        outcomes->mispredicts = site->outcomes.mispredicts;
        if (site->outcomes.has_both_ways)
            *outcomes = site->outcomes;
    }
    vec_free(&sites.list);
}

static int compare_targets(const void *left, const void *right)
{
    const struct branch_target *a = left, *b = right;
    return a->source != b->source ? COMPARE(a->source, b->source)
           : a->count != b->count ? COMPARE(b->count, a->count)
                                  : order_places(a->place, b->place);
}

static void list_targets(struct counter *counter)
{
    map_each (entry, &counter->targets)
        vec_push(
            &counter->counts.targets,
            (struct branch_target){entry->key.source, key_place(entry->key.place), entry->value});
    vec_sort(&counter->counts.targets, compare_targets);
}

/* Whatever reached the next instruction and did not jump there, came from this one or its callee.
 */
static void add_fall_through(struct counter *counter, size_t index)
{
    const struct listed_instruction *listed = &counter->listing->list.items[index];
    if (!is_followed(counter->listing, index) || listed[1].is_entry ||
        !(range_may_cross(&listed->instruction) || type_is_call(listed->instruction.type)))
        return;
    /* A jump's target may be interrupted, and the record end before it has run. */
    u64 executions = counter->counts.instructions[index + 1].executions;
    u64 count = executions - MIN(executions, counter->tallies[index + 1].jumps_in);
    if (count || !counter->counts.has_flow)
        vec_push(&counter->graph.edges, (struct flow_edge){(u32)index + 1, (u32)index + 2, count});
}

static int compare_edges(const void *left, const void *right)
{
    const struct flow_edge *a = left, *b = right;
    bool a_jumps = a->to != a->from + 1, b_jumps = b->to != b->from + 1;
    return a->from != b->from   ? COMPARE(a->from, b->from)
           : a_jumps != b_jumps ? COMPARE(a_jumps, b_jumps)
                                : COMPARE(a->to, b->to);
}

static void find_listing_loops(struct counter *counter)
{
    const struct code_listing *listing = counter->listing;
    for (size_t i = 0; i < listing->list.count; i++) {
        const struct listed_instruction *listed = &listing->list.items[i];
        if (listed->is_entry)
            vec_push(&counter->graph.edges, (struct flow_edge){0, (u32)i + 1});
        add_fall_through(counter, i);
        if (counter->counts.has_flow || !listed->instruction.has_target)
            continue;
        const struct listed_instruction *target =
            listed_at(listing, target_place(listed->place, &listed->instruction));
        if (target)
            add_jump(counter, listed, index_of(counter, target), 0);
    }
    vec_sort(&counter->graph.edges, compare_edges);
    counter->graph.node_count = (u32)listing->list.count + 1;
    counter->counts.loops = find_loops(&counter->graph);
}

struct listing_counts count_listing(const struct code_listing *listing,
                                    const struct aggregates *aggregates, u32 event)
{
    AUTO_FREE struct tally *tallies = xcalloc(listing->list.count, sizeof *tallies);
    struct counter counter = {listing, &aggregates->totals.repeats, event, .tallies = tallies};
    counter.counts.instructions = xcalloc(listing->list.count, sizeof(struct instruction_counts));
    stacks_visit_leaves(aggregates->stacks, LISTING_SHAPE, add_leaf, &counter);
    mark_barriers(&counter);
    edges_visit_steps(aggregates->edges, add_step, &counter);
    sum_executions(&counter);
    add_predictions(&counter, aggregates->edges);
    list_targets(&counter);
    find_listing_loops(&counter);
    map_free(&counter.targets);
    vec_free(&counter.graph.edges);
    return counter.counts;
}

void listing_counts_free(struct listing_counts *counts)
{
    free(counts->instructions);
    vec_free(&counts->targets);
    loops_free(&counts->loops);
}

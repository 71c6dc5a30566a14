/* The loops of the observed flow: each under the one that holds it, and the hottest first. */
#include "aggregate/flow.h"
#include "columns/places.h"
#include "views/view.h"

enum {
    SHARE_COLUMN,
    ITERATIONS_COLUMN,
    ENTRIES_COLUMN,
    TRIP_COUNT_COLUMN,
    INSTRUCTIONS_COLUMN,
    MEAN_INSTRUCTIONS_COLUMN,
    MEAN_CYCLES_COLUMN,
    MISPREDICTS_COLUMN,
    DEPTH_COLUMN,
    SIDE_ENTRIES_COLUMN,
    WEIGHT_COLUMN,
    HEADER_ADDRESS_COLUMN,
    HEADER_COLUMNS,
};

static const struct column_spec columns[HEADER_COLUMNS] = {
    {"share", "Share", COLUMN_PERCENT},
    {"iterations", "Iterations", COLUMN_COUNT},
    {"entries", NULL, COLUMN_COUNT},
    {"trip_count", "Trips", COLUMN_REAL},
    {"instructions", NULL, COLUMN_COUNT},
    {"instructions_per_iteration", "Insn/it", COLUMN_REAL},
    {"cycles_per_iteration", "Cyc/it", COLUMN_REAL},
    {"mispredicts", "Mispred", COLUMN_COUNT, COLUMN_OPTIONAL},
    {"depth", "Depth", COLUMN_COUNT},
    {"side_entries", NULL, COLUMN_COUNT},
    {"weight", NULL, COLUMN_COUNT},
    {"header_address", NULL, COLUMN_HEX},
};

/* The summary has to be quick, so it searches only the functions of so many backward branches. */
enum {
    SUMMARY_BRANCHES = 64,
    SUMMARY_REACH = 16 << 10 /* in bytes; most that go further back are calls and returns */
};

static void request(struct view_run *run)
{
    edges_require(run->shared->edges, EDGES_RANGES | EDGES_CYCLES);
}

/* Of all of an event's ranges. */
struct event_flow {
    u64 bytes, cycles;
};

struct gatherer {
    const struct view_run *run;
    struct event_flow *events;
    struct ran_step busiest[SUMMARY_BRANCHES]; /* descending */
    struct parts searched;
    VEC(struct ran_step) steps;
    u64 ran, left_out;
};

static u64 to_count(double value)
{
    return (u64)MIN(value + 0.5, 1e19);
}

static bool is_busier(const struct step *step, u64 count, const struct ran_step *other)
{
    int order = COMPARE(other->counts.count, count);
    order = order ? order : order_places(step->to, other->step.to);
    return (order ? order : order_places(step->from, other->step.from)) < 0;
}

/* It asks no symbols, or the files that get a warning would depend on the order of the steps. */
static void rank_backward_branch(struct gatherer *gatherer, const struct step *step, u64 count)
{
    struct ran_step *busiest = gatherer->busiest;
    size_t at = SUMMARY_BRANCHES - 1;
    enum branch_type type = branch_type(step_branch_flags(step->flags));
    if (!is_busier(step, count, &busiest[at]) || step->from.module != step->to.module ||
        step->from.offset - step->to.offset > SUMMARY_REACH || (type && !type_is_jump(type)))
        return;
    for (; at && is_busier(step, count, &busiest[at - 1]); at--)
        busiest[at] = busiest[at - 1];
    busiest[at] = (struct ran_step){*step, {count}};
}

static void survey_step(void *context, const struct step *step, const struct step_counts *counts)
{
    struct gatherer *gatherer = context;
    if (!step_range_ran(&gatherer->run->shared->totals.repeats, step)) {
        bool has_range = (step->flags & (STEP_HAS_RANGE | STEP_SPANS_KERNEL)) == STEP_HAS_RANGE;
        gatherer->left_out += has_range ? counts->count : 0;
        return;
    }
    struct event_flow *event = &gatherer->events[step->event];
    event->bytes += (step->end.offset - step->to.offset + 1) * counts->count;
    event->cycles +=
        counts->count == counts->timed ? counts->cycles : to_count(estimated_cycles(counts));
    gatherer->ran++;
    if (gatherer->run->is_implied)
        rank_backward_branch(gatherer, step, counts->count);
    else
        vec_push(&gatherer->steps, (struct ran_step){*step, *counts});
}

static void keep_searched_step(void *context, const struct step *step,
                               const struct step_counts *counts)
{
    struct gatherer *gatherer = context;
    if (part_at(&gatherer->searched, step->to) &&
        step_range_ran(&gatherer->run->shared->totals.repeats, step))
        vec_push(&gatherer->steps, (struct ran_step){*step, *counts});
}

static void keep_searched_steps(struct gatherer *gatherer, const struct disassembler *disassembler)
{
    edges_visit_steps(gatherer->run->shared->edges, keep_searched_step, gatherer);
    size_t count = gatherer->steps.count;
    AUTO_FREE struct place *sources = xcalloc(count, sizeof *sources);
    for (size_t i = 0; i < count; i++)
        sources[i] = gatherer->steps.items[i].step.from;
    if (!parts_add_cold(&gatherer->searched, disassembler, sources, count))
        return;
    gatherer->steps.count = 0;
    edges_visit_steps(gatherer->run->shared->edges, keep_searched_step, gatherer);
}

static void gather_steps(struct gatherer *gatherer, const struct disassembler *disassembler)
{
    edges_visit_steps(gatherer->run->shared->edges, survey_step, gatherer);
    for (size_t i = 0; i < SUMMARY_BRANCHES && gatherer->busiest[i].counts.count; i++)
        parts_add_function(&gatherer->searched, disassembler->symbols,
                           gatherer->busiest[i].step.to);
    parts_complete(&gatherer->searched, disassembler);
    if (gatherer->searched.list.count)
        keep_searched_steps(gatherer, disassembler);
    vec_free(&gatherer->searched.list);
    sort_ran_steps(gatherer->steps.items, gatherer->steps.count);
}

/* A loop's body, with the loops in it and without the functions that it calls. */
struct body {
    struct place header;
    struct loop loop;
    u64 iterations, instructions, bytes, mispredicts, weight;
    double cycles;
    bool lacks_code;
    u32 first_child, next_sibling; /* the heaviest first */
};

struct bodies {
    VEC(struct body) list; /* by loop */
    u32 first_root;
};

static void add_body(struct body *into, const struct body *more)
{
    into->instructions += more->instructions;
    into->bytes += more->bytes;
    into->mispredicts += more->mispredicts;
    into->cycles += more->cycles;
    into->lacks_code |= more->lacks_code;
}

static struct bodies measure_bodies(const struct observed_flow *flow,
                                    const struct disassembler *disassembler, bool is_timed)
{
    CLEANUP(loops_free) struct loops loops = find_loops(&flow->graph);
    AUTO_FREE u32 *lengths = block_lengths(flow, loops.innermost, disassembler);
    struct bodies bodies = {.first_root = NO_LOOP};
    vec_each (loop, &loops.list) {
        const struct flow_block *header = &flow->blocks.items[loop->header];
        vec_push(&bodies.list,
                 (struct body){header->start, *loop, header->executions, .first_child = NO_LOOP});
    }
    for (size_t node = 1; bodies.list.count && node < flow->blocks.count; node++) {
        const struct flow_block *block = &flow->blocks.items[node];
        if (loops.innermost[node] != NO_LOOP)
            add_body(&bodies.list.items[loops.innermost[node]],
                     &(struct body){.instructions = lengths[node] * block->executions,
                                    .bytes = block->size * block->executions,
                                    .mispredicts = block->mispredicts,
                                    .cycles = block->cycles,
                                    .lacks_code = lengths[node] == UNKNOWN_LENGTH});
    }
    vec_each (body, &bodies.list) {
        body->weight = is_timed ? to_count(body->cycles) : body->bytes;
        if (body->loop.parent != NO_LOOP)
            add_body(&bodies.list.items[body->loop.parent], body);
    }
    return bodies;
}

static int lightest_first(const void *left, const void *right)
{
    const struct body *a = *(struct body *const *)left, *b = *(struct body *const *)right;
    return a->weight != b->weight ? COMPARE(a->weight, b->weight)
                                  : order_places(b->header, a->header);
}

static u32 nearest_chosen(const struct bodies *bodies, const bool *is_chosen, u32 loop)
{
    while (loop != NO_LOOP && !is_chosen[loop])
        loop = bodies->list.items[loop].loop.parent;
    return loop;
}

/* Makes a tree of the heaviest of the chosen loops. A loop weighs no less than one inside it. */
static void link_bodies(struct bodies *bodies, bool *is_chosen, size_t most)
{
    VEC(struct body *) order = {0};
    vec_each (body, &bodies->list)
        if (is_chosen[body - bodies->list.items])
            vec_push(&order, body);
    vec_sort(&order, lightest_first);
    for (size_t i = 0; most && i + most < order.count; i++)
        is_chosen[order.items[i] - bodies->list.items] = false;
    vec_each (each, &order) {
        struct body *body = *each;
        if (!is_chosen[body - bodies->list.items])
            continue;
        u32 parent = body->loop.parent = nearest_chosen(bodies, is_chosen, body->loop.parent);
        u32 *first =
            parent == NO_LOOP ? &bodies->first_root : &bodies->list.items[parent].first_child;
        body->next_sibling = *first;
        *first = (u32)(body - bodies->list.items);
    }
    vec_free(&order);
}

/* Marks the loops whose headers --dso and --symbol accept, and adds them to the event's totals. */
static bool *choose_bodies(const struct view_run *run, const struct bodies *bodies,
                           struct table_event *totals)
{
    size_t count = bodies->list.count;
    bool *is_chosen = xcalloc(count, sizeof *is_chosen);
    AUTO_FREE struct place *headers = xcalloc(count, sizeof *headers);
    for (size_t i = 0; i < count; i++)
        headers[i] = bodies->list.items[i].header;
    size_t kept =
        run->has_selection ? run->choose_places(run->chosen_context, headers, count) : count;
    for (size_t i = 0, next = 0; i < count && next < kept; i++) {
        const struct body *body = &bodies->list.items[i];
        if (!same_place(body->header, headers[next]))
            continue;
        next++;
        is_chosen[i] = true;
        totals->rows++;
        totals->weight = add_saturating(totals->weight, body->weight);
        totals->observations += body->iterations;
    }
    totals->independent = totals->observations;
    return is_chosen;
}

static void add_row(const struct view_run *run, struct table *table, u32 event,
                    const struct body *body, u64 depth)
{
    const struct totals *totals = &run->shared->totals;
    const struct event_totals *counts = &totals->events.items[event];
    size_t row = table_add_row(table, event);
    u64 entries = loop_entries(&body->loop, body->iterations), address = body->header.offset;
    table_set(table, row, WEIGHT_COLUMN, body->weight);
    table_set_ratio(table, row, SHARE_COLUMN, body->weight, table->events.items[event].whole);
    table_set(table, row, ITERATIONS_COLUMN, body->iterations);
    table_set(table, row, ENTRIES_COLUMN, entries);
    table_set(table, row, SIDE_ENTRIES_COLUMN, body->loop.side_entries);
    if (trip_count_is_known(entries, flow_is_sampled(totals, event)))
        table_set_ratio(table, row, TRIP_COUNT_COLUMN, body->iterations, entries);
    if (!body->lacks_code) {
        table_set(table, row, INSTRUCTIONS_COLUMN, body->instructions);
        table_set_ratio(table, row, MEAN_INSTRUCTIONS_COLUMN, body->instructions, body->iterations);
    }
    if (to_count(body->cycles))
        table_set_ratio(table, row, MEAN_CYCLES_COLUMN, to_count(body->cycles), body->iterations);
    if (counts->judged)
        table_set(table, row, MISPREDICTS_COLUMN, body->mispredicts);
    table_set(table, row, DEPTH_COLUMN, depth);
    u64 linked;
    table_set(table, row, HEADER_ADDRESS_COLUMN,
              symbols_address(run->symbols, body->header, &linked) ? linked : address);
    set_instruction(table, row, HEADER_COLUMNS, run->symbols, body->header);
}

static void add_rows(const struct view_run *run, struct table *table, u32 event,
                     const struct bodies *bodies)
{
    const struct body *list = bodies->list.items;
    u64 depth = 0;
    for (u32 at = bodies->first_root; at != NO_LOOP;) {
        add_row(run, table, event, &list[at], depth);
        if (list[at].first_child != NO_LOOP) {
            at = list[at].first_child;
            depth++;
            continue;
        }
        for (; depth && list[at].next_sibling == NO_LOOP; depth--)
            at = list[at].loop.parent;
        at = list[at].next_sibling;
    }
}

/* Returns how many executions of branches could not be told from calls. */
static u64 add_event(const struct view_run *run, struct table *table, const struct ran_step *steps,
                     size_t count, struct event_flow whole)
{
    const struct disassembler disassembler = {run->symbols, run->instruction_set};
    u32 event = steps->step.event;
    CLEANUP(observed_flow_free)
    struct observed_flow flow = observe_flow(steps, count, &disassembler);
    struct bodies bodies = measure_bodies(&flow, &disassembler, whole.cycles);
    struct table_event *totals = &table->events.items[event];
    totals->whole = whole.cycles ? whole.cycles : whole.bytes;
    AUTO_FREE bool *is_chosen = choose_bodies(run, &bodies, totals);
    link_bodies(&bodies, is_chosen, run->shown);
    add_rows(run, table, event, &bodies);
    /* The summary has not looked for all, so it cannot say how many there are. */
    if (run->is_implied && run->shown)
        totals->rows = MIN(totals->rows, run->shown);
    vec_free(&bodies.list);
    return flow.untold;
}

static void remark_on_rows(const struct view_run *run, struct table *table, u64 untold,
                           u64 left_out)
{
    bool lacks_trips = false;
    for (size_t row = 0; row < table->rows.count; row++)
        lacks_trips |= !table_has(table, row, TRIP_COUNT_COLUMN);
    if (lacks_trips)
        remark(&table->notes, "Where there is no trip count, too few entries and exits were seen.");
    if (run->is_implied && run->is_on_page)
        remark(&table->notes,
               "Only the functions of the %d busiest backward branches were searched; --view loops "
               "searches all.",
               SUMMARY_BRANCHES);
    if (run->is_implied)
        return;
    if (table->rows.count && !table->columns.items[MEAN_CYCLES_COLUMN].cells)
        remark(&table->notes, "There are no cycle counts, so shares are of the bytes executed.");
    remark_count(
        &table->notes, "Branches that could not be told from calls and returns", untold,
        "; loops through them are missing, or have wrong trip counts. Give their --binary.");
    remark_count(&table->notes, "Ranges left out as backward, repeated or crossing files", left_out,
                 ".");
}

static bool finish(struct view_run *run, struct table *table)
{
    table_add_columns(table, columns, HEADER_COLUMNS);
    add_place_columns(table, "", "Header", SHOW_LINE);
    table->weight = WEIGHT_COLUMN;
    table->observations = ITERATIONS_COLUMN;
    table->depth = DEPTH_COLUMN;

    AUTO_FREE struct event_flow *events = xcalloc(table->events.count, sizeof *events);
    struct gatherer gatherer = {run, events};
    gather_steps(&gatherer, &(struct disassembler){run->symbols, run->instruction_set});
    const struct ran_step *steps = gatherer.steps.items;
    u64 untold = 0;
    for (size_t first = 0, end = 0; first < gatherer.steps.count; first = end) {
        while (end < gatherer.steps.count && steps[end].step.event == steps[first].step.event)
            end++;
        untold +=
            add_event(run, table, steps + first, end - first, events[steps[first].step.event]);
    }
    vec_free(&gatherer.steps);
    if (gatherer.ran && !table->rows.count && !run->has_selection)
        remark(&table->notes, "No loop was seen.");
    remark_on_rows(run, table, untold, gatherer.left_out);
    return gatherer.ran || gatherer.left_out;
}

const struct view loops_view = {
    .name = "loops",
    .title = "Hottest loops",
    .kinds = KINDS_WITH_BRANCHES,
    .needs = HAS_BRANCHES,
    .suits = HAS_HISTORY,
    .lack = "unfiltered branch history",
    .remedy = BRANCH_REMEDY,
    .filters_rows = true,
    .orders_itself = true,
    .is_tree = true,
    .is_screen_extra = true,
    .request = request,
    .finish = finish,
};

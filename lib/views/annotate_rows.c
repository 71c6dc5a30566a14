#include "views/annotate_rows.h"

#include "aggregate/accesses.h"
#include "columns/accesses.h"
#include "columns/branches.h"

enum {
    INSTRUCTION_COLUMN,
    BYTES_COLUMN,
    TYPE_COLUMN,
    TARGET_COLUMN,
    TARGET_LABEL_COLUMN,
    FUNCTION_LABEL_COLUMN,
    INLINE_PATH_COLUMN,
    INLINE_LABEL_COLUMN,
    SOURCE_COLUMN,
    SAMPLES_COLUMN,
    PERIOD_COLUMN,
    SHARE_COLUMN,
    TOTAL_SHARE_COLUMN,
    MISPREDICTS_COLUMN,
    CYCLES_COLUMN,
    MEAN_CYCLES_COLUMN,
    IPC_COLUMN,
    TARGETS_COLUMN,
    TOP_TARGETS_COLUMN,
    LOOP_DEPTH_COLUMN,
    LOOP_HEADER_COLUMN,
    ENTRIES_COLUMN,
    TRIP_COUNT_COLUMN,
    MARGIN_COLUMN,
    L1_MISS_COLUMN,
    TLB_WALK_COLUMN = L1_MISS_COLUMN + RATE_COLUMNS,
    LATENCY_COLUMN = TLB_WALK_COLUMN + RATE_COLUMNS,
    FIRST_OUTCOME_COLUMN = LATENCY_COLUMN + LATENCY_COLUMNS,
    FIRST_PLACE_COLUMN = FIRST_OUTCOME_COLUMN + OUTCOME_COLUMNS,
};

static const struct column_spec columns[LATENCY_COLUMN] = {
    {"instruction", NULL, COLUMN_TEXT},
    {"bytes", NULL, COLUMN_TEXT},
    {"type", NULL, COLUMN_TEXT},
    {"target_address", NULL, COLUMN_HEX},
    {"target", NULL, COLUMN_TEXT},
    {"function_label", NULL, COLUMN_TEXT, COLUMN_NO_DATA},
    {"inline_path", NULL, COLUMN_TEXT},
    {"inline_label", NULL, COLUMN_TEXT, COLUMN_NO_DATA},
    {"source", NULL, COLUMN_TEXT},
    {"samples", NULL, COLUMN_COUNT},
    {"period", NULL, COLUMN_COUNT},
    {"share", NULL, COLUMN_PERCENT},
    {"total_share", NULL, COLUMN_PERCENT},
    {"mispredicts", NULL, COLUMN_COUNT},
    {"cycles", NULL, COLUMN_COUNT},
    {"mean_cycles", NULL, COLUMN_REAL},
    {"ipc", NULL, COLUMN_REAL},
    {"targets", NULL, COLUMN_COUNT},
    {"top_targets", NULL, COLUMN_TEXT},
    {"loop_depth", NULL, COLUMN_COUNT},
    {"loop_header", NULL, COLUMN_FLAG},
    {"entries", NULL, COLUMN_COUNT},
    {"trip_count", NULL, COLUMN_REAL},
    {"loop_margin", NULL, COLUMN_TEXT, COLUMN_NO_DATA},
    {"l1_misses", NULL, COLUMN_COUNT},
    {"l1_miss_rate", NULL, COLUMN_PERCENT},
    {"tlb_walks", NULL, COLUMN_COUNT},
    {"tlb_walk_rate", NULL, COLUMN_PERCENT},
};

enum {
    MOST_TARGETS = 5,
    MARGIN_DEPTH = 6,
    MOST_INLINED_FRAMES = 32
};

void request_instruction_rows(struct view_run *run)
{
    edges_require(run->shared->edges, EDGES_RANGES | EDGES_CYCLES);
    stacks_require(run->shared->stacks, LISTING_SHAPE);
    view_consume(run, &memory_consumer, NULL);
}

struct filler {
    struct view_run *run;
    struct table *table;
    const struct choice *choice;
    struct instruction_printer *printer;
    struct labeller labeller;
    struct buffer text;
    u64 ranges, samples, misfit_ranges, misfit_samples;

    /* Of the event in hand. */
    u32 event;
    struct listing_counts counts;
    size_t *rows; /* by instruction, if it is shown */
};

static bool is_shown(const struct filler *filler, size_t index)
{
    return choice_shows(filler->choice, filler->event, index);
}

static void set_from_buffer(struct filler *filler, size_t row, size_t column)
{
    if (filler->text.size)
        table_set_text(filler->table, row, column, buffer_text(&filler->text));
    filler->text.size = 0;
}

/*
 * "outer at main.c:10 > inner at list.h:3": each inlined function, and where it is called. In
 * brief, just the outermost and the innermost.
 */
static void put_inline_path(struct filler *filler, struct place place, bool in_brief)
{
    struct symbols *symbols = filler->run->symbols;
    struct {
        struct function function;
        struct source_line call;
    } frames[MOST_INLINED_FRAMES];
    size_t count = 0;
    struct location location = resolve(symbols, place, RESOLVE_INLINED | RESOLVE_LINES);
    for (; location.call && count < MOST_INLINED_FRAMES; count++) {
        frames[count].function = location_function(&location);
        location_step_out(symbols, &location);
        frames[count].call = location.line;
    }
    put_text(&filler->text, location.call ? "... > " : "");
    for (size_t outermost = count - 1; count--;) {
        if (in_brief && count && count != outermost) {
            put_text(&filler->text, count == 1 ? "... > " : "");
            continue;
        }
        put_function_label(&filler->text, &filler->labeller, frames[count].function);
        if (frames[count].call.number) {
            put_text(&filler->text, " at ");
            put_line_label(&filler->text, &filler->labeller, frames[count].call);
        }
        put_text(&filler->text, count ? " > " : "");
    }
}

static void set_labels(struct filler *filler, size_t row, struct place place)
{
    put_function_label(&filler->text, &filler->labeller, function_at(filler->run->symbols, place));
    put_format(&filler->text, " in %s", module_label(&filler->labeller, place.module));
    set_from_buffer(filler, row, FUNCTION_LABEL_COLUMN);
    if (!wants_inlined(filler->run->settings, true))
        return;
    put_inline_path(filler, place, false);
    set_from_buffer(filler, row, INLINE_PATH_COLUMN);
    put_inline_path(filler, place, true);
    set_from_buffer(filler, row, INLINE_LABEL_COLUMN);
}

/* A page has each function's name once, and not again in the labels of its instructions. */
static void set_code(struct filler *filler, size_t row, const struct listed_instruction *listed)
{
    const struct instruction *instruction = &listed->instruction;
    struct table *table = filler->table;
    struct symbols *symbols = filler->run->symbols;
    struct span bytes = {listed->bytes, instruction->length};
    set_instruction(table, row, FIRST_PLACE_COLUMN, symbols, listed->place);
    table_set(table, row, FIRST_PLACE_COLUMN + PLACE_ADDRESS, instruction->address);
    put_instruction(&filler->text, filler->printer, listed->set, bytes, instruction);
    set_from_buffer(filler, row, INSTRUCTION_COLUMN);
    put_hex_bytes(&filler->text, bytes);
    set_from_buffer(filler, row, BYTES_COLUMN);
    table_set_text(table, row, TYPE_COLUMN, branch_type_name(instruction->type));
    if (!filler->run->is_on_page)
        set_labels(filler, row, listed->place);
    if (!instruction->has_target)
        return;
    table_set(table, row, TARGET_COLUMN, instruction->target);
    struct place target = target_place(listed->place, instruction);
    const struct listed_instruction *near = listed_at(&filler->choice->listing, target);
    if (symbols_function(symbols, target) &&
        !(filler->run->is_on_page && near && near->unit == listed->unit &&
          type_is_jump(instruction->type)))
        put_place_label(&filler->text, &filler->labeller, target);
    set_from_buffer(filler, row, TARGET_LABEL_COLUMN);
}

static void set_counts(struct filler *filler, size_t row, size_t index, u64 listed_weight)
{
    struct table *table = filler->table;
    const struct instruction_counts *counts = &filler->counts.instructions[index];
    if (filler->counts.whole.samples) {
        table_set(table, row, SAMPLES_COLUMN, counts->amount.samples);
        table_set(table, row, PERIOD_COLUMN, counts->amount.weight);
        table_set_ratio(table, row, SHARE_COLUMN, counts->amount.weight, listed_weight);
        table_set_ratio(table, row, TOTAL_SHARE_COLUMN, counts->amount.weight,
                        filler->counts.whole.weight);
    }
    if (filler->counts.has_flow)
        table_set(table, row, FIRST_OUTCOME_COLUMN + OUTCOME_EXECUTIONS, counts->executions);
    enum branch_type type = filler->choice->listing.list.items[index].instruction.type;
    /* A system call leaves no record where the kernel is not traced. */
    if (!type || (type == BRANCH_SYSCALL && !counts->outcomes.taken))
        return;
    set_outcomes(table, row, FIRST_OUTCOME_COLUMN, &counts->outcomes);
    if (counts->outcomes.judged)
        table_set(table, row, MISPREDICTS_COLUMN, counts->outcomes.mispredicts);
    if (counts->cycles.timed)
        table_set(table, row, CYCLES_COLUMN, counts->cycles.total);
    table_set_ratio(table, row, MEAN_CYCLES_COLUMN, counts->cycles.total, counts->cycles.timed);
    table_set_ratio(table, row, IPC_COLUMN, counts->timed_instructions, counts->cycles.total);
}

static void set_targets(struct filler *filler)
{
    const struct branch_target *targets = filler->counts.targets.items;
    for (size_t first = 0, end = 0; first < filler->counts.targets.count; first = end) {
        size_t source = targets[first].source;
        u64 total = 0;
        for (; end < filler->counts.targets.count && targets[end].source == source; end++)
            total += targets[end].count;
        if (!is_shown(filler, source) || !total)
            continue;
        for (size_t i = first; i < MIN(end, first + MOST_TARGETS); i++) {
            put_format(&filler->text, "%s%.1f%% ", i > first ? ", " : "",
                       100 * (double)targets[i].count / (double)total);
            put_place_label(&filler->text, &filler->labeller, targets[i].place);
        }
        if (end - first > MOST_TARGETS)
            put_format(&filler->text, ", and %zu more", end - first - MOST_TARGETS);
        set_from_buffer(filler, filler->rows[source], TOP_TARGETS_COLUMN);
        table_set(filler->table, filler->rows[source], TARGETS_COLUMN, end - first);
    }
}

static void set_accesses(struct filler *filler)
{
    const struct code_listing *listing = &filler->choice->listing;
    const struct groups *groups = consumer_result(&filler->run->consumer);
    groups_each (key, groups) {
        struct place place = function_place(group_code(&filler->run->grouping, key).function);
        const struct listed_instruction *listed = listed_at(listing, place);
        if (group_event(key) != filler->event || !listed || !same_place(listed->place, place) ||
            !is_shown(filler, (size_t)(listed - listing->list.items)))
            continue;
        const struct memory_counts *counts = groups_value(groups, key);
        size_t row = filler->rows[listed - listing->list.items];
        set_rate(filler->table, row, L1_MISS_COLUMN, &counts->l1_miss);
        set_rate(filler->table, row, TLB_WALK_COLUMN, &counts->tlb_walk);
        set_latencies(filler->table, row, LATENCY_COLUMN, counts->all.latencies);
    }
}

static void set_header(struct filler *filler, size_t index, const struct loop *loop)
{
    size_t row = filler->rows[index];
    table_set(filler->table, row, LOOP_HEADER_COLUMN, true);
    if (!filler->counts.has_flow)
        return;
    u64 iterations = filler->counts.instructions[index].executions;
    u64 entries = loop_entries(loop, iterations);
    table_set(filler->table, row, ENTRIES_COLUMN, entries);
    if (trip_count_is_known(entries, flow_is_sampled(&filler->run->shared->totals, filler->event)))
        table_set_ratio(filler->table, row, TRIP_COUNT_COLUMN, iterations, entries);
}

struct extent {
    size_t first, last; /* nodes; 0 if there is none yet */
};

static void extend(struct extent *extent, struct extent more)
{
    extent->first = extent->first ? MIN(extent->first, more.first) : more.first;
    extent->last = MAX(extent->last, more.last);
}

/* The margin has one for each loop that holds the instruction: see render/listing.h. */
static char margin_letter(struct extent loop, size_t node)
{
    return (char)(node == loop.last ? 'l' : node == loop.first ? 'f' : 'm');
}

static void set_loops(struct filler *filler)
{
    const struct loops *loops = &filler->counts.loops;
    size_t nodes = filler->choice->listing.list.count + 1;
    AUTO_FREE struct extent *extents = xcalloc(loops->list.count, sizeof *extents);
    for (size_t node = 1; node < nodes; node++)
        if (loops->innermost[node] != NO_LOOP)
            extend(&extents[loops->innermost[node]], (struct extent){node, node});
    vec_each (loop, &loops->list)
        if (loop->parent != NO_LOOP)
            extend(&extents[loop->parent], extents[loop - loops->list.items]);
    for (size_t node = 1; node < nodes; node++) {
        u32 at = loops->innermost[node];
        if (at == NO_LOOP || !is_shown(filler, node - 1))
            continue;
        const struct loop *innermost = &loops->list.items[at];
        char margin[MARGIN_DEPTH + 1] = {0};
        for (; at != NO_LOOP; at = loops->list.items[at].parent)
            if (loops->list.items[at].depth < MARGIN_DEPTH)
                margin[loops->list.items[at].depth] = margin_letter(extents[at], node);
        table_set_text(filler->table, filler->rows[node - 1], MARGIN_COLUMN, margin);
        table_set(filler->table, filler->rows[node - 1], LOOP_DEPTH_COLUMN, innermost->depth);
        if (innermost->header == node)
            set_header(filler, node - 1, innermost);
    }
}

static void add_event(struct filler *filler, u32 event)
{
    const struct code_listing *listing = &filler->choice->listing;
    filler->event = event;
    filler->counts = count_listing(listing, filler->run->shared, event);
    filler->table->events.items[event].whole = filler->counts.whole.weight;
    AUTO_FREE u64 *weights = xcalloc(filler->choice->units, sizeof *weights);
    for (size_t i = 0; i < listing->list.count; i++) {
        u64 *weight = &weights[listing->list.items[i].unit];
        if (is_shown(filler, i))
            *weight = add_saturating(*weight, filler->counts.instructions[i].amount.weight);
    }
    for (size_t i = 0; i < listing->list.count; i++) {
        if (!is_shown(filler, i))
            continue;
        size_t row = filler->rows[i] = table_add_row(filler->table, event);
        set_code(filler, row, &listing->list.items[i]);
        set_counts(filler, row, i, weights[listing->list.items[i].unit]);
    }
    set_targets(filler);
    set_accesses(filler);
    set_loops(filler);
    filler->ranges += filler->counts.ranges;
    filler->samples += filler->counts.amount.samples;
    filler->misfit_ranges += filler->counts.misfit_ranges;
    filler->misfit_samples += filler->counts.misfit_samples;
    listing_counts_free(&filler->counts);
}

static void announce_functions(struct filler *filler)
{
    struct symbols *symbols = filler->run->symbols;
    vec_each (listed, &filler->choice->listing.list) {
        labeller_add_function(&filler->labeller, function_at(symbols, listed->place));
        if (listed->instruction.has_target)
            labeller_add_function(
                &filler->labeller,
                function_at(symbols, target_place(listed->place, &listed->instruction)));
    }
    labeller_settle(&filler->labeller);
}

/* Interrupts and patched code make a few. Without a build id, only many show a wrong binary. */
static void remark_on_misfits(const struct filler *filler)
{
    struct notes *notes = &filler->table->notes;
    if (filler->misfit_ranges > filler->ranges / 2 || filler->misfit_samples > filler->samples / 2)
        remark(notes, "THIS IS PROBABLY NOT THE CODE THAT RAN: most of what was recorded here does "
                      "not fit it.");
    remark_count(notes, "Ranges left out because they do not fit the instructions",
                 filler->misfit_ranges, ".");
    remark_count(notes, "Samples that fell inside an instruction, and count for it",
                 filler->misfit_samples, ".");
}

static void add_columns(struct table *table)
{
    table_add_columns(table, columns, LATENCY_COLUMN);
    add_latency_columns(table);
    add_outcome_columns(table);
    add_place_columns(table, "", NULL, 0);
}

void add_instruction_rows(struct view_run *run, struct table *table, const struct choice *choice)
{
    add_columns(table);
    const char *syntax = settings_get(run->settings, "syntax");
    struct filler filler = {run, table, choice,
                            instruction_printer_new(syntax && !strcmp(syntax, "att")),
                            .labeller.symbols = run->symbols};
    AUTO_FREE size_t *rows = xcalloc(choice->listing.list.count, sizeof *rows);
    filler.rows = rows;
    announce_functions(&filler);
    for (u32 event = 0; event < table->events.count; event++)
        if (choice->units_of_event[event])
            add_event(&filler, event);

    remark_on_misfits(&filler);
    if (instruction_printer_lacks(filler.printer))
        remark(&table->notes, "Instructions are shown as bytes, because %s is not installed.",
               instruction_printer_lacks(filler.printer));
    instruction_printer_free(filler.printer);
    labeller_free(&filler.labeller);
    buffer_free(&filler.text);
}

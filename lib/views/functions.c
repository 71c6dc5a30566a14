/* Where the samples fell (self), and what was on the stack when they did (inclusive). */
#include "aggregate/inclusive.h"
#include "columns/groups.h"
#include "symbols/labels.h"
#include "table/leaders.h"
#include "views/view.h"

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

/* The summary names up to so many inlined functions under a real one. Each must have one part in so
 * many of that function's weight, and of all weight. */
enum {
    MOST_PARTS = 3,
    OF_FUNCTION = 10,
    OF_ALL = 100
};

static bool shows_parts(const struct view_run *run)
{
    return run->is_on_screen && run->grouping.keys == GROUP_KEYS(GROUP_FUNCTION) &&
           !run->grouping.by_inlined && wants_inlined(run->settings, true);
}

static bool divides_functions(const struct view_run *run)
{
    enum group_key code = grouping_code_key(&run->grouping);
    return code == GROUP_LINE || code == GROUP_INSTRUCTION;
}

static void request(struct view_run *run)
{
    struct stack_shape shape = inclusive_shape(&run->grouping);
    shape.details |= shows_parts(run) ? STACKS_WITH_LEAVES : 0;
    stacks_require(run->shared->stacks, shape);
    /* Of a trace, the summary shows the branches instead. */
    run->shared->wants_traced_stacks |= !run->is_implied && !divides_functions(run);
}

static bool check_samples(struct view_run *run, struct error *error)
{
    const struct totals *totals = &run->shared->totals;
    return run->is_implied || !divides_functions(run) || !(totals->offered & HAS_TRANSFERS) ||
           (totals->kinds & KINDS(KIND_SAMPLE)) ||
           fail(error, "a trace's times are too coarse for --by line or instruction; bsdecode "
                       "annotate shows how often each ran");
}

struct filler {
    const struct view_run *run;
    struct leaders *leaders;
    struct leaders *inclusive_leaders; /* on a page */
    bool has_stacks;
    u64 *weights; /* by event */
};

static void add_row(void *context, const u64 *key, const struct inclusive_amounts *amounts)
{
    const struct filler *filler = context;
    const struct view_run *run = filler->run;
    struct table *table = filler->leaders->table;
    filler->weights[group_event(key)] += amounts->self.weight;
    bool leads_inclusive =
        filler->inclusive_leaders &&
        leaders_consider(filler->inclusive_leaders, group_event(key), amounts->inclusive.weight);
    if (leads_inclusive)
        leaders_consider(filler->leaders, group_event(key), amounts->self.weight);
    else if (!leaders_admit(filler->leaders, group_event(key), amounts->self.weight,
                            amounts->self.samples))
        return;
    size_t row = add_group_row(table, GROUP_COLUMNS, &run->grouping, run->symbols, key);
    table_set(table, row, SAMPLES_COLUMN, amounts->self.samples);
    table_set(table, row, PERIOD_COLUMN, amounts->self.weight);
    if (filler->has_stacks) {
        table_set(table, row, INCLUSIVE_SAMPLES_COLUMN, amounts->inclusive.samples);
        table_set(table, row, INCLUSIVE_PERIOD_COLUMN, amounts->inclusive.weight);
    }
    set_lines(table, row, group_place_column(&run->grouping, GROUP_COLUMNS),
              (struct source_line){0}, amounts->inlined_at);
}

static bool finish(struct view_run *run, struct table *table)
{
    table_add_columns(table, columns, GROUP_COLUMNS);
    add_group_columns(table, &run->grouping);
    table->weight = PERIOD_COLUMN;
    table->observations = SAMPLES_COLUMN;
    table->share = SHARE_COLUMN;

    struct stack_shape shape = inclusive_shape(&run->grouping);
    AUTO_LEADERS leaders = leaders_start(table, run->shown);
    AUTO_LEADERS inclusive_leaders = leaders_start(table, run->shown);
    AUTO_FREE u64 *weights = xcalloc(table->events.count, sizeof *weights);
    struct filler filler = {run, &leaders, NULL,
                            shape.details && stacks_were_seen(run->shared->stacks, shape), weights};
    if (run->is_on_page && filler.has_stacks) {
        filler.inclusive_leaders = &inclusive_leaders;
        table->columns.items[INCLUSIVE_PERIOD_COLUMN].spec.flags |= COLUMN_RANKS;
    }
    visit_inclusive(stacks_fold(run->shared->stacks, inclusive_shape(&run->grouping)),
                    &(struct group_setup){&run->grouping, run->symbols}, add_row, &filler);
    for (size_t row = 0; filler.has_stacks && row < table->rows.count; row++)
        table_set_ratio(table, row, INCLUSIVE_SHARE_COLUMN,
                        table_get(table, row, INCLUSIVE_PERIOD_COLUMN),
                        weights[table->rows.items[row]]);
    return table->rows.count;
}

struct event_function {
    u64 event;
    struct function function;
};

/* An inlined function's part of a row's own samples. */
struct part {
    size_t row;
    struct function function;
    struct amount amount;
};

struct part_finder {
    struct symbols *symbols;
    MAP(struct event_function, size_t) rows;
    MAP(struct event_function, struct amount) parts; /* with a row in place of the event */
};

/* The user wants to know in which of their own functions the time went, not in which of the
 * library's. */
static void add_to_part(void *context, u32 event, struct place place, struct amount amount)
{
    struct part_finder *finder = context;
    const size_t *row = map_get(&finder->rows, {event, function_at(finder->symbols, place)});
    if (!row || !resolve(finder->symbols, place, RESOLVE_INLINED).call)
        return;
    struct location own = location_in_own_code(
        finder->symbols, resolve(finder->symbols, place, RESOLVE_INLINED | RESOLVE_LINES));

    struct function part = location_function(&own);
    if (!is_one_in_source(finder->symbols, part, function_at(finder->symbols, place)))
        amount_add(map_put(&finder->parts, {*row, part}), amount);
}

static int compare_parts(const void *left, const void *right)
{
    const struct part *a = left, *b = right;
    if (a->row != b->row || a->amount.weight != b->amount.weight)
        return a->row != b->row ? COMPARE(a->row, b->row)
                                : COMPARE(b->amount.weight, a->amount.weight);
    return compare_functions(a->function, b->function);
}

static size_t add_part_row(struct table *table, struct symbols *symbols, const struct part *part)
{
    u32 event = table->rows.items[part->row];
    size_t row = table_add_row(table, event);
    table_set_ratio(table, row, SHARE_COLUMN, part->amount.weight,
                    table->events.items[event].weight);
    table_set(table, row, SAMPLES_COLUMN, part->amount.samples);
    table_set(table, row, table->depth, 1);
    set_function(table, row, GROUP_COLUMNS, symbols, part->function);
    return row;
}

/* The parts are sorted. Each row is followed by its own. */
static void insert_parts(struct table *table, struct symbols *symbols, const struct part *parts,
                         size_t count)
{
    table->depth =
        table_add_column(table, (struct column_spec){"depth", NULL, COLUMN_COUNT, COLUMN_NO_DATA});
    VEC(size_t) order = {0};
    for (size_t row = 0, rows = table->rows.count, next = 0; row < rows; row++) {
        vec_push(&order, row);
        for (size_t first = next; next < count && parts[next].row == row; next++)
            if (next - first < MOST_PARTS)
                vec_push(&order, add_part_row(table, symbols, &parts[next]));
    }
    table_select(table, order.items, order.count);
    vec_free(&order);
}

static void refine(struct view_run *run, struct table *table)
{
    if (!shows_parts(run))
        return;
    struct part_finder finder = {run->symbols};
    struct place place;
    for (size_t row = 0; row < table->rows.count; row++)
        if (get_place(table, row, GROUP_COLUMNS, &place) &&
            symbols_have_debug_info(run->symbols, place))
            *map_put(&finder.rows, {table->rows.items[row], function_at(run->symbols, place)}) =
                row;
    if (map_count(&finder.rows))
        stacks_visit_leaves(run->shared->stacks, inclusive_shape(&run->grouping), add_to_part,
                            &finder);

    VEC(struct part) parts = {0};
    map_each (entry, &finder.parts) {
        size_t row = entry->key.event;
        if (entry->value.weight >= table_get(table, row, PERIOD_COLUMN) / OF_FUNCTION &&
            entry->value.weight >= table->events.items[table->rows.items[row]].weight / OF_ALL)
            vec_push(&parts, (struct part){row, entry->key.function, entry->value});
    }
    vec_sort(&parts, compare_parts);
    if (parts.count)
        insert_parts(table, run->symbols, parts.items, parts.count);
    vec_free(&parts);
    map_free(&finder.rows);
    map_free(&finder.parts);
}

const struct view functions_view = {
    .name = "functions",
    .title = "Hottest code",
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_IP | HAS_PLACE | HAS_TRANSFERS,
    .lack = "samples with an instruction address",
    .remedy = STACK_REMEDY,
    .summary_rank = 60,
    .group_keys = GROUP_KEYS_OF_ANY_SAMPLE | GROUP_KEYS_OF_DATA,
    .default_group = "function",
    .request = request,
    .check_samples = check_samples,
    .finish = finish,
    .refine = refine,
};

/*
 * For a page: the source lines with the most samples of their own, as `--by line` has them. It
 * leaves out the inclusive figures, for which every stack would have to be kept place by place.
 */
#include "aggregate/inclusive.h"
#include "columns/groups.h"
#include "columns/places.h"
#include "table/leaders.h"
#include "views/view.h"

enum {
    SHARE_COLUMN,
    SAMPLES_COLUMN,
    PERIOD_COLUMN,
    GROUP_COLUMNS
};

static const struct column_spec columns[GROUP_COLUMNS] = {
    {"share", "Self", COLUMN_PERCENT},
    {"samples", "Samples", COLUMN_COUNT},
    {"period", NULL, COLUMN_COUNT},
};

#define SHAPE \
    ((struct stack_shape){STACKS_WITH_LEAVES, TRAIT_INSTRUCTION | TRAIT_SELECTED, TRAIT_WAIT})

static void request(struct view_run *run)
{
    run->grouping.keys = GROUP_KEYS(GROUP_LINE);
    stacks_require(run->shared->stacks, SHAPE);
}

struct filler {
    const struct view_run *run;
    struct leaders leaders;
    struct stack_tree places;
};

static void add_leaf(void *context, u32 event, struct place place, struct amount amount)
{
    struct filler *filler = context;
    struct table_event *totals = &filler->leaders.table->events.items[event];
    totals->whole = add_saturating(totals->whole, amount.weight);
    if (!symbols_have_debug_info(filler->run->symbols, place))
        return;
    u32 root = stack_tree_root(&filler->places, &(struct stack_root){.group = {event}});
    u32 node = stack_tree_child(&filler->places, root, function_of_place(place));
    amount_add(&filler->places.nodes.items[node].self, amount);
}

static void add_row(void *context, const u64 *key, const struct inclusive_amounts *amounts)
{
    struct filler *filler = context;
    const struct view_run *run = filler->run;
    struct table *table = filler->leaders.table;
    if (!amounts->self.samples || !group_code(&run->grouping, key).line.number ||
        !leaders_admit(&filler->leaders, group_event(key), amounts->self.weight,
                       amounts->self.samples))
        return;
    size_t row = add_group_row(table, GROUP_COLUMNS, &run->grouping, run->symbols, key);
    table_set(table, row, SAMPLES_COLUMN, amounts->self.samples);
    table_set(table, row, PERIOD_COLUMN, amounts->self.weight);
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
    struct filler filler = {run, leaders_start(table, run->shown)};
    stacks_visit_leaves(run->shared->stacks, SHAPE, add_leaf, &filler);
    stack_tree_sum(&filler.places);
    visit_inclusive(filler.places, &(struct group_setup){&run->grouping, run->symbols}, add_row,
                    &filler);
    leaders_free(&filler.leaders);
    table_total(table);
    table_sort(table, NULL, 0, run->shown);
    return table->rows.count;
}

const struct view hot_lines_view = {
    .name = "lines",
    .title = "Hottest lines",
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_IP | HAS_PLACE,
    .orders_itself = true,
    .summary_rank = 61,
    .request = request,
    .finish = finish,
};

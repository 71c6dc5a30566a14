/*
 * For a page: the instructions of the hottest functions. Each function and its cold parts are a
 * unit, whose rows are those that `annotate` gives for it.
 */
#include "columns/links.h"
#include "columns/places.h"
#include "views/annotate_rows.h"

enum {
    UNIT_COLUMN,
    CALLEE_COLUMN,
    INLINED_COLUMN, /* innermost first */
    OWN_COLUMNS
};

static const struct column_spec own_columns[OWN_COLUMNS] = {
    {"unit", NULL, COLUMN_COUNT, COLUMN_FOR_PAGE},
    {"callee", NULL, COLUMN_ID, COLUMN_FOR_PAGE | COLUMN_FUNCTIONS},
    {"inlined", NULL, COLUMN_LIST, COLUMN_FOR_PAGE | COLUMN_FUNCTIONS},
};

static const char *const read_columns[] = {
    "instruction",   "type",         "target_address", "target",      "samples",    "period",
    "mean_cycles",   "ipc",          "top_targets",    "loop_header", "trip_count", "entries",
    "loop_margin",   "l1_miss_rate", "executions",     "taken_rate",  "miss_rate",  "mean_latency",
    "tlb_walk_rate", "source_file",  "symbol_offset",  NULL};

static void request(struct view_run *run)
{
    run->grouping.keys = GROUP_KEYS(GROUP_INSTRUCTION);
    request_instruction_rows(run);
}

static void set_inlined(struct table *table, size_t row, size_t column, struct symbols *symbols,
                        struct place place)
{
    VEC(struct function) functions = {0};
    for (struct location location = resolve(symbols, place, RESOLVE_INLINED); location.call;
         location_step_out(symbols, &location))
        vec_push(&functions, location_function(&location));
    set_functions(table, row, column, functions.items, functions.count);
    vec_free(&functions);
}

/* Inlined functions have long names, so they are given only for code that was seen to run. */
static void add_links(const struct view_run *run, struct table *table,
                      const struct code_listing *listing)
{
    size_t places = table_find_column(table, "module"), target = table_find_column(table, "target"),
           samples = table_find_column(table, "samples"),
           executions = table_find_column(table, "executions"),
           first = table_add_columns(table, own_columns, OWN_COLUMNS);
    bool shows_inlined = wants_inlined(run->settings, true);
    for (size_t row = 0; row < table->rows.count; row++) {
        struct place place;
        get_place(table, row, places, &place);
        const struct listed_instruction *listed = listed_at(listing, place);
        table_set(table, row, first + UNIT_COLUMN, listed->unit);
        if (table_has(table, row, target)) {
            struct function callee =
                function_at(run->symbols, target_place(place, &listed->instruction));
            set_functions(table, row, first + CALLEE_COLUMN, &callee, 1);
        }
        if (shows_inlined && (table_get(table, row, samples) || table_get(table, row, executions)))
            set_inlined(table, row, first + INLINED_COLUMN, run->symbols, place);
    }
}

static bool finish(struct view_run *run, struct table *table)
{
    struct choice choice = choose_hot_code(run, &table->notes);
    add_instruction_rows(run, table, &choice);
    add_links(run, table, &choice.listing);
    vec_each (column, &table->columns)
        column->spec.title = NULL;
    table_give_to_page(table, read_columns);
    choice_free(&choice);
    return table->rows.count || table->notes.list.count;
}

const struct view hot_code_view = {
    .name = "code",
    .title = "Code",
    .kinds = KINDS_WITH_BRANCHES,
    .needs = HAS_IP | HAS_PLACE | HAS_BRANCHES,
    .filters_rows = true,
    .orders_itself = true,
    .request = request,
    .finish = finish,
};

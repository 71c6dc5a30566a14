/* The events side by side: a row for each function, a column for each event, and their ratios. */
#include "aggregate/inclusive.h"
#include "columns/groups.h"
#include "columns/ratios.h"
#include "model/event_name.h"
#include "views/view.h"

enum {
    SHARE_COLUMN,
    SAMPLES_COLUMN,
    EVENT_COLUMNS
};

enum {
    MOST_EVENTS = 64,
    /* A count of so many samples is uncertain by 14%, and the quotient of two by 20%. */
    FEW_SAMPLES = 50
};

static const struct column_spec columns[EVENT_COLUMNS] = {
    {"share", "Share", COLUMN_PERCENT},
    {"samples", "Samples", COLUMN_COUNT, COLUMN_OPTIONAL},
};

static const struct option_spec options[] = {
    {"ratio", "A/B", "counters: add a column of one event's total over another's; may be repeated"},
    {0},
};

struct counters {
    const struct view_run *run;
    const struct catalog *catalog;
    struct event_set shown; /* the first gives the rows their share and their order */
    size_t *positions;      /* by event: in `shown`, plus one */
    size_t left_out;
    struct ratios ratios;
    struct groups rows; /* keyed under the first event; an amount for each that is shown */
};

/* A summary or a page has the amounts already. Alone, the view has no use for stacks. */
static void request(struct view_run *run)
{
    if (run->is_implied)
        stacks_require(run->shared->stacks, inclusive_shape(&run->grouping));
    else
        view_consume(run, &amounts_consumer, NULL);
}

static bool check_samples(struct view_run *run, struct error *error)
{
    CLEANUP(ratios_free) struct ratios ratios = {0};
    return add_asked_ratios(&ratios, run->settings, symbols_catalog(run->symbols), error);
}

static u64 samples_of(const struct counters *counters, u32 event)
{
    const struct totals *totals = &counters->run->shared->totals;
    return event < totals->events.count ? totals->events.items[event].samples : 0;
}

/* A counter that was read and never rose has no samples, and yet its total is known. */
static void choose_events(struct counters *counters)
{
    const struct catalog *catalog = counters->catalog;
    AUTO_FREE bool *was_read = xcalloc(catalog->events.count, sizeof *was_read);
    for (u32 event = 0; event < catalog->events.count; event++)
        was_read[catalog->event_groups.items[event]] |=
            samples_of(counters, event) && !settings_get(counters->run->settings, "event");
    counters->positions = xcalloc(catalog->events.count, sizeof *counters->positions);
    for (u32 event = 0; event < catalog->events.count; event++) {
        if (!samples_of(counters, event) && !was_read[catalog->event_groups.items[event]])
            continue;
        if (counters->shown.list.count == MOST_EVENTS) {
            counters->left_out++;
            continue;
        }
        vec_push(&counters->shown.list, event);
        counters->positions[event] = counters->shown.list.count;
    }
}

static void add_amount(struct counters *counters, const u64 *key, struct amount amount)
{
    size_t position = counters->positions[group_event(key)];
    if (!position || !amount.samples)
        return;
    u64 row[MAX_GROUP_WORDS];
    memcpy(row, key, counters->rows.table.key_words * sizeof *key);
    set_group_event(row, counters->shown.list.items[0]);
    amount_add((struct amount *)groups_put(&counters->rows, row) + position - 1, amount);
}

static void add_self(void *counters, const u64 *key, const struct inclusive_amounts *amounts)
{
    add_amount(counters, key, amounts->self);
}

static void gather(struct counters *counters, struct view_run *run)
{
    if (run->is_implied) {
        visit_inclusive(stacks_fold(run->shared->stacks, inclusive_shape(&run->grouping)),
                        &(struct group_setup){&run->grouping, run->symbols}, add_self, counters);
        return;
    }
    const struct groups *groups = consumer_result(&run->consumer);
    groups_each (key, groups)
        add_amount(counters, key, *(const struct amount *)groups_value(groups, key));
}

/* The title is the shortest name that tells the event from the others. */
static void add_event_column(struct table *table, const struct counters *counters, u32 event,
                             const struct table *others)
{
    const char *name = counters->catalog->events.items[event];
    struct span base = counted_event_name(name).base;
    size_t namesakes = 0;
    vec_each (other, &counters->shown.list)
        namesakes += event_is_called(counters->catalog->events.items[*other], base);
    AUTO_FREE char *title = namesakes == 1 ? xspandup(base) : xstrdup(name);
    /* A recorder can call an event anything, and a row cannot have one key twice. */
    bool is_taken = !strcmp(name, "event") || table_find_column(others, name) != NO_COLUMN;
    AUTO_FREE char *key = xasprintf("%s%s", name, is_taken ? "_total" : "");
    table_add_column(table,
                     (struct column_spec){key, title, COLUMN_COUNT,
                                          counters->run->is_on_screen ? COLUMN_OPTIONAL : 0});
}

static void add_other_columns(struct table *table, const struct counters *counters)
{
    vec_each (ratio, &counters->ratios.list) {
        AUTO_FREE char *doubt = xasprintf("%s_uncertain", ratio->name);
        table_add_column(table, (struct column_spec){ratio->name, ratio->title, ratio->type});
        table_add_column(table, (struct column_spec){doubt, NULL, COLUMN_FLAG, COLUMN_DOUBTS});
    }
    add_group_columns(table, &counters->run->grouping);
}

static void add_columns(struct table *table, const struct counters *counters)
{
    struct table *others = table_new("", "");
    table_add_columns(others, columns, EVENT_COLUMNS);
    add_other_columns(others, counters);
    table_add_columns(table, columns, EVENT_COLUMNS);
    vec_each (event, &counters->shown.list)
        add_event_column(table, counters, *event, others);
    add_other_columns(table, counters);
    table_free(others);
    table->weight = counters->shown.list.count ? EVENT_COLUMNS : SAMPLES_COLUMN;
    table->observations = SAMPLES_COLUMN;
    table->share = SHARE_COLUMN;
}

/* A counter was read at every sample of its group, also at those where it had not risen. */
static u64 times_read(const struct counters *counters, const struct amount *amounts, u32 event)
{
    const u32 *groups = counters->catalog->event_groups.items;
    u64 most = 0;
    for (size_t i = 0; i < counters->shown.list.count; i++)
        if (groups[counters->shown.list.items[i]] == groups[event])
            most = MAX(most, amounts[i].samples);
    return most;
}

/* False if none of the events is shown. */
static bool sum_events(const struct counters *counters, const struct amount *amounts,
                       const struct event_set *events, struct amount *sum)
{
    bool is_known = false;
    *sum = (struct amount){0};
    vec_each (event, &events->list) {
        size_t position = counters->positions[*event];
        if (position)
            amount_add(sum, (struct amount){amounts[position - 1].weight,
                                            times_read(counters, amounts, *event)});
        is_known |= position != 0;
    }
    return is_known;
}

static void set_amounts(struct table *table, size_t row, const struct counters *counters,
                        const struct amount *amounts)
{
    size_t column = EVENT_COLUMNS;
    table_set(table, row, SAMPLES_COLUMN,
              times_read(counters, amounts, counters->shown.list.items[0]));
    for (size_t i = 0; i < counters->shown.list.count; i++)
        table_set(table, row, column++, amounts[i].weight);
    vec_each (ratio, &counters->ratios.list) {
        struct amount dividend, divisor;
        if (sum_events(counters, amounts, &ratio->dividend, &dividend) &&
            sum_events(counters, amounts, &ratio->divisor, &divisor) && divisor.weight) {
            table_set_ratio(table, row, column, dividend.weight, divisor.weight);
            table_set(table, row, column + 1, MIN(dividend.samples, divisor.samples) < FEW_SAMPLES);
        }
        column += 2;
    }
}

static void add_rows(struct table *table, const struct counters *counters)
{
    const struct view_run *run = counters->run;
    size_t first = EVENT_COLUMNS + counters->shown.list.count + 2 * counters->ratios.list.count;
    groups_each (key, &counters->rows)
        set_amounts(table, add_group_row(table, first, &run->grouping, run->symbols, key), counters,
                    groups_value(&counters->rows, key));
}

static void add_remarks(struct table *table, const struct counters *counters)
{
    if (counters->ratios.list.count && !counters->run->is_on_screen)
        remark(&table->notes, "A ratio is uncertain (~) if it rests on fewer than %d samples.",
               FEW_SAMPLES);
    remark_count(&table->notes, "Further events left out", counters->left_out,
                 "; choose with --event.");
}

/* Unasked, the table must say something that the others do not. */
static bool is_worth_showing(const struct counters *counters)
{
    const struct event_set *shown = &counters->shown;
    if (!counters->run->is_implied)
        return shown->list.count;
    bool has_group = false;
    vec_each (event, &shown->list)
        has_group |= counters->catalog->event_groups.items[*event] != *event;
    return shown->list.count > 1 &&
           (!counters->run->is_on_screen || has_group || counters->ratios.list.count);
}

static bool finish(struct view_run *run, struct table *table)
{
    struct counters counters = {run, symbols_catalog(run->symbols)};
    choose_events(&counters);
    add_asked_ratios(&counters.ratios, run->settings, counters.catalog, &(struct error){0});
    add_known_ratios(&counters.ratios, counters.catalog, &counters.shown);
    add_columns(table, &counters);
    if (is_worth_showing(&counters)) {
        groups_init(&counters.rows, &(struct group_setup){&run->grouping, run->symbols}, 0,
                    counters.shown.list.count * sizeof(struct amount));
        gather(&counters, run);
        add_rows(table, &counters);
        add_remarks(table, &counters);
        groups_free(&counters.rows);
    }
    ratios_free(&counters.ratios);
    vec_free(&counters.shown.list);
    free(counters.positions);
    return table->rows.count;
}

const struct view counters_view = {
    .name = "counters",
    .title = "Events side by side",
    .options = options,
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_IP | HAS_PLACE,
    .lack = "samples",
    .remedy = "perf record -e '{cycles,instructions}:S' -- COMMAND",
    .has_event_columns = true,
    .is_screen_extra = true,
    .group_keys = GROUP_KEYS_OF_ANY_SAMPLE,
    .default_group = "function",
    .request = request,
    .check_samples = check_samples,
    .finish = finish,
};

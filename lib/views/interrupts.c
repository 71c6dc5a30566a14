/* Which interrupts and exceptions hit the code, where, and how long each took to return. */
#include "columns/intervals.h"
#include "views/view.h"

enum {
    VECTOR_COLUMN,
    NAME_COLUMN,
    FIRST_INTERVAL_COLUMN,
    SELF_COLUMN = FIRST_INTERVAL_COLUMN + INTERVAL_COLUMNS,
};

static const struct column_spec columns[FIRST_INTERVAL_COLUMN] = {
    {"vector", "Vector", COLUMN_ID, COLUMN_KEY},
    {"name", "Name", COLUMN_TEXT, COLUMN_KEY},
};

static const struct note_kind unpaired_note = {
    "unpaired_interrupts", SEVERITY_WARNING, "interrupts and returns that have no partner",
    "a gap, another thread or an end of the trace came between, so they have no times"};

static u64 pack(const struct trace_event *event)
{
    return (u64)event->interrupt_class << 9 | (event->has_vector ? BIT(8) | event->vector : 0);
}

static struct trace_event unpack(u64 word)
{
    return (struct trace_event){TRACE_INTERRUPT, (enum interrupt_class)(word >> 9),
                                .has_vector = word & BIT(8), .vector = (u8)word};
}

static bool classify(UNUSED struct scan_worker *worker, const struct trace_interval *interval,
                     UNUSED struct sample *grouped, u64 *key)
{
    *key = pack(interval->begin->trace_event);
    return true;
}

static void *create(void *setup)
{
    static const struct interval_rules rules = {INTERVAL_INTERRUPT, 1, classify,
                                                .keeps_origins = true, &unpaired_note};
    return interval_groups_new(setup, &rules);
}

static void describe(const struct interval_groups *groups, struct table *table, size_t row,
                     const u64 *key)
{
    struct trace_event event = unpack(*key);
    if (event.has_vector)
        table_set(table, row, VECTOR_COLUMN, event.vector);
    table_set_text(table, row, NAME_COLUMN, interrupt_name(&event));
    if (groups->rows.items[row].durations.count)
        table_set(table, row, SELF_COLUMN, groups->rows.items[row].self);
}

static void request(struct view_run *run)
{
    static const struct consumer_type consumer = {INTERVAL_CONSUMER, .create = create};
    view_consume(run, &consumer, NULL);
}

static bool finish(struct view_run *run, struct table *table)
{
    const struct interval_groups *groups = consumer_result(&run->consumer);
    table_add_columns(table, columns, FIRST_INTERVAL_COLUMN);
    add_interval_columns(table, groups, INTERVAL_TOTAL);
    bool shows_times = table->columns.items[FIRST_INTERVAL_COLUMN + INTERVAL_TOTAL].spec.title;
    table_add_column(table, (struct column_spec){"self_ns", shows_times ? "Self" : NULL,
                                                 COLUMN_DURATION, COLUMN_OPTIONAL});
    add_interval_rows(table, groups, FIRST_INTERVAL_COLUMN, describe);
    add_origin_columns(table, groups, "interrupted", "Mostly in");
    if (!groups->rows.count)
        remark(&table->notes, "No interrupts were found.");
    return true;
}

const struct view interrupts_view = {
    .name = "interrupts",
    .title = "Interrupts and exceptions",
    .kinds = KINDS(KIND_EVENT) | KINDS(KIND_GAP),
    .needs = HAS_TRACE_EVENT,
    .lack = "trace events",
    .remedy = "perf record -e intel_pt/event/ -- COMMAND",
    .summary_rank = 10,
    .group_keys = GROUP_KEYS_OF_ANY_SAMPLE,
    .request = request,
    .finish = finish,
};

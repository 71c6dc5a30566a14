/* Which interrupts and exceptions hit the code, where, and how long each took to return. */
#include "views/spans_tally.h"

enum {
    VECTOR_COLUMN,
    NAME_COLUMN,
    SPANS_COLUMN,
    SELF_COLUMN = SPANS_COLUMN + SPAN_COLUMNS,
};

static const struct column_spec columns[SPANS_COLUMN] = {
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

static void take_span(void *tally, struct scan_worker *worker, const struct trace_span *span)
{
    if (!span->begin)
        return;
    u64 key = pack(span->begin->trace_event);
    span_tally_origin(tally, worker, span, span_tally_count(tally, worker, span, &key));
}

static void *create(const struct view_setup *setup)
{
    return span_tally_new(setup, SPAN_INTERRUPT, take_span, 1, &unpaired_note);
}

static void describe(const struct span_tally *tally, struct table *table, size_t row,
                     const u64 *key)
{
    struct trace_event event = unpack(*key);
    if (event.has_vector)
        table_set(table, row, VECTOR_COLUMN, event.vector);
    table_set_text(table, row, NAME_COLUMN, interrupt_name(&event));
    if (tally->rows.items[row].durations.count)
        table_set(table, row, SELF_COLUMN, tally->rows.items[row].self);
}

static bool finish(void *state, struct table *table)
{
    const struct span_tally *tally = state;
    table_add_columns(table, columns, SPANS_COLUMN);
    add_span_columns(table, tally, SPAN_TOTAL);
    bool shows_times = table->columns.items[SPANS_COLUMN + SPAN_TOTAL].spec.title;
    table_add_column(table, (struct column_spec){"self_ns", shows_times ? "Self" : NULL,
                                                 COLUMN_DURATION, COLUMN_OPTIONAL});
    add_span_rows(table, tally, SPANS_COLUMN, add_group_columns(table, &tally->setup->grouping),
                  describe);
    add_origin_columns(table, tally, "interrupted", "Mostly in");
    if (!tally->rows.count)
        table->remark = "No interrupts were found.";
    return true;
}

const struct view interrupts_view = {
    .name = "interrupts",
    .title = "Interrupts and exceptions",
    .kinds = KINDS(KIND_EVENT) | KINDS(KIND_GAP),
    .needs = HAS_TRACE_EVENT,
    .lack = "trace events",
    .remedy = "perf record -e intel_pt/event/ -- COMMAND",
    .ordered = true,
    .summary_rank = 10,
    .group_keys = GROUP_KEYS_OF_ANY_SAMPLE,
    .create = create,
    .add = span_tally_add,
    .end_recording = span_tally_end_recording,
    .finish = finish,
    .destroy = span_tally_destroy,
};

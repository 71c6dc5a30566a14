/* Why the guest left the CPU, and how long it was until the next entry. */
#include "views/spans_tally.h"

enum {
    REASON_COLUMN,
    NAME_COLUMN,
    SPANS_COLUMN,
};

static const struct column_spec columns[SPANS_COLUMN] = {
    {"exit_reason", "Reason", COLUMN_ID, COLUMN_KEY},
    {"name", "Name", COLUMN_TEXT, COLUMN_KEY},
};

static const struct note_kind unpaired_note = {
    "unpaired_vm_exits", SEVERITY_WARNING, "VM exits and entries that have no partner",
    "a gap or an end of the trace came between, so they have no times"};

#define NO_REASON UINT64_MAX

/* An exit for an interrupt may come with its vector alone, which tells the two reasons apart. */
static u64 reason_of(const struct trace_event *event)
{
    const u64 exception_or_nmi = 0, external_interrupt = 1, first_external_vector = 32;
    if (event->has_exit_reason)
        return basic_exit_reason(event);
    if (!event->has_vector)
        return NO_REASON;
    return event->vector < first_external_vector ? exception_or_nmi : external_interrupt;
}

static void take_span(void *tally, struct scan_worker *worker, const struct trace_span *span)
{
    if (!span->begin)
        return;
    u64 key = reason_of(span->begin->trace_event);
    span_tally_origin(tally, worker, span, span_tally_count(tally, worker, span, &key));
}

static void *create(const struct view_setup *setup)
{
    return span_tally_new(setup, SPAN_VM_EXIT, take_span, 1, &unpaired_note);
}

static void describe(UNUSED const struct span_tally *tally, struct table *table, size_t row,
                     const u64 *key)
{
    if (*key == NO_REASON)
        return;
    struct trace_event event = {.has_exit_reason = true, .exit_reason = *key};
    table_set(table, row, REASON_COLUMN, *key);
    table_set_text(table, row, NAME_COLUMN, vm_exit_name(&event));
}

static bool finish(void *state, struct table *table)
{
    const struct span_tally *tally = state;
    table_add_columns(table, columns, SPANS_COLUMN);
    add_span_columns(table, tally, SPAN_TOTAL);
    add_span_rows(table, tally, SPANS_COLUMN, add_group_columns(table, &tally->setup->grouping),
                  describe);
    add_origin_columns(table, tally, "guest", "Mostly in");
    if (!tally->rows.count)
        table->remark = "No VM exits were found.";
    return true;
}

const struct view vmexits_view = {
    .name = "vmexits",
    .title = "VM exits",
    .kinds = KINDS(KIND_EVENT) | KINDS(KIND_GAP),
    .needs = HAS_TRACE_EVENT,
    .lack = "trace events",
    .remedy = "perf record -e intel_pt/event/ -a -- COMMAND",
    .ordered = true,
    .summary_rank = 20,
    .group_keys = GROUP_KEYS_OF_ANY_SAMPLE,
    .create = create,
    .add = span_tally_add,
    .end_recording = span_tally_end_recording,
    .finish = finish,
    .destroy = span_tally_destroy,
};

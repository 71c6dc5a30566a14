/* Page faults, by the code that took them and the page that it touched. */
#include "views/spans_tally.h"

enum {
    PAGE_FAULT_VECTOR = 14
};

static bool is_page_fault(const struct trace_event *event)
{
    return event->interrupt_class == INTERRUPT_ORDINARY && event->has_vector &&
           event->vector == PAGE_FAULT_VECTOR;
}

static void take_span(void *tally, struct scan_worker *worker, const struct trace_span *span)
{
    if (!span->begin || !is_page_fault(span->begin->trace_event))
        return;
    struct sample fault = *span->begin;
    if (fault.trace_event->has_fault_address) {
        fault.has |= HAS_ADDRESS;
        fault.address = fault.trace_event->fault_address;
    }
    struct trace_span with_address = *span;
    with_address.begin = &fault;
    span_tally_count(tally, worker, &with_address, NULL);
}

/* No note: a lone return may be any interrupt's, and the rows count the lone faults. */
static void *create(const struct view_setup *setup)
{
    return span_tally_new(setup, SPAN_INTERRUPT, take_span, 0, NULL);
}

static bool finish(void *state, struct table *table)
{
    const struct span_tally *tally = state;
    size_t spans = add_span_columns(table, tally, SPAN_TOTAL);
    add_span_rows(table, tally, spans, add_group_columns(table, &tally->setup->grouping), NULL);
    if (!tally->rows.count)
        table->remark = "No page faults were found.";
    return true;
}

const struct view faults_view = {
    .name = "faults",
    .title = "Page faults",
    .kinds = KINDS(KIND_EVENT) | KINDS(KIND_GAP),
    .needs = HAS_TRACE_EVENT,
    .lack = "trace events",
    .remedy = "perf record -e intel_pt/event/ -- COMMAND",
    .ordered = true,
    .summary_rank = 35,
    .group_keys = GROUP_KEYS_OF_ANY_SAMPLE | GROUP_KEYS_OF_DATA,
    .default_group = "instruction,page",
    .create = create,
    .add = span_tally_add,
    .end_recording = span_tally_end_recording,
    .finish = finish,
    .destroy = span_tally_destroy,
};

/* Page faults, by the code that took them and the page that it touched. */
#include "columns/intervals.h"
#include "views/view.h"

enum {
    PAGE_FAULT_VECTOR = 14
};

static bool is_page_fault(const struct trace_event *event)
{
    return event->interrupt_class == INTERRUPT_ORDINARY && event->has_vector &&
           event->vector == PAGE_FAULT_VECTOR;
}

static bool classify(UNUSED struct scan_worker *worker, const struct trace_interval *interval,
                     struct sample *grouped, UNUSED u64 *key)
{
    const struct trace_event *event = interval->begin->trace_event;
    grouped->has |= event->has_fault_address ? HAS_ADDRESS : 0;
    grouped->address = event->fault_address;
    return is_page_fault(event);
}

/* No note: a lone return may be any interrupt's, and the rows count the lone faults. */
static void *create(void *setup)
{
    static const struct interval_rules rules = {INTERVAL_INTERRUPT, 0, classify};
    return interval_groups_new(setup, &rules);
}

static void request(struct view_run *run)
{
    static const struct consumer_type consumer = {INTERVAL_CONSUMER, .create = create};
    view_consume(run, &consumer, NULL);
}

static bool finish(struct view_run *run, struct table *table)
{
    const struct interval_groups *groups = consumer_result(&run->consumer);
    size_t intervals = add_interval_columns(table, groups, INTERVAL_TOTAL);
    add_interval_rows(table, groups, intervals, NULL);
    if (!groups->rows.count)
        remark(&table->notes, "No page faults were found.");
    return true;
}

const struct view faults_view = {
    .name = "faults",
    .title = "Page faults",
    .kinds = KINDS(KIND_EVENT) | KINDS(KIND_GAP),
    .needs = HAS_TRACE_EVENT,
    .lack = "trace events",
    .remedy = "perf record -e intel_pt/event/ -- COMMAND",
    .summary_rank = 35,
    .group_keys = GROUP_KEYS_OF_ANY_SAMPLE | GROUP_KEYS_OF_DATA,
    .default_group = "instruction,page",
    .request = request,
    .finish = finish,
};

/* Why the guest left the CPU, and how long it was until the next entry. */
#include "columns/intervals.h"
#include "views/view.h"

enum {
    REASON_COLUMN,
    NAME_COLUMN,
    FIRST_INTERVAL_COLUMN,
};

static const struct column_spec columns[FIRST_INTERVAL_COLUMN] = {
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

static bool classify(UNUSED struct scan_worker *worker, const struct trace_interval *interval,
                     UNUSED struct sample *grouped, u64 *key)
{
    *key = reason_of(interval->begin->trace_event);
    return true;
}

static void *create(void *setup)
{
    static const struct interval_rules rules = {INTERVAL_VM_EXIT, 1, classify,
                                                .keeps_origins = true, &unpaired_note};
    return interval_groups_new(setup, &rules);
}

static void describe(UNUSED const struct interval_groups *groups, struct table *table, size_t row,
                     const u64 *key)
{
    if (*key == NO_REASON)
        return;
    struct trace_event event = {.has_exit_reason = true, .exit_reason = *key};
    table_set(table, row, REASON_COLUMN, *key);
    table_set_text(table, row, NAME_COLUMN, vm_exit_name(&event));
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
    add_interval_rows(table, groups, FIRST_INTERVAL_COLUMN, describe);
    add_origin_columns(table, groups, "guest", "Mostly in");
    if (!groups->rows.count)
        remark(&table->notes, "No VM exits were found.");
    return true;
}

const struct view vmexits_view = {
    .name = "vmexits",
    .title = "VM exits",
    .kinds = KINDS(KIND_EVENT) | KINDS(KIND_GAP),
    .needs = HAS_TRACE_EVENT,
    .lack = "trace events",
    .remedy = "perf record -e intel_pt/event/ -a -- COMMAND",
    .summary_rank = 20,
    .group_keys = GROUP_KEYS_OF_ANY_SAMPLE,
    .request = request,
    .finish = finish,
};

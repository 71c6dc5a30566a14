/* The longest windows with interrupts off. Those with the same two ends share a row. */
#include "columns/intervals.h"
#include "columns/places.h"
#include "views/view.h"

enum {
    LONGEST_COLUMN = INTERVAL_COLUMNS,
    BEGIN_COLUMN = LONGEST_COLUMN + LONGEST_COLUMNS,
    END_COLUMN = BEGIN_COLUMN + PLACE_COLUMNS,
};

static const struct note_kind unpaired_note = {
    "unpaired_interrupt_flags", SEVERITY_WARNING,
    "changes of the interrupt flag that have no partner",
    "a gap or an end of the trace came between, so they have no times"};

/* Two key words: the module from 1, or 0 where there is no address, and the offset. */
static void put_end(u64 *words, struct scan_worker *worker, const struct sample *sample)
{
    if (!sample || !(sample->has & HAS_IP))
        return;
    struct place place = locate_sample(&worker->locator, sample);
    words[0] = (u64)place.module + 1;
    words[1] = place.offset;
}

static void set_end(struct table *table, size_t row, size_t first,
                    const struct interval_groups *groups, const u64 *words)
{
    if (words[0])
        set_instruction(table, row, first, groups->numbers.grouper.resolver.symbols,
                        (struct place){(u32)(words[0] - 1), words[1]});
}

static bool classify(struct scan_worker *worker, const struct trace_interval *interval,
                     UNUSED struct sample *grouped, u64 *key)
{
    memset(key, 0, 4 * sizeof *key);
    put_end(key, worker, interval->begin);
    put_end(key + 2, worker, interval->end);
    return true;
}

static void *create(void *setup)
{
    static const struct interval_rules rules = {INTERVAL_INTERRUPTS_OFF, 4, classify,
                                                .unpaired_note = &unpaired_note};
    return interval_groups_new(setup, &rules);
}

static void describe(const struct interval_groups *groups, struct table *table, size_t row,
                     const u64 *key)
{
    set_end(table, row, BEGIN_COLUMN, groups, key);
    set_end(table, row, END_COLUMN, groups, key + 2);
    set_longest(table, row, LONGEST_COLUMN, &groups->rows.items[row]);
}

static void request(struct view_run *run)
{
    static const struct consumer_type consumer = {INTERVAL_CONSUMER, .ignores_selection = true,
                                                  .create = create};
    view_consume(run, &consumer, NULL);
}

static bool finish(struct view_run *run, struct table *table)
{
    const struct interval_groups *groups = consumer_result(&run->consumer);
    size_t intervals = add_interval_columns(table, groups, INTERVAL_MAX);
    add_longest_columns(table);
    add_place_columns(table, "begin", "Off at", 0);
    add_place_columns(table, "end", "On at", 0);
    add_interval_rows(table, groups, intervals, describe);
    if (!groups->rows.count)
        remark(&table->notes, "No windows with interrupts off were found.");
    return true;
}

const struct view irqoff_view = {
    .name = "irqoff",
    .title = "Longest windows with interrupts off",
    .kinds = KINDS(KIND_EVENT) | KINDS(KIND_GAP),
    .needs = HAS_TRACE_EVENT,
    .lack = "trace events",
    .remedy = "perf record -e intel_pt/event/k -a -- COMMAND",
    .filters_rows = true,
    .summary_rank = 30,
    .group_keys = GROUP_KEYS_OF_ANY_SAMPLE & ~GROUP_KEYS_OF_CODE,
    .request = request,
    .finish = finish,
};

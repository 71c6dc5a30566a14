/* The longest windows with interrupts off. Those with the same two ends share a row. */
#include "views/places.h"
#include "views/spans_tally.h"

enum {
    TIME_COLUMN = SPAN_COLUMNS,
    CPU_COLUMN,
    TID_COLUMN,
    BEGIN_COLUMN,
    END_COLUMN = BEGIN_COLUMN + PLACE_COLUMNS,
};

/* Where to find the longest window in a dump. */
static const struct column_spec longest_columns[] = {
    {"longest_time", NULL, COLUMN_ID},
    {"longest_cpu", NULL, COLUMN_ID},
    {"longest_tid", NULL, COLUMN_ID},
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

static void set_end(struct table *table, size_t row, size_t first, const struct catalog *catalog,
                    const u64 *words)
{
    if (words[0])
        set_place(table, row, first, catalog, (struct place){(u32)(words[0] - 1), words[1]},
                  PLACE_OF_INSTRUCTION);
}

static void take_span(void *tally, struct scan_worker *worker, const struct trace_span *span)
{
    if (!span->begin)
        return;
    u64 key[4] = {0};
    put_end(key, worker, span->begin);
    put_end(key + 2, worker, span->end);
    span_tally_count(tally, worker, span, key);
}

static void *create(const struct view_setup *setup)
{
    return span_tally_new(setup, SPAN_INTERRUPTS_OFF, take_span, 4, &unpaired_note);
}

static void describe(const struct span_tally *tally, struct table *table, size_t row,
                     const u64 *key)
{
    const struct span_row *spans = &tally->rows.items[row];
    set_end(table, row, BEGIN_COLUMN, tally->setup->catalog, key);
    set_end(table, row, END_COLUMN, tally->setup->catalog, key + 2);
    if (!spans->durations.count)
        return;
    table_set(table, row, TIME_COLUMN, spans->longest_time);
    if (spans->longest_cpu != -1)
        table_set(table, row, CPU_COLUMN, (u64)spans->longest_cpu);
    if (spans->longest_tid != -1)
        table_set(table, row, TID_COLUMN, (u64)spans->longest_tid);
}

static bool finish(void *state, struct table *table)
{
    const struct span_tally *tally = state;
    size_t spans = add_span_columns(table, tally, SPAN_MAX);
    table_add_columns(table, longest_columns, ARRAY_SIZE(longest_columns));
    add_place_columns(table, "begin", "Off at", 0);
    add_place_columns(table, "end", "On at", 0);
    add_span_rows(table, tally, spans, add_group_columns(table, &tally->setup->grouping), describe);
    if (!tally->rows.count)
        table->remark = "No windows with interrupts off were found.";
    return true;
}

const struct view irqoff_view = {
    .name = "irqoff",
    .title = "Longest windows with interrupts off",
    .kinds = KINDS(KIND_EVENT) | KINDS(KIND_GAP),
    .needs = HAS_TRACE_EVENT,
    .lack = "trace events",
    .remedy = "perf record -e intel_pt/event/k -a -- COMMAND",
    .ordered = true,
    .filters_rows = true,
    .summary_rank = 30,
    .group_keys = GROUP_KEYS_OF_ANY_SAMPLE & ~GROUP_KEYS_OF_CODE,
    .create = create,
    .add = span_tally_add,
    .end_recording = span_tally_end_recording,
    .finish = finish,
    .destroy = span_tally_destroy,
};

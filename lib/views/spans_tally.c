#include "views/spans_tally.h"

#include "views/places.h"

enum {
    ORIGIN_WORDS = 2 /* the row's index above the module, and the offset */
};

struct span_tally *span_tally_new(const struct view_setup *setup, enum trace_span_kind kind,
                                  span_handler *handle, unsigned own_words,
                                  const struct note_kind *unpaired_note)
{
    struct span_tally *tally = NEW(struct span_tally);
    *tally = (struct span_tally){setup, unpaired_note, .own_words = own_words};
    tally->pairer = span_pairer_new(SPAN_KINDS(kind), handle, tally);
    tally->group_words = grouping_words(&setup->grouping);
    grouper_init(&tally->grouper, &setup->grouping, setup->catalog, setup->symbols);
    hashmap_init(&tally->numbers, tally->group_words + own_words, 1);
    hashmap_init(&tally->origins, ORIGIN_WORDS, 1);
    return tally;
}

void span_tally_add(void *state, struct scan_worker *worker, const struct sample *sample)
{
    span_pairer_add(((struct span_tally *)state)->pairer, worker, sample);
}

void span_tally_end_recording(void *state, struct notes *notes)
{
    struct span_tally *tally = state;
    u64 unpaired = span_pairer_end(tally->pairer, notes);
    if (unpaired && tally->unpaired_note)
        note(notes, tally->unpaired_note, unpaired, NO_OFFSET);
}

void span_tally_destroy(void *state)
{
    struct span_tally *tally = state;
    span_pairer_free(tally->pairer);
    grouper_free(&tally->grouper);
    hashmap_free(&tally->numbers);
    hashmap_free(&tally->origins);
    vec_each (row, &tally->rows)
        histogram_free(&row->durations);
    vec_free(&tally->rows);
    free(tally);
}

static void add_duration(struct span_row *row, const struct trace_span *span)
{
    const struct sample *begin = span->begin;
    if (!row->durations.count || span->duration > row->durations.max) {
        row->longest_time = begin->time;
        row->longest_cpu = begin->has & HAS_CPU ? begin->cpu : -1;
        row->longest_tid = begin->has & HAS_TID ? begin->tid : -1;
    }
    histogram_add(&row->durations, span->duration);
    row->self = add_saturating(row->self, span->self);
}

size_t span_tally_count(struct span_tally *tally, struct scan_worker *worker,
                        const struct trace_span *span, const u64 *own_key)
{
    u64 key[MAX_GROUP_WORDS + MAX_OWN_WORDS];
    struct place place = {0};
    if (tally->grouper.keys & GROUP_KEYS_OF_CODE)
        place = locate_sample(&worker->locator, span->begin);
    grouper_key(&tally->grouper, worker, span->begin, place, key);
    for (unsigned i = 0; i < tally->own_words; i++)
        key[tally->group_words + i] = own_key[i];

    u64 *number = hashmap_put(&tally->numbers, key);
    if (!*number) {
        vec_push(&tally->rows, (struct span_row){0});
        *number = tally->rows.count;
    }
    struct span_row *row = &tally->rows.items[*number - 1];
    row->count++;
    row->unpaired += !span->end;
    if (span->timed)
        add_duration(row, span);
    return *number - 1;
}

static u64 *origin_count(struct hashmap *origins, u64 index, struct place place)
{
    return hashmap_put(origins, (u64[ORIGIN_WORDS]){index << 32 | place.module, place.offset});
}

void span_tally_origin(struct span_tally *tally, struct scan_worker *worker,
                       const struct trace_span *span, size_t index)
{
    if ((span->begin->has & HAS_IP) && !(tally->grouper.keys & GROUP_KEYS_OF_CODE))
        ++*origin_count(&tally->origins, index, locate_sample(&worker->locator, span->begin));
}

size_t add_span_columns(struct table *table, const struct span_tally *tally,
                        enum span_column weight)
{
    struct column_spec specs[SPAN_COLUMNS] = {
        {"count", "Count", COLUMN_COUNT},
        {"timed", NULL, COLUMN_COUNT},
        {"unpaired", "Unpaired", COLUMN_COUNT, COLUMN_OPTIONAL},
        {"total_ns", "Total", COLUMN_DURATION},
        {"median_ns", "Median", COLUMN_DURATION},
        {"p99_ns", "p99", COLUMN_DURATION},
        {"max_ns", "Max", COLUMN_DURATION},
        {"duration_histogram", NULL, COLUMN_HISTOGRAM, COLUMN_NO_DATA},
    };
    bool timed = false, paired = false, unpaired = false;
    vec_each (row, &tally->rows) {
        timed |= row->durations.count > 0;
        paired |= row->count > row->unpaired;
        unpaired |= row->unpaired > 0;
    }
    bool counts_only = tally->rows.count && !timed;
    if (!unpaired)
        specs[SPAN_UNPAIRED].title = NULL;
    if (counts_only) {
        for (size_t column = SPAN_TOTAL; column <= SPAN_MAX; column++)
            specs[column].title = NULL;
        table->remark = paired ? "There are no times: the trace has no timing packets, or nothing "
                                 "to turn them into nanoseconds."
                               : "There are no times: the trace shows no end to any of these.";
    }
    size_t first = table_add_columns(table, specs, SPAN_COLUMNS);
    table->weight = first + (counts_only ? SPAN_COUNT : weight);
    table->observations = first + SPAN_COUNT;
    table->share = NO_COLUMN;
    return first;
}

static void set_span_cells(struct table *table, size_t row, size_t first,
                           const struct span_row *spans)
{
    const struct histogram *durations = &spans->durations;
    table_set(table, row, first + SPAN_COUNT, spans->count);
    table_set(table, row, first + SPAN_TIMED, durations->count);
    table_set(table, row, first + SPAN_UNPAIRED, spans->unpaired);
    if (!durations->count)
        return;
    table_set(table, row, first + SPAN_TOTAL, durations->sum);
    table_set(table, row, first + SPAN_MEDIAN, histogram_percentile(durations, 50));
    table_set(table, row, first + SPAN_P99, histogram_percentile(durations, 99));
    table_set(table, row, first + SPAN_MAX, durations->max);
    table_set_histogram(table, row, first + SPAN_HISTOGRAM, durations);
}

void add_span_rows(struct table *table, const struct span_tally *tally, size_t span_columns,
                   size_t group_columns,
                   void (*describe)(const struct span_tally *tally, struct table *table, size_t row,
                                    const u64 *own_key))
{
    const struct view_setup *setup = tally->setup;
    AUTO_FREE const u64 **keys = xcalloc(tally->rows.count, sizeof *keys);
    hashmap_each (slot, &tally->numbers)
        keys[slot[tally->numbers.key_words] - 1] = slot;
    for (size_t row = 0; row < tally->rows.count; row++) {
        add_group_row(table, group_columns, &setup->grouping, setup->catalog, keys[row]);
        set_span_cells(table, row, span_columns, &tally->rows.items[row]);
        if (describe)
            describe(tally, table, row, keys[row] + tally->group_words);
    }
}

struct origin {
    struct place place;
    u64 count;
};

static bool outranks(struct origin a, struct origin b)
{
    if (a.count != b.count)
        return a.count > b.count;
    return a.place.module != b.place.module ? a.place.module < b.place.module
                                            : a.place.offset < b.place.offset;
}

/* One for each row. */
static struct origin *commonest_origins(const struct span_tally *tally)
{
    struct hashmap functions;
    hashmap_init(&functions, ORIGIN_WORDS, 1);
    hashmap_each (slot, &tally->origins) {
        struct place place = {(u32)slot[0], slot[1]};
        *origin_count(&functions, slot[0] >> 32, function_start(tally->setup->symbols, place)) +=
            slot[ORIGIN_WORDS];
    }
    struct origin *best = xcalloc(tally->rows.count, sizeof *best);
    hashmap_each (slot, &functions) {
        struct origin origin = {{(u32)slot[0], slot[1]}, slot[ORIGIN_WORDS]};
        if (outranks(origin, best[slot[0] >> 32]))
            best[slot[0] >> 32] = origin;
    }
    hashmap_free(&functions);
    return best;
}

void add_origin_columns(struct table *table, const struct span_tally *tally, const char *prefix,
                        const char *title)
{
    if (tally->grouper.keys & GROUP_KEYS_OF_CODE)
        return;
    size_t first = add_place_columns(table, prefix, title, 0);
    /* The place describes the row and does not identify it: in another run it may differ. */
    for (size_t column = first; column < table->columns.count; column++)
        table->columns.items[column].spec.flags &= ~(unsigned)COLUMN_KEY;
    AUTO_FREE char *name = xasprintf("%s_count", prefix);
    size_t count =
        table_add_column(table, (struct column_spec){name, "There", COLUMN_COUNT, COLUMN_OPTIONAL});

    AUTO_FREE struct origin *best = commonest_origins(tally);
    for (size_t row = 0; row < tally->rows.count; row++) {
        if (!best[row].count)
            continue;
        set_place(table, row, first, tally->setup->catalog, best[row].place, PLACE_OF_FUNCTION);
        table_set(table, row, count, best[row].count);
    }
}

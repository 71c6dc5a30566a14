#include "table/table.h"

struct table *table_new(const char *view, const char *title)
{
    struct table *table = NEW(struct table);
    table->view = table_keep(table, span_of(view));
    table->title = table_keep(table, span_of(title));
    table->weight = table->observations = table->share = table->depth = NO_COLUMN;
    return table;
}

void table_free(struct table *table)
{
    if (!table)
        return;
    vec_each (column, &table->columns) {
        free(column->cells);
        free(column->known);
    }
    vec_free(&table->columns);
    vec_free(&table->events);
    vec_free(&table->rows);
    vec_free(&table->options.given);
    notes_free(&table->notes);
    arcs_free(table->arcs);
    pool_free(&table->strings);
    free(table);
}

const char *table_keep(struct table *table, struct span text)
{
    return pool_intern(&table->strings, text);
}

u32 table_add_event(struct table *table, const char *name)
{
    vec_push(&table->events, (struct table_event){.name = table_keep(table, span_of(name))});
    return (u32)table->events.count - 1;
}

size_t table_add_column(struct table *table, struct column_spec spec)
{
    spec.name = table_keep(table, span_of(spec.name));
    spec.title = spec.title ? table_keep(table, span_of(spec.title)) : NULL;
    vec_push(&table->columns, (struct column){.spec = spec});
    return table->columns.count - 1;
}

size_t table_add_columns(struct table *table, const struct column_spec *specs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        table_add_column(table, specs[i]);
    return table->columns.count - count;
}

size_t table_add_row(struct table *table, u32 event)
{
    size_t old = table->rows.capacity;
    vec_push(&table->rows, event);
    size_t capacity = table->rows.capacity;
    if (capacity == old)
        return table->rows.count - 1;
    vec_each (column, &table->columns) {
        if (column->cells) {
            column->cells = xreallocarray(column->cells, capacity, sizeof *column->cells);
            column->known = xreallocarray(column->known, capacity, sizeof *column->known);
            memset(column->known + old, 0, capacity - old);
        }
    }
    return table->rows.count - 1;
}

void table_add_option(struct table *table, const char *name, const char *value)
{
    vec_push(&table->options.given,
             (struct setting){table_keep(table, span_of(name)), table_keep(table, span_of(value))});
}

size_t table_find_column(const struct table *table, const char *name)
{
    for (size_t i = 0; i < table->columns.count; i++)
        if (!strcmp(table->columns.items[i].spec.name, name))
            return i;
    return NO_COLUMN;
}

void table_set(struct table *table, size_t row, size_t column, u64 value)
{
    struct column *target = &table->columns.items[column];
    if (!target->cells) {
        target->cells = xcalloc(table->rows.capacity, sizeof *target->cells);
        target->known = xcalloc(table->rows.capacity, sizeof *target->known);
    }
    target->cells[row] = value;
    target->known[row] = true;
}

void table_set_real(struct table *table, size_t row, size_t column, double value)
{
    u64 cell;
    memcpy(&cell, &value, sizeof cell);
    table_set(table, row, column, cell);
}

void table_set_text(struct table *table, size_t row, size_t column, const char *text)
{
    if (text)
        table_set(table, row, column, (uintptr_t)table_keep(table, span_of(text)));
}

void table_set_ratio(struct table *table, size_t row, size_t column, u64 part, u64 whole)
{
    double scale = table->columns.items[column].spec.type == COLUMN_PERCENT ? 100 : 1;
    if (whole)
        table_set_real(table, row, column, scale * (double)part / (double)whole);
}

void table_set_histogram(struct table *table, size_t row, size_t column,
                         const struct histogram *histogram)
{
    struct span bytes = {(const u8 *)histogram->buckets.items,
                         histogram->buckets.count * sizeof *histogram->buckets.items};
    if (bytes.size)
        table_set(table, row, column, (uintptr_t)table_keep(table, bytes));
}

size_t table_get_histogram(const struct table *table, size_t row, size_t column,
                           const struct histogram_bucket **buckets)
{
    const char *bytes = table_get_text(table, row, column);
    *buckets = (const void *)bytes;
    return bytes ? pooled_size(bytes) / sizeof **buckets : 0;
}

void table_set_list(struct table *table, size_t row, size_t column, const void *words, size_t count)
{
    if (count)
        table_set(table, row, column,
                  (uintptr_t)table_keep(table, (struct span){words, count * sizeof(u64)}));
}

size_t table_get_list(const struct table *table, size_t row, size_t column, const u64 **words)
{
    const char *bytes = table_get_text(table, row, column);
    *words = (const void *)bytes;
    return bytes ? pooled_size(bytes) / sizeof **words : 0;
}

void table_give_to_page(struct table *table, const char *const *names)
{
    for (; *names; names++) {
        size_t column = table_find_column(table, *names);
        if (column != NO_COLUMN)
            table->columns.items[column].spec.flags |= COLUMN_FOR_PAGE;
    }
}

void table_total(struct table *table)
{
    for (size_t row = 0; row < table->rows.count; row++) {
        struct table_event *event = &table->events.items[table->rows.items[row]];
        event->rows++;
        if (table->arcs)
            continue;
        event->weight = add_saturating(event->weight, table_get(table, row, table->weight));
        event->observations += table_get(table, row, table->observations);
    }
    for (size_t row = 0; row < table->rows.count && table->share != NO_COLUMN && !table->arcs;
         row++)
        table_set_ratio(table, row, table->share, table_get(table, row, table->weight),
                        table_event_whole(&table->events.items[table->rows.items[row]]));
}

static ALWAYS_INLINE void *gather(void *old, size_t size, const size_t *rows, size_t count)
{
    char *fresh = xcalloc(count, size);
    for (size_t i = 0; i < count; i++)
        memcpy(fresh + i * size, (char *)old + rows[i] * size, size);
    free(old);
    return fresh;
}

void table_select(struct table *table, const size_t *rows, size_t count)
{
    vec_each (column, &table->columns) {
        if (column->cells) {
            column->cells = gather(column->cells, sizeof *column->cells, rows, count);
            column->known = gather(column->known, sizeof *column->known, rows, count);
        }
    }
    table->rows.items = gather(table->rows.items, sizeof *table->rows.items, rows, count);
    table->rows.count = table->rows.capacity = count;
}

size_t table_counted_rows(const struct table *table, size_t first)
{
    bool has_parts = table->depth != NO_COLUMN && !table_is_tree(table);
    const u32 *events = table->rows.items;
    size_t count = 0;
    for (size_t row = first; row < table->rows.count && events[row] == events[first]; row++)
        count += !has_parts || !table_get(table, row, table->depth);
    return count;
}

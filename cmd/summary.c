#include "cmd/summary.h"

#include "cmd/messages.h"
#include "render/shorten.h"

enum {
    SAMPLES_COLUMN,
    BRANCHES_COLUMN,
    MISPREDICTS_COLUMN,
    TRACE_EVENTS_COLUMN,
    OVERVIEW_COLUMNS
};

static struct table *make_overview(const struct catalog *catalog, const struct totals *totals)
{
    static const struct column_spec columns[OVERVIEW_COLUMNS] = {
        {"samples", "Samples", COLUMN_COUNT},
        {"branches", "Branches", COLUMN_COUNT},
        {"mispredicts", "Mispredicts", COLUMN_COUNT},
        {"trace_events", "Trace events", COLUMN_COUNT},
    };
    struct table *table = table_new("summary", "Events");
    table_add_columns(table, columns, OVERVIEW_COLUMNS);
    for (u32 event = 0; event < totals->events.count; event++) {
        const struct event_totals *counts = &totals->events.items[event];
        if (!counts->samples && !counts->branches && !counts->trace_events)
            continue;
        size_t row = table_add_row(table, table_add_event(table, catalog->events.items[event]));
        table_set(table, row, SAMPLES_COLUMN, counts->samples);
        if (counts->has_branches) {
            table_set(table, row, BRANCHES_COLUMN, counts->branches);
            table_set(table, row, MISPREDICTS_COLUMN, counts->mispredicts);
        }
        if (counts->trace_events)
            table_set(table, row, TRACE_EVENTS_COLUMN, counts->trace_events);
    }
    return table;
}

static bool shows_view(const struct summary *summary, const char *name)
{
    vec_each (table, &summary->tables)
        if (!strcmp((*table)->view, name))
            return true;
    return false;
}

void summary_make(struct summary *summary, struct session *session, struct query *query,
                  size_t views, size_t most)
{
    const struct totals *totals = query_totals(query);
    *summary = (struct summary){make_overview(session->catalog, totals)};
    for (size_t i = 0; i < views && summary->tables.count < most; i++) {
        bool fed;
        struct table *table = query_finish(query, i, &fed);
        if (fed && table->rows.count)
            vec_push(&summary->tables, table);
        else
            table_free(table);
    }
    for (const struct view *const *view = all_views; *view; view++)
        if (view_suits(*view, totals) && !shows_view(summary, (*view)->name))
            vec_push(&summary->other_views, (*view)->name);
}

void summary_free(struct summary *summary)
{
    table_free(summary->overview);
    vec_each (table, &summary->tables)
        table_free(*table);
    vec_free(&summary->tables);
    vec_free(&summary->other_views);
}

void put_headline(struct buffer *out, const struct totals *totals)
{
    struct event_totals total = totals_sum(totals);
    size_t start = out->size;
    if (total.samples || (!total.branches && !total.trace_events))
        put_quantity(out, total.samples, "sample", "samples");
    if (total.trace_events) {
        put_text(out, out->size > start ? ", " : "");
        put_quantity(out, total.trace_events, "trace event", "trace events");
    }
    if (total.branches > total.call_stack_entries) {
        put_text(out, out->size > start ? ", " : "");
        put_quantity(out, total.branches - total.call_stack_entries, "branch", "branches");
    }
    if (total.judged && total.mispredicts && !total.call_stack_entries)
        put_format(out, " (%.1f%% mispredicted)",
                   100 * (double)total.mispredicts / (double)total.judged);
    if (totals->duration) {
        put_text(out, " in ");
        put_duration(out, totals->duration);
    }
}

static u32 busiest_event(const struct table *table)
{
    u32 best = table->rows.items[0];
    for (u32 event = 0; event < table->events.count; event++)
        if (table->events.items[event].observations > table->events.items[best].observations)
            best = event;
    return best;
}

static void put_opening(struct buffer *line, const struct summary *summary,
                        const struct session *session, const struct totals *totals)
{
    const struct arguments *arguments = session->arguments;
    if (arguments->files.count == 1)
        put_format(line, "%s: ", path_basename(display_path(arguments->files.items[0])));
    else
        put_format(line, "%zu files: ", arguments->files.count);
    put_headline(line, totals);
    if (code_filter_has_places(filter_of_code(session->filter)))
        put_text(line, ", before --dso and --symbol");
    if (summary->overview->rows.count > 1)
        put_format(line, "; of its %zu events, each table shows the busiest (see --event)",
                   summary->overview->rows.count);
}

void summary_print(const struct summary *summary, struct session *session,
                   const struct totals *totals, const struct text_style *style)
{
    struct buffer *out = &session->output->buffer;
    AUTO_BUFFER line = {0};
    put_opening(&line, summary, session, totals);
    put_wrapped(out, buffer_span(&line), 0, 2, style->width);
    vec_each (table, &summary->tables) {
        put_char(out, '\n');
        render_text(*table, busiest_event(*table), style, session->output);
    }
    line.size = 0;
    vec_each (name, &summary->other_views)
        put_format(&line, "%s%s", line.size ? ", " : "More with --view: ", *name);
    if (line.size) {
        put_char(out, '\n');
        put_wrapped(out, buffer_span(&line), 0, 2, style->width);
    }
}

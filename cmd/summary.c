#include "cmd/summary.h"

#include "aggregate/disassembly.h"
#include "cmd/command_line.h"
#include "cmd/messages.h"
#include "columns/places.h"
#include "render/shorten.h"

enum {
    SAMPLES_COLUMN,
    BRANCHES_COLUMN,
    MISPREDICTS_COLUMN,
    TRACE_EVENTS_COLUMN,
    OVERVIEW_COLUMNS
};

enum {
    FEWEST_BARS = 10,
    MOST_BARS = 58,
    SAMPLES_IN_A_BAR = 8,
    ACTIVITY_TEXT = 42 /* the width of its line, less the bars */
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
    *summary =
        (struct summary){make_overview(session->catalog, totals),
                         .has_selection = code_filter_has_places(filter_of_code(session->filter))};
    for (size_t i = 0; i < views; i++) {
        if (summary->tables.count >= most && !query_view(query, i)->is_screen_extra)
            continue;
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

static void put_opening(struct buffer *line, const struct summary *summary,
                        const struct arguments *arguments, const struct totals *totals)
{
    if (arguments->files.count == 1)
        put_format(line, "%s: ", path_basename(display_path(arguments->files.items[0])));
    else
        put_format(line, "%zu files: ", arguments->files.count);
    put_headline(line, totals);
    if (summary->has_selection)
        put_text(line, ", before --dso and --symbol");
    if (summary->overview->rows.count > 1)
        put_format(line, "; of its %zu events, each table shows the busiest (see --event)",
                   summary->overview->rows.count);
}

/* Nothing unless there are enough samples for a few bars to mean something. */
static bool put_activity(struct buffer *out, const struct activity *activity, size_t width)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    size_t count = MIN(MOST_BARS, width ? MAX(width, ACTIVITY_TEXT) - ACTIVITY_TEXT : MOST_BARS);
    count = activity ? MIN(count, activity->count / SAMPLES_IN_A_BAR) : 0;
    if (count < FEWEST_BARS || activity->first == activity->last)
        return false;
    double samples[MOST_BARS], most = 0;
    u64 interval = activity_by_interval(activity, samples, &count);
    for (size_t i = 0; i < count; i++)
        most = MAX(most, samples[i]);
    put_text(out, "Activity: |");
    for (size_t i = 0; i < count; i++)
        put_text(out, bars[samples[i] < 0.5 ? 0 : MAX(1, (size_t)(8 * samples[i] / most + 0.5))]);
    put_text(out, "| ");
    put_duration(out, interval);
    put_text(out, " a bar; see --by time\n");
    return true;
}

/* The first place of the tables that lies in a function whose code is at hand. */
static bool place_to_annotate(const struct summary *summary, struct symbols *symbols,
                              struct place *place)
{
    vec_each (each, &summary->tables) {
        const struct table *table = *each;
        size_t first = 0;
        while (first < table->columns.count &&
               !(table->columns.items[first].spec.flags & COLUMN_PLACE))
            first++;
        /* Trace events say where they came, but that code need not have been recorded. */
        if (first == table->columns.count ||
            (find_view(table->view, &(struct error){0})->needs & HAS_TRACE_EVENT))
            continue;
        for (size_t row = 0, event = busiest_event_of(table); row < table->rows.count; row++)
            if (table->rows.items[row] == event && get_place(table, row, first, place) &&
                symbols_function(symbols, *place) &&
                code_at(&(struct disassembler){symbols}, *place).set)
                return true;
    }
    return false;
}

/* With the options that chose the input, its samples and its symbols. */
static void put_next_command(const struct session *session, const char *function, size_t width)
{
    static const char start[] = "Next: bsdecode annotate";
    static const char *const own[] = {"view",     "format", "top",    "width",       "by",
                                      "sort",     "output", "symbol", "path-length", "jobs",
                                      "interval", "ratio",  "buffer", "spool"};
    struct command_line line = {&session->output->buffer, width, strlen(start)};
    put_text(line.out, start);
    put_argument(&line, *function == '-' ? "symbol" : NULL, function);
    put_inputs(&line, session->arguments);
    vec_each (setting, &session->settings->given) {
        bool is_own = false;
        for (size_t i = 0; i < ARRAY_SIZE(own); i++)
            is_own |= !strcmp(setting->name, own[i]);
        if (!is_own)
            put_argument(&line, setting->name, *setting->value ? setting->value : NULL);
    }
    put_char(line.out, '\n');
}

void summary_print_tables(const struct summary *summary, const struct arguments *arguments,
                          const struct totals *totals, const struct text_style *style,
                          struct output *output)
{
    struct buffer *out = &output->buffer;
    AUTO_BUFFER line = {0};
    put_opening(&line, summary, arguments, totals);
    put_wrapped(out, buffer_span(&line), 0, 2, style->width);
    /* It takes the place of the first blank line, so that the summary still fits a screen. */
    bool has_activity = put_activity(out, totals->activity, style->width);
    vec_each (table, &summary->tables) {
        put_text(out, has_activity && table == summary->tables.items ? "" : "\n");
        render_text(*table, busiest_event_of(*table), style, output);
    }
    line.size = 0;
    vec_each (name, &summary->other_views)
        put_format(&line, "%s%s", line.size ? ", " : "More with --view: ", *name);
    if (line.size) {
        put_char(out, '\n');
        put_wrapped(out, buffer_span(&line), 0, 2, style->width);
    }
}

void summary_print(const struct summary *summary, struct session *session,
                   const struct totals *totals, const struct text_style *style)
{
    summary_print_tables(summary, session->arguments, totals, style, session->output);
    struct place place;
    if (!place_to_annotate(summary, session->symbols, &place))
        return;
    AUTO_BUFFER line = {0};
    put_function_label(&line, &(struct labeller){session->symbols},
                       function_at(session->symbols, place));
    put_next_command(session, buffer_text(&line), style->width);
}

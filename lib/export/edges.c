/* Writes an edge table. Its order depends only on what the rows say, so equal sums are equal files.
 */
#include "base/escape.h"
#include "base/sort.h"
#include "export/of_edges.h"
#include "model/edge_table.h"

enum {
    PLACES = 3,
    COUNTS = EDGE_COLUMNS - EDGE_COUNT,
};

/* The cells that stand for an event or a module. */
struct label {
    char *text;
    u32 number;
};

struct labels {
    VEC(struct label) sorted;
    u32 *ranks; /* by number: the first in `sorted` that has the same text */
};

struct row {
    u16 event;
    u8 version, kind, type;
    u32 modules[PLACES]; /* like the event, by rank */
    u64 offsets[PLACES];
    u64 counts[COUNTS];
};

struct writer {
    struct output *output;
    const struct catalog *catalog;
    struct labels events, modules;
    bool wants_ranges;
    VEC(struct row) rows;
    u64 written, branches;
};

/* put_csv_field's escapes can be undone only if the text has nothing that looks like them. */
static void put_reversible(struct buffer *out, const char *text)
{
    AUTO_BUFFER plain = {0};
    for (const char *at = text; *at; at++) {
        bool at_edge = at == text || !at[1];
        if (*at == '\\' || (at_edge && *at == ' ') ||
            (at == text && (*at == '\'' || !strcmp(text, "NULL"))))
            put_format(&plain, "\\x%02x", *at);
        else
            put_char(&plain, *at);
    }
    put_csv_field(out, buffer_span(&plain));
}

static void put_event(struct buffer *out, const struct catalog *catalog, u32 event)
{
    put_reversible(out, catalog->events.items[event]);
}

static void put_module(struct buffer *out, const struct catalog *catalog, u32 number)
{
    const struct module *module = catalog_module(catalog, number);
    AUTO_BUFFER space = {0};
    put_edge_space(&space, catalog, number);
    put_reversible(out, buffer_text(&space));
    put_char(out, ',');
    /* Old recordings pad short ids with zeros, and must still add up with new ones. */
    struct span id = {module->build_id.bytes, module->build_id.size};
    while (id.size >= 12 && !memcmp(id.data + id.size - 4, "\0\0\0", 4))
        id.size -= 4;
    put_hex_bytes(out, id);
    put_char(out, ',');
    put_reversible(out, module->path);
}

static int compare_labels(const void *a, const void *b)
{
    return strcmp(((const struct label *)a)->text, ((const struct label *)b)->text);
}

static void make_labels(struct labels *labels, const struct catalog *catalog, size_t count,
                        void (*put)(struct buffer *out, const struct catalog *catalog, u32 number))
{
    AUTO_BUFFER text = {0};
    for (u32 number = 0; number < count; number++) {
        text.size = 0;
        put(&text, catalog, number);
        vec_push(&labels->sorted, (struct label){xstrdup(buffer_text(&text)), number});
    }
    vec_sort(&labels->sorted, compare_labels);
    labels->ranks = xcalloc(count, sizeof *labels->ranks);
    const struct label *first = labels->sorted.items;
    vec_each (label, &labels->sorted) {
        first = compare_labels(first, label) ? label : first;
        labels->ranks[label->number] = (u32)(first - labels->sorted.items);
    }
}

static void free_labels(struct labels *labels)
{
    vec_each (label, &labels->sorted)
        free(label->text);
    vec_free(&labels->sorted);
    free(labels->ranks);
}

static void set_place(const struct writer *writer, struct row *row, size_t index,
                      struct place place)
{
    u64 origin = edge_origin(catalog_module(writer->catalog, place.module));
    row->modules[index] = writer->modules.ranks[place.module];
    row->offsets[index] = place.offset - origin;
    if (origin)
        row->version = EDGE_VERSION_ANCHORED;
}

static void take_edge(void *context, u32 event, const struct edge *edge)
{
    struct writer *writer = context;
    if (edge->is_range != writer->wants_ranges)
        return;
    enum branch_type type = branch_type(edge->flags);
    struct row row = {
        (u16)writer->events.ranks[event],
        EDGE_VERSION_FIRST,
        (u8)edge_kind_of(edge),
        (u8)(branch_type_name(type) ? type : BRANCH_UNKNOWN),
        .counts = {edge->count, edge->flags & BRANCH_PREDICTION_MASK ? edge->count : 0,
                   edge->mispredicts, edge->cycles, edge->timed},
    };
    set_place(writer, &row, 0, edge->from);
    set_place(writer, &row, 1, edge->to);
    if (edge->is_range)
        set_place(writer, &row, 2, edge->entered_from);
    vec_push(&writer->rows, row);
    writer->branches += edge->is_range ? 0 : edge->count;
}

static int compare_rows(const void *first, const void *second)
{
    const struct row *a = first, *b = second;
    if (a->event != b->event)
        return COMPARE(a->event, b->event);
    for (size_t i = 0; i < PLACES; i++) {
        if (a->modules[i] != b->modules[i])
            return COMPARE(a->modules[i], b->modules[i]);
        if (a->offsets[i] != b->offsets[i])
            return COMPARE(a->offsets[i], b->offsets[i]);
    }
    return a->kind != b->kind ? COMPARE(a->kind, b->kind) : COMPARE(a->type, b->type);
}

static void put_heading(struct buffer *out)
{
    for (enum edge_column column = 0; column < EDGE_COLUMNS; column++)
        put_format(out, "%s%c", edge_column_name(column), column + 1 < EDGE_COLUMNS ? ',' : '\n');
}

static void put_cell(struct buffer *out, const char *text)
{
    put_char(out, ',');
    put_text(out, text ? text : "");
}

static void put_row(struct buffer *out, const struct writer *writer, const struct row *row)
{
    put_decimal(out, row->version);
    put_cell(out, writer->events.sorted.items[row->event].text);
    put_cell(out, edge_kind_name(row->kind));
    put_cell(out, branch_type_name(row->type));
    for (size_t i = 0; i < (row->kind < EDGE_RANGE ? PLACES - 1 : PLACES); i++) {
        put_cell(out, writer->modules.sorted.items[row->modules[i]].text);
        put_char(out, ',');
        put_address(out, row->offsets[i]);
    }
    if (row->kind < EDGE_RANGE)
        put_text(out, ",,,,");
    for (size_t i = 0; i < COUNTS; i++) {
        put_char(out, ',');
        put_decimal(out, row->counts[i]);
    }
    put_char(out, '\n');
}

/* Branches and ranges are gathered one after the other, which halves the memory. */
static void write_rows(struct writer *writer, const struct export_run *run, bool ranges)
{
    writer->wants_ranges = ranges;
    writer->rows.count = 0;
    export_visit_edges(run, take_edge, writer);
    vec_sort_in_parallel(&writer->rows, compare_rows, run->jobs);
    vec_each (row, &writer->rows) {
        if (row != vec_last(&writer->rows) && !compare_rows(row, row + 1)) {
            for (size_t i = 0; i < COUNTS; i++)
                row[1].counts[i] += row->counts[i];
            continue;
        }
        if (!writer->written++)
            put_heading(&writer->output->buffer);
        put_row(&writer->output->buffer, writer, row);
        if (!output_pace(writer->output))
            break;
    }
}

static bool finish(struct export_run *run, struct error *error)
{
    if (!export_settle_edges(run, error))
        return false;
    struct writer writer = {run->output, run->catalog};
    make_labels(&writer.events, run->catalog, run->catalog->events.count, put_event);
    make_labels(&writer.modules, run->catalog, run->catalog->modules.count, put_module);
    write_rows(&writer, run, false);
    write_rows(&writer, run, true);
    vec_free(&writer.rows);
    free_labels(&writer.events);
    free_labels(&writer.modules);
    if (!writer.written)
        return export_lacks_branches(run, error);
    remark_on_export(run, writer.branches, "branch", "branches", "in", writer.written, "row",
                     "rows");
    return true;
}

static void request(struct export_run *run)
{
    edges_require(run->shared.edges, EDGES_RANGES | EDGES_CYCLES | EDGES_OVER_KERNEL);
}

const struct exporter edges_exporter = {
    .name = "edges",
    .summary = "a CSV of branches and ranges that can be summed, and read back by any command",
    .filters_edges = true,
    .keeps_cores_apart = true,
    .next = {"bsdecode report --view branches ", ""},
    .request = request,
    .finish = finish,
};

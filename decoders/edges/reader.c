#include "decoders/edges/reader.h"

#include <ctype.h>

#include "base/text.h"

enum {
    QUOTED_BYTES = 60,
    LONGEST_NAME = 40
};

void edge_reader_free(struct edge_reader *reader)
{
    cells_free(&reader->cells);
    for (size_t i = 0; i < ARRAY_SIZE(reader->scratch); i++)
        buffer_free(&reader->scratch[i]);
    for (size_t i = 0; i < ARRAY_SIZE(reader->recent_modules); i++)
        buffer_free(&reader->recent_modules[i].cells);
    buffer_free(&reader->recent_event.cells);
    vec_free(&reader->is_listed);
}

/* In any case, with spaces for underscores, and also as a database names a sum: sum(count). */
static bool find_column(struct span heading, enum edge_column *column)
{
    char name[LONGEST_NAME];
    heading = span_trim(heading);
    if (heading.size > sizeof name)
        return false;
    for (size_t i = 0; i < heading.size; i++)
        name[i] =
            (char)(heading.data[i] == ' ' || heading.data[i] == '-' ? '_'
                                                                    : tolower(heading.data[i]));
    heading.data = (const u8 *)name;
    if (span_starts_with(heading, "sum(") && name[heading.size - 1] == ')')
        heading = (struct span){heading.data + 4, heading.size - 5};
    for (*column = 0; *column < EDGE_COLUMNS; ++*column)
        if (span_equals(heading, edge_column_name(*column)))
            return true;
    return false;
}

/* If the line is a heading, leaves it split and returns its separator. */
static u8 split_heading(struct cells *cells, struct span line)
{
    for (const char *separator = ",;\t|"; *separator; separator++) {
        enum edge_column column;
        if (!split_cells(cells, line, (u8)*separator))
            continue;
        vec_each (cell, &cells->list)
            if (find_column(*cell, &column) && column == EDGE_VERSION)
                return (u8)*separator;
    }
    return 0;
}

static bool take_heading(struct edge_reader *reader, u8 separator, struct error *error)
{
    reader->separator = separator;
    reader->width = reader->cells.list.count;
    memset(reader->has_column, 0, sizeof reader->has_column);
    for (size_t i = 0; i < reader->width; i++) {
        enum edge_column column;
        if (!find_column(reader->cells.list.items[i], &column))
            continue;
        if (reader->has_column[column])
            return fail(error, "the heading has the column %s twice", edge_column_name(column));
        reader->has_column[column] = true;
        reader->positions[column] = i;
    }
    return true;
}

/* Databases have their own ways to write an empty cell. */
static struct span cell_of(const struct edge_reader *reader, size_t column)
{
    size_t position = reader->positions[column];
    struct span cell =
        position < reader->cells.list.count ? reader->cells.list.items[position] : span_of("");
    return span_equals(cell, "\\N") || span_equals(cell, "NULL") ? span_of("") : cell;
}

/* Passes if there is no complaint. */
static bool check(const struct edge_reader *reader, size_t column, const char *complaint,
                  struct error *error)
{
    if (LIKELY(!complaint))
        return true;
    struct span cell = cell_of(reader, column);
    return fail(error, "%s '%.*s' %s", edge_column_name((enum edge_column)column),
                (int)MIN(cell.size, QUOTED_BYTES), cell.data, complaint);
}

static bool read_count(const struct edge_reader *reader, size_t column, u64 *count,
                       struct error *error)
{
    return check(reader, column,
                 parse_count_cell(cell_of(reader, column), reader->separator, count), error);
}

/* The version comes first, since a newer one may have other columns. */
static bool check_shape(struct edge_reader *reader, struct error *error)
{
    const size_t count = reader->cells.list.count;
    size_t needed = 0;
    for (enum edge_column column = 0; column < EDGE_COLUMNS; column++)
        needed = MAX(needed, reader->has_column[column] ? reader->positions[column] + 1 : 0);
    bool fits = count >= needed;
    for (size_t i = reader->width; i < count; i++)
        fits &= !reader->cells.list.items[i].size;
    if (!fits)
        return fail(error, "the row has %zu cells, and its heading has %zu", count, reader->width);
    u64 version;
    if (!read_count(reader, EDGE_VERSION, &version, error))
        return false;
    if (version < EDGE_VERSION_FIRST || version > EDGE_VERSION_NEWEST)
        return fail(
            error,
            "this is version %" PRIu64 " of the edge table, and bsdecode " BSDECODE_VERSION
            " reads up to version %d; use a newer bsdecode, or if edges_version was summed, "
            "group by it instead",
            version, EDGE_VERSION_NEWEST);
    reader->version = MAX(reader->version, version);
    for (enum edge_column column = 0; column < EDGE_COLUMNS; column++)
        if (!reader->has_column[column])
            return fail(error, "the heading lacks the column %s", edge_column_name(column));
    return true;
}

/* Whether these columns hold what they did in the row before. Remembers them either way. */
static bool is_recent(const struct edge_reader *reader, struct recent_name *recent, size_t first,
                      size_t count)
{
    bool same = recent->is_set;
    size_t at = 0;
    for (size_t i = 0; i < count && same; i++) {
        struct span cell = cell_of(reader, first + i);
        same = cell.size < recent->cells.size - at && recent->cells.data[at + cell.size] == '\n' &&
               !memcmp(recent->cells.data + at, cell.data, cell.size);
        at += cell.size + 1;
    }
    if (same)
        return true;
    recent->is_set = false;
    recent->cells.size = 0;
    for (size_t i = 0; i < count; i++) {
        struct span cell = cell_of(reader, first + i);
        put_bytes(&recent->cells, cell.data, cell.size);
        put_char(&recent->cells, '\n');
    }
    return false;
}

static bool read_event(struct edge_reader *reader, u32 *event, struct error *error)
{
    struct recent_name *recent = &reader->recent_event;
    if (!is_recent(reader, recent, EDGE_EVENT, 1)) {
        const char *name = unescape_cell(reader->scratch, cell_of(reader, EDGE_EVENT));
        if (!catalog_add_event(reader->recording->catalog, name, &recent->number, error))
            return false;
        while (reader->is_listed.count <= recent->number)
            vec_push(&reader->is_listed, false);
        if (!reader->is_listed.items[recent->number] &&
            !recording_add_event(reader->recording, name, NULL, &recent->number, error))
            return false;
        recent->is_set = reader->is_listed.items[recent->number] = true;
    }
    *event = recent->number;
    return true;
}

static bool read_module(struct edge_reader *reader, size_t first, struct recent_name *recent,
                        struct error *error)
{
    struct catalog *catalog = reader->recording->catalog;
    struct module module = {unescape_cell(&reader->scratch[0], cell_of(reader, first + EDGE_DSO))};
    char *space = unescape_cell(&reader->scratch[1], cell_of(reader, first + EDGE_SPACE));
    if (!parse_edge_space(space, &module, &recent->number, &recent->shift))
        return check(reader, first + EDGE_SPACE, "is no kind of address space", error);
    u8 id[MAX_BUILD_ID];
    size_t size = sizeof id;
    if (!check(reader, first + EDGE_BUILD_ID,
               parse_bytes_cell(cell_of(reader, first + EDGE_BUILD_ID), id, &size), error))
        return false;
    module.build_id = build_id_from((struct span){id, size});
    if (recent->number < FIRST_NAMED_MODULE)
        return true;
    if (!catalog_add_module(catalog, &module, &recent->number, error))
        return false;
    /* The catalog may have this kernel at another boot's address. The first revision missed that.
     */
    if (recent->shift || !is_first_revision(catalog))
        recent->shift +=
            edge_origin(catalog_module(catalog, recent->number)) - edge_origin(&module);
    return true;
}

static bool read_place(struct edge_reader *reader, size_t first, struct place *place,
                       struct error *error)
{
    struct recent_name *recent = &reader->recent_modules[(first - EDGE_FROM) / EDGE_PLACE_COLUMNS];
    if (!is_recent(reader, recent, first, EDGE_OFFSET) &&
        !(recent->is_set = read_module(reader, first, recent, error)))
        return false;
    u64 offset = 0;
    const char *complaint = parse_offset_cell(cell_of(reader, first + EDGE_OFFSET), &offset);
    *place = (struct place){recent->number, offset + recent->shift};
    return check(reader, first + EDGE_OFFSET, complaint, error);
}

static bool read_kind(const struct edge_reader *reader, struct edge *edge, struct error *error)
{
    struct span word = span_trim(cell_of(reader, EDGE_KIND));
    enum edge_kind kind = 0;
    while (kind < EDGE_KINDS && !equals_ignoring_case(word, edge_kind_name(kind)))
        kind++;
    if (kind == EDGE_KINDS)
        return check(reader, EDGE_KIND, "is no kind of branch or range", error);
    word = span_trim(cell_of(reader, EDGE_TYPE));
    enum branch_type type = BRANCH_UNKNOWN;
    while (word.size &&
           !(branch_type_name(type) && equals_ignoring_case(word, branch_type_name(type))))
        if (++type == BRANCH_TYPE_COUNT)
            return check(reader, EDGE_TYPE, "is no type of branch", error);
    *edge = edge_of_kind(kind, type);
    return true;
}

static bool read_counts(const struct edge_reader *reader, struct edge_row *row, struct error *error)
{
    struct edge *edge = &row->edge;
    u64 *const counts[] = {&edge->count, &row->predictions, &edge->mispredicts, &edge->cycles,
                           &edge->timed};
    for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
        if (!read_count(reader, EDGE_COUNT + i, counts[i], error))
            return false;
    const char *over_count = "is more than count; were all the counts summed?";
    return check(reader, EDGE_PREDICTIONS, row->predictions > edge->count ? over_count : NULL,
                 error) &&
           check(reader, EDGE_TIMED, edge->timed > edge->count ? over_count : NULL, error) &&
           check(reader, EDGE_MISPREDICTS,
                 edge->mispredicts > row->predictions
                     ? "is more than prediction_count; were all the counts summed?"
                     : NULL,
                 error);
}

static bool read_row(struct edge_reader *reader, struct span line, struct edge_row *row,
                     struct error *error)
{
    if (!split_cells(&reader->cells, line, reader->separator))
        return fail(error, "a quoted cell does not end at a separator");
    struct edge *edge = &row->edge;
    return check_shape(reader, error) && read_kind(reader, edge, error) &&
           read_counts(reader, row, error) && read_place(reader, EDGE_FROM, &edge->from, error) &&
           read_place(reader, EDGE_TO, &edge->to, error) &&
           (!edge->is_range || read_place(reader, EDGE_ENTRY, &edge->entered_from, error)) &&
           read_event(reader, &row->event, error);
}

static bool is_empty_row(struct span line)
{
    struct span rest = span_trim(line);
    return !span_next_word(&rest, ",;|\"\t ").size;
}

enum line_kind read_edge_line(struct edge_reader *reader, struct span line, struct edge_row *row,
                              struct error *error)
{
    if (reader->separator && read_row(reader, line, row, error))
        return LINE_OF_EDGE;
    u8 separator = split_heading(&reader->cells, line);
    if (separator)
        return take_heading(reader, separator, error) ? LINE_WITHOUT_DATA : LINE_AT_FAULT;
    return !reader->separator || is_empty_row(line) ? LINE_WITHOUT_DATA : LINE_AT_FAULT;
}

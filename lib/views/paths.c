/* The most frequent runs of consecutive taken branches. */
#include "aggregate/paths.h"
#include "columns/places.h"
#include "table/leaders.h"
#include "views/view.h"

enum {
    SHARE_COLUMN,
    COUNT_COLUMN,
    MISPREDICTS_COLUMN,
    PATH_COLUMN,
    FROM_COLUMNS,
    TO_COLUMNS = FROM_COLUMNS + PLACE_COLUMNS,
};

static const struct column_spec columns[FROM_COLUMNS] = {
    {"share", "Share", COLUMN_PERCENT},
    {"count", "Count", COLUMN_COUNT},
    {"mispredicts", "Mispred", COLUMN_COUNT},
    {"path", "Path", COLUMN_TEXT, COLUMN_KEY | COLUMN_WRAPS},
};

static const struct option_spec options[] = {
    {"path-length", "N", "branches in a path, from 2 to 16 (default 4)"},
    {0},
};

static bool read_length(const struct settings *settings, u64 *length, struct error *error)
{
    *length = DEFAULT_PATH_LENGTH;
    return settings_number(settings, "path-length", 2, MAX_PATH_LENGTH, length, error);
}

static bool check(const struct settings *settings, struct error *error)
{
    return read_length(settings, &(u64){0}, error);
}

static void request(struct view_run *run)
{
    u64 length;
    read_length(run->settings, &length, &(struct error){0});
    view_consume(run, &paths_consumer, paths_new((unsigned)length, run->jobs));
}

static void release(void *paths)
{
    paths_free(paths);
}

/*
 * A name is given once; "+0x1c" is in the same function or file as the place before it. The text is
 * a key of saved reports, so its names are never lengthened.
 */
static void put_step(struct buffer *out, struct symbols *symbols, struct place place,
                     struct function *scope)
{
    struct function own = function_at(symbols, place);
    if (!function_raw_name(symbols, own))
        own = (struct function){place.module, FUNCTION_UNNAMED};
    if (same_function(own, *scope) &&
        (own.kind == FUNCTION_SYMBOL || place.module >= FIRST_NAMED_MODULE)) {
        put_char(out, '+');
        put_address(out, place.offset - own.offset);
    } else {
        put_place_label(out, &(struct labeller){symbols}, place);
    }
    *scope = own;
}

struct candidate {
    struct path path;
    u32 numbers[MAX_PATH_LENGTH];
};

struct filler {
    const struct paths *paths;
    struct symbols *symbols;
    struct leaders *leaders;
    VEC(struct candidate) candidates;
};

static bool admit(const struct filler *filler, const struct path *path)
{
    return leaders_admit(filler->leaders, path->event, path->counts.count, path->counts.count);
}

static void add_row(const struct filler *filler, const struct path *path)
{
    AUTO_BUFFER text = {0};
    struct function scope = {.kind = FUNCTION_TRUNCATED};
    for (unsigned step = path->length; step--;) {
        struct pair_key branch = paths_branch(filler->paths, path->numbers[step]);
        put_step(&text, filler->symbols, pair_first(branch), &scope);
        put_text(&text, " -> ");
        put_step(&text, filler->symbols, pair_second(branch), &scope);
        put_text(&text, step ? ", " : "");
    }
    struct table *table = filler->leaders->table;
    size_t row = table_add_row(table, path->event);
    table_set(table, row, COUNT_COLUMN, path->counts.count);
    if (path->is_judged)
        table_set(table, row, MISPREDICTS_COLUMN, path->counts.mispredicts);
    table_set_text(table, row, PATH_COLUMN, buffer_text(&text));
    set_instruction(table, row, FROM_COLUMNS, filler->symbols,
                    pair_first(paths_branch(filler->paths, path->numbers[path->length - 1])));
    set_instruction(table, row, TO_COLUMNS, filler->symbols,
                    pair_second(paths_branch(filler->paths, path->numbers[0])));
}

/* Naming a path loads its files' symbols, so that waits until it is known to be among the first. */
static void consider(void *context, const struct path *path)
{
    struct filler *filler = context;
    if (!admit(filler, path))
        return;
    if (!filler->leaders->shown) {
        add_row(filler, path);
        return;
    }
    vec_push(&filler->candidates, (struct candidate){*path});
    memcpy(vec_last(&filler->candidates)->numbers, path->numbers,
           path->length * sizeof *path->numbers);
}

static bool finish(struct view_run *run, struct table *table)
{
    table_add_columns(table, columns, FROM_COLUMNS);
    add_place_columns(table, "from", NULL, 0);
    add_place_columns(table, "to", NULL, 0);
    table->weight = table->observations = COUNT_COLUMN;
    table->share = SHARE_COLUMN;

    AUTO_LEADERS leaders = leaders_start(table, run->shown);
    struct filler filler = {run->consumer.context, run->symbols, &leaders};
    paths_visit(consumer_result(&run->consumer), &run->shared->totals.repeats, consider, &filler);
    leaders_settle(&leaders);
    vec_each (candidate, &filler.candidates) {
        candidate->path.numbers = candidate->numbers;
        if (admit(&filler, &candidate->path))
            add_row(&filler, &candidate->path);
    }
    vec_free(&filler.candidates);
    return table->rows.count;
}

const struct view paths_view = {
    .name = "paths",
    .title = "Hottest sequences of branches",
    .options = options,
    .kinds = KINDS(KIND_SAMPLE) | KINDS(KIND_FLOW),
    .needs = HAS_BRANCHES,
    .suits = HAS_HISTORY,
    .lack = "unfiltered branch history as long as a path",
    .remedy = BRANCH_REMEDY,
    .filters_rows = true,
    .check = check,
    .request = request,
    .finish = finish,
    .release = release,
};

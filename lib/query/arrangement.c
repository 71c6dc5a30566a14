#include "query/arrangement.h"

#include <strings.h>

#include "base/text.h"
#include "columns/places.h"
#include "query/time_window.h"

struct key_words {
    VEC(struct span) list;
};

static void split_words(struct key_words *words, const char *text)
{
    struct span rest = span_of(text ? text : "");
    for (struct span word; (word = span_next_word(&rest, ", ")).size;)
        vec_push(&words->list, word);
}

static void free_words(struct key_words *words)
{
    vec_free(&words->list);
}

static void words_of_option(struct key_words *words, const struct settings *settings,
                            const char *name)
{
    size_t position = 0;
    for (const char *value; (value = settings_next(settings, name, &position));)
        split_words(words, value);
}

static bool add_key(struct grouping *grouping, const struct view *view, struct span word)
{
    enum group_key key;
    if (!group_key_from(word, &key) || !(view->group_keys & GROUP_KEYS(key)))
        return false;
    grouping->keys |= GROUP_KEYS(key);
    return true;
}

/* Some tracepoints have a field called time, so there it takes --interval to mean the key. */
static bool add_typed_key(struct grouping *grouping, const struct view *view,
                          const struct settings *settings, struct span word)
{
    bool is_field =
        view->groups_by_field && span_equals(word, "time") && !settings_get(settings, "interval");
    return !is_field && add_key(grouping, view, word);
}

static struct grouping with_defaults(struct grouping grouping, const struct view *view)
{
    CLEANUP(free_words) struct key_words defaults = {0};
    if (!grouping.keys && !grouping.fields.count)
        split_words(&defaults, view->default_group);
    vec_each (word, &defaults.list)
        add_key(&grouping, view, *word);
    grouping.keys |= view->fixed_group_keys;
    return grouping;
}

struct table *empty_table(const struct view *view, struct view_run run, struct grouping grouping)
{
    struct aggregates nothing;
    struct unwinder *unwinder = unwinder_new(run.symbols, 1);
    aggregates_init(&nothing, run.symbols, unwinder, run.jobs = 1);
    run.shared = &nothing;
    run.grouping = with_defaults(grouping, view);
    struct table *table = table_new(view->name, view->title);
    view->request(&run);
    aggregates_seal(&nothing);
    view->finish(&run, table);
    view_run_free(view, &run);
    aggregates_free(&nothing);
    unwinder_free(unwinder);
    return table;
}

/* By its name, by perf's, or by the title that the user sees above it. */
static size_t column_called(const struct table *table, struct span word)
{
    AUTO_FREE char *name = xspandup(word);
    size_t column = table_find_column(table, !strcmp(name, "overhead")   ? "share"
                                             : !strcmp(name, "children") ? "inclusive_share"
                                                                         : name);
    for (size_t i = 0; column == NO_COLUMN && i < table->columns.count; i++)
        if (table->columns.items[i].spec.title &&
            !strcasecmp(table->columns.items[i].spec.title, name))
            column = i;
    return column;
}

static bool refuse(const struct view *view, const struct table *columns, struct span word,
                   struct error *error)
{
    VEC(const char *) choices = {0};
    for (enum group_key key = 0; key < GROUP_KEY_COUNT; key++)
        if (view->group_keys & GROUP_KEYS(key))
            vec_push(&choices, group_key_name(key));
    for (size_t i = 0; columns && i < columns->columns.count; i++) {
        const struct column_spec *spec = &columns->columns.items[i].spec;
        if (!(spec->flags & COLUMN_NO_DATA) &&
            !add_key(&(struct grouping){0}, view, span_of(spec->name)))
            vec_push(&choices, spec->name);
    }
    if (choices.count)
        explain_unknown_word(error, columns ? "--sort word" : "--by key", word, choices.items,
                             choices.count);
    else
        error_set(error, true, "the %s view cannot be broken down, so it takes no --by",
                  view->name);
    vec_free(&choices);
    return false;
}

static bool is_filled_from_symbols(const struct table *table, size_t column)
{
    for (size_t part = 0; part < PLACE_COLUMNS && part <= column; part++)
        if (table->columns.items[column - part].spec.flags & COLUMN_PLACE)
            return part != PLACE_DSO && part != PLACE_OFFSET;
    return false;
}

static bool add_order(struct arrangement *arrangement, const struct view *view,
                      const struct table *table, struct span word, struct error *error)
{
    size_t column = column_called(table, word);
    if (column != NO_COLUMN && view->orders_itself) {
        return fail_usage(error,
                          "the %s view is always ordered by weight; --sort can only name keys to "
                          "break it down by",
                          view->name);
    } else if (column != NO_COLUMN) {
        vec_push(&arrangement->order, xstrdup(table->columns.items[column].spec.name));
        arrangement->needs_names |= is_filled_from_symbols(table, column);
    } else if (view->groups_by_field) {
        vec_push(&arrangement->grouping.fields, xspandup(word));
    } else {
        return refuse(view, table, word, error);
    }
    return true;
}

bool arrange_order(struct arrangement *arrangement, const struct view *view,
                   const struct table *columns, struct error *error)
{
    bool valid = true;
    vec_each (word, &arrangement->order_words)
        valid = valid && add_order(arrangement, view, columns, *word, error);
    arrangement->order_words.count = 0;
    return valid;
}

bool arrange_view(struct arrangement *arrangement, const struct view *view,
                  const struct view_run *run, struct error *error)
{
    CLEANUP(free_words) struct key_words keys = {0}, sorts = {0};
    struct grouping *grouping = &arrangement->grouping;
    grouping->by_inlined = wants_inlined(run->settings, false);
    /* --by and --sort are for the tables of a page, not for its pictures. */
    if (run->is_implied && view->orders_itself)
        return true;
    words_of_option(&keys, run->settings, "by");
    words_of_option(&sorts, run->settings, "sort");
    vec_each (word, &keys.list) {
        if (add_typed_key(grouping, view, run->settings, *word))
            continue;
        if (!view->groups_by_field)
            return refuse(view, NULL, *word, error);
        vec_push(&grouping->fields, xspandup(*word));
    }
    vec_each (word, &sorts.list)
        if (!add_typed_key(grouping, view, run->settings, *word))
            vec_push(&arrangement->order_words, *word);
    bool valid = true;
    if (arrangement->order_words.count && !view->has_event_columns) {
        struct table *table = empty_table(view, *run, *grouping);
        valid = arrange_order(arrangement, view, table, error);
        table_free(table);
    }
    *grouping = with_defaults(*grouping, view);
    if (valid && !(grouping->keys & GROUP_KEYS(GROUP_TIME)))
        return !settings_get(run->settings, "interval") ||
               fail_usage(error, "--interval goes with --by time");
    return valid && read_interval(run->settings, &arrangement->interval, error);
}

void arrangement_free(struct arrangement *arrangement)
{
    vec_each (field, &arrangement->grouping.fields)
        free(*field);
    vec_each (name, &arrangement->order)
        free(*name);
    vec_free(&arrangement->grouping.fields);
    vec_free(&arrangement->order);
    vec_free(&arrangement->order_words);
}

void arrange_rows(const struct arrangement *arrangement, struct table *table, size_t top)
{
    AUTO_FREE size_t *columns = xcalloc(arrangement->order.count + 1, sizeof *columns);
    size_t count = 0;
    if (arrangement->interval && !arrangement->order.count)
        columns[count++] = table_find_column(table, group_key_name(GROUP_TIME));
    vec_each (name, &arrangement->order) {
        columns[count] = table_find_column(table, *name);
        count += columns[count] != NO_COLUMN;
    }
    table_sort(table, columns, count, top);
}

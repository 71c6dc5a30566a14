#include "cmd/baseline.h"

#include "cmd/messages.h"
#include "query/time_window.h"
#include "symbols/demangle.h"

enum option_role {
    SHAPES_ROWS, /* must be the same on both sides */
    NAMES_KEYS,  /* the comparison checks the keys themselves */
    MAY_DIFFER,  /* the other recording may hold just what it chose, or lack symbols anyway */
};

static bool is_one_of(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names;
}

static enum option_role role_of(const char *name)
{
    if (is_one_of(name, (const char *[]){"by", "sort", NULL}))
        return NAMES_KEYS;
    if (is_one_of(name, (const char *[]){"event", "comm", "cpu", "pid", "tid", "domain", "time",
                                         "no-symbols", NULL}))
        return MAY_DIFFER;
    return SHAPES_ROWS;
}

static bool suits_another_run(const struct setting *option)
{
    if (!strcmp(option->name, "time"))
        return time_window_is_relative(option->value);
    return !is_one_of(option->name, (const char *[]){"pid", "tid", "domain", NULL});
}

static bool is_about_inlining(const char *name)
{
    return is_one_of(name, (const char *[]){"inline", "no-inline", NULL});
}

static bool has_option(const struct option_spec *options, const char *name)
{
    while (options && options->name && strcmp(options->name, name) != 0)
        options++;
    return options && options->name;
}

/* A report is untrusted, so none of these may name a file or a server. */
static bool decides_rows(const char *name)
{
    for (const struct view *const *view = all_views; *view; view++)
        if (has_option((*view)->options, name))
            return true;
    return has_option(filter_options, name) || has_option(query_options, name) ||
           is_about_inlining(name) ||
           is_one_of(name, (const char *[]){"no-demangle", "no-symbols", NULL});
}

void record_options(struct table *table, const struct settings *settings)
{
    vec_each (setting, &settings->given)
        if (decides_rows(setting->name))
            table_add_option(table, setting->name, setting->value);
}

/* As the user would write it, or "no --NAME". */
static void put_option(struct buffer *out, const struct settings *settings, const char *name)
{
    size_t position = 0, count = 0;
    for (const char *value; (value = settings_next(settings, name, &position));) {
        if (!count++)
            put_format(out, "--%s%s%s", name, *value ? " " : "", value);
        else if (*value)
            put_format(out, ",%s", value);
    }
    if (!count)
        put_format(out, "no --%s", name);
}

static void put_inlining(struct buffer *out, const struct settings *settings, bool is_tree)
{
    put_text(out, wants_inlined(settings, is_tree) ? "inlined functions (--inline)"
                                                   : "no inlined functions (--no-inline)");
}

/* Leaves both sides' wording in `texts`. */
static bool differ_in(const char *name, const struct settings *const sides[2], bool is_tree,
                      struct buffer texts[2])
{
    for (size_t side = 0; side < 2; side++) {
        texts[side].size = 0;
        if (is_about_inlining(name))
            put_inlining(&texts[side], sides[side], is_tree);
        else
            put_option(&texts[side], sides[side], name);
    }
    return strcmp(buffer_text(&texts[0]), buffer_text(&texts[1])) != 0;
}

static bool check_shapes(const struct saved_report *report, const struct settings *other,
                         const char *whose, struct error *error)
{
    const struct settings *sides[] = {&report->heading->options, other};
    struct buffer texts[2] = {0};
    bool is_tree = table_is_tree(report->tables.items[0]), same = true;
    struct settings checked = {0}; /* a report can repeat an option any number of times */
    for (size_t side = 0; side < 2; side++)
        vec_each (option, &sides[side]->given)
            if (same && decides_rows(option->name) && role_of(option->name) == SHAPES_ROWS &&
                !settings_get(&checked, option->name)) {
                vec_push(&checked.given, *option);
                same = !differ_in(option->name, sides, is_tree, texts);
            }
    same =
        same ||
        fail_usage(error,
                   "the report was saved with %s, and %s %s, so their rows would not mean the same",
                   buffer_text(&texts[0]), whose, buffer_text(&texts[1]));
    vec_free(&checked.given);
    buffer_free(&texts[0]);
    buffer_free(&texts[1]);
    return same;
}

static bool knows_options(const struct saved_report *report)
{
    return report->revision > REVISION_FIRST;
}

bool check_same_options(const struct saved_report *old, const struct saved_report *new,
                        struct error *error)
{
    return !knows_options(old) || !knows_options(new) ||
           check_shapes(old, &new->heading->options, "the new one with", error);
}

/* The first revision names no options, but a C++ name that could have been demangled shows one. */
static bool has_mangled_names(const struct table *table)
{
    for (size_t column = 0; column < table->columns.count; column++) {
        const struct column_spec *spec = &table->columns.items[column].spec;
        if (spec->type != COLUMN_TEXT || !strstr(spec->name, "symbol"))
            continue;
        for (size_t row = 0; row < table->rows.count; row++) {
            const char *name = table_get_text(table, row, column);
            AUTO_FREE char *plain = name && !strncmp(name, "_Z", 2) ? demangle(name, false) : NULL;
            if (plain)
                return true;
        }
    }
    return false;
}

static void infer_options(const struct saved_report *report)
{
    vec_each (table, &report->tables)
        if (!report->heading->options.given.count && has_mangled_names(*table))
            table_add_option(report->heading, "no-demangle", "");
}

static bool is_given(const struct settings *given, const char *name)
{
    if (is_about_inlining(name))
        return settings_get(given, "inline") || settings_get(given, "no-inline");
    if (role_of(name) == NAMES_KEYS)
        return settings_get(given, "by") || settings_get(given, "sort");
    return settings_get(given, name);
}

static bool find_lacking(const struct settings *saved, const struct settings *given,
                         struct settings *lacking, struct error *error)
{
    vec_each (option, &saved->given) {
        if (!decides_rows(option->name))
            return fail(error, "the report was saved with --%s, which this release cannot apply",
                        option->name);
        if (is_given(given, option->name))
            continue;
        if (!suits_another_run(option))
            return fail_usage(error,
                              "the report was saved with --%s %s; give the --%s that chooses the "
                              "same part of the recording",
                              option->name, option->value, option->name);
        vec_push(&lacking->given, *option);
    }
    return true;
}

static void announce(const struct settings *adopted, const char *path)
{
    AUTO_BUFFER text = {0};
    vec_each (option, &adopted->given)
        put_format(&text, " --%s%s%s", option->name, *option->value ? " " : "", option->value);
    print_message("reading the recording as %s was saved, with%s", display_path(path),
                  buffer_text(&text));
}

static bool has_extra_filter(const struct settings *saved, const struct settings *given)
{
    vec_each (option, &given->given)
        if (has_option(filter_options, option->name) && !settings_get(saved, option->name))
            return true;
    return false;
}

bool adopt_options(struct session *session, const struct saved_report *report, const char *path)
{
    if (!knows_options(report))
        infer_options(report);
    const struct settings *saved = &report->heading->options;
    bool filters_more = has_extra_filter(saved, session->settings);
    struct settings lacking = {0};
    bool is_done = find_lacking(saved, session->settings, &lacking, &session->error);
    if (is_done && lacking.given.count) {
        announce(&lacking, path);
        is_done = session_add_settings(session, &lacking, &session->error);
    }
    vec_free(&lacking.given);
    if (!is_done || (knows_options(report) &&
                     !check_shapes(report, session->settings, "diff was given", &session->error)))
        return session_fail(session, path);
    if (filters_more)
        print_message("%s is compared as it was saved: filters act only on the recording",
                      display_path(path));
    return true;
}

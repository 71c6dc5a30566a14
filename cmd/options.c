#include "cmd/options.h"

#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>

#include "cmd/perf_flags.h"
#include "decoders/registry.h"
#include "query/query.h"
#include "render/shorten.h"

enum {
    HELP_COLUMN = 28,
    HELP_WIDTH = 100
};

static const struct option_spec common_options[] = {
    {"input", "FILE", "an input, like a FILE argument; - is standard input (default perf.data)",
     'i'},
    {"output", "FILE", "write to FILE, which is replaced only once the output is whole", 'o'},
    {"jobs", "N", "the most threads to use (default: one for each CPU, within a container's quota)",
     'j'},
    {"buffer", "SIZE", "how much of a pipe or of compressed data to hold in memory (default 32M)"},
    {"spool", NULL, "read a pipe to its end before counting or printing anything"},
    {"strict", NULL, "exit with status 3 if an input is cut, unfinished or damaged"},
    {"help", NULL, "show this help", 'h'},
    {0},
};

struct known_option {
    const char *group;
    struct option_spec spec;
};

struct known_options {
    VEC(struct known_option) list;
};

static void free_known(struct known_options *known)
{
    vec_free(&known->list);
}

static const struct option_spec *find_long(const struct known_options *known, struct span name)
{
    vec_each (option, &known->list)
        if (span_equals(name, option->spec.name))
            return &option->spec;
    return NULL;
}

static const struct option_spec *find_short(const struct known_options *known, char letter)
{
    vec_each (option, &known->list)
        if (option->spec.letter == letter)
            return &option->spec;
    return NULL;
}

static void add_options(struct known_options *known, const char *group,
                        const struct option_spec *options)
{
    for (; options && options->name; options++) {
        struct known_option option = {group, *options};
        if (find_short(known, option.spec.letter))
            option.spec.letter = 0;
        if (!find_long(known, span_of(options->name)))
            vec_push(&known->list, option);
    }
}

static struct known_options options_of(const struct command *command)
{
    struct known_options known = {0};
    add_options(&known, "Options", command->options);
    if (command->takes & TAKES_VIEWS) {
        add_options(&known, "Options", query_options);
        for (const struct view *const *view = all_views; *view; view++)
            add_options(&known, "Options", (*view)->options);
    }
    add_options(&known, "Options", common_options);
    add_options(&known, "Filters", command->takes & TAKES_FILTERS ? filter_options : NULL);
    add_options(&known, "Symbols", command->takes & TAKES_SYMBOLS ? symbol_options : NULL);
    for (const struct decoder *const *decoder = all_decoders; *decoder; decoder++) {
        const struct option_spec flag[] = {{(*decoder)->name, NULL, (*decoder)->summary}, {0}};
        add_options(&known, "Input formats (detected, unless named)", flag);
        add_options(&known, "Input formats (detected, unless named)", (*decoder)->options);
    }
    return known;
}

struct parser {
    const char *command;
    struct known_options known;
    char **next, **end;
    struct arguments *arguments;
    struct error *error;
};

static bool refuse_option(struct parser *parser, struct span word)
{
    for (const struct option_spec *filter = filter_options; filter->name; filter++)
        if (word.size > 2 && span_equals((struct span){word.data + 2, word.size - 2}, filter->name))
            return fail_usage(parser->error, "this command takes no filters such as --%s",
                              filter->name);
    VEC(const char *) names = {0};
    vec_each (option, &parser->known.list)
        if (option->spec.help)
            vec_push(&names, xasprintf("--%s", option->spec.name));
    explain_unknown_word(parser->error, "option", word, names.items, names.count);
    vec_each (name, &names)
        free((char *)(uintptr_t)*name);
    vec_free(&names);
    return false;
}

static bool refuse_perf_option(struct parser *parser, const char *name, char letter)
{
    const struct perf_flag *flag = find_perf_flag(parser->command, span_of(name), 0);
    const char *advice = flag ? flag->advice : NULL;
    return fail_usage(parser->error, "perf's option %s--%s is not supported%s%s",
                      letter ? (char[]){'-', letter, '/', 0} : "", name, advice ? "; " : "",
                      advice ? advice : "");
}

/* `attached` is the value that stood in the same word, or NULL. */
static bool take_option(struct parser *parser, const struct option_spec *option,
                        const char *attached)
{
    const char *value = attached;
    if (!option->help)
        return refuse_perf_option(parser, option->name, option->letter);
    if (!option->argument && attached)
        return fail_usage(parser->error, "--%s takes no value", option->name);
    if (option->argument && !attached) {
        if (parser->next == parser->end)
            return fail_usage(parser->error, "--%s needs a value: %s", option->name,
                              option->argument);
        value = *parser->next++;
    }
    if (value && !strcmp(option->name, "input"))
        vec_push(&parser->arguments->files, value);
    else
        vec_push(&parser->arguments->settings.given,
                 (struct setting){option->name, value ? value : ""});
    return true;
}

static bool takes_value(const struct perf_flag *flag)
{
    return flag->option && !flag->value;
}

static bool take_perf_flag(struct parser *parser, const struct perf_flag *flag,
                           const char *attached)
{
    if (flag->advice)
        return refuse_perf_option(parser, flag->name, flag->letter);
    if (attached && !takes_value(flag))
        return fail_usage(parser->error, "--%s takes no value", flag->name);
    if (!flag->option)
        return true;
    const struct option_spec *option = find_long(&parser->known, span_of(flag->option));
    return option ? take_option(parser, option, flag->value ? flag->value : attached)
                  : refuse_perf_option(parser, flag->name, flag->letter);
}

static bool parse_long(struct parser *parser, const char *word)
{
    size_t size = strcspn(word, "=");
    struct span name = {(const u8 *)word + 2, size - 2};
    const char *attached = word[size] ? word + size + 1 : NULL;
    const struct option_spec *option = find_long(&parser->known, name);
    if (option)
        return take_option(parser, option, attached);
    const struct perf_flag *flag = find_perf_flag(parser->command, name, 0);
    return flag ? take_perf_flag(parser, flag, attached)
                : refuse_option(parser, (struct span){(const u8 *)word, size});
}

/* Our -n takes a number. perf's takes none, and asks for the samples, which are always shown. */
static bool is_perf_n(const struct parser *parser, const char *letters)
{
    return !strcmp(letters, "n") &&
           (parser->next == parser->end ||
            ((*parser->next)[0] == '-' && !isdigit((u8)(*parser->next)[1]))) &&
           find_perf_flag(parser->command, span_of("show-nr-samples"), 0);
}

/* -dso is far more likely a long option that lacks a dash than -d with the value "so". */
static bool lacks_a_dash(const struct parser *parser, const char *word)
{
    struct span name = {(const u8 *)word + 1, strcspn(word + 1, "=")};
    return !find_short(&parser->known, word[1]) &&
           (find_long(&parser->known, name) || find_perf_flag(parser->command, name, 0));
}

static bool parse_short(struct parser *parser, const char *word)
{
    if (lacks_a_dash(parser, word))
        return refuse_option(parser, span_of(word));
    for (const char *letter = word + 1; *letter && !is_perf_n(parser, letter); letter++) {
        const struct option_spec *option = find_short(&parser->known, *letter);
        const struct perf_flag *flag = find_perf_flag(parser->command, span_of(""), *letter);
        if (!option && !flag)
            return word[2] ? refuse_option(parser, span_of(word))
                           : fail_usage(parser->error, "unknown option '%s'", word);
        bool is_last = option ? option->argument != NULL : takes_value(flag);
        const char *attached = is_last && letter[1] ? letter + 1 : NULL;
        bool is_taken =
            option ? take_option(parser, option, attached) : take_perf_flag(parser, flag, attached);
        if (is_last || !is_taken)
            return is_taken;
    }
    return true;
}

static void add_default_file(struct arguments *arguments)
{
    struct stat status;
    bool is_missing = lstat(DEFAULT_FILE, &status) && errno == ENOENT,
         is_piped = input_is_pipe("-");
    arguments->lacks_default_file = is_missing && is_piped;
    arguments->passes_over_pipe = !is_missing && is_piped;
    vec_push(&arguments->files, arguments->lacks_default_file ? "-" : DEFAULT_FILE);
}

bool parse_arguments(const struct command *command, int count, char **words,
                     struct arguments *arguments, struct error *error)
{
    struct parser parser = {command->name, options_of(command), words,
                            words + count, arguments,           error};
    bool valid = true, only_files = false;
    while (valid && parser.next < parser.end) {
        const char *word = *parser.next++;
        bool is_bare = only_files || word[0] != '-' || !word[1];
        if (is_bare && command->operand_option)
            vec_push(&arguments->settings.given, (struct setting){command->operand_option, word});
        else if (is_bare)
            vec_push(&arguments->files, word);
        else if (!strcmp(word, "--"))
            only_files = true;
        else
            valid = word[1] == '-' ? parse_long(&parser, word) : parse_short(&parser, word);
    }
    free_known(&parser.known);
    if (valid && command->max_files && arguments->files.count > command->max_files)
        return fail_usage(error, "too many files; usage: bsdecode %s %s", command->name,
                          command->usage);
    if (!arguments->files.count)
        add_default_file(arguments);
    return valid;
}

void arguments_free(struct arguments *arguments)
{
    vec_free(&arguments->settings.given);
    vec_free(&arguments->files);
}

void put_help_entry(struct buffer *out, const char *term, const char *description)
{
    size_t start = out->size;
    put_format(out, "  %s  ", term);
    align_left(out, start, HELP_COLUMN);
    put_wrapped(out, span_of(description), out->size - start, HELP_COLUMN, HELP_WIDTH);
}

void put_help(struct buffer *out, const struct command *command)
{
    CLEANUP(free_known) struct known_options known = options_of(command);
    put_format(out, "Usage: bsdecode %s %s\n\n%s.\n", command->name, command->usage,
               command->summary);
    const char *group = "";
    vec_each (option, &known.list) {
        const struct option_spec *spec = &option->spec;
        if (!spec->help)
            continue;
        if (strcmp(group, option->group) != 0)
            put_format(out, "\n%s:\n", group = option->group);
        AUTO_BUFFER term = {0};
        if (spec->letter)
            put_format(&term, "-%c, ", spec->letter);
        put_format(&term, "--%s%s%s", spec->name, spec->argument ? " " : "",
                   spec->argument ? spec->argument : "");
        put_help_entry(out, buffer_text(&term), spec->help);
    }
    if (command->takes & TAKES_VIEWS) {
        put_text(out, "\nViews:\n");
        for (const struct view *const *view = all_views; *view; view++)
            put_help_entry(out, (*view)->name, (*view)->title);
    }
    if (command->explain)
        command->explain(out);
}

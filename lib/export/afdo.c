/*
 * GCC's AutoFDO profile, as its auto-profile.cc reads it: 32-bit words, with a count in two of
 * them, the lower first. The reader skips each section's length, but other tools may not.
 */
#include "base/text.h"
#include "export/line_counts.h"

#define BUILD_FLAGS "-g"

#define MAGIC 0x67636461U /* "gcda" */
#define TAG_SUMMARY 0xa8000000U
#define TAG_NAMES 0xaa000000U
#define TAG_FUNCTIONS 0xac000000U
#define TAG_MODULES 0xae000000U
#define TAG_WORKING_SET 0xaf000000U
#define NO_FILE UINT32_MAX

enum {
    OLDEST_GCC = 11,
    DEFAULT_GCC = 12, /* the first to count a name's size in bytes, and not in words */
    FIRST_WITH_DISCRIMINATORS = 13,
    FIRST_WITH_SUMMARY = 16, /* and with source files and times, which may be left unknown */
    NEWEST_GCC = 16,

    INDIRECT_CALL_HISTOGRAM = 7,
    WORKING_SETS = 128,
};

struct writer {
    const struct line_profile *profile;
    struct output *output;
    u64 gcc;
    MAP(const char *, u32) numbers;
    VEC(const char *) names;
};

/*
 * GCC gives a function that is local to its unit no linkage name in the debug information. It
 * looks one up by its symbol and then by its plain name, each as far as the first dot.
 */
static struct span name_of(const struct declaration *function, const struct symbol *symbol)
{
    const char *name = function->linkage_name;
    if (!name && symbol && symbol->raw_name && span_starts_with(span_of(symbol->raw_name), "_Z"))
        name = symbol->raw_name;
    name = name ? name : function->function->own_name;
    return (struct span){(const u8 *)name, strcspn(name, ".")};
}

/* Since GCC 16, only the suffixes of the passes that follow the reading of a profile are dropped.
 */
static struct span suffixed_name(const struct declaration *function, const struct symbol *symbol)
{
    static const char *const late[] = {".isra",     ".constprop", ".part",
                                       ".lto_priv", ".cold",      ".localalias"};
    if (!symbol || !symbol->raw_name || !strchr(symbol->raw_name, '.'))
        return name_of(function, symbol);
    struct span name = span_of(symbol->raw_name);
    for (size_t i = 0; i < ARRAY_SIZE(late); i++) {
        const char *suffix = strstr(symbol->raw_name, late[i]);
        if (suffix)
            name.size = MIN(name.size, (size_t)(suffix - symbol->raw_name));
    }
    return name;
}

/* A lambda has no line of its own in the debug information, but its class has the same. */
static struct line_key key_of(const struct declaration *function, u32 line, u32 discriminator)
{
    return (struct line_key){position_of(line, function->nearest_line, (u16)discriminator),
                             line != 0};
}

/* Up to GCC 12, the reader ignores discriminators and keeps only the last count of each line. */
static struct line_key plain_key(const struct declaration *function, u32 line,
                                 UNUSED u32 discriminator)
{
    return key_of(function, line, 0);
}

/* Since GCC 16 it also says how many turns of a loop the code does at once, and in which copy. */
static struct line_key layered_key(const struct declaration *function, u32 line, u32 discriminator)
{
    struct line_key key = key_of(function, line, (u32)bits_of(discriminator, 0, 8));
    key.factor *= MAX((u32)bits_of(discriminator, 8, 7), 1);
    key.copy = (u16)bits_of(discriminator, 15, 11);
    return key;
}

static void put_word(struct writer *writer, u32 word)
{
    const u8 bytes[] = {(u8)word, (u8)(word >> 8), (u8)(word >> 16), (u8)(word >> 24)};
    put_bytes(&writer->output->buffer, bytes, sizeof bytes);
}

/* GCC's counts are signed. */
static void put_count(struct writer *writer, u64 count)
{
    count = MIN(count, INT64_MAX);
    put_word(writer, (u32)count);
    put_word(writer, (u32)(count >> 32));
}

static void put_position(struct writer *writer, u64 position)
{
    put_word(writer, position_offset(position) << 16 | position_discriminator(position));
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The root's empty name comes first, as it must: GCC takes number 0 for none. */
static void number_names(struct writer *writer)
{
    vec_each (instance, &writer->profile->instances)
        map_put(&writer->numbers, instance->name);
    vec_each (target, &writer->profile->targets)
        map_put(&writer->numbers, target->name);
    map_each (name, &writer->numbers)
        vec_push(&writer->names, name->key);
    vec_sort(&writer->names, compare_names);
    for (u32 i = 0; i < writer->names.count; i++)
        *map_put(&writer->numbers, writer->names.items[i]) = i;
}

static size_t words_of_name(const char *name)
{
    return strlen(name) / 4 + 1;
}

static void write_names(struct writer *writer)
{
    bool has_files = writer->gcc >= FIRST_WITH_SUMMARY, is_padded = writer->gcc < DEFAULT_GCC;
    size_t words = 1U + has_files;
    vec_each (name, &writer->names)
        words += 1 + words_of_name(*name) + has_files;
    put_word(writer, TAG_NAMES);
    put_word(writer, (u32)words);
    if (has_files)
        put_word(writer, 0);
    put_word(writer, (u32)writer->names.count);
    vec_each (name, &writer->names) {
        size_t length = strlen(*name);
        put_word(writer, (u32)(is_padded ? words_of_name(*name) : length + 1));
        put_text(&writer->output->buffer, *name);
        put_bytes(&writer->output->buffer, "\0\0\0", is_padded ? 4 - length % 4 : 1);
        if (has_files)
            put_word(writer, NO_FILE);
        output_pace(writer->output);
    }
}

static void write_body(struct writer *writer, const struct instance *instance)
{
    const struct line_profile *profile = writer->profile;
    put_word(writer, *map_get(&writer->numbers, instance->name));
    put_word(writer, instance->lines.count);
    put_word(writer, instance->calls.count);
    slice_each (line, &profile->lines.list, instance->lines) {
        struct slice targets = targets_of(profile, line);
        put_position(writer, line->to);
        put_word(writer, targets.count);
        put_count(writer, line->count);
        slice_each (target, &profile->targets, targets) {
            put_word(writer, INDIRECT_CALL_HISTOGRAM);
            put_count(writer, *map_get(&writer->numbers, target->name));
            put_count(writer, target->count);
        }
    }
    slice_each (call, &profile->calls, instance->calls) {
        put_position(writer, (*call)->position);
        write_body(writer, *call);
    }
}

static void write_functions(struct writer *writer)
{
    const struct line_profile *profile = writer->profile;
    struct slice functions = profile->instances.items[ROOT_INSTANCE].calls;
    bool has_times = writer->gcc >= FIRST_WITH_SUMMARY;
    put_word(writer, TAG_FUNCTIONS);
    put_word(writer, (u32)(1 + (size_t)functions.count * (has_times ? 3 : 1) +
                           4 * (profile->calls.count + profile->lines.list.count) +
                           5 * profile->targets.count));
    put_word(writer, functions.count);
    slice_each (function, &profile->calls, functions) {
        put_count(writer, (*function)->entries);
        if (has_times)
            put_count(writer, 0);
        write_body(writer, *function);
        output_pace(writer->output);
    }
}

/* For each share of all executions, in millionths: the hottest lines that together reach it. */
static void write_cutoffs(struct writer *writer, const struct address_pairs *counts, u64 total)
{
    static const u32 cutoffs[] = {10000,  100000, 200000, 300000, 400000, 500000, 600000, 700000,
                                  800000, 900000, 950000, 990000, 999000, 999900, 999990, 999999};
    put_count(writer, ARRAY_SIZE(cutoffs));
    const struct address_pair *next = counts->list.items + counts->list.count;
    u64 sum = 0, lines = 0, lowest = 0;
    for (size_t i = 0; i < ARRAY_SIZE(cutoffs); i++) {
        while (next > counts->list.items && (double)sum < (double)total * cutoffs[i] / 1e6) {
            lowest = (--next)->from;
            lines += next->count;
            sum = add_saturating(sum, multiply_saturating(lowest, next->count));
        }
        put_word(writer, cutoffs[i]);
        put_count(writer, lowest);
        put_count(writer, lines);
    }
}

static void write_summary(struct writer *writer)
{
    const struct line_profile *profile = writer->profile;
    struct address_pairs counts = {0}; /* how many lines have the count in `from` */
    u64 total = 0, most = 0, most_entries = 0;
    vec_each (line, &profile->lines.list) {
        if (line->count)
            vec_push(&counts.list, (struct address_pair){line->count, 0, 1});
        total = add_saturating(total, line->count);
        most = MAX(most, line->count);
    }
    sort_pairs(&counts);
    merge_pairs(&counts);
    vec_each (instance, &profile->instances)
        most_entries = MAX(most_entries, instance->entries);
    put_word(writer, TAG_SUMMARY);
    put_count(writer, total);
    put_count(writer, most);
    put_count(writer, most_entries);
    put_count(writer, profile->lines.list.count);
    put_count(writer, profile->instances.items[ROOT_INSTANCE].calls.count);
    write_cutoffs(writer, &counts, total);
    vec_free(&counts.list);
}

/* GCC wants a list of no modules. Only the AutoFDO tools read on, and need not find a number. */
static void write_ending(struct writer *writer)
{
    const u32 words[] = {TAG_MODULES, 1, 0, TAG_WORKING_SET, 3 * WORKING_SETS};
    for (size_t i = 0; i < ARRAY_SIZE(words) + (size_t)3 * WORKING_SETS; i++)
        put_word(writer, i < ARRAY_SIZE(words) ? words[i] : 0);
}

static void write_profile(struct writer *writer)
{
    number_names(writer);
    put_word(writer, MAGIC);
    put_word(writer, writer->gcc >= FIRST_WITH_SUMMARY ? 3 : writer->gcc >= DEFAULT_GCC ? 2 : 1);
    put_word(writer, 0);
    if (writer->gcc >= FIRST_WITH_SUMMARY)
        write_summary(writer);
    write_names(writer);
    write_functions(writer);
    write_ending(writer);
    map_free(&writer->numbers);
    vec_free(&writer->names);
}

static bool read_version(const struct export_run *run, u64 *gcc, struct error *error)
{
    *gcc = DEFAULT_GCC;
    return settings_number(run->settings, "gcc-version", OLDEST_GCC, NEWEST_GCC, gcc, error);
}

/* From "GNU C++17 14.2.0 -O2". 0 for another compiler. */
static u64 release_of(const char *producer)
{
    struct span rest = span_of(producer ? producer : "");
    u64 release;
    bool is_gcc = span_equals(span_next_word(&rest, " "), "GNU") && span_next_word(&rest, " ").size;
    return is_gcc && parse_u64(span_next_word(&rest, " ."), 10, &release) ? release : 0;
}

/* GCC 13 to 15 take the default's profile without a word, and then miss most loops' counts. */
static void remark_on_default(struct export_run *run, const char *producer)
{
    u64 release = release_of(producer);
    if (release != DEFAULT_GCC && release >= OLDEST_GCC && release <= NEWEST_GCC)
        remark(&run->remarks,
               "warning: the profile is for GCC %d, but GCC %" PRIu64
               " built %s; export again with --gcc-version %" PRIu64,
               DEFAULT_GCC, release, run->target->path, release);
    else
        remark(&run->remarks, "the profile is for GCC %d; --gcc-version chooses another",
               DEFAULT_GCC);
}

static bool finish(struct export_run *run, struct error *error)
{
    AUTO_LINE_PROFILE profile = {0};
    struct writer writer = {&profile, run->output};
    if (!read_version(run, &writer.gcc, error))
        return false;
    struct profile_rules ranges = exact_rules;
    ranges.takes_samples = ranges.takes_operations = true;
    struct line_rules rules = {&ranges, BUILD_FLAGS, name_of,
                               writer.gcc >= FIRST_WITH_DISCRIMINATORS ? key_of : plain_key};
    if (writer.gcc >= FIRST_WITH_SUMMARY) {
        rules.name = suffixed_name;
        rules.key = layered_key;
    }
    if (!count_lines(&profile, run, &rules, error))
        return false;
    if (!settings_get(run->settings, "gcc-version"))
        remark_on_default(run, profile.producer);
    write_profile(&writer);
    return true;
}

static bool check(const struct export_run *run, struct error *error)
{
    return read_version(run, &(u64){0}, error) && require_line_data(run, BUILD_FLAGS, error);
}

static void put_arguments(struct buffer *out, UNUSED const char *binary, const char *profile,
                          UNUSED const char *result)
{
    put_format(out, "-O2 " BUILD_FLAGS " -fauto-profile=%s SOURCE...", profile);
}

const struct exporter afdo_exporter = {
    .name = "afdo",
    .summary = "a profile of one --binary, for gcc -fauto-profile",
    .is_binary = true,
    .tool = "gcc",
    .profile_suffix = ".afdo",
    .result_suffix = "",
    .put_arguments = put_arguments,
    .filters_edges = true,
    .check = check,
    .request = profile_request_with_samples,
    .finish = finish,
};

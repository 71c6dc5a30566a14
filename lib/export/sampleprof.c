/* LLVM's sample profile as text, in the order and with the counts that llvm-profgen gives it. */
#include "export/line_counts.h"

#define BUILD_FLAGS "-g -fdebug-info-for-profiling"

/* Clang defines this in a program whose late passes add to the discriminators. */
#define FLOW_SENSITIVE_MARK "__llvm_fs_discriminator__"

/* LLVM's reader tells the kinds of line apart by how they start. */
static struct span name_of(const struct declaration *function, UNUSED const struct symbol *symbol)
{
    const char *name =
        function->linkage_name ? function->linkage_name : function->function->own_name;
    bool is_readable = !strchr("0123456789 #![", *name) && !strpbrk(name, "\r\n");
    return is_readable ? span_of(name) : (struct span){0};
}

/* A discriminator packs up to three numbers, each in 1, 7 or 14 bits. Takes off the first. */
static u32 take_component(u32 *packed)
{
    u32 bits = *packed;
    bool is_zero = bits & 1, is_long = bits & 0x40;
    *packed >>= is_zero ? 1 : is_long ? 14 : 7;
    return is_zero ? 0 : (bits >> 1 & 0x1f) | (is_long ? bits >> 2 & 0xfe0 : 0);
}

/* The second number is how many turns of a loop were unrolled or vectorised into one. */
static struct line_key packed_key(const struct declaration *function, u32 line, u32 discriminator)
{
    u32 base = take_component(&discriminator), factor = take_component(&discriminator);
    return (struct line_key){position_of(line, function->line, base), MAX(factor, 1)};
}

static struct line_key whole_key(const struct declaration *function, u32 line, u32 discriminator)
{
    return (struct line_key){position_of(line, function->line, discriminator), 1};
}

/* Every unit may have one of these, each with other code, so a count by name would mislead. */
static bool is_ambiguous(const struct instance *instance)
{
    struct span name = span_of(instance->name);
    return span_starts_with(name, "__cxx_global_var_init") || span_starts_with(name, "__tls_init");
}

static void put_position(struct buffer *out, unsigned depth, u64 position)
{
    put_spaces(out, depth);
    put_decimal(out, position_offset(position));
    if (position_discriminator(position)) {
        put_char(out, '.');
        put_decimal(out, position_discriminator(position));
    }
    put_text(out, ": ");
}

static void put_named_count(struct buffer *out, const char *name, u64 count)
{
    put_text(out, name);
    put_char(out, ':');
    put_decimal(out, count);
}

static void put_body(struct buffer *out, const struct line_profile *profile,
                     const struct instance *instance, unsigned depth)
{
    slice_each (line, &profile->lines.list, instance->lines) {
        put_position(out, depth, line->to);
        put_decimal(out, line->count);
        struct slice targets = targets_of(profile, line);
        slice_each (target, &profile->targets, targets) {
            put_char(out, ' ');
            put_named_count(out, target->name, target->count);
        }
        put_char(out, '\n');
    }
    slice_each (call, &profile->calls, instance->calls) {
        if (is_ambiguous(*call))
            continue;
        put_position(out, depth, (*call)->position);
        put_named_count(out, (*call)->name, (*call)->total);
        put_char(out, '\n');
        put_body(out, profile, *call, depth + 1);
    }
}

static int compare_totals(const void *left, const void *right)
{
    const struct instance *a = *(const struct instance *const *)left,
                          *b = *(const struct instance *const *)right;
    return a->total != b->total ? COMPARE(b->total, a->total) : strcmp(a->name, b->name);
}

static bool write_profile(struct output *output, const struct line_profile *profile,
                          struct error *error)
{
    VEC(const struct instance *) functions = {0};
    slice_each (function, &profile->calls, profile->instances.items[ROOT_INSTANCE].calls)
        if (!is_ambiguous(*function))
            vec_push(&functions, *function);
    vec_sort(&functions, compare_totals);
    bool has_run = functions.count && functions.items[0]->total;
    for (size_t i = 0; has_run && i < functions.count; i++) {
        const struct instance *function = functions.items[i];
        put_named_count(&output->buffer, function->name, function->total);
        put_format(&output->buffer, ":%" PRIu64 "\n", function->entries);
        put_body(&output->buffer, profile, function, 1);
        output_pace(output);
    }
    vec_free(&functions);
    return has_run || fail(error, "the export would be empty: only initialisers of variables ran");
}

/* Text has no room to say that the discriminators are flow-sensitive; LLVM's binary format has. */
static void put_conversion(struct buffer *out, UNUSED const char *binary, const char *profile,
                           const char *result)
{
    put_format(out, "merge --sample --profile-isfs --extbinary %s -o %s", profile, result);
}

static bool finish(struct export_run *run, struct error *error)
{
    static const struct profile_rules ranges = {
        .check = CHECK_AS_PROFGEN, .takes_samples = true, .takes_operations = true};
    bool is_flow_sensitive =
        image_symbol_address(target_image(run->target), FLOW_SENSITIVE_MARK, &(u64){0});
    const struct line_rules rules = {&ranges, BUILD_FLAGS, name_of,
                                     is_flow_sensitive ? whole_key : packed_key, true};
    AUTO_LINE_PROFILE profile = {0};
    if (!count_lines(&profile, run, &rules, error))
        return false;
    if (is_flow_sensitive) {
        remark(&run->remarks, "the binary has flow-sensitive discriminators; convert the profile "
                              "as follows, and give the result to clang -fprofile-sample-use");
        run->tool = "llvm-profdata";
        run->put_arguments = put_conversion;
    }
    return write_profile(run->output, &profile, error);
}

static bool check(const struct export_run *run, struct error *error)
{
    const struct image *image = target_image(run->target);
    if (elf_file_section_bytes(image->file, ".pseudo_probe").size ||
        (image->debug && elf_file_section_bytes(image->debug, ".pseudo_probe").size))
        return fail(error,
                    "%s has pseudo probes (-fpseudo-probe-for-profiling), whose profile only "
                    "llvm-profgen can make; use --to llvm",
                    run->target->path);
    return require_line_data(run, BUILD_FLAGS, error);
}

static void put_arguments(struct buffer *out, UNUSED const char *binary, const char *profile,
                          UNUSED const char *result)
{
    put_format(out, "-O2 " BUILD_FLAGS " -fprofile-sample-use=%s SOURCE...", profile);
}

const struct exporter sampleprof_exporter = {
    .name = "sampleprof",
    .summary = "a profile of one --binary, for clang -fprofile-sample-use and rustc",
    .tool = "clang",
    .profile_suffix = ".prof",
    .result_suffix = ".profdata",
    .put_arguments = put_arguments,
    .filters_edges = true,
    .check = check,
    .request = profile_request_with_samples,
    .finish = finish,
};

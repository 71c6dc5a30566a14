/* llvm-profgen's unsymbolized profile: a counted list of ranges, and then one of branches. */
#include "export/profile.h"

/* Branches from outside give main and callbacks their entry counts. */
static const struct profile_rules rules = {.outside = 1, .trusts_ranges = true};

static void write_list(struct output *output, const struct address_pairs *pairs, const char *link)
{
    struct buffer *out = &output->buffer;
    put_decimal(out, pairs->list.count);
    put_char(out, '\n');
    vec_each (pair, &pairs->list) {
        put_hex(out, pair->from);
        put_text(out, link);
        put_hex(out, pair->to);
        put_char(out, ':');
        put_decimal(out, pair->count);
        put_char(out, '\n');
        output_pace(output);
    }
}

static bool finish(struct export_run *run, struct error *error)
{
    AUTO_PROFILE profile = {0};
    if (!profile_make(&profile, run, &rules, error))
        return false;
    if (!profile.ranges.list.count)
        return fail(error, "the profile would be empty: LLVM counts lines by ranges, which need "
                           "unfiltered branch history, as from perf record -b");
    merge_pairs(&profile.ranges);
    write_list(run->output, &profile.ranges, "-");
    write_list(run->output, &profile.branches, "->");
    return true;
}

static void put_arguments(struct buffer *out, const char *binary, const char *profile,
                          const char *result)
{
    put_format(out, "--unsymbolized-profile=%s --use-offset=0 --binary=%s --output=%s", profile,
               binary, result);
}

const struct exporter llvm_exporter = {
    .name = "llvm",
    .summary = "an unsymbolized profile of one --binary, for llvm-profgen --use-offset=0",
    .tool = "llvm-profgen",
    .profile_suffix = ".unsymbolized",
    .result_suffix = ".prof",
    .put_arguments = put_arguments,
    .filters_edges = true,
    .request = profile_request,
    .finish = finish,
};

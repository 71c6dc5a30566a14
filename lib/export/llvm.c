/* llvm-profgen's unsymbolized profile: a counted list of ranges, and then one of branches. */
#include "export/profile.h"

static const struct stack_shape with_history = {.with = TRAIT_HISTORY};

static void request(struct export_run *run)
{
    profile_request_with_samples(run);
    stacks_require(run->shared.stacks, with_history);
}

/* Even history that is too short for a range gives entry counts. Filtered branches do not. */
static bool has_history(const struct export_run *run)
{
    struct stack_tree tree = stacks_fold(run->shared.stacks, with_history);
    bool has_any = tree.roots.count;
    stack_tree_free(&tree);
    return has_any;
}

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
    /* Branches from outside give main and callbacks their entry counts. */
    const struct profile_rules rules = {.outside = 1,
                                        .check = CHECK_CROSSINGS,
                                        .takes_branches_alone = has_history(run),
                                        .takes_operations = true};
    AUTO_PROFILE profile = {0};
    if (!profile_make(&profile, run, &rules, error))
        return false;
    if (!profile.ranges.list.count)
        remark(&run->remarks, "warning: without ranges LLVM learns only how often functions were "
                              "called; no branch stack had two neighbours in the binary");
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
    .request = request,
    .finish = finish,
};

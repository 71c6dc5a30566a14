/* BOLT's pre-aggregated profile: B lines for branches, and F and f lines for ranges. */
#include "export/bolt_samples.h"
#include "export/profile.h"

static const struct profile_rules rules = {.outside = 0,
                                           .keeps_exits = true,
                                           .skips_kernel = true,
                                           .takes_branches_alone = true,
                                           .takes_not_taken = true,
                                           .takes_samples = true};

static void put_record(struct buffer *out, char kind, const struct address_pair *pair, u64 count)
{
    char *at = buffer_reserve(out, (size_t)4 * (DIGITS_ROOM + 2));
    *at++ = kind;
    at = write_hex(write_literal(at, " "), pair->from);
    at = write_hex(write_literal(at, " "), pair->to);
    at = write_decimal(write_literal(at, " "), count);
    if (kind == 'B')
        at = write_decimal(write_literal(at, " "), pair->mispredicts);
    buffer_commit(out, write_literal(at, "\n"));
}

static bool holds(const struct symbol *function, u64 address)
{
    return function && address - function->start < function->size;
}

/* After a range that was entered from another function (f), BOLT credits the call before it too. */
static void write_ranges(const struct export_run *run, const struct address_pairs *ranges)
{
    const struct symbol *function = NULL;
    u64 from_within = 0, from_outside = 0;
    vec_each (range, &ranges->list) {
        if (!holds(function, range->from))
            function = target_function(run->target, range->from);
        *(holds(function, range->entered_from) ? &from_within : &from_outside) += range->count;
        if (range != vec_last(&ranges->list) && same_pair(range, range + 1))
            continue;
        if (from_within)
            put_record(&run->output->buffer, 'F', range, from_within);
        if (from_outside)
            put_record(&run->output->buffer, 'f', range, from_outside);
        from_within = from_outside = 0;
        output_pace(run->output);
    }
}

static bool finish(struct export_run *run, struct error *error)
{
    AUTO_PROFILE profile = {0};
    if (!profile_make(&profile, run, &rules, error))
        return false;
    if (profile.samples.addresses.list.count)
        return write_bolt_samples(run, &profile.samples, error);
    if (!profile.ranges.list.count && !profile.has_not_taken)
        remark(&run->remarks, "warning: without ranges BOLT sees no fall-through; they "
                              "need unfiltered branch history, as from perf record -b");
    vec_each (branch, &profile.branches.list) {
        put_record(&run->output->buffer, 'B', branch, branch->count);
        output_pace(run->output);
    }
    write_ranges(run, &profile.ranges);
    return true;
}

static void put_arguments(struct buffer *out, const char *binary, const char *profile,
                          const char *result)
{
    put_format(out, "%s -o %s --pa -p %s --reorder-blocks=ext-tsp --split-functions", binary,
               result, profile);
}

const struct exporter bolt_exporter = {
    .name = "bolt",
    .summary = "a pre-aggregated profile of one --binary, for llvm-bolt --pa",
    .tool = "llvm-bolt",
    .profile_suffix = ".preagg",
    .result_suffix = ".bolt",
    .put_arguments = put_arguments,
    .filters_edges = true,
    .request = profile_request_with_samples,
    .finish = finish,
};

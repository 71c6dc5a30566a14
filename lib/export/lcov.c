/* An lcov tracefile, for genhtml: a section for each source file, with its functions, branches and
 * lines. */
#include "base/escape.h"
#include "export/coverage.h"
#include "export/line_counts.h"

enum {
    KINDS_COVERED = COVERED_LINE + 1
};

struct tally {
    u64 found, hit;
};

struct writer {
    struct buffer *out;
    u32 branch_line, branches_on_line;
    struct tally file[KINDS_COVERED], all[KINDS_COVERED];
};

static void count(struct writer *writer, enum covered_kind kind, u64 times)
{
    writer->file[kind].found++;
    writer->file[kind].hit += times != 0;
}

/* The format has no escape for its separator. */
static void put_function_name(struct buffer *out, const char *name)
{
    size_t start = out->size;
    put_printable(out, span_of(name));
    for (size_t i = start; i < out->size; i++)
        if (out->data[i] == ',')
            out->data[i] = ';';
    put_char(out, '\n');
}

static void put_function(struct writer *writer, const struct covered *function)
{
    put_format(writer->out, "FN:%" PRIu32 ",", function->line);
    put_function_name(writer->out, function->name);
    put_format(writer->out, "FNDA:%" PRIu64 ",", function->count);
    put_function_name(writer->out, function->name);
    count(writer, COVERED_FUNCTION, function->count);
}

/* Each instruction is a block of its line, whose branch 0 falls through and whose 1 is taken. */
static void put_branch(struct writer *writer, const struct covered *branch)
{
    writer->branches_on_line = branch->line == writer->branch_line ? writer->branches_on_line : 0;
    writer->branch_line = branch->line;
    const u64 ways[] = {branch->count - branch->taken, branch->taken};
    for (size_t way = 0; way < ARRAY_SIZE(ways); way++) {
        put_format(writer->out, "BRDA:%" PRIu32 ",%" PRIu32 ",%zu,", branch->line,
                   writer->branches_on_line, way);
        if (branch->count)
            put_decimal(writer->out, ways[way]);
        else
            put_char(writer->out, '-');
        put_char(writer->out, '\n');
        count(writer, COVERED_BRANCH, ways[way]);
    }
    writer->branches_on_line++;
}

static void put_line(struct writer *writer, const struct covered *line)
{
    put_format(writer->out, "DA:%" PRIu32 ",%" PRIu64 "\n", line->line, line->count);
    count(writer, COVERED_LINE, line->count);
}

static void end_file(struct writer *writer)
{
    static const char *const prefixes[KINDS_COVERED] = {"FN", "BR", "L"};
    for (size_t kind = 0; kind < KINDS_COVERED; kind++) {
        struct tally *tally = &writer->file[kind];
        put_format(writer->out, "%sF:%" PRIu64 "\n%sH:%" PRIu64 "\n", prefixes[kind], tally->found,
                   prefixes[kind], tally->hit);
        writer->all[kind].found += tally->found;
        writer->all[kind].hit += tally->hit;
        *tally = (struct tally){0};
    }
    put_text(writer->out, "end_of_record\n");
    writer->branch_line = 0;
}

static void write_files(struct writer *writer, const struct coverage *coverage,
                        struct output *output)
{
    static void (*const put[KINDS_COVERED])(struct writer *, const struct covered *) = {
        put_function, put_branch, put_line};
    vec_each (each, &coverage->list) {
        if (each == coverage->list.items || each[-1].file != each->file) {
            put_text(writer->out, "TN:\nSF:");
            put_printable(writer->out, span_of(each->file));
            put_char(writer->out, '\n');
        }
        put[each->kind](writer, each);
        if (each == vec_last(&coverage->list) || each[1].file != each->file)
            end_file(writer);
        output_pace(output);
    }
}

static void put_tally(struct buffer *out, struct tally tally, const char *one, const char *many)
{
    put_grouped(out, tally.hit);
    put_text(out, " of ");
    put_quantity(out, tally.found, one, many);
}

static void remark_on_coverage(struct export_run *run, const struct tally *all)
{
    AUTO_BUFFER text = {0};
    put_tally(&text, all[COVERED_LINE], "line, ", "lines, ");
    put_tally(&text, all[COVERED_FUNCTION], "function and ", "functions and ");
    put_tally(&text, all[COVERED_BRANCH], "way of a branch", "ways of branches");
    remark(&run->remarks, "covered %s", buffer_text(&text));
    remark(&run->remarks, "%s",
           run->has_trace ? "coverage is a lower bound if the trace missed part of the run"
                          : "sampled coverage is a lower bound: code with a count of 0 may have "
                            "run between samples");
}

static bool any_line_ran(const struct coverage *coverage)
{
    vec_each (each, &coverage->list)
        if (each->kind == COVERED_LINE && each->count)
            return true;
    return false;
}

static bool check(const struct export_run *run, struct error *error)
{
    const struct target *target = run->target;
    if (!target->segment_count ||
        !target_instruction(target, target->segments->address, &(struct instruction){0}))
        return fail(error,
                    "coverage needs the instructions of %s, and it has none that can be decoded",
                    target->path);
    return require_line_data(run, "-g", error);
}

static bool finish(struct export_run *run, struct error *error)
{
    const struct target *target = run->target;
    AUTO_EXECUTIONS executions = {0};
    if (!executions_make(&executions, run, &exact_rules, error))
        return false;
    CLEANUP(coverage_free) struct coverage coverage = {0};
    coverage_make(&coverage, target, &executions);
    if (!any_line_ran(&coverage))
        return fail(error,
                    "the export would be empty: %s has no line data for the code that ran; build "
                    "it with -g, and do not strip it",
                    target->path);
    remark_count(&run->remarks, "executed blocks left out for having no line data",
                 coverage.blocks_without_source, "");
    struct writer writer = {&run->output->buffer};
    write_files(&writer, &coverage, run->output);
    remark_on_coverage(run, writer.all);
    return true;
}

static void put_arguments(struct buffer *out, UNUSED const char *binary, const char *profile,
                          const char *result)
{
    put_format(out, "--branch-coverage --demangle-cpp --ignore-errors source -o %s %s", result,
               profile);
}

const struct exporter lcov_exporter = {
    .name = "lcov",
    .summary = "line, function and branch coverage of one --binary, for genhtml",
    .tool = "genhtml",
    .profile_suffix = ".info",
    .result_suffix = ".coverage",
    .put_arguments = put_arguments,
    .filters_edges = true,
    .check = check,
    .request = profile_request,
    .finish = finish,
};

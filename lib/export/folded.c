/* Folded stacks, which flame graph tools read: "thread;outer;inner period", a line for each stack.
 */
#include "base/escape.h"
#include "export/stack_counts.h"

struct line {
    char *text;
    u64 period;
};

/* The format has no escape for its separator. */
static void put_name(struct buffer *out, const char *name)
{
    size_t start = out->size;
    put_printable(out, span_of(name));
    for (size_t i = start; i < out->size; i++)
        if (out->data[i] == ';')
            out->data[i] = ':';
}

static void put_frame(struct buffer *out, const struct export_run *run, struct place place)
{
    const struct symbol *function =
        place.offset == NO_FUNCTION ? NULL : symbols_function(run->symbols, place);
    const char *file = path_basename(catalog_module(run->catalog, place.module)->path);
    bool brackets = !function && *file != '[';
    put_text(out, brackets ? "[" : "");
    put_name(out, function ? symbols_name(run->symbols, function, NAME_SHORT) : file);
    put_text(out, brackets ? "]" : "");
}

static char *fold(const struct export_run *run, const struct counted_stack *stack,
                  struct buffer *text)
{
    text->size = 0;
    if (stack->comm)
        put_name(text, stack->comm);
    for (size_t i = stack->depth; i--;) {
        put_text(text, text->size ? ";" : "");
        put_frame(text, run, stack_frame(stack, i));
    }
    return xstrdup(buffer_text(text));
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(((const struct line *)a)->text, ((const struct line *)b)->text);
}

static bool finish(void *state, struct error *error)
{
    struct stack_counts *counts = state;
    struct export_run *run = counts->run;
    u32 event;
    if (!stack_counts_seal(counts, error))
        return false;
    export_choose_event(run, counts->samples, "samples", &event);
    AUTO_BUFFER text = {0};
    VEC(struct line) lines = {0};
    vec_each (stack, &counts->stacks)
        if (stack->event == event)
            vec_push(&lines, (struct line){fold(run, stack, &text), stack->period});
    vec_sort(&lines, compare_lines);
    u64 written = 0;
    vec_each (line, &lines) {
        if (line != vec_last(&lines) && !compare_lines(line, line + 1)) {
            line[1].period += line->period;
        } else {
            put_format(&run->output->buffer, "%s %" PRIu64 "\n", line->text, line->period);
            output_pace(run->output);
            written++;
        }
        free(line->text);
    }
    vec_free(&lines);
    remark_on_stacks(run, counts->samples[event], written);
    return true;
}

static void *create(struct export_run *run)
{
    return stack_counts_new(run, true);
}

const struct exporter folded_exporter = {
    .name = "folded",
    .summary = "folded stacks, for flame graphs",
    .create = create,
    .add = stack_counts_add,
    .finish = finish,
    .destroy = stack_counts_free,
};

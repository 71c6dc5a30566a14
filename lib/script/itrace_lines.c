/* The lines of an instruction trace: branches, indented calls, instructions, events and gaps. */
#include "base/escape.h"
#include "code/x86.h"
#include "script/itrace.h"

enum {
    FILE_WIDTH = 50,
    INDENT = 4,
    /* perf pads names to a width that grows in such steps, and shrinks if they are much shorter. */
    WIDTH_STEP = 32,
    WIDTH_SLACK = 52,
};

struct span walk_instruction(struct code_walk *walk, struct instruction *instruction)
{
    struct printer *printer = walk->printer;
    if (!walk->bytes.size)
        walk->bytes = code_at(&(struct disassembler){printer->symbols},
                              locate(&printer->worker->locator, walk->address))
                          .bytes;
    if (!walk->bytes.size)
        return walk->bytes;
    /* The trace gives the width, which a dump lacks and a file need not keep to. */
    *instruction = decode_x86(walk->bits, walk->bytes, walk->address, &(enum x86_trait){0});
    struct span taken = {walk->bytes.data, instruction->length};
    walk->bytes = (struct span){taken.data + taken.size, walk->bytes.size - taken.size};
    walk->address += taken.size;
    return taken;
}

/* False for a line that is to be skipped. */
static bool open_line(struct step_printer *steps, const struct event_layout *layout,
                      const struct sample *thread, u64 period, struct buffer *out)
{
    if (steps->skipped) {
        steps->skipped--;
        return false;
    }
    put_origin(steps->printer, layout, thread, out);
    if (layout->fields & SHOW_PERIOD) {
        put_decimal_column(out, period, 10);
        put_char(out, ' ');
    }
    if (layout->fields & SHOW_EVENT)
        put_bytes(out, layout->label.data, layout->label.size);
    return true;
}

static void put_instruction_bytes(struct span bytes, struct buffer *out)
{
    put_text(out, " insn:");
    for (size_t i = 0; i < bytes.size; i++) {
        put_text(out, bytes.data[i] < 0x10 ? " 0" : " ");
        put_hex(out, bytes.data[i]);
    }
}

static void put_instructions(struct step_printer *steps, const struct trace_step *step,
                             struct sample *thread, struct buffer *out)
{
    const struct event_layout *layout = &steps->instructions;
    struct code_walk walk = {steps->printer, step->start, step->transfer.bits};
    for (u64 index = 0, next = step->first_sample, left = step->samples; left; index++) {
        struct instruction instruction;
        u64 address = walk.address;
        struct span bytes = walk_instruction(&walk, &instruction);
        if (!bytes.size)
            return;
        if (index < next)
            continue;
        next += step->period;
        left--;
        bool is_branch = step->transfer.length && index + 1 == step->transfer.instructions;
        thread->time = is_branch ? step->transfer.time : step->start_time;
        if (!open_line(steps, layout, thread, step->period, out))
            continue;
        if (layout->fields & SHOW_IP)
            put_code_address(steps->printer, address, layout->fields, out);
        if (steps->printer->options->itrace.shows_bytes)
            put_instruction_bytes(bytes, out);
        put_char(out, '\n');
    }
}

/* A long path is cut, as by perf, or it would push the name out to another depth. */
static void put_file_column(struct printer *printer, u64 address, struct buffer *out)
{
    struct place place = locate(&printer->worker->locator, address);
    struct span path =
        span_of(catalog_module(printer->worker->recording->catalog, place.module)->path);
    path.size = MIN(path.size, (size_t)FILE_WIDTH - 1);
    put_char(out, '(');
    size_t start = out->size;
    put_printable(out, path);
    align_left(out, start, FILE_WIDTH);
    put_text(out, ")\t");
}

static void put_indented_name(struct step_printer *steps, const struct trace_step *step,
                              struct buffer *out)
{
    struct printer *printer = steps->printer;
    const struct transfer *transfer = &step->transfer;
    bool names_target = transfer_calls(transfer) || (transfer->flags & TRANSFER_STARTS);
    u64 address = names_target ? transfer->to : transfer->from;
    size_t start = out->size;
    if (address) {
        struct place place = locate(&printer->worker->locator, address);
        struct location location = {place, symbols_function(printer->symbols, place)};
        align_left(out, start, (size_t)step->depth * INDENT);
        if (location.symbol && location.symbol->raw_name)
            put_function(printer, &location, place, 0, out);
        else
            put_hex_column(out, address);
    }
    size_t size = out->size - start;
    if (size > steps->indent_width || (size && size + WIDTH_SLACK < steps->indent_width))
        steps->indent_width = (size + INDENT + WIDTH_STEP - 1) / WIDTH_STEP * WIDTH_STEP;
    align_left(out, start, steps->indent_width);
}

static void put_branch(struct step_printer *steps, const struct trace_step *step,
                       struct sample *thread, struct buffer *out)
{
    struct printer *printer = steps->printer;
    u32 fields = steps->branches.fields;
    thread->time = step->transfer.time;
    if (!open_line(steps, &steps->branches, thread, 1, out))
        return;
    if (printer->options->itrace.indents_calls) {
        if (fields & SHOW_DSO)
            put_file_column(printer, step->transfer.from, out);
        put_indented_name(steps, step, out);
    }
    if (fields & SHOW_IP)
        put_code_address(printer, step->transfer.from, fields, out);
    if (fields & SHOW_ADDR) {
        put_text(out, " =>");
        put_code_address(printer, step->transfer.to, fields & ~(u32)SHOW_SRCLINE, out);
    }
    put_char(out, '\n');
}

/* perf names the events that it makes up after the levels that were traced. */
static const char *modifiers_of(const struct recording *recording, u32 number)
{
    vec_each (event, &recording->events)
        if (event->event == number && event->pmu)
            return event->pmu->excludes_kernel ? ":u" : event->pmu->excludes_user ? ":k" : "";
    return "";
}

static void lay_out(struct step_printer *steps, const struct sample *thread)
{
    const struct script_options *options = steps->printer->options;
    const struct itrace_options *itrace = &options->itrace;
    u32 fields = layout_of(steps->printer, thread)->fields;
    if (itrace->indents_calls || itrace->shows_bytes)
        fields &= ~(u32)(SHOW_EVENT | SHOW_PERIOD);
    if (itrace->indents_calls)
        fields &= ~(u32)(SHOW_IP | SHOW_ADDR);
    else if (!options->fields.types[EVENT_OTHER].is_given)
        fields |= SHOW_ADDR;
    steps->branches.fields = steps->instructions.fields = fields;

    const char *modifiers = modifiers_of(steps->printer->worker->recording, thread->event);
    put_format(&steps->branches.label, "branches%s: ", modifiers);
    put_format(&steps->instructions.label, "instructions%s: ", modifiers);
    size_t width = MAX(steps->label_width + strlen(": "),
                       itrace->shows_instructions ? steps->instructions.label.size : 0);
    align_right(&steps->branches.label, 0, width);
    align_right(&steps->instructions.label, 0, width);
}

void step_printer_free(struct step_printer *steps)
{
    buffer_free(&steps->branches.label);
    buffer_free(&steps->instructions.label);
}

void put_step(struct step_printer *steps, const struct trace_step *step, struct buffer *out)
{
    struct sample thread;
    memcpy(&thread, step->thread, sizeof step->thread);
    if (UNLIKELY(!steps->branches.label.size))
        lay_out(steps, &thread);
    locator_enter(&steps->printer->worker->locator, &thread);
    put_instructions(steps, step, &thread, out);
    if (step->shows_branch)
        put_branch(steps, step, &thread, out);
}

static void put_gap(const struct sample *gap, struct span reason, struct buffer *out)
{
    static const struct {
        const char *reason, *words;
    } errors[] = {
        {"bad_packet", "3: Bad packet"},
        {"missing_code", "5: Failed to get instruction"},
        {"overflow", "7: Overflow packet"},
        {"lost_data", "8: Lost trace data"},
    };
    const char *words = "6: Trace doesn't match instruction";
    for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
        words = span_equals(reason, errors[i].reason) ? errors[i].words : words;
    put_text(out, " instruction trace error type 1 time ");
    if (gap->has & HAS_TIME)
        put_seconds(out, gap->time, 9);
    else
        put_char(out, '0');
    put_format(out, " cpu %d pid %d tid %d ip %#" PRIx64 " code %s\n",
               gap->has & HAS_CPU ? gap->cpu : -1, gap->has & HAS_PID ? gap->pid : -1,
               gap->has & HAS_TID ? gap->tid : -1, gap->has & HAS_IP ? gap->ip : 0, words);
}

/* The value, and then as text if all its bytes are printable. */
static void put_written(const struct sample *sample, u64 value, struct buffer *out)
{
    enum {
        WIDTH = 34
    };
    size_t start = out->size;
    put_format(out, " IP: %d payload: %#" PRIx64 " ", !!(sample->has & HAS_IP), value);
    size_t text = out->size;
    for (; (u8)value >= ' ' && (u8)value <= '~'; value >>= 8)
        put_char(out, (char)value);
    if (value)
        out->size = text;
    put_char(out, ' ');
    align_left(out, start, WIDTH);
}

bool put_trace_event(struct printer *printer, const struct event_layout *layout,
                     const struct sample *sample, struct buffer *out)
{
    const struct itrace_options *options = &printer->options->itrace;
    if (sample->kind == KIND_GAP) {
        if (options->shows_gaps)
            put_gap(sample, payload_field(sample, "reason").bytes, out);
        return false;
    }
    bool is_write = event_is_write(sample);
    if (!(is_write ? options->shows_writes : options->shows_events))
        return false;
    put_origin(printer, layout, sample, out);
    if (is_write) {
        put_written(sample, payload_field(sample, "payload").number, out);
    } else {
        put_char(out, ' ');
        put_payload(sample, out);
    }
    put_char(out, '\n');
    return is_write;
}

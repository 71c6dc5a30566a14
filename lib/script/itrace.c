#include "script/itrace.h"

enum {
    MAX_DEPTH = 1024,    /* of indentation */
    MAX_STRAIGHT = 1024, /* instructions from a branch's target to an event */
};

/* Its transfers, or else its text and padding, follow it. */
struct record {
    u8 sample[offsetof(struct sample, trace_event)];
    u32 transfers, text_size;
    bool has_run; /* the event's instruction */
};

struct stream_state {
    u64 address, time; /* of the next instruction */
    u64 ahead;         /* instructions that were taken early, to come before an event */
    u64 counted;       /* since the last that was printed */
    u64 last_period;   /* the number of the period of time in which that was */
    u8 bits;           /* of the last transfer */
};

/* perf's own rule, so that lines are indented alike: a frame ends only at a return to its caller.
 */
struct return_stack {
    VEC(u64) addresses;
};

/* Under --last. */
struct held_step {
    struct trace_step step;
    char *text; /* in place of the step */
    u64 lines;
};

struct reader {
    const struct itrace_options *options;
    struct step_printer *steps;
    struct output *output;
    MAP(u64, struct stream_state) streams;
    MAP(u64, struct return_stack) stacks;
    VEC(struct held_step) held;
    size_t first_held;
    u64 held_lines;
    bool has_lines;
};

u32 itrace_kinds(const struct itrace_options *options)
{
    bool needs_all = options->shows_jumps || options->shows_instructions;
    return KINDS(KIND_GAP) | KINDS(needs_all ? KIND_PATH : KIND_CALLS) |
           (options->shows_events || options->shows_writes ? KINDS(KIND_EVENT) : 0);
}

static size_t padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

/* Lines of other streams may come between any two times. */
static void write_transfers(struct scan_worker *worker, struct sample part)
{
    const struct transfer *items = part.transfers.items;
    for (u32 first = 0, end = 0; first < part.transfers.count; first = end) {
        while (end < part.transfers.count && items[end].time == items[first].time)
            end++;
        set_origin(&part, worker, items[first].time, false);
        struct record record = {.transfers = end - first};
        memcpy(record.sample, &part, sizeof record.sample);
        put_bytes(worker->out, &record, sizeof record);
        put_bytes(worker->out, items + first, record.transfers * sizeof *items);
        scan_end_line(worker, part.moment);
    }
}

static bool accepts_thread(const struct printer *printer, const struct sample *sample)
{
    struct sample thread;
    copy_thread(&thread, sample);
    return filter_accepts_origin(&printer->options->itrace.filter, printer->worker, &thread);
}

static bool is_chosen(const struct printer *printer, u64 address)
{
    const struct call_filter *filter = &printer->options->itrace.filter;
    return filter->is_chosen(
        filter->code_context,
        function_at(printer->symbols, locate(&printer->worker->locator, address)));
}

/* A gap is in no function, and may have hidden any. */
static bool accepts_place(const struct printer *printer, const struct sample *sample)
{
    if (!printer->options->itrace.filter.is_chosen || sample->kind == KIND_GAP)
        return true;
    locator_enter(&printer->worker->locator, sample);
    return (sample->has & HAS_IP) && is_chosen(printer, sample->ip);
}

void itrace_write_record(void *state, struct scan_worker *worker, const struct sample *sample)
{
    struct printer *printer = state;
    struct buffer *out = worker->out;
    if (sample->has & HAS_TRANSFERS) {
        write_transfers(worker, *sample);
        return;
    }
    size_t start = out->size;
    struct record record = {0};
    put_bytes(out, &record, sizeof record);
    printer->worker = worker;
    if (sample->kind != KIND_EVENT && sample->kind != KIND_GAP)
        print_line(printer, worker, sample);
    else if (accepts_thread(printer, sample) && accepts_place(printer, sample))
        record.has_run = put_trace_event(printer, layout_of(printer, sample), sample, out);
    record.text_size = (u32)(out->size - start - sizeof record);
    memcpy(record.sample, sample, sizeof record.sample);
    memcpy(out->data + start, &record, sizeof record);
    put_bytes(out, &(u64){0}, padded(record.text_size) - record.text_size);
}

static void hold(struct reader *reader, struct held_step step)
{
    vec_push(&reader->held, step);
    reader->held_lines += step.lines;
    struct held_step *items = reader->held.items;
    while (reader->held_lines - items[reader->first_held].lines >= reader->options->last) {
        reader->held_lines -= items[reader->first_held].lines;
        free(items[reader->first_held++].text);
    }
    if (reader->first_held > reader->held.count / 2) {
        reader->held.count -= reader->first_held;
        memmove(items, items + reader->first_held, reader->held.count * sizeof *items);
        reader->first_held = 0;
    }
}

static void release_held(struct reader *reader)
{
    reader->steps->skipped = reader->held_lines - MIN(reader->held_lines, reader->options->last);
    for (size_t i = reader->first_held; i < reader->held.count; i++) {
        const struct held_step *held = &reader->held.items[i];
        if (held->text)
            put_text(&reader->output->buffer, held->text);
        else
            put_step(reader->steps, &held->step, &reader->output->buffer);
        output_pace(reader->output);
        free(held->text);
    }
    vec_free(&reader->held);
}

static struct return_stack *stack_of(struct reader *reader, const struct sample *sample)
{
    return map_put(&reader->stacks, sample->tid > 0 ? (u64)sample->tid : BIT(32) | sample->stream);
}

/* Returns the depth at which the transfer is shown. */
static u32 follow_stack(struct return_stack *stack, const struct transfer *transfer)
{
    u64 back = transfer->from + transfer->length;
    if (transfer_calls(transfer)) {
        if (transfer->to && transfer->to != back && stack->addresses.count < MAX_DEPTH)
            vec_push(&stack->addresses, back);
    } else if (transfer_returns(transfer) || (transfer->flags & TRANSFER_STARTS)) {
        size_t above = stack->addresses.count;
        while (above && stack->addresses.items[above - 1] != transfer->to)
            above--;
        stack->addresses.count = above ? above - 1 : stack->addresses.count;
    }
    return (u32)stack->addresses.count + transfer_returns(transfer);
}

static bool shows_branch(const struct itrace_options *options, const struct transfer *transfer)
{
    return (options->shows_jumps && !transfer_is_progress(transfer)) ||
           (options->shows_calls &&
            (transfer_calls(transfer) || (transfer->flags & (TRANSFER_STOPS | TRANSFER_ABORTS)))) ||
           (options->shows_returns &&
            (transfer_returns(transfer) || (transfer->flags & TRANSFER_STARTS)));
}

static void choose_instructions(const struct itrace_options *options, struct stream_state *stream,
                                struct trace_step *step)
{
    u64 count = step->transfer.instructions, before = stream->counted;
    stream->counted += count;
    if (!options->is_period_time) {
        step->period = options->period;
        step->samples = (u32)(stream->counted / options->period);
        step->first_sample = (u32)(options->period - before - 1);
        stream->counted %= options->period;
        return;
    }
    u64 number = step->transfer.time / options->period;
    if (count && stream->last_period && number + 1 != stream->last_period) {
        step->period = stream->counted;
        step->samples = 1;
        step->first_sample = (u32)count - 1;
        stream->counted = 0;
    }
    stream->last_period = count || !stream->last_period ? number + 1 : stream->last_period;
}

static void filter_step(const struct printer *printer, struct sample thread,
                        struct trace_step *step)
{
    const struct transfer *transfer = &step->transfer;
    u64 address = transfer->from ? transfer->from : transfer->to ? transfer->to : step->start;
    set_origin(&thread, printer->worker, transfer->time, is_kernel_address(address));
    if (!accepts_thread(printer, &thread)) {
        step->samples = step->shows_branch = 0;
    } else if (printer->options->itrace.filter.is_chosen && !is_chosen(printer, address)) {
        step->samples = 0;
        step->shows_branch = step->shows_branch && is_chosen(printer, transfer->to);
    }
}

static u64 address_after(struct printer *printer, u64 address, const struct transfer *transfer)
{
    struct code_walk walk = {printer, address, transfer->bits};
    struct instruction instruction;
    for (u32 left = transfer->instructions; left && walk_instruction(&walk, &instruction).size;
         left--)
        continue;
    return walk.address;
}

static void take_transfer(struct reader *reader, struct stream_state *stream,
                          const struct sample *thread, struct transfer transfer)
{
    const struct itrace_options *options = reader->options;
    struct printer *printer = reader->steps->printer;
    u32 early = (u32)MIN(stream->ahead, transfer.instructions);
    transfer.instructions -= early;
    stream->ahead = transfer_is_progress(&transfer) ? stream->ahead - early : 0;
    struct trace_step step = {.transfer = transfer,
                              stream->address,
                              stream->time,
                              .shows_branch = shows_branch(options, &transfer)};
    if (options->indents_calls)
        step.depth = follow_stack(stack_of(reader, thread), &transfer);
    if (options->shows_instructions) {
        choose_instructions(options, stream, &step);
        stream->address = transfer_is_progress(&transfer)
                              ? address_after(printer, stream->address, &transfer)
                              : transfer.to;
        stream->time = transfer.time;
        stream->bits = transfer.bits;
    }
    if (options->filter.accepts && (step.samples || step.shows_branch))
        filter_step(printer, *thread, &step);
    if (!step.samples && !step.shows_branch)
        return;
    reader->has_lines = true;
    memcpy(step.thread, thread, sizeof step.thread);
    if (options->last)
        hold(reader, (struct held_step){step, .lines = (u64)step.samples + step.shows_branch});
    else
        put_step(reader->steps, &step, &reader->output->buffer);
    output_pace(reader->output);
}

/* A transfer brings the instructions before it, but those before an event must come first. */
static void run_up_to(struct reader *reader, struct stream_state *stream,
                      const struct sample *event, bool has_run)
{
    struct code_walk walk = {reader->steps->printer, stream->address, stream->bits};
    struct instruction instruction;
    u32 count = 0;
    for (; walk.address != event->ip; count++)
        if (count == MAX_STRAIGHT || !walk_instruction(&walk, &instruction).size ||
            instruction.type)
            return;
    u64 ahead = stream->ahead;
    stream->ahead = 0;
    take_transfer(reader, stream, event,
                  (struct transfer){
                      .time = stream->time, .instructions = count + has_run, .bits = stream->bits});
    stream->ahead = ahead + count + has_run;
}

static void take_text(struct reader *reader, struct span text)
{
    if (!reader->options->last)
        output_write(reader->output, text);
    else if (text.size)
        hold(reader, (struct held_step){.text = xspandup(text), .lines = 1});
}

static void take_record(struct reader *reader, const struct record *record)
{
    struct sample sample;
    memcpy(&sample, record->sample, sizeof record->sample);
    bool is_traced = record->transfers || sample.kind == KIND_EVENT || sample.kind == KIND_GAP;
    struct stream_state *stream = is_traced ? map_put(&reader->streams, sample.stream) : NULL;
    locator_enter(&reader->steps->printer->worker->locator, &sample);
    for (u32 i = 0; i < record->transfers; i++)
        take_transfer(reader, stream, &sample, ((const struct transfer *)(record + 1))[i]);
    if (sample.kind == KIND_GAP) {
        stack_of(reader, &sample)->addresses.count = 0;
        stream->address = stream->ahead = 0;
    } else if (sample.kind == KIND_EVENT && (sample.has & HAS_IP) && stream->address) {
        run_up_to(reader, stream, &sample, record->has_run);
    }
    reader->has_lines |= sample.kind == KIND_EVENT && record->text_size;
    take_text(reader, (struct span){(const u8 *)(record + 1), record->text_size});
}

static bool read_records(void *context, struct span lines)
{
    struct reader *reader = context;
    for (size_t at = 0; at < lines.size && !reader->output->failure;) {
        const struct record *record = (const void *)(lines.data + at);
        take_record(reader, record);
        at += sizeof *record + record->transfers * sizeof(struct transfer) +
              padded(record->text_size);
    }
    return !reader->output->failure;
}

bool itrace_print(const struct scan *scan, struct consumer *writers, struct printer *printer,
                  size_t label_width, struct output *output)
{
    AUTO_FREE struct scan_worker *worker = NEW(struct scan_worker);
    scan_worker_init(worker, scan->jobs, scan->recording, &scan->recording->notes);
    printer->worker = worker;
    CLEANUP(step_printer_free) struct step_printer steps = {printer, label_width};
    struct reader reader = {&printer->options->itrace, &steps, output};
    scan_and_replay(scan, writers, (struct line_reader){read_records, &reader});
    release_held(&reader);
    map_each (stack, &reader.stacks)
        vec_free(&stack->value.addresses);
    map_free(&reader.stacks);
    map_free(&reader.streams);
    return reader.has_lines;
}

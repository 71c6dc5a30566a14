/* A sample's line, field by field, and the run over a recording. */
#include <linux/perf_event.h>

#include "base/escape.h"
#include "script/itrace.h"

static const struct note_kind no_branches = {"script_no_branches", SEVERITY_WARNING,
                                             "the samples have no branch stacks to print",
                                             "record with perf record -b"};

enum {
    DETAILS = SHOW_DATA_SRC | SHOW_WEIGHT | SHOW_INS_LAT | SHOW_RETIRE_LAT | SHOW_PHYS_ADDR |
              SHOW_DATA_PAGE_SIZE | SHOW_CODE_PAGE_SIZE,
    ID_WIDTH = 7,
    MAX_LABEL_WIDTH = 256, /* one absurd name does not pad all the others */
};

struct script {
    struct printer prototype;

    struct event_layout *events; /* by the catalog's numbers */
    struct event_layout records;
    size_t label_width;
};

static void put_id(struct buffer *out, i32 id)
{
    if (LIKELY(id >= 0))
        put_decimal_column(out, (u64)id, ID_WIDTH);
    else
        put_format(out, "%*d", ID_WIDTH, id);
}

static void put_ids(const struct sample *sample, u32 fields, struct buffer *out)
{
    i32 pid = sample->has & HAS_PID ? sample->pid : -1;
    i32 tid = sample->has & HAS_TID ? sample->tid : -1;
    if (sample->kind >= KIND_MMAP && sample->kind <= KIND_EXIT) {
        pid = sample->change->running_pid;
        tid = sample->change->running_tid;
    }
    put_id(out, fields & SHOW_PID ? pid : tid);
    if ((fields & SHOW_PID) && (fields & SHOW_TID)) {
        put_char(out, '/');
        size_t start = out->size;
        put_signed(out, tid);
        align_left(out, start, ID_WIDTH);
    }
    put_char(out, ' ');
}

static void put_cpu(struct buffer *out, i32 cpu)
{
    if (cpu < 0 || cpu > 999) {
        put_format(out, "[%03d] ", cpu);
        return;
    }
    char *at = write_literal(buffer_reserve(out, DIGITS_ROOM), "[");
    buffer_commit(out, write_literal(write_digits(at, (u64)cpu, 3), "] "));
}

static void put_time(struct buffer *out, u64 time, bool nanoseconds)
{
    u64 fraction = time % 1000000000;
    put_decimal_column(out, time / 1000000000, 5);
    char *at = write_literal(buffer_reserve(out, DIGITS_ROOM), ".");
    at = nanoseconds ? write_digits(at, fraction, 9) : write_digits(at, fraction / 1000, 6);
    buffer_commit(out, write_literal(at, ": "));
}

const struct event_layout *layout_of(const struct printer *printer, const struct sample *sample)
{
    return &printer->script->events[sample->event];
}

void put_origin(struct printer *printer, const struct event_layout *layout,
                const struct sample *sample, struct buffer *out)
{
    u32 fields = layout->fields;
    if (fields & SHOW_COMM) {
        size_t start = out->size;
        put_comm(printer, sample, out);
        align_right(out, start, layout->shows_chains ? 0 : 16);
        put_char(out, ' ');
    }
    if (fields & (SHOW_PID | SHOW_TID))
        put_ids(sample, fields, out);
    if (fields & SHOW_CPU)
        put_cpu(out, sample->has & HAS_CPU ? sample->cpu : -1);
    if (fields & SHOW_TIME)
        put_time(out, sample->has & HAS_TIME ? sample->time : 0, printer->options->nanoseconds);
}

static void put_frame(struct printer *printer, const struct frame *frame,
                      const struct location *location, u32 fields, struct buffer *out)
{
    const struct catalog *catalog = printer->worker->recording->catalog;
    put_hex_column(out, printer->options->rebases_files
                            ? rebased_address(catalog, frame->place, frame->address)
                            : frame->address);
    if (fields & SHOW_NAMES)
        put_frame_names(printer, location, frame->place, fields, out);
}

/* No file is read for fields that do not need one. */
static struct location locate_names(struct printer *printer, struct place place, u32 fields,
                                    bool with_inlined)
{
    if (!(fields & (SHOW_SYM | SHOW_SRCLINE)))
        return (struct location){place};
    unsigned details =
        (fields & SHOW_SRCLINE ? RESOLVE_LINES : 0) | (with_inlined ? RESOLVE_INLINED : 0);
    /* A symbol alone is found faster than a cache could be asked. */
    return details ? *resolve_cached(&printer->resolvers[details], place)
                   : (struct location){place, symbols_function(printer->symbols, place)};
}

void put_code_address(struct printer *printer, u64 address, u32 fields, struct buffer *out)
{
    struct frame frame = {address, locate(&printer->worker->locator, address)};
    struct location location = locate_names(printer, frame.place, fields, false);
    put_char(out, ' ');
    put_frame(printer, &frame, &location, fields, out);
}

static void put_chain(struct printer *printer, const struct sample *sample, u32 fields,
                      struct buffer *out)
{
    struct stack stack = walk_stack(printer->unwinder, printer->worker, sample);
    put_char(out, '\n');
    for (size_t i = 0; i < MIN(stack.count, printer->options->max_stack); i++) {
        struct frame frame = stack.frames[i];
        /* perf shows an unwound frame by the last byte of its call. */
        if (frame.is_unwound && frame.is_return)
            frame = (struct frame){frame.address - 1, frame_call_site(&frame)};
        struct location location =
            locate_names(printer, frame_call_site(&frame), fields, printer->options->shows_inlined);
        do {
            put_char(out, '\t');
            put_frame(printer, &frame, &location, fields, out);
            put_char(out, '\n');
        } while (location.call && location_step_out(printer->symbols, &location));
    }
}

static void put_data_address(struct printer *printer, const struct event_layout *layout,
                             const struct sample *sample, struct buffer *out)
{
    u64 address = sample->has & HAS_ADDRESS ? sample->address : 0;
    put_hex_column(out, address);
    if (!layout->names_address)
        return;
    u32 fields = layout->fields & ~(u32)SHOW_SRCLINE;
    struct location location =
        locate_names(printer, locate(&printer->worker->locator, address), fields, false);
    put_frame_names(printer, &location, location.place, fields, out);
}

static void put_sample(struct printer *printer, const struct event_layout *layout,
                       const struct sample *sample, struct buffer *out)
{
    u32 fields = layout->fields;
    struct frame own = {sample->has & HAS_IP ? sample->ip : 0};
    if ((fields & (SHOW_NAMES | SHOW_BRSTACKSYM | SHOW_BRSTACKOFF)) ||
        printer->options->rebases_files)
        own.place = locate_sample(&printer->worker->locator, sample);
    struct sample_details details;
    if (fields & SHOW_PERIOD) {
        put_decimal_column(out, sample_weight(sample), 10);
        put_char(out, ' ');
    }
    if (fields & SHOW_EVENT)
        put_bytes(out, layout->label.data, layout->label.size);
    if (fields & SHOW_TRACE)
        put_trace(printer, sample, out);
    if (fields & SHOW_ADDR)
        put_data_address(printer, layout, sample, out);
    if (fields & DETAILS) {
        details = details_of(sample);
        put_access_fields(&details, fields, out);
    }
    if (layout->shows_chains && (sample->has & HAS_CHAIN)) {
        put_chain(printer, sample, fields, out);
    } else if (fields & SHOW_IP) {
        put_char(out, ' ');
        struct location location = locate_names(printer, own.place, fields, false);
        put_frame(printer, &own, &location, fields, out);
    }
    if ((fields & SHOW_BRANCHES) && (sample->has & HAS_BRANCHES))
        put_branch_stack(printer, &sample->branches, fields, out);
    if (fields & DETAILS)
        put_page_fields(&details, fields, out);
}

static void *create(void *context)
{
    const struct script *script = context;
    struct printer *printer = NEW(struct printer);
    *printer = script->prototype;
    printer->script = script;
    printer->names = printed_names_new();
    for (unsigned details = 0; details < ARRAY_SIZE(printer->resolvers); details++)
        printer->resolvers[details] = (struct resolver){printer->symbols, details};
    return printer;
}

static void merge(void *into, void *from)
{
    ((struct printer *)into)->has_samples |= ((struct printer *)from)->has_samples;
}

static void destroy(void *state)
{
    struct printer *printer = state;
    for (size_t i = 0; i < ARRAY_SIZE(printer->resolvers); i++)
        resolver_free(&printer->resolvers[i]);
    buffer_free(&printer->trace);
    free(printer->names);
    free(printer);
}

void print_line(void *state, struct scan_worker *worker, const struct sample *sample)
{
    struct printer *printer = state;
    const struct script *script = printer->script;
    struct buffer *out = worker->out;
    printer->worker = worker;
    if (LIKELY(sample->kind == KIND_SAMPLE)) {
        const struct event_layout *layout = &script->events[sample->event];
        printer->has_samples = true;
        if (!layout->fields)
            return;
        put_origin(printer, layout, sample, out);
        put_sample(printer, layout, sample, out);
    } else {
        put_origin(printer, &script->records, sample, out);
        put_record(printer, sample, out);
    }
    put_char(out, '\n');
}

/* As recorded: without the number that the catalog gives the second event of a name. */
static struct span event_name(const struct recording *recording, const struct recorded_event *event)
{
    struct span name = span_of(recording->catalog->events.items[event->event]);
    const char *mark = strrchr((const char *)name.data, '#');
    if (mark && mark[1] && !mark[1 + strspn(mark + 1, "0123456789")])
        name.size -= strlen(mark);
    return name;
}

static bool counts_page_faults(const struct pmu_event *event)
{
    return event && event->type == PERF_TYPE_SOFTWARE &&
           (event->config == PERF_COUNT_SW_PAGE_FAULTS ||
            event->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
            event->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

static void lay_out(struct script *script, const struct recording *recording)
{
    const struct script_options *options = script->prototype.options;
    const struct recorded_event *first = recording->events.items;
    size_t width = 0;
    vec_each (event, &recording->events)
        width = MAX(width, event_name(recording, event).size);
    script->label_width = MIN(width, MAX_LABEL_WIDTH);
    script->events = xcalloc(recording->catalog->events.count, sizeof *script->events);
    vec_each (event, &recording->events) {
        struct event_layout *layout = &script->events[event->event];
        layout->fields = fields_of_event(&options->fields, recording, event, options->hides_chains);
        layout->shows_chains = (layout->fields & SHOW_IP) && !options->hides_chains &&
                               event_has_chains(recording, event);
        layout->names_address = counts_page_faults(event->pmu);
        put_printable(&layout->label, event_name(recording, event));
        align_right(&layout->label, 0, script->label_width);
        put_text(&layout->label, ": ");
        first = event_is_dummy(first) ? event : first;
    }
    if (first)
        script->records = script->events[first->event];
}

static void note_omissions(const struct script *script, struct recording *recording)
{
    u32 fields = 0;
    bool has_stacks = false;
    vec_each (event, &recording->events) {
        fields |= script->events[event->event].fields;

        has_stacks |= event->pmu ? event->pmu->sample_type & PERF_SAMPLE_BRANCH_STACK
                                 : recording->offers & HAS_BRANCHES;
    }
    if ((fields & SHOW_BRANCHES) && !has_stacks)
        note(&recording->notes, &no_branches, 0, NO_OFFSET);
}

bool script_write(const struct script_options *options, struct scan scan, struct symbols *symbols,
                  struct unwinder *unwinder, struct output *output, bool *has_samples,
                  struct error *error)
{
    struct recording *recording = scan.recording;
    bool shows_trace = options->itrace.is_wanted && (recording->offers & HAS_TRACE);
    struct field_choice checked = options->fields;
    for (size_t type = 0; shows_trace && type < EVENT_TYPE_COUNT; type++)
        checked.types[type].named &= ~(u32)SHOW_ADDR; /* a branch has one, whatever was recorded */
    if (!check_fields(&checked, recording, error))
        return options->tolerates_absence;
    AUTO_FREE struct branch_text *branch_text = branch_text_new();
    struct script script = {{options, symbols, branch_text, .unwinder = unwinder}};
    lay_out(&script, recording);

    const struct consumer_type type = {
        options->kinds | (shows_trace ? itrace_kinds(&options->itrace) : 0), .create = create,
        .take = shows_trace ? itrace_write_record : print_line, .merge = merge, .destroy = destroy};
    CLEANUP(consumer_free) struct consumer printers;
    consumer_init(&printers, &type, &script, scan.jobs);
    *has_samples = false;
    if (shows_trace) {
        struct printer *reader = create(&script);
        *has_samples = itrace_print(&scan, &printers, reader, script.label_width, output);
        destroy(reader);
    } else {
        scan_in_time_order(&scan, &printers, output);
    }
    *has_samples |= ((struct printer *)consumer_result(&printers))->has_samples;
    if (options->kinds & KINDS(KIND_SAMPLE))
        note_omissions(&script, recording);

    vec_each (event, &recording->events)
        buffer_free(&script.events[event->event].label);
    free(script.events);
    return true;
}

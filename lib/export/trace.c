/*
 * Trace Event JSON, for Perfetto. Each recording takes two passes: one pairs events into slices and
 * finds the threads, and one prints the instants in time order. A trace's calls take a third, and
 * so do switches. Nothing is held back for the end.
 */
#include "aggregate/intervals.h"
#include "export/trace_calls.h"
#include "export/trace_switches.h"
#include "symbols/labels.h"

/* Slices of different kinds overlap without nesting, so each kind has a track in each stream. */
enum {
    GAP_TRACK = INTERVAL_INTERRUPTS_OFF + 1,
};

/* What the first pass found. */
struct thread_index {
    struct thread_names names;
    u64 samples, writes, untimed;
};

struct track_key {
    u32 stream, kind;
};

struct trace {
    struct trace_file file;
    struct call_slices calls;
    bool has_calls; /* the recording in hand */
    struct interval_pairer *pairer;
    MAP(struct track_key, u64) tracks; /* of the recording in hand */
    u64 track_count;
    u64 samples, slices, unpaired, untimed, unshown_gaps;
};

static u64 track_of(struct trace *trace, const struct sample *sample, unsigned kind)
{
    static const char *const kinds[] = {"interrupts", "VM exits", "interrupts off", "gaps"};
    u64 *track = map_put(&trace->tracks, {sample->stream, kind});
    if (*track)
        return *track;
    *track = TRACKS_PID + ++trace->track_count;
    AUTO_FREE char *name = sample->has & HAS_CPU ? xasprintf("CPU %d: %s", sample->cpu, kinds[kind])
                           : sample->has & HAS_TID
                               ? xasprintf("thread %d: %s", sample->tid, kinds[kind])
                               : xasprintf("stream %u: %s", sample->stream, kinds[kind]);
    put_metadata(trace_file_buffer(&trace->file), TRACKS_PID, *track, "thread_name", name);
    return *track;
}

static const char *name_at(const struct trace *trace, struct place place)
{
    return function_name(trace->file.run->symbols, function_at(trace->file.run->symbols, place));
}

/* Opens "args" with the event and the place. */
static void open_arguments(struct buffer *out, const struct trace *trace,
                           const struct sample *sample, struct place place)
{
    const struct catalog *catalog = trace->file.run->catalog;
    put_string(out, ",\"args\":{\"event\":", catalog->events.items[sample->event]);
    if (sample->has & HAS_CPU)
        put_number(out, ",\"cpu\":", (u32)sample->cpu);
    if (sample->has & HAS_IP)
        put_hex_string(out, ",\"ip\":", sample->ip);
    if (sample->has & (HAS_IP | HAS_PLACE)) {
        put_string(out, ",\"dso\":", catalog_module(catalog, place.module)->path);
        put_hex_string(out, ",\"offset\":", place.offset);
    }
}

static void put_interval_arguments(struct buffer *out, const struct trace *trace,
                                   struct scan_worker *worker, const struct sample *sample)
{
    const struct trace_event *event = sample->trace_event;
    struct place place = locate_sample(&worker->locator, sample);
    const char *function = sample->has & HAS_IP ? name_at(trace, place) : NULL;
    open_arguments(out, trace, sample, place);
    if (function)
        put_string(out, ",\"symbol\":", function);
    if (sample->has & HAS_TID)
        put_number(out, ",\"tid\":", (u32)sample->tid);
    if (event->has_vector)
        put_number(out, ",\"vector\":", event->vector);
    if (event->has_fault_address)
        put_hex_string(out, ",\"fault_address\":", event->fault_address);
    if (event->has_exit_reason)
        put_hex_string(out, ",\"exit_reason\":", event->exit_reason);
    put_text(out, "}}");
}

/* An interval that lacks an end, or an end's time, is an instant. */
static void write_interval(void *context, struct scan_worker *worker,
                           const struct trace_interval *interval)
{
    static const char *const categories[] = {"interrupt", "vm_exit", "interrupts_off"};
    static const char *const endings[] = {"interrupt return", "VM entry", "interrupts on"};
    struct trace *trace = context;
    const struct sample *sample = interval->begin ? interval->begin : interval->end;
    if (!(sample->has & HAS_TIME)) {
        trace->untimed++;
        return;
    }
    AUTO_BUFFER name = {0};
    if (interval->begin)
        put_interval_name(&name, interval);
    else
        put_text(&name, endings[interval->kind]);
    put_text(&name, interval->timed ? "" : " (unpaired)");
    u64 track = track_of(trace, sample, interval->kind);
    struct buffer *out = trace_file_buffer(&trace->file);
    open_event(out, interval->timed ? 'X' : 'i', TRACKS_PID, track, buffer_text(&name));
    put_string(out, ",\"cat\":", categories[interval->kind]);
    put_microseconds(out, ",\"ts\":", sample->time);
    if (interval->timed)
        put_microseconds(out, ",\"dur\":", interval->duration);
    put_interval_arguments(out, trace, worker, sample);
    ++*(interval->timed ? &trace->slices : &trace->unpaired);
}

static void take_ordered(void *context, struct scan_worker *worker, const struct sample *sample)
{
    struct trace *trace = context;
    interval_pairer_add(trace->pairer, worker, sample);
    if (!gap_lost_data(sample))
        return;
    /* Gaps alone make no export. */
    if (!(sample->has & HAS_TIME) || !trace->file.has_begun) {
        trace->unshown_gaps++;
        return;
    }
    u64 track = track_of(trace, sample, GAP_TRACK);
    struct buffer *out = trace_file_buffer(&trace->file);
    open_event(out, 'i', TRACKS_PID, track, "trace data lost");
    put_microseconds(out, ",\"cat\":\"gap\",\"ts\":", sample->time);
    put_char(out, '}');
}

static void *create_index(UNUSED void *context)
{
    return NEW(struct thread_index);
}

static void index_sample(void *state, struct scan_worker *worker, const struct sample *sample)
{
    struct thread_index *index = state;
    if (sample->kind == KIND_EVENT && !event_is_write(sample))
        return;
    if (!(sample->has & HAS_TIME)) {
        index->untimed++;
        return;
    }
    ++*(sample->kind == KIND_SAMPLE ? &index->samples : &index->writes);
    thread_names_add(&index->names, worker, sample);
}

static void merge_indexes(void *state, void *other)
{
    struct thread_index *into = state, *from = other;
    thread_names_merge(&into->names, &from->names);
    into->writes += from->writes;
    into->samples += from->samples;
    into->untimed += from->untimed;
}

static void destroy_index(void *index)
{
    map_free(&((struct thread_index *)index)->names.threads);
    free(index);
}

/* One worker's state. */
struct instant_printer {
    const struct trace *trace;
    struct stack_namer namer;
};

static void *create_printer(void *context)
{
    const struct trace *trace = context;
    struct instant_printer *printer = NEW(struct instant_printer);
    *printer = (struct instant_printer){trace, {trace->file.run}};
    return printer;
}

static void destroy_printer(void *printer)
{
    stack_namer_free(&((struct instant_printer *)printer)->namer);
    free(printer);
}

static void print_sample(struct instant_printer *printer, struct scan_worker *worker,
                         const struct sample *sample)
{
    const struct trace *trace = printer->trace;
    struct buffer *out = worker->out;
    const struct catalog *catalog = trace->file.run->catalog;
    struct place place = locate_sample(&worker->locator, sample);
    const char *name = catalog->events.items[sample->event];
    if ((sample->has & (HAS_IP | HAS_PLACE)) && !(sample->has & HAS_TRACEPOINT)) {
        name = name_at(trace, place);
        name =
            name ? name : module_label(&(struct labeller){trace->file.run->symbols}, place.module);
    }
    u64 thread = thread_of(sample);
    open_event(out, 'i', thread >> 32, (u32)thread, name);
    put_microseconds(out, ",\"cat\":\"sample\",\"ts\":", sample->time);
    open_arguments(out, trace, sample, place);
    if (sample->has & HAS_PERIOD)
        put_number(out, ",\"period\":", sample->period);
    if (sample_has_stack(sample))
        put_stack(out, &printer->namer, worker, sample);
    put_text(out, "}}");
}

/* These go among the thread's calls. */
static void print_write_or_gap(struct buffer *out, const struct sample *sample)
{
    u64 thread = thread_of(sample);
    bool is_gap = sample->kind == KIND_GAP;
    AUTO_BUFFER name = {0};
    put_text(&name, is_gap ? "gap: " : "ptwrite ");
    if (is_gap) {
        struct span reason = payload_field(sample, "reason").bytes;
        put_bytes(&name, reason.data, reason.size);
    } else {
        put_address(&name, payload_field(sample, "payload").number);
    }
    open_event(out, 'i', thread >> 32, (u32)thread, buffer_text(&name));
    put_string(out, ",\"cat\":", is_gap ? "gap" : "ptwrite");
    put_microseconds(out, ",\"ts\":", sample->time);
    put_char(out, '}');
}

static void print_instant(void *state, struct scan_worker *worker, const struct sample *sample)
{
    struct instant_printer *printer = state;
    if (!(sample->has & HAS_TIME))
        return;
    if (sample->kind == KIND_SAMPLE)
        print_sample(printer, worker, sample);
    else if (sample->kind == KIND_GAP ? printer->trace->has_calls : event_is_write(sample))
        print_write_or_gap(worker->out, sample);
}

static void end_recording(void *state, struct notes *notes)
{
    struct trace *trace = state;
    interval_pairer_end(trace->pairer, notes);
    map_free(&trace->tracks);
}

static const struct consumer_type indexer = {KINDS(KIND_SAMPLE) | KINDS(KIND_EVENT),
                                             .create = create_index, .take = index_sample,
                                             .merge = merge_indexes, .destroy = destroy_index};
static const struct consumer_type slicer = {KINDS(KIND_EVENT) | KINDS(KIND_GAP), HAS_TRACE_EVENT,
                                            .is_ordered = true, .take = take_ordered,
                                            .end_recording = end_recording};

static void write_instants(struct trace *trace, struct scan scan, const struct thread_index *index)
{
    /* Only a walk through the code finds the gaps in it. */
    const u32 gaps = KINDS(KIND_GAP) | KINDS(KIND_CALLS);
    const struct consumer_type printer = {
        KINDS(KIND_SAMPLE) | (index->writes ? KINDS(KIND_EVENT) : 0) |
            (trace->has_calls && trace->calls.has_gaps ? gaps : 0),
        .create = create_printer, .take = print_instant, .destroy = destroy_printer};
    if (!index->samples && printer.kinds == KINDS(KIND_SAMPLE))
        return;
    CLEANUP(consumer_free) struct consumer instants;
    consumer_init(&instants, &printer, trace, scan.jobs);
    trace_file_buffer(&trace->file);
    write_thread_names(&trace->file, &index->names);
    scan.is_quiet = true;
    scan_in_time_order(&scan, &instants, trace->file.run->output);
}

static void stream(struct export_run *run, struct scan scan)
{
    struct trace *trace = run->state;
    CLEANUP(consumer_free) struct consumer threads, slices;
    consumer_init(&threads, &indexer, NULL, run->jobs);
    consumer_init(&slices, &slicer, trace, run->jobs);
    scan_samples(&scan, (struct consumer *[]){&threads, &slices}, 2);

    const struct thread_index *index = consumer_result(&threads);
    trace->untimed += index->untimed;
    trace->samples += index->samples;
    u64 calls_before = trace->calls.written;
    write_call_slices(&trace->calls, scan);
    trace->has_calls = trace->calls.written > calls_before;
    trace->slices += write_thread_states(&trace->file, scan);
    write_instants(trace, scan, index);
}

static bool finish(struct export_run *run, struct error *error)
{
    struct trace *trace = run->state;
    remark_count(&run->remarks, "samples and spans left out for having no time",
                 trace->untimed + trace->calls.untimed, "");
    remark_count(&run->remarks, "gaps left out for having no time or preceding all slices",
                 trace->unshown_gaps, "");
    remark_count(&run->remarks, "calls left out for being shorter than --min-duration",
                 trace->calls.too_short, "");
    if (!trace->file.has_begun && trace->calls.too_short)
        return fail(error, "the export would be empty: no call lasts as long as --min-duration");
    if (!trace->file.has_begun && trace->calls.untimed)
        return fail(error, "the export would be empty: the trace has no times; record without "
                           "tsc=0, or give a raw trace --tsc-hz");
    if (!trace->file.has_begun)
        return export_lacks(run, "samples or trace events with a time", "perf record -T -- COMMAND",
                            error);
    put_text(trace_file_buffer(&trace->file), "\n]}\n");
    remark_on_export(run, trace->slices + trace->calls.written, "slice", "slices", "and",
                     trace->samples, "sample", "samples");
    remark_count(&run->remarks, "events with no partner, shown as instants", trace->unpaired, "");
    return true;
}

static void request(struct export_run *run)
{
    struct trace *trace = run->state = NEW(struct trace);
    *trace =
        (struct trace){{run},
                       {&trace->file},
                       .pairer = interval_pairer_new(ALL_INTERVAL_KINDS, write_interval, trace)};
}

static void release(struct export_run *run)
{
    interval_pairer_free(((struct trace *)run->state)->pairer);
    free(run->state);
}

const struct exporter trace_exporter = {
    .name = "trace",
    .summary = "Trace Event JSON for Perfetto: calls, interrupts and running threads as slices, "
               "and samples",
    .shows_calls = true,
    .next = {"open ", " in Perfetto"},
    .request = request,
    .stream = stream,
    .finish = finish,
    .release = release,
};

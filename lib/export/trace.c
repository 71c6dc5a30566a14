/*
 * Trace Event JSON, for Perfetto. Each recording takes two passes: one pairs events into slices and
 * finds the threads, and one prints the samples in time order. Nothing is held back for the end.
 */
#include "aggregate/intervals.h"
#include "base/escape.h"
#include "export/exporter.h"
#include "symbols/labels.h"

/* Slices of different kinds overlap without nesting, so each kind has a track in each stream. */
enum {
    GAP_TRACK = INTERVAL_INTERRUPTS_OFF + 1,
    /* Above any real pid or tid. */
    TRACKS_PID = 1 << 30,
};

/* A thread's latest sample. */
struct sighting {
    u64 moment; /* plus one */
    const char *name;
};

/* What the first pass found. */
struct thread_index {
    MAP(u64, struct sighting) threads; /* by pid and tid */
    u64 samples, untimed;
};

struct track_key {
    u32 stream, kind;
};

struct trace {
    struct export_run *run;

    struct interval_pairer *pairer;
    MAP(struct track_key, u64) tracks; /* of the recording in hand */
    u64 track_count;
    bool has_begun;
    u64 samples, slices, unpaired, untimed, unshown_gaps;
};

struct thread {
    u64 id; /* the pid, above the tid */
    const char *name;
};

static void put_microseconds(struct buffer *out, const char *key, u64 nanoseconds)
{
    put_text(out, key);
    put_decimal(out, nanoseconds / 1000);
    char *at = write_literal(buffer_reserve(out, 4), ".");
    buffer_commit(out, write_digits(at, nanoseconds % 1000, 3));
}

static void put_number(struct buffer *out, const char *key, u64 value)
{
    put_text(out, key);
    put_decimal(out, value);
}

static void put_string(struct buffer *out, const char *key, const char *text)
{
    put_text(out, key);
    put_json_string(out, span_of(text));
}

static void put_hex_string(struct buffer *out, const char *key, u64 value)
{
    put_text(out, key);
    put_char(out, '"');
    put_address(out, value);
    put_char(out, '"');
}

/* Every event but the first, which `begin` writes, opens like this. */
static void open_event(struct buffer *out, char phase, u64 pid, u64 tid, const char *name)
{
    put_text(out, ",\n{\"ph\":\"");
    put_char(out, phase);
    put_number(out, "\",\"pid\":", pid);
    put_number(out, ",\"tid\":", tid);
    put_string(out, ",\"name\":", name);
}

static void put_metadata(struct buffer *out, u64 pid, u64 tid, const char *what, const char *name)
{
    open_event(out, 'M', pid, tid, what);
    put_string(out, ",\"args\":{\"name\":", name);
    put_text(out, "}}");
}

static struct buffer *begin(struct trace *trace)
{
    struct buffer *out = &trace->run->output->buffer;
    if (!trace->has_begun)
        put_format(out,
                   "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":%d,"
                   "\"tid\":%d,\"name\":\"process_name\",\"args\":{\"name\":\"Trace events\"}}",
                   TRACKS_PID, TRACKS_PID);
    trace->has_begun = true;
    output_pace(trace->run->output);
    return out;
}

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
    put_metadata(begin(trace), TRACKS_PID, *track, "thread_name", name);
    return *track;
}

static const char *name_at(const struct trace *trace, struct place place)
{
    return function_name(trace->run->symbols, function_at(trace->run->symbols, place));
}

/* Opens "args" with the event and the place. */
static void open_arguments(struct buffer *out, const struct trace *trace,
                           const struct sample *sample, struct place place)
{
    const struct catalog *catalog = trace->run->catalog;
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
    struct buffer *out = begin(trace);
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
    if (!(sample->has & HAS_TIME) || !trace->has_begun) {
        trace->unshown_gaps++;
        return;
    }
    u64 track = track_of(trace, sample, GAP_TRACK);
    struct buffer *out = begin(trace);
    open_event(out, 'i', TRACKS_PID, track, "trace data lost");
    put_microseconds(out, ",\"cat\":\"gap\",\"ts\":", sample->time);
    put_char(out, '}');
}

/* Viewers take no negative ids, so an unknown thread goes with the idle one. */
static u64 thread_of(const struct sample *sample)
{
    u32 pid = sample->has & HAS_PID ? (u32)MAX(sample->pid, 0) : 0;
    return (u64)pid << 32 | (sample->has & HAS_TID ? (u32)MAX(sample->tid, 0) : pid);
}

/* Ties go by name, whoever saw which. */
static void keep_latest(void *kept, void *other)
{
    struct sighting *into = kept, *from = other;
    if (from->moment > into->moment || (from->moment == into->moment && from->name &&
                                        (!into->name || strcmp(from->name, into->name) > 0)))
        *into = *from;
}

static void *create_index(UNUSED void *context)
{
    return NEW(struct thread_index);
}

static void index_sample(void *state, struct scan_worker *worker, const struct sample *sample)
{
    struct thread_index *index = state;
    if (!(sample->has & HAS_TIME)) {
        index->untimed++;
        return;
    }
    index->samples++;
    keep_latest(map_put(&index->threads, thread_of(sample)),
                &(struct sighting){add_saturating(sample->moment, 1),
                                   tasks_name_of(&worker->recording->tasks, sample)});
}

static void merge_indexes(void *state, void *other)
{
    struct thread_index *into = state, *from = other;
    map_merge(&into->threads, &from->threads, keep_latest);
    into->samples += from->samples;
    into->untimed += from->untimed;
}

static void destroy_index(void *index)
{
    map_free(&((struct thread_index *)index)->threads);
    free(index);
}

static void print_sample(void *context, struct scan_worker *worker, const struct sample *sample)
{
    const struct trace *trace = context;
    struct buffer *out = worker->out;
    const struct catalog *catalog = trace->run->catalog;
    if (!(sample->has & HAS_TIME))
        return;
    struct place place = locate_sample(&worker->locator, sample);
    const char *name = catalog->events.items[sample->event];
    if ((sample->has & (HAS_IP | HAS_PLACE)) && !(sample->has & HAS_TRACEPOINT)) {
        name = name_at(trace, place);
        name = name ? name : module_label(&(struct labeller){trace->run->symbols}, place.module);
    }
    u64 thread = thread_of(sample);
    open_event(out, 'i', thread >> 32, (u32)thread, name);
    put_microseconds(out, ",\"cat\":\"sample\",\"ts\":", sample->time);
    open_arguments(out, trace, sample, place);
    if (sample->has & HAS_PERIOD)
        put_number(out, ",\"period\":", sample->period);
    put_text(out, "}}");
}

static int compare_threads(const void *a, const void *b)
{
    return COMPARE(((const struct thread *)a)->id, ((const struct thread *)b)->id);
}

static void name_threads(struct trace *trace, const struct thread_index *index)
{
    VEC(struct thread) threads = {0};
    map_each (seen, &index->threads)
        if (seen->value.name)
            vec_push(&threads, (struct thread){seen->key, seen->value.name});
    vec_sort(&threads, compare_threads);
    vec_each (thread, &threads) {
        u64 pid = thread->id >> 32, tid = (u32)thread->id;
        if (pid == tid)
            put_metadata(begin(trace), pid, tid, "process_name", thread->name);
        put_metadata(begin(trace), pid, tid, "thread_name", thread->name);
    }
    vec_free(&threads);
}

static void end_recording(void *state, struct notes *notes)
{
    struct trace *trace = state;
    interval_pairer_end(trace->pairer, notes);
    map_free(&trace->tracks);
}

static const struct consumer_type indexer = {KINDS(KIND_SAMPLE), .create = create_index,
                                             .take = index_sample, .merge = merge_indexes,
                                             .destroy = destroy_index};
static const struct consumer_type slicer = {KINDS(KIND_EVENT) | KINDS(KIND_GAP), HAS_TRACE_EVENT,
                                            .is_ordered = true, .take = take_ordered,
                                            .end_recording = end_recording};
static const struct consumer_type printer = {KINDS(KIND_SAMPLE), .take = print_sample};

static void stream(struct export_run *run, struct scan scan)
{
    struct trace *trace = run->state;
    CLEANUP(consumer_free) struct consumer threads, slices, samples;
    consumer_init(&threads, &indexer, NULL, run->jobs);
    consumer_init(&slices, &slicer, trace, run->jobs);
    consumer_init(&samples, &printer, trace, run->jobs);
    scan_samples(&scan, (struct consumer *[]){&threads, &slices}, 2);

    const struct thread_index *index = consumer_result(&threads);
    trace->untimed += index->untimed;
    trace->samples += index->samples;
    if (!index->samples)
        return;
    begin(trace);
    name_threads(trace, index);
    scan.is_quiet = true;
    scan_in_time_order(&scan, &samples, run->output);
}

static bool finish(struct export_run *run, struct error *error)
{
    struct trace *trace = run->state;
    remark_count(&run->remarks, "samples and spans left out for having no time", trace->untimed,
                 "");
    remark_count(&run->remarks, "gaps left out for having no time or preceding all slices",
                 trace->unshown_gaps, "");
    if (!trace->has_begun)
        return export_lacks(run, "samples or trace events with a time", "perf record -T -- COMMAND",
                            error);
    put_text(begin(trace), "\n]}\n");
    remark_on_export(run, trace->slices, "slice", "slices", "and", trace->samples, "sample",
                     "samples");
    remark_count(&run->remarks, "events with no partner, shown as instants", trace->unpaired, "");
    return true;
}

static void request(struct export_run *run)
{
    struct trace *trace = run->state = NEW(struct trace);
    *trace = (struct trace){run, interval_pairer_new(ALL_INTERVAL_KINDS, write_interval, trace)};
}

static void release(struct export_run *run)
{
    interval_pairer_free(((struct trace *)run->state)->pairer);
    free(run->state);
}

const struct exporter trace_exporter = {
    .name = "trace",
    .summary =
        "Trace Event JSON for Perfetto: interrupts and VM exits as slices, samples as instants",
    .next = {"open ", " in Perfetto"},
    .request = request,
    .stream = stream,
    .finish = finish,
    .release = release,
};

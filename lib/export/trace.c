/*
 * Trace Event JSON, for Perfetto. Each recording takes two passes: one pairs events into slices and
 * finds the threads, and one prints the samples in time order. Nothing is held back for the end.
 */
#include "base/escape.h"
#include "export/exporter.h"
#include "views/spans.h"

/* Slices of different kinds overlap without nesting, so each kind has a track in each stream. */
enum {
    GAP_TRACK = SPAN_INTERRUPTS_OFF + 1,
    /* Above any real pid or tid. */
    TRACKS_PID = 1 << 30,
};

/* What one worker found in the first pass. */
struct survey {
    struct hashmap threads; /* by pid and tid: the latest moment, and the name then */
    u64 samples, untimed;
};

struct trace {
    struct export_run *run;
    struct survey **surveys; /* by worker */
    struct span_pairer *pairer;
    struct hashmap tracks; /* of the recording in hand, by stream and kind */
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
    u64 *track = hashmap_put(&trace->tracks, (u64[]){sample->stream, kind});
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

static const char *function_name(const struct trace *trace, struct place place)
{
    const struct symbol *function = symbols_function(trace->run->symbols, place);
    return function ? symbols_name(trace->run->symbols, function, NAME_SHORT) : NULL;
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

static void put_span_arguments(struct buffer *out, const struct trace *trace,
                               struct scan_worker *worker, const struct sample *sample)
{
    const struct trace_event *event = sample->trace_event;
    struct place place = locate_sample(&worker->locator, sample);
    const char *function = sample->has & HAS_IP ? function_name(trace, place) : NULL;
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

/* A span that lacks an end, or an end's time, is an instant. */
static void write_span(void *context, struct scan_worker *worker, const struct trace_span *span)
{
    static const char *const categories[] = {"interrupt", "vm_exit", "interrupts_off"};
    static const char *const endings[] = {"interrupt return", "VM entry", "interrupts on"};
    struct trace *trace = context;
    const struct sample *sample = span->begin ? span->begin : span->end;
    if (!(sample->has & HAS_TIME)) {
        trace->untimed++;
        return;
    }
    AUTO_BUFFER name = {0};
    if (span->begin)
        put_span_name(&name, span);
    else
        put_text(&name, endings[span->kind]);
    put_text(&name, span->timed ? "" : " (unpaired)");
    u64 track = track_of(trace, sample, span->kind);
    struct buffer *out = begin(trace);
    open_event(out, span->timed ? 'X' : 'i', TRACKS_PID, track, buffer_text(&name));
    put_string(out, ",\"cat\":", categories[span->kind]);
    put_microseconds(out, ",\"ts\":", sample->time);
    if (span->timed)
        put_microseconds(out, ",\"dur\":", span->duration);
    put_span_arguments(out, trace, worker, sample);
    ++*(span->timed ? &trace->slices : &trace->unpaired);
}

static void take_ordered(void *context, struct scan_worker *worker, const struct sample *sample)
{
    struct trace *trace = context;
    span_pairer_add(trace->pairer, worker, sample);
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

/* Of two (moment + 1, name) pairs, keeps the later. Ties go by name, whoever saw which. */
static void keep_latest(u64 *into, u64 *from)
{
    if (from[0] > into[0] || (from[0] == into[0] && from[1] &&
                              (!into[1] || strcmp((char *)from[1], (char *)into[1]) > 0)))
        memcpy(into, from, 2 * sizeof *into);
}

static void survey_sample(void *context, struct scan_worker *worker, const struct sample *sample)
{
    struct survey *survey = ((struct trace *)context)->surveys[worker->number];
    if (sample->kind != KIND_SAMPLE)
        return;
    if (!(sample->has & HAS_TIME)) {
        survey->untimed++;
        return;
    }
    survey->samples++;
    const char *name = tasks_name_of(&worker->recording->tasks, sample);
    keep_latest(hashmap_put(&survey->threads, &(u64){thread_of(sample)}),
                (u64[]){add_saturating(sample->moment, 1), (uintptr_t)name});
}

static void print_sample(void *context, struct scan_worker *worker, const struct sample *sample,
                         struct buffer *out)
{
    const struct trace *trace = context;
    const struct catalog *catalog = trace->run->catalog;
    if (!(sample->has & HAS_TIME))
        return;
    struct place place = locate_sample(&worker->locator, sample);
    const char *name = catalog->events.items[sample->event];
    if ((sample->has & (HAS_IP | HAS_PLACE)) && !(sample->has & HAS_TRACEPOINT)) {
        name = function_name(trace, place);
        name = name ? name : path_basename(catalog_module(catalog, place.module)->path);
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

static void name_threads(struct trace *trace, const struct hashmap *seen)
{
    VEC(struct thread) threads = {0};
    hashmap_each (slot, seen)
        if (slot[2])
            vec_push(&threads, (struct thread){slot[0], (const char *)slot[2]});
    vec_sort(&threads, compare_threads);
    vec_each (thread, &threads) {
        u64 pid = thread->id >> 32, tid = (u32)thread->id;
        if (pid == tid)
            put_metadata(begin(trace), pid, tid, "process_name", thread->name);
        put_metadata(begin(trace), pid, tid, "thread_name", thread->name);
    }
    vec_free(&threads);
}

static void add(void *state, struct scan scan)
{
    struct trace *trace = state;
    bool has_events = scan.recording->offers & HAS_TRACE_EVENT;
    scan.kinds = KINDS(KIND_SAMPLE) | (has_events ? KINDS(KIND_EVENT) | KINDS(KIND_GAP) : 0);
    scan_samples(&scan, survey_sample, has_events ? take_ordered : NULL, trace);
    span_pairer_end(trace->pairer, &scan.recording->notes);
    hashmap_free(&trace->tracks);

    CLEANUP(hashmap_free) struct hashmap threads;
    hashmap_init(&threads, 1, 2);
    u64 samples = 0;
    for (unsigned worker = 0; worker < trace->run->jobs; worker++) {
        struct survey *survey = trace->surveys[worker];
        hashmap_merge(&threads, &survey->threads, keep_latest);
        samples += survey->samples;
        trace->untimed += survey->untimed;
        survey->samples = survey->untimed = 0;
    }
    if (!samples)
        return;
    trace->samples += samples;
    begin(trace);
    name_threads(trace, &threads);
    /* The first pass has already counted whatever is wrong with the samples. */
    struct notes counted = scan.recording->notes;
    scan.recording->notes = (struct notes){0};
    scan.kinds = KINDS(KIND_SAMPLE);
    scan_in_time_order(&scan, print_sample, trace, trace->run->output);
    notes_free(&scan.recording->notes);
    scan.recording->notes = counted;
}

static bool finish(void *state, struct error *error)
{
    struct trace *trace = state;
    export_remark_count(trace->run, "samples and spans left out for having no time",
                        trace->untimed);
    export_remark_count(trace->run, "gaps left out for having no time or preceding all slices",
                        trace->unshown_gaps);
    if (!trace->has_begun)
        return export_lacks(trace->run, "samples or trace events with a time",
                            "perf record -T -- COMMAND", error);
    put_text(begin(trace), "\n]}\n");
    AUTO_BUFFER text = {0};
    put_text(&text, "exported ");
    put_quantity(&text, trace->slices, "slice", "slices");
    put_text(&text, " and ");
    put_quantity(&text, trace->samples, "sample", "samples");
    export_remark(trace->run, &text);
    export_remark_count(trace->run, "events with no partner, shown as instants", trace->unpaired);
    return true;
}

static void *create(struct export_run *run)
{
    struct trace *trace = NEW(struct trace);
    *trace = (struct trace){run, xcalloc(run->jobs, sizeof *trace->surveys),
                            span_pairer_new(ALL_SPAN_KINDS, write_span, trace)};
    hashmap_init(&trace->tracks, 2, 1);
    for (unsigned worker = 0; worker < run->jobs; worker++) {
        trace->surveys[worker] = NEW(struct survey);
        hashmap_init(&trace->surveys[worker]->threads, 1, 2);
    }
    return trace;
}

static void destroy(void *state)
{
    struct trace *trace = state;
    for (unsigned worker = 0; worker < trace->run->jobs; worker++)
        free(trace->surveys[worker]);
    span_pairer_free(trace->pairer);
    free(trace->surveys);
    free(trace);
}

const struct exporter trace_exporter = {
    .name = "trace",
    .summary =
        "Trace Event JSON for Perfetto: interrupts and VM exits as slices, samples as instants",
    .create = create,
    .add = add,
    .finish = finish,
    .destroy = destroy,
};

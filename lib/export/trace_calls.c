/*
 * A call is a "B" event and an "E" event, each thread's in the order of time. Calls often begin and
 * end in the same instant, and a viewer that adds a duration to a start in floating point then gets
 * their nesting wrong.
 *
 * Only at its end is a call known to be long enough. But then so are those around it, whose "B"
 * events go out first. Callers that a trace begun in mid-stack returns to are not on the stack yet,
 * so an earlier scan lists them.
 */
#include "export/trace_calls.h"

#include "aggregate/pause_names.h"
#include "aggregate/thread_stack.h"
#include "symbols/labels.h"

/* Added to a stack's number, for a track whose id no thread has. */
enum {
    SPARE_TRACK = 1 << 28
};

/* A frame's mark. */
enum {
    FRAME_NEW,
    FRAME_PASSED_OVER,
    FRAME_BEGUN,
};

struct stack_key {
    u32 number, restarts;
};

struct found_callers {
    VEC(struct function) functions; /* innermost first */
};

struct slice_writer {
    struct call_slices *slices;
    struct labeller labeller;
    MAP(struct stack_key, struct found_callers) found;
    struct thread_names names;
    struct pool texts;
    struct buffer name;
};

static bool is_shown(const struct slice_writer *writer, const struct sample *origin, u64 duration)
{
    return (origin->has & HAS_TIME) && duration >= writer->slices->file->run->min_duration;
}

static bool count_slice(struct slice_writer *writer, const struct sample *origin, u64 duration)
{
    struct call_slices *slices = writer->slices;
    bool shows = is_shown(writer, origin, duration);
    ++*(shows ? &slices->written : origin->has & HAS_TIME ? &slices->too_short : &slices->untimed);
    return shows;
}

static void note_found_caller(void *context, UNUSED struct scan_worker *worker,
                              const struct traced_call *call)
{
    struct slice_writer *writer = context;
    if (!call->frame->was_found || !is_shown(writer, call->origin, call->duration))
        return;
    struct found_callers *found =
        map_put(&writer->found, {call->stack->number, call->stack->restarts});
    vec_push(&found->functions, call->function);
}

/* A guest's calls do not nest with those of its thread, nor one CPU's idle task's with another's.
 */
static u64 track_of(struct slice_writer *writer, const struct thread_stack *stack)
{
    const struct sample *thread = &stack->thread;
    bool is_guest = mode_is_guest(thread->mode);
    u64 track = thread_of(thread);
    if (!is_guest && ((u32)track || !(thread->has & HAS_CPU))) {
        thread_names_add(&writer->names, stack->worker, thread);
        return track;
    }
    track = track - (u32)track + SPARE_TRACK + stack->number;
    struct sighting *known = map_put(&writer->names.threads, track);
    if (!known->name) {
        AUTO_FREE char *name = is_guest ? xasprintf("thread %d: guest", thread->tid)
                                        : xasprintf("CPU %d: %s", thread->cpu,
                                                    thread->tid ? "unknown thread" : "idle");
        known->name = pool_intern(&writer->texts, span_of(name));
    }
    return track;
}

static const char *name_function(struct slice_writer *writer, struct function function)
{
    writer->name.size = 0;
    put_function_label(&writer->name, &writer->labeller, function);
    return buffer_text(&writer->name);
}

static void begin_slice(struct slice_writer *writer, u64 track, const char *name,
                        const char *category, u64 time)
{
    struct buffer *out = trace_file_buffer(writer->slices->file);
    open_event(out, 'B', track >> 32, (u32)track, name);
    put_string(out, ",\"cat\":", category);
    put_microseconds(out, ",\"ts\":", time);
    put_char(out, '}');
}

/*
 * Leaves "args" open. Only ends have them: speedscope takes an end and a beginning that agree in
 * time, name and arguments for one slice of no length.
 */
static struct buffer *end_slice(struct slice_writer *writer, u64 track, const char *name, u64 time)
{
    struct buffer *out = trace_file_buffer(writer->slices->file);
    open_event(out, 'E', track >> 32, (u32)track, name);
    put_microseconds(out, ",\"ts\":", time);
    put_text(out, ",\"args\":{");
    return out;
}

static void begin_callers(struct slice_writer *writer, u64 track, struct thread_stack *stack)
{
    struct found_callers *found = map_get(&writer->found, {stack->number, stack->restarts});
    for (; found && found->functions.count; found->functions.count--)
        begin_slice(writer, track, name_function(writer, *vec_last(&found->functions)), "call",
                    stack->since);
    size_t first = stack->frames.count;
    while (first && stack->frames.items[first - 1].mark == FRAME_NEW)
        first--;
    for (; first < stack->frames.count; first++) {
        struct call_frame *frame = &stack->frames.items[first];
        bool begins = !frame->was_found && thread_stack_accepts(stack, frame);
        frame->mark = begins ? FRAME_BEGUN : FRAME_PASSED_OVER;
        if (begins)
            begin_slice(writer, track, name_function(writer, frame->function), "call",
                        frame->begin);
    }
}

static void take_call(void *context, UNUSED struct scan_worker *worker,
                      const struct traced_call *call)
{
    struct slice_writer *writer = context;
    bool has_begun = call->frame->mark == FRAME_BEGUN;
    if (!count_slice(writer, call->origin, call->duration) && !has_begun)
        return;
    u64 track = track_of(writer, call->stack), begin = call->origin->time;
    begin_callers(writer, track, call->stack);
    const char *name = name_function(writer, call->function);
    if (!has_begun && !call->frame->was_found)
        begin_slice(writer, track, name, "call", begin);
    struct buffer *out = end_slice(writer, track, name, begin + call->duration);
    put_string(out, "\"dso\":", module_label(&writer->labeller, call->function.module));
    put_text(out, call->was_entered ? "" : ",\"began_earlier\":true");
    put_text(out, call->has_ended ? "}}" : ",\"ended_later\":true}}");
}

static void take_pause(void *context, UNUSED struct scan_worker *worker,
                       const struct traced_pause *pause)
{
    struct slice_writer *writer = context;
    if (!count_slice(writer, pause->origin, pause->duration))
        return;
    u64 track = track_of(writer, pause->stack), begin = pause->origin->time;
    begin_callers(writer, track, pause->stack);
    writer->name.size = 0;
    put_pause_name(&writer->name, pause);
    const char *name = buffer_text(&writer->name);
    begin_slice(writer, track, name, "untraced", begin);
    put_text(end_slice(writer, track, name, begin + pause->duration), "}}");
}

static bool observe(struct export_run *run, struct scan scan, struct call_observer observer)
{
    struct call_audience audience = {run->symbols, filter_of_calls(run->filter)};
    vec_push(&audience.observers, observer);
    bool has_gaps = scan_calls(scan, &audience);
    vec_free(&audience.observers);
    return has_gaps;
}

void write_call_slices(struct call_slices *slices, struct scan scan)
{
    struct export_run *run = slices->file->run;
    struct slice_writer writer = {slices, {run->symbols}};
    observe(run, scan, (struct call_observer){&writer, note_found_caller});
    scan.is_quiet = true;
    slices->has_gaps =
        observe(run, scan, (struct call_observer){&writer, take_call, .take_pause = take_pause});
    write_thread_names(slices->file, &writer.names);
    map_each (found, &writer.found)
        vec_free(&found->value.functions);
    map_free(&writer.found);
    map_free(&writer.names.threads);
    pool_free(&writer.texts);
    buffer_free(&writer.name);
}

#include "export/trace_calls.h"

#include "aggregate/intervals.h"
#include "symbols/labels.h"

struct slice_writer {
    struct call_slices *slices;
    struct thread_names names;
    /*
     * Viewers nest slices of one extent in the file's order, but the inner one ends first. So such
     * slices wait here, and go out in reverse.
     */
    struct buffer waiting;
    VEC(size_t) starts;
    u64 thread, begin, duration;
    struct buffer name;
};

static void flush(struct slice_writer *writer)
{
    for (; writer->starts.count; writer->starts.count--) {
        size_t start = *vec_last(&writer->starts);
        put_bytes(trace_file_buffer(writer->slices->file), writer->waiting.data + start,
                  writer->waiting.size - start);
        writer->waiting.size = start;
    }
}

static bool is_shown(struct slice_writer *writer, const struct sample *origin, u64 duration)
{
    struct call_slices *slices = writer->slices;
    bool is_timed = origin->has & HAS_TIME, is_long = duration >= slices->file->run->min_duration;
    ++*(!is_timed ? &slices->untimed : is_long ? &slices->written : &slices->too_short);
    writer->name.size = 0;
    return is_timed && is_long;
}

/* Under the writer's name. Leaves "args" open. */
static struct buffer *open_slice(struct slice_writer *writer, struct scan_worker *worker,
                                 const struct sample *origin, u64 duration, const char *category)
{
    u64 thread = thread_of(origin);
    if (thread != writer->thread || origin->time != writer->begin || duration != writer->duration)
        flush(writer);
    writer->thread = thread;
    writer->begin = origin->time;
    writer->duration = duration;
    thread_names_add(&writer->names, worker, origin);

    struct buffer *out = &writer->waiting;
    vec_push(&writer->starts, out->size);
    open_event(out, 'X', thread >> 32, (u32)thread, buffer_text(&writer->name));
    put_string(out, ",\"cat\":", category);
    put_microseconds(out, ",\"ts\":", origin->time);
    put_microseconds(out, ",\"dur\":", duration);
    put_text(out, ",\"args\":{");
    return out;
}

static void take_call(void *context, struct scan_worker *worker, const struct traced_call *call)
{
    struct slice_writer *writer = context;
    struct labeller plain = {writer->slices->file->run->symbols};
    if (!is_shown(writer, call->origin, call->duration))
        return;
    put_function_label(&writer->name, &plain, call->function);
    struct buffer *out = open_slice(writer, worker, call->origin, call->duration, "call");
    put_string(out, "\"dso\":", module_label(&plain, call->function.module));
    put_text(out, call->was_entered ? "" : ",\"began_earlier\":true");
    put_text(out, call->has_ended ? "}}" : ",\"ended_later\":true}}");
}

static void take_pause(void *context, struct scan_worker *worker, const struct traced_pause *pause)
{
    struct slice_writer *writer = context;
    const struct sample *origin = pause->origin;
    if (!is_shown(writer, origin, pause->duration))
        return;
    put_char(&writer->name, '[');
    if (origin->has & HAS_TRACE_EVENT)
        put_interval_name(&writer->name,
                          &(struct trace_interval){origin->trace_event->type == TRACE_VM_EXIT
                                                       ? INTERVAL_VM_EXIT
                                                       : INTERVAL_INTERRUPT,
                                                   origin});
    else
        put_text(&writer->name, pause->type == BRANCH_SYSCALL     ? "system call"
                                : pause->type == BRANCH_INTERRUPT ? "interrupt"
                                                                  : "not traced");
    put_char(&writer->name, ']');
    put_text(open_slice(writer, worker, origin, pause->duration, "untraced"), "}}");
}

void write_call_slices(struct call_slices *slices, struct scan scan)
{
    struct export_run *run = slices->file->run;
    struct slice_writer writer = {slices};
    struct call_audience audience = {run->symbols, filter_of_calls(run->filter)};
    vec_push(&audience.observers,
             (struct call_observer){&writer, take_call, .take_pause = take_pause});
    slices->has_gaps = scan_calls(scan, &audience);
    flush(&writer);
    write_thread_names(slices->file, &writer.names);
    vec_free(&audience.observers);
    vec_free(&writer.starts);
    map_free(&writer.names.threads);
    buffer_free(&writer.waiting);
    buffer_free(&writer.name);
}

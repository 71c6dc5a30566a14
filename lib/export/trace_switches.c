#include "export/trace_switches.h"

#include "query/filter.h"

/* Added to a thread's id, which is below 2^22, for a second track. */
enum {
    STATE_TRACK = 1 << 29
};

struct state_writer {
    struct trace_file *file;
    const struct scan *scan;
    struct scan_worker worker;
    struct stack_namer namer;
    struct thread_names names;
    /* A trace's calls begin and end a little off the switches, so the two would not nest. */
    bool has_own_tracks;
    u64 written;
};

static bool is_accepted(struct state_writer *writer, const struct sample *sample)
{
    const struct scan *scan = writer->scan;
    writer->worker.stack_state = STACK_IS_NEW;
    return (!scan->accept || scan->accept(scan->test_context, &writer->worker, sample)) &&
           (!scan->select || scan->select(scan->test_context, &writer->worker, sample));
}

static void write_state(void *context, const struct sample *sample)
{
    static const char *const waits[] = {
        [WAIT_UNKNOWN] = "waiting", [WAIT_BLOCKED] = "blocked", [WAIT_PREEMPTED] = "preempted"};
    struct state_writer *writer = context;
    if (!is_accepted(writer, sample))
        return;
    bool is_wait = sample->has & HAS_WAIT;
    u64 thread = thread_of(sample);
    thread_names_add(&writer->names, &writer->worker, sample);
    struct buffer *out = trace_file_buffer(writer->file);
    open_event(out, 'X', thread >> 32, (u32)thread + (writer->has_own_tracks ? STATE_TRACK : 0U),
               is_wait ? waits[sample->thread_switch->reason] : "running");
    put_microseconds(out, ",\"cat\":\"sched\",\"ts\":", sample->time);
    put_microseconds(out, ",\"dur\":", sample->period);
    put_number(out, ",\"args\":{\"tid\":", (u32)thread);
    if (sample->has & HAS_CPU)
        put_number(out, ",\"cpu\":", (u32)sample->cpu);
    if (is_wait && sample->chain.count)
        put_stack(out, &writer->namer, &writer->worker, sample);
    put_text(out, "}}");
    writer->written++;
}

static void name_tracks(struct state_writer *writer)
{
    struct thread_names tracks = {0};
    struct pool texts = {0};
    map_each (thread, &writer->names.threads) {
        AUTO_FREE char *name =
            xasprintf("%s %" PRIu32 ": scheduling",
                      thread->value.name ? thread->value.name : "thread", (u32)thread->key);
        map_put(&tracks.threads, thread->key + STATE_TRACK)->name =
            pool_intern(&texts, span_of(name));
    }
    write_thread_names(writer->file, &tracks);
    map_free(&tracks.threads);
    pool_free(&texts);
}

u64 write_thread_states(struct trace_file *file, struct scan scan)
{
    struct export_run *run = file->run;
    if (!scan.recording->scheduling.wait_end)
        return 0;
    AUTO_FREE struct state_writer *writer = NEW(struct state_writer);
    *writer = (struct state_writer){file, &scan, .namer = {run},
                                    .has_own_tracks = scan.recording->offers & HAS_TRANSFERS};
    scan_worker_init(&writer->worker, 0, scan.recording, &scan.recording->notes);
    struct call_filter span = filter_of_calls(run->filter);
    struct wait_doubts *doubts = &run->shared.waits.doubts;
    u64 stackless = doubts->stackless;
    scan_switches(scan, &(struct switch_scan){run->symbols, span.since, span.until, true,
                                              write_state, writer, doubts});
    /* Nobody asked for stacks, so their lack needs no remark. */
    if (!scan.recording->scheduling.samples_switches)
        doubts->stackless = stackless;
    if (writer->has_own_tracks)
        name_tracks(writer);
    else
        write_thread_names(file, &writer->names);
    stack_namer_free(&writer->namer);
    map_free(&writer->names.threads);
    return writer->written;
}

#include "export/trace_json.h"

#include "base/escape.h"
#include "symbols/labels.h"

struct thread {
    u64 id; /* the pid, above the tid */
    const char *name;
};

void put_microseconds(struct buffer *out, const char *key, u64 nanoseconds)
{
    put_text(out, key);
    put_decimal(out, nanoseconds / 1000);
    char *at = write_literal(buffer_reserve(out, 4), ".");
    buffer_commit(out, write_digits(at, nanoseconds % 1000, 3));
}

void put_number(struct buffer *out, const char *key, u64 value)
{
    put_text(out, key);
    put_decimal(out, value);
}

void put_string(struct buffer *out, const char *key, const char *text)
{
    put_text(out, key);
    put_json_string(out, span_of(text));
}

void put_hex_string(struct buffer *out, const char *key, u64 value)
{
    put_text(out, key);
    put_char(out, '"');
    put_address(out, value);
    put_char(out, '"');
}

void open_event(struct buffer *out, char phase, u64 pid, u64 tid, const char *name)
{
    put_text(out, ",\n{\"ph\":\"");
    put_char(out, phase);
    put_number(out, "\",\"pid\":", pid);
    put_number(out, ",\"tid\":", tid);
    put_string(out, ",\"name\":", name);
}

void put_metadata(struct buffer *out, u64 pid, u64 tid, const char *what, const char *name)
{
    open_event(out, 'M', pid, tid, what);
    put_string(out, ",\"args\":{\"name\":", name);
    put_text(out, "}}");
}

struct buffer *trace_file_buffer(struct trace_file *file)
{
    struct buffer *out = &file->run->output->buffer;
    if (!file->has_begun)
        put_format(out,
                   "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":%d,"
                   "\"tid\":%d,\"name\":\"process_name\",\"args\":{\"name\":\"Trace events\"}}",
                   TRACKS_PID, TRACKS_PID);
    file->has_begun = true;
    output_pace(file->run->output);
    return out;
}

u64 thread_of(const struct sample *sample)
{
    u32 pid = sample->has & HAS_PID ? (u32)MAX(sample->pid, 0) : 0;
    return (u64)pid << 32 | (sample->has & HAS_TID ? (u32)MAX(sample->tid, 0) : pid);
}

void stack_namer_free(struct stack_namer *namer)
{
    map_free(&namer->frames);
    pool_free(&namer->texts);
}

static const char *frames_at(struct stack_namer *namer, struct place place)
{
    const char **known = map_put(&namer->frames, place_key(place));
    if (*known)
        return *known;
    struct symbols *symbols = namer->run->symbols;
    struct location location =
        resolve(symbols, place, wants_inlined(namer->run->settings, true) ? RESOLVE_INLINED : 0);
    AUTO_BUFFER text = {0}, label = {0};
    for (;; location_step_out(symbols, &location), label.size = 0) {
        put_function_label(&label, &(struct labeller){symbols},
                           location.call ? location_function(&location) : real_function(&location));
        put_json_string(&text, buffer_span(&label));
        if (!location.call)
            return *known = pool_intern(&namer->texts, buffer_span(&text));
        put_char(&text, ',');
    }
}

void put_stack(struct buffer *out, struct stack_namer *namer, struct scan_worker *worker,
               const struct sample *sample)
{
    struct stack stack = walk_stack(namer->run->shared.unwinder, worker, sample);
    for (size_t i = 0; i < stack.count; i++) {
        put_text(out, i ? "," : ",\"stack\":[");
        put_text(out, frames_at(namer, frame_call_site(&stack.frames[i])));
    }
    put_text(out, stack.is_truncated ? ",\"" TRUNCATED_LABEL "\"]" : "]");
}

/* Ties go by name, whoever saw which. */
static void keep_latest(void *kept, void *other)
{
    struct sighting *into = kept, *from = other;
    if (from->moment > into->moment || (from->moment == into->moment && from->name &&
                                        (!into->name || strcmp(from->name, into->name) > 0)))
        *into = *from;
}

void thread_names_add(struct thread_names *names, const struct scan_worker *worker,
                      const struct sample *sample)
{
    keep_latest(map_put(&names->threads, thread_of(sample)),
                &(struct sighting){add_saturating(sample->moment, 1),
                                   tasks_name_of(&worker->recording->tasks, sample)});
}

void thread_names_merge(struct thread_names *into, struct thread_names *from)
{
    map_merge(&into->threads, &from->threads, keep_latest);
}

static int compare_threads(const void *a, const void *b)
{
    return COMPARE(((const struct thread *)a)->id, ((const struct thread *)b)->id);
}

void write_thread_names(struct trace_file *file, const struct thread_names *names)
{
    VEC(struct thread) threads = {0};
    map_each (seen, &names->threads)
        if (seen->value.name)
            vec_push(&threads, (struct thread){seen->key, seen->value.name});
    vec_sort(&threads, compare_threads);
    vec_each (thread, &threads) {
        u64 pid = thread->id >> 32, tid = (u32)thread->id;
        if (pid == tid)
            put_metadata(trace_file_buffer(file), pid, tid, "process_name", thread->name);
        put_metadata(trace_file_buffer(file), pid, tid, "thread_name", thread->name);
    }
    vec_free(&threads);
}

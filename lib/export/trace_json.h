/* The pieces of Trace Event JSON. A `key` comes with its comma, quotes and colon. */
#pragma once

#include "export/exporter.h"

enum {
    TRACKS_PID = 1 << 30 /* above any real pid or tid */
};

struct trace_file {
    struct export_run *run;
    bool has_begun;
};

/* Where the next event goes. The first call writes the opening of the file. */
struct buffer *trace_file_buffer(struct trace_file *file);

/* Every event but the file's first opens like this. */
void open_event(struct buffer *out, char phase, u64 pid, u64 tid, const char *name);
void put_metadata(struct buffer *out, u64 pid, u64 tid, const char *what, const char *name);
void put_microseconds(struct buffer *out, const char *key, u64 nanoseconds);
void put_number(struct buffer *out, const char *key, u64 value);
void put_string(struct buffer *out, const char *key, const char *text);
void put_hex_string(struct buffer *out, const char *key, u64 value);

/* The pid, above the tid. Viewers take no negative ids, so an unknown thread goes with the idle
 * one. */
u64 thread_of(const struct sample *sample);

/* One worker's means of writing stacks. */
struct stack_namer {
    const struct export_run *run;
    MAP(struct place_key, const char *) frames; /* the JSON strings of a place's, with commas */
    struct pool texts;
};

void stack_namer_free(struct stack_namer *namer);
/* Adds the key "stack": the sample's frames, innermost first. */
void put_stack(struct buffer *out, struct stack_namer *namer, struct scan_worker *worker,
               const struct sample *sample);

/* A thread's latest sample. */
struct sighting {
    u64 moment; /* plus one */
    const char *name;
};

struct thread_names {
    MAP(u64, struct sighting) threads;
};

void thread_names_add(struct thread_names *names, const struct scan_worker *worker,
                      const struct sample *sample);
void thread_names_merge(struct thread_names *into, struct thread_names *from);
void write_thread_names(struct trace_file *file, const struct thread_names *names);

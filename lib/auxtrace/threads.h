/* Whose code a stream traced at a moment: a thread's own, or whoever the switch records say ran. */
#pragma once

#include "auxtrace/clock.h"

/* The last answer, and the moments for which it holds. All zero holds for none. */
struct traced_thread {
    i32 pid, tid; /* -1 if not known */
    struct moment_range valid;
};

struct traced_thread find_traced_thread(const struct tasks *tasks, const struct run *run,
                                        enum moments moments, u64 moment);

static inline bool traced_thread_holds(const struct traced_thread *thread, u64 moment)
{
    return moment >= thread->valid.from && moment < thread->valid.until;
}

/* A CPU's trace can be matched with the switch records only by time. */
static inline bool threads_are_guessed(const struct run *run, enum moments moments)
{
    return run->cpu >= 0 && moments != MOMENTS_ARE_TIMES;
}

/* Sets the sample's stream, CPU, process and thread, and adds their bits to `has`. */
static inline void set_sample_origin(struct sample *sample, const struct run *run,
                                     const struct traced_thread *thread)
{
    sample->has |= (run->cpu >= 0 ? HAS_CPU : 0) | (thread->pid != -1 ? HAS_PID : 0) |
                   (thread->tid != -1 ? HAS_TID : 0);
    sample->stream = run->stream;
    sample->cpu = run->cpu;
    sample->pid = thread->pid;
    sample->tid = thread->tid;
}

/* What a recording tells of threads that leave a CPU and come back. */
#pragma once

#include "base/types.h"

/* perf's name for the event whose periods are waits, in nanoseconds. */
#define WAIT_EVENT "offcpu-time"

static inline bool is_wait_event(const char *name)
{
    return !strncmp(name, WAIT_EVENT, strlen(WAIT_EVENT));
}

enum wait_reason {
    WAIT_UNKNOWN,
    WAIT_BLOCKED,
    WAIT_PREEMPTED, /* the thread could have run on */
    WAIT_FOREVER,   /* it has exited */
};

struct thread_switch {
    bool is_out;
    bool names_threads;      /* the two ids below are known, and no such sample was left out */
    enum wait_reason reason; /* of a switch out */
    i32 tid, next_tid;
};

/* What shows that a thread is back on a CPU. */
enum wait_end {
    WAITS_HAVE_NO_END,
    WAITS_END_AT_RECORD,      /* a KIND_SWITCH */
    WAITS_END_AT_NEXT_THREAD, /* another thread's switch names it as the next */
    WAITS_END_AT_SAMPLE,      /* only its next sample */
};

struct scheduling {
    enum wait_end wait_end;
    bool samples_switches; /* some event takes a sample when a thread leaves */
    bool samples_waits;    /* some event's samples are whole waits, so none need be worked out */
    u32 wait_event;        /* in the catalog, unless waits have no end */
};

/* What a scan of a trace's calls reports, and to whom. The scan itself is in call_scan.h. */
#pragma once

#include "scan/scan.h"
#include "symbols/resolve.h"

/* The user's filters. A stack must be followed through what they refuse, so they apply late. */
struct call_filter {
    sample_test *accepts; /* all but those on code; NULL if there is no filter */
    void *context;
    u64 since, until; /* --time, both included */
    /* --dso with --symbol, and --under. NULL where none was given. */
    bool (*is_chosen)(const void *code_context, struct function function);
    bool (*is_under)(const void *code_context, struct function function);
    const void *code_context;
};

struct call_frame;
struct thread_stack;

/* A function's time on a stack. */
struct traced_call {
    struct function function;
    const struct sample *origin; /* the thread, CPU, mode and time at which it began */
    u64 duration, self;          /* the latter less the calls that it made */
    bool was_entered;            /* or else it was only found to be running */
    bool has_ended;              /* or else a gap or the end of the trace came first */
    /* Its frame, and the stack that this has just left. NULL if a worker paired it. */
    const struct call_frame *frame;
    struct thread_stack *stack;
};

/* One whose entry and end a worker has seen in one batch, so that it needed no stack. */
struct paired_call {
    struct function function;
    u64 address, begin; /* where and when it was entered */
    u64 duration, self;
};

/* A time in which a thread was not traced, from a branch that left the traced code. */
struct traced_pause {
    const struct sample *origin; /* with HAS_TRACE_EVENT if the trace names the cause */
    u64 duration;
    enum branch_type type;
    struct thread_stack *stack;
};

/* Any function may be NULL. All run on one thread, in the order of time, unless they say so. */
struct call_observer {
    void *context;
    /* Inner calls come first. Only those that the filters accept come at all. */
    void (*take_call)(void *context, struct scan_worker *worker, const struct traced_call *call);
    /* If all observers have it, most calls come here instead: on any worker, in any order, many at
     * once. It may set `thread` to their origins. Such an observer has none of those below. */
    void (*take_paired)(void *context, struct scan_worker *worker, struct sample *thread,
                        const struct paired_call *calls, size_t count);
    void (*take_pause)(void *context, struct scan_worker *worker, const struct traced_pause *pause);

    /* The stack's innermost function has run for so long. No filter has been applied. */
    void (*take_run)(void *context, struct scan_worker *worker, struct thread_stack *stack,
                     u64 begin, u64 end, u64 instructions);
    /* The outermost function has returned, to one that was under all that the stack has held. */
    void (*find_caller)(void *context, struct scan_worker *worker, struct thread_stack *stack,
                        struct function caller);
    /* The stack is empty, and what it holds next has nothing to do with what it held. */
    void (*forget)(void *context, struct scan_worker *worker, struct thread_stack *stack);
};

/* What the parts of one scan share. */
struct call_audience {
    struct symbols *symbols;
    struct call_filter filter;
    VEC(struct call_observer) observers;
    bool is_unordered; /* all observers take paired calls, and no filter asks about callers */
};

static inline enum mode mode_of_level(enum mode either, bool is_kernel)
{
    static const enum mode modes[2][2] = {{MODE_USER, MODE_KERNEL},
                                          {MODE_GUEST_USER, MODE_GUEST_KERNEL}};
    return modes[mode_is_guest(either)][is_kernel];
}

/* Makes a sample that stands for the thread of some transfers, and has nothing but its fields. */
static inline void copy_thread(struct sample *thread, const struct sample *transfers)
{
    memcpy(thread, transfers, offsetof(struct sample, ip));
    thread->kind = KIND_SAMPLE;
    thread->has &= ~(u32)HAS_TRANSFERS;
}

/* Sets a sample of a thread to another of its instants. */
static inline void set_origin(struct sample *origin, const struct scan_worker *worker, u64 time,
                              bool is_kernel)
{
    if ((origin->has & HAS_TIME) && !worker->recording->tasks.untimed)
        origin->moment = time;
    origin->time = time;
    origin->mode = mode_of_level(origin->mode, is_kernel);
}

static inline bool filter_accepts_origin(const struct call_filter *filter,
                                         struct scan_worker *worker, const struct sample *origin)
{
    return !filter->accepts || filter->accepts(filter->context, worker, origin);
}

#include "aggregate/switches.h"

#include "aggregate/switch_marks.h"
#include "base/map.h"

enum thread_state {
    THREAD_UNSEEN,
    THREAD_RUNS,
    THREAD_WAITS,
};

struct thread {
    enum thread_state state;
    enum wait_reason reason;
    u64 since;
    struct switch_mark last; /* the latest sign of it */
    bool has_exited;

    bool has_sample; /* of the switch that begins its present or its next wait */
    struct switch_mark sample;
    VEC(u64) chain;
};

struct pairer {
    const struct switch_scan *request;
    const struct recording *recording;
    enum wait_end wait_end;
    struct moment_ranges losses; /* in order, and apart */
    MAP(u64, struct thread *) by_tid;
    VEC(struct thread *) threads; /* in the order of their first appearance */
    struct sample out;
    struct thread_switch out_switch;
    struct scan filtered; /* with the run's filters */
    struct scan_worker worker;
};

static int compare_losses(const void *a, const void *b)
{
    return COMPARE(((const struct moment_range *)a)->from, ((const struct moment_range *)b)->from);
}

static void gather_losses(struct moment_ranges *losses, const struct recording *recording)
{
    vec_each (source, &recording->sources)
        if ((*source)->find_losses)
            (*source)->find_losses(*source, losses);
    vec_sort(&losses->list, compare_losses);
    size_t kept = 0;
    vec_each (loss, &losses->list) {
        if (kept && loss->from < losses->list.items[kept - 1].until)
            losses->list.items[kept - 1].until =
                MAX(losses->list.items[kept - 1].until, loss->until);
        else
            losses->list.items[kept++] = *loss;
    }
    losses->list.count = kept;
}

static bool spans_loss(const struct pairer *pairer, u64 start, u64 end)
{
    size_t low = 0, high = pairer->losses.list.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (pairer->losses.list.items[middle].until <= start)
            low = middle + 1;
        else
            high = middle;
    }
    return low < pairer->losses.list.count && pairer->losses.list.items[low].from < end;
}

/* NULL for the idle thread, which is a different one on each CPU, and for one that is gone. */
static struct thread *thread_of(struct pairer *pairer, i32 tid)
{
    if (tid <= 0)
        return NULL;
    struct thread **known = map_put(&pairer->by_tid, (u32)tid);
    if (!*known) {
        *known = NEW(struct thread);
        vec_push(&pairer->threads, *known);
    }
    return *known;
}

/* Makes the sample for the thread's present state. False if it lies outside the wanted span. */
static bool describe_state(struct pairer *pairer, const struct thread *thread, u64 end)
{
    const struct switch_scan *request = pairer->request;
    const struct switch_mark *mark = &thread->last;
    u64 start = MAX(thread->since, request->since);
    end = MIN(end, request->until);
    struct sample *out = &pairer->out;
    out->mode = MODE_UNKNOWN;
    out->has = HAS_EVENT | HAS_TIME | HAS_PID | HAS_TID | HAS_PERIOD | (mark->has & HAS_CPU);
    out->pid = mark->pid;
    out->tid = mark->tid;
    out->cpu = mark->cpu;
    out->moment = mark->time;
    out->time = start;
    out->period = end - start;
    return start < end;
}

static void end_run(struct pairer *pairer, const struct thread *thread, u64 end)
{
    if (pairer->request->wants_runs && !spans_loss(pairer, thread->since, end) &&
        describe_state(pairer, thread, end))
        pairer->request->take(pairer->request->context, &pairer->out);
}

static void add_stack(struct sample *out, const struct thread *thread)
{
    const struct switch_mark *mark = &thread->sample;
    out->has |= HAS_CHAIN | (thread->has_sample && (mark->has & HAS_IP) ? HAS_IP : HAS_PLACE);
    out->place = (struct place){MODULE_UNKNOWN};
    out->chain = (struct call_chain){0};
    if (!thread->has_sample)
        return;
    out->mode = mark->mode;
    out->ip = mark->ip;
    out->chain =
        (struct call_chain){thread->chain.items, mark->chain_count, mark->is_full, mark->is_walked};
    if (!(out->has & HAS_IP) && mark->chain_count)
        out->has &= ~(u32)HAS_PLACE;
}

static bool describe_wait(struct pairer *pairer, const struct thread *thread, u64 end)
{
    if (!describe_state(pairer, thread, end))
        return false;
    add_stack(&pairer->out, thread);
    pairer->out.has |= HAS_WAIT;
    pairer->out_switch = (struct thread_switch){.is_out = true, .reason = thread->reason};
    pairer->out.thread_switch = &pairer->out_switch;
    return true;
}

/* Counts the wait that was just described, unless the filters leave it out anyway. */
static void doubt(struct pairer *pairer, u64 *count)
{
    const struct scan *scan = &pairer->filtered;
    pairer->worker.stack_state = STACK_IS_NEW;
    *count += !scan->accept || scan->accept(scan->test_context, &pairer->worker, &pairer->out);
}

static void end_wait(struct pairer *pairer, const struct thread *thread, u64 end)
{
    struct wait_doubts *doubts = pairer->request->doubts;
    if (!describe_wait(pairer, thread, end))
        return;
    if (spans_loss(pairer, thread->since, end)) {
        doubt(pairer, &doubts->across_losses);
        return;
    }
    if (!thread->has_sample)
        doubt(pairer, &doubts->stackless);
    if (thread->reason == WAIT_UNKNOWN)
        doubt(pairer, &doubts->reasonless);
    doubts->are_estimates |= pairer->wait_end == WAITS_END_AT_SAMPLE;
    pairer->request->take(pairer->request->context, &pairer->out);
}

static void switch_in(struct pairer *pairer, struct thread *thread, const struct switch_mark *mark)
{
    if (thread->state == THREAD_WAITS)
        end_wait(pairer, thread, mark->time);
    else if (thread->state == THREAD_RUNS)
        end_run(pairer, thread, thread->last.time);
    thread->state = THREAD_RUNS;
    thread->since = mark->time;
    thread->last = *mark;
    thread->has_sample = false;
}

static void switch_out(struct pairer *pairer, struct thread *thread, const struct switch_mark *mark)
{
    struct wait_doubts *doubts = pairer->request->doubts;
    bool waited = thread->state == THREAD_WAITS;
    if (waited && describe_wait(pairer, thread, mark->time))
        doubt(pairer, spans_loss(pairer, thread->since, mark->time) ? &doubts->across_losses
                                                                    : &doubts->endless);
    thread->last = *mark;
    if (thread->state == THREAD_RUNS)
        end_run(pairer, thread, mark->time);
    /* The sample must be of this switch, and not of an earlier one. */
    if ((waited && thread->sample.time <= thread->since) ||
        spans_loss(pairer, thread->sample.time, mark->time))
        thread->has_sample = false;
    /* A record cannot tell an exit, and an old one not even a preemption. */
    bool is_told = thread->has_sample && thread->sample.change.reason;
    thread->reason = is_told ? thread->sample.change.reason : mark->change.reason;
    thread->state = thread->reason == WAIT_FOREVER ? THREAD_UNSEEN : THREAD_WAITS;
    thread->since = mark->time;
}

/* A sample can come between a switch's record and the switch, so it seldom ends a wait. */
static void see(struct pairer *pairer, struct thread *thread, const struct switch_mark *mark)
{
    if (thread->state == THREAD_UNSEEN ||
        (thread->state == THREAD_WAITS && pairer->wait_end == WAITS_END_AT_SAMPLE))
        switch_in(pairer, thread, mark);
    else if (thread->state == THREAD_RUNS)
        thread->last = *mark;
}

/* Two events may sample one switch, of which one has the reason and the other the stack. */
static void keep_sample(struct thread *thread, const struct switch_mark *mark)
{
    bool is_second = thread->has_sample && !mark->change.names_threads;
    enum wait_reason reason = is_second ? thread->sample.change.reason : WAIT_UNKNOWN;
    if (!is_second || (mark->has & HAS_CHAIN) || !(thread->sample.has & HAS_CHAIN)) {
        thread->sample = *mark;
        vec_reserve(&thread->chain, mark->chain_count + 1);
        memcpy(thread->chain.items, mark + 1, mark->chain_count * sizeof(u64));
    }
    thread->sample.change.reason = mark->change.reason ? mark->change.reason : reason;
    thread->has_sample = true;
}

/* The tracepoint's ids are those of the first PID namespace, so only they are held against each
 * other. */
static void hand_over(struct pairer *pairer, const struct switch_mark *mark)
{
    struct thread *previous = thread_of(pairer, mark->change.tid);
    struct thread *next = thread_of(pairer, mark->change.next_tid);
    struct switch_mark own = *mark;
    if (previous) {
        /* The sample of a thread that has been reaped no longer says whose it is. */
        own.tid = mark->tid > 0 ? mark->tid : mark->change.tid;
        own.pid = mark->pid > 0 ? mark->pid : previous->last.pid;
        keep_sample(previous, mark);
        switch_out(pairer, previous, &own);
    }
    if (next) {
        own.tid = next->last.tid ? next->last.tid : mark->change.next_tid;
        own.pid =
            next->last.tid ? next->last.pid : tasks_pid_of(&pairer->recording->tasks, own.tid);
        switch_in(pairer, next, &own);
    }
}

static void end_thread(struct pairer *pairer, struct thread *thread)
{
    if (thread->state == THREAD_RUNS)
        end_run(pairer, thread, thread->last.time);
    else if (thread->state == THREAD_WAITS && !thread->has_exited &&
             describe_wait(pairer, thread, UINT64_MAX))
        doubt(pairer, &pairer->request->doubts->unfinished);
    vec_free(&thread->chain);
    *thread = (struct thread){0};
}

static void take_mark(struct pairer *pairer, const struct switch_mark *mark)
{
    if (mark->change.names_threads && pairer->wait_end == WAITS_END_AT_NEXT_THREAD) {
        hand_over(pairer, mark);
        return;
    }
    struct thread *thread = thread_of(pairer, mark->tid);
    if (!thread)
        return;
    switch (mark->kind) {
    case MARK_OUT:
        switch_out(pairer, thread, mark);
        break;
    case MARK_IN:
        switch_in(pairer, thread, mark);
        break;
    case MARK_SAMPLED_OUT:
        see(pairer, thread, mark);
        keep_sample(thread, mark);
        if (pairer->wait_end == WAITS_END_AT_SAMPLE)
            switch_out(pairer, thread, mark);
        break;
    case MARK_FORK: /* whoever had this id before is gone */
        end_thread(pairer, thread);
        break;
    case MARK_EXIT:
    case MARK_SEEN:
        see(pairer, thread, mark);
        thread->has_exited |= mark->kind == MARK_EXIT;
    }
}

static bool take_marks(void *pairer, struct span lines)
{
    for (size_t at = 0; at < lines.size;) {
        const struct switch_mark *mark = (const void *)(lines.data + at);
        take_mark(pairer, mark);
        at += sizeof *mark + mark->chain_count * sizeof(u64);
    }
    return true;
}

void scan_switches(struct scan scan, const struct switch_scan *switches)
{
    const struct scheduling *scheduling = &scan.recording->scheduling;
    if (!scheduling->wait_end || (scan.cancel && *scan.cancel))
        return;
    struct pairer pairer = {
        switches, scan.recording, scheduling->wait_end,
        .out = {KIND_SAMPLE, .event = scheduling->wait_event, .source = scan.recording->format},
        .filtered = scan};
    CLEANUP(notes_free) struct notes unheard = {0};
    scan_worker_init(&pairer.worker, 0, scan.recording, &unheard);
    gather_losses(&pairer.losses, scan.recording);
    /* An unwinder of its own, since `take` may use the run's while the workers go on. */
    struct mark_writer writer = {unwinder_new(switches->symbols, scan.jobs),
                                 switches->wants_runs || pairer.wait_end == WAITS_END_AT_SAMPLE};
    CLEANUP(consumer_free) struct consumer marks;
    consumer_init(&marks, &mark_consumer, &writer, scan.jobs);
    scan.accept = scan.select = NULL;
    scan.follows_another = true;
    scan_and_replay(&scan, &marks, (struct line_reader){take_marks, &pairer});

    vec_each (thread, &pairer.threads) {
        end_thread(&pairer, *thread);
        free(*thread);
    }
    vec_free(&pairer.threads);
    map_free(&pairer.by_tid);
    vec_free(&pairer.losses.list);
    unwinder_free(writer.unwinder);
}

void remark_on_waits(const struct wait_doubts *doubts, struct notes *remarks)
{
    remark_count(remarks, "Waits left out because records were lost meanwhile",
                 doubts->across_losses, ".");
    remark_count(remarks, "Waits left out because their end was not recorded", doubts->endless,
                 "; record with --switch-events.");
    remark_count(remarks, "Waits left out because they outlast the recording", doubts->unfinished,
                 ".");
    remark_count(remarks, "Waits that have no stack", doubts->stackless,
                 "; record with -g -e context-switches/period=1/.");
    remark_count(remarks, "Waits that are not known to be blocked or preempted", doubts->reasonless,
                 ".");
    remark_count(remarks, "Waits that count only in their first interval", doubts->uncut,
                 "; give a longer --interval.");
    if (doubts->are_estimates)
        remark(remarks, "Each wait is taken to last until its thread's next sample.");
}

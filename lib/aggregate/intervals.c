#include "aggregate/intervals.h"

#include "base/map.h"

/* Real nesting is a few deep. Beyond this, the oldest interrupt is taken never to have returned. */
enum {
    MAX_NESTING = 32
};

struct opening {
    u8 head[offsetof(struct sample, trace_event)];
    struct trace_event event;
    u64 nested; /* nanoseconds */
};

/* Innermost last. Only interrupts nest. */
struct openings {
    VEC(struct opening) stack;
};

struct stream {
    u32 number;
    i32 tid; /* of the latest interrupt or return that had one, or -1 */
    /*
     * Between a VM exit and the next entry, the interrupts that were open at the exit. They are not
     * the host's to return from, and KVM does return from an interrupt that it never took.
     */
    size_t guest_depth;
    struct openings open[INTERVAL_INTERRUPTS_OFF + 1];
};

struct interval_pairer {
    u32 kinds;
    interval_handler *handle;
    void *context;
    const struct recording *recording;
    VEC(struct stream) streams;
    MAP(u64, size_t) positions; /* in `streams`, from 1, by number */
    struct stream *current;
    struct sample begin;
    u64 unpaired;
};

struct interval_pairer *interval_pairer_new(u32 kinds, interval_handler *handle, void *context)
{
    struct interval_pairer *pairer = NEW(struct interval_pairer);
    *pairer = (struct interval_pairer){kinds, handle, context};
    return pairer;
}

static void forget_streams(struct interval_pairer *pairer)
{
    vec_each (stream, &pairer->streams)
        for (size_t kind = 0; kind < ARRAY_SIZE(stream->open); kind++)
            vec_free(&stream->open[kind].stack);
    vec_free(&pairer->streams);
    map_free(&pairer->positions);
    pairer->current = NULL;
}

void interval_pairer_free(struct interval_pairer *pairer)
{
    forget_streams(pairer);
    free(pairer);
}

static void select_stream(struct interval_pairer *pairer, u32 number)
{
    if (pairer->current && pairer->current->number == number)
        return;
    size_t *position = map_put(&pairer->positions, number);
    if (!*position) {
        vec_push(&pairer->streams, (struct stream){number, -1});
        *position = pairer->streams.count;
    }
    pairer->current = &pairer->streams.items[*position - 1];
}

/* A filter chooses intervals by their beginnings. */
static void hand_over(struct interval_pairer *pairer, struct scan_worker *worker,
                      const struct trace_interval *interval)
{
    if ((interval->begin ? interval->begin : interval->end)->trace_event->is_refused)
        return;
    pairer->unpaired += !interval->begin || !interval->end;
    pairer->handle(pairer->context, worker, interval);
}

/* Closes the current stream's opening at `depth`. `end` is NULL if it has no partner. */
static void close_interval(struct interval_pairer *pairer, struct scan_worker *worker,
                           enum interval_kind kind, size_t depth, const struct sample *end)
{
    struct openings *open = &pairer->current->open[kind];
    struct opening *opening = &open->stack.items[depth];
    struct sample *begin = &pairer->begin;
    memcpy(begin, opening->head, sizeof opening->head);
    begin->trace_event = &opening->event;

    struct trace_interval interval = {kind, begin, end, (unsigned)depth};
    interval.timed = end && (begin->has & end->has & HAS_TIME) && end->time >= begin->time;
    if (interval.timed) {
        interval.duration = end->time - begin->time;
        interval.self = interval.duration - MIN(opening->nested, interval.duration);
    }
    if (depth)
        opening[-1].nested += interval.timed ? interval.duration : opening->nested;
    hand_over(pairer, worker, &interval);
    if (depth < --open->stack.count)
        memmove(opening, opening + 1, (open->stack.count - depth) * sizeof *opening);
}

static void abandon_from(struct interval_pairer *pairer, struct scan_worker *worker,
                         enum interval_kind kind, size_t depth)
{
    const struct openings *open = &pairer->current->open[kind];
    while (open->stack.count > depth)
        close_interval(pairer, worker, kind, open->stack.count - 1, NULL);
    if (kind == INTERVAL_INTERRUPT)
        pairer->current->guest_depth = MIN(pairer->current->guest_depth, depth);
}

static void abandon_all(struct interval_pairer *pairer, struct scan_worker *worker)
{
    for (enum interval_kind kind = 0; kind <= INTERVAL_INTERRUPTS_OFF; kind++)
        abandon_from(pairer, worker, kind, 0);
}

static void begin_interval(struct interval_pairer *pairer, struct scan_worker *worker,
                           enum interval_kind kind, const struct sample *sample)
{
    struct openings *open = &pairer->current->open[kind];
    if (open->stack.count == (kind == INTERVAL_INTERRUPT ? MAX_NESTING : 1))
        close_interval(pairer, worker, kind, 0, NULL);
    vec_reserve(&open->stack, open->stack.count + 1);
    struct opening *opening = &open->stack.items[open->stack.count++];
    memcpy(opening->head, sample, sizeof opening->head);
    opening->event = *sample->trace_event;
    opening->nested = 0;
}

static void end_interval(struct interval_pairer *pairer, struct scan_worker *worker,
                         enum interval_kind kind, const struct sample *sample)
{
    const struct openings *open = &pairer->current->open[kind];
    size_t count = open->stack.count;
    size_t floor = kind == INTERVAL_INTERRUPT ? pairer->current->guest_depth : 0;
    while (count > floor && open->stack.items[count - 1].event.interrupt_class !=
                                sample->trace_event->interrupt_class)
        count--;
    if (count > floor) {
        abandon_from(pairer, worker, kind, count);
        close_interval(pairer, worker, kind, count - 1, sample);
    } else {
        hand_over(pairer, worker, &(struct trace_interval){kind, .end = sample});
    }
}

static void follow_thread(struct interval_pairer *pairer, struct scan_worker *worker,
                          const struct sample *sample)
{
    if (!(sample->has & HAS_TID))
        return;
    if (pairer->current->tid != sample->tid && pairer->current->tid != -1)
        abandon_from(pairer, worker, INTERVAL_INTERRUPT, 0);
    pairer->current->tid = sample->tid;
}

void interval_pairer_add(struct interval_pairer *pairer, struct scan_worker *worker,
                         const struct sample *sample)
{
    static const struct role {
        enum interval_kind kind;
        bool begins, ends;
    } roles[TRACE_FLOW_LOST + 1] = {
        [TRACE_INTERRUPT] = {INTERVAL_INTERRUPT, .begins = true},
        [TRACE_INTERRUPT_RETURN] = {INTERVAL_INTERRUPT, .ends = true},
        [TRACE_VM_EXIT] = {INTERVAL_VM_EXIT, .begins = true},
        [TRACE_VM_ENTRY] = {INTERVAL_VM_EXIT, .ends = true},
        [TRACE_INTERRUPTS_OFF] = {INTERVAL_INTERRUPTS_OFF, .begins = true},
        [TRACE_INTERRUPTS_ON] = {INTERVAL_INTERRUPTS_OFF, .ends = true},
    };
    enum trace_event_type type =
        sample->has & HAS_TRACE_EVENT ? sample->trace_event->type : TRACE_OTHER;
    pairer->recording = worker->recording;
    select_stream(pairer, sample->stream);
    if (gap_lost_data(sample))
        abandon_all(pairer, worker);

    struct stream *stream = pairer->current;
    if (type == TRACE_VM_EXIT || type == TRACE_VM_ENTRY)
        stream->guest_depth =
            type == TRACE_VM_EXIT ? stream->open[INTERVAL_INTERRUPT].stack.count : 0;

    const struct role *role = &roles[type];
    if (!(role->begins || role->ends) || !(pairer->kinds & INTERVAL_KINDS(role->kind)))
        return;
    if (role->kind == INTERVAL_INTERRUPT)
        follow_thread(pairer, worker, sample);
    (role->begins ? begin_interval : end_interval)(pairer, worker, role->kind, sample);
}

u64 interval_pairer_end(struct interval_pairer *pairer, struct notes *notes)
{
    if (pairer->streams.count) {
        struct scan_worker worker;
        scan_worker_init(&worker, 0, pairer->recording, notes);
        vec_each (stream, &pairer->streams) {
            pairer->current = stream;
            abandon_all(pairer, &worker);
        }
    }
    forget_streams(pairer);

    u64 unpaired = pairer->unpaired;
    pairer->unpaired = 0;
    return unpaired;
}

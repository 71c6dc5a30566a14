#include "views/spans.h"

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
    struct openings open[SPAN_INTERRUPTS_OFF + 1];
};

struct span_pairer {
    u32 kinds;
    span_handler *handle;
    void *context;
    const struct recording *recording;
    VEC(struct stream) streams;
    struct hashmap positions; /* in `streams`, from 1, by number */
    struct stream *current;
    struct sample begin;
    u64 unpaired;
};

struct span_pairer *span_pairer_new(u32 kinds, span_handler *handle, void *context)
{
    struct span_pairer *pairer = NEW(struct span_pairer);
    *pairer = (struct span_pairer){kinds, handle, context};
    hashmap_init(&pairer->positions, 1, 1);
    return pairer;
}

static void forget_streams(struct span_pairer *pairer)
{
    vec_each (stream, &pairer->streams)
        for (size_t kind = 0; kind < ARRAY_SIZE(stream->open); kind++)
            vec_free(&stream->open[kind].stack);
    vec_free(&pairer->streams);
    hashmap_free(&pairer->positions);
    pairer->current = NULL;
}

void span_pairer_free(struct span_pairer *pairer)
{
    forget_streams(pairer);
    free(pairer);
}

static void select_stream(struct span_pairer *pairer, u32 number)
{
    if (pairer->current && pairer->current->number == number)
        return;
    u64 *position = hashmap_put(&pairer->positions, &(u64){number});
    if (!*position) {
        vec_push(&pairer->streams, (struct stream){number, -1});
        *position = pairer->streams.count;
    }
    pairer->current = &pairer->streams.items[*position - 1];
}

/* A filter chooses spans by their beginnings. */
static void hand_over(struct span_pairer *pairer, struct scan_worker *worker,
                      const struct trace_span *span)
{
    if ((span->begin ? span->begin : span->end)->trace_event->is_refused)
        return;
    pairer->unpaired += !span->begin || !span->end;
    pairer->handle(pairer->context, worker, span);
}

/* Closes the current stream's opening at `depth`. `end` is NULL if it has no partner. */
static void close_span(struct span_pairer *pairer, struct scan_worker *worker,
                       enum trace_span_kind kind, size_t depth, const struct sample *end)
{
    struct openings *open = &pairer->current->open[kind];
    struct opening *opening = &open->stack.items[depth];
    struct sample *begin = &pairer->begin;
    memcpy(begin, opening->head, sizeof opening->head);
    begin->trace_event = &opening->event;

    struct trace_span span = {kind, begin, end, (unsigned)depth};
    span.timed = end && (begin->has & end->has & HAS_TIME) && end->time >= begin->time;
    if (span.timed) {
        span.duration = end->time - begin->time;
        span.self = span.duration - MIN(opening->nested, span.duration);
    }
    if (depth)
        opening[-1].nested += span.timed ? span.duration : opening->nested;
    hand_over(pairer, worker, &span);
    if (depth < --open->stack.count)
        memmove(opening, opening + 1, (open->stack.count - depth) * sizeof *opening);
}

static void abandon_from(struct span_pairer *pairer, struct scan_worker *worker,
                         enum trace_span_kind kind, size_t depth)
{
    const struct openings *open = &pairer->current->open[kind];
    while (open->stack.count > depth)
        close_span(pairer, worker, kind, open->stack.count - 1, NULL);
    if (kind == SPAN_INTERRUPT)
        pairer->current->guest_depth = MIN(pairer->current->guest_depth, depth);
}

static void abandon_all(struct span_pairer *pairer, struct scan_worker *worker)
{
    for (enum trace_span_kind kind = 0; kind <= SPAN_INTERRUPTS_OFF; kind++)
        abandon_from(pairer, worker, kind, 0);
}

static void begin_span(struct span_pairer *pairer, struct scan_worker *worker,
                       enum trace_span_kind kind, const struct sample *sample)
{
    struct openings *open = &pairer->current->open[kind];
    if (open->stack.count == (kind == SPAN_INTERRUPT ? MAX_NESTING : 1))
        close_span(pairer, worker, kind, 0, NULL);
    vec_reserve(&open->stack, open->stack.count + 1);
    struct opening *opening = &open->stack.items[open->stack.count++];
    memcpy(opening->head, sample, sizeof opening->head);
    opening->event = *sample->trace_event;
    opening->nested = 0;
}

static void end_span(struct span_pairer *pairer, struct scan_worker *worker,
                     enum trace_span_kind kind, const struct sample *sample)
{
    const struct openings *open = &pairer->current->open[kind];
    size_t count = open->stack.count;
    size_t floor = kind == SPAN_INTERRUPT ? pairer->current->guest_depth : 0;
    while (count > floor && open->stack.items[count - 1].event.interrupt_class !=
                                sample->trace_event->interrupt_class)
        count--;
    if (count > floor) {
        abandon_from(pairer, worker, kind, count);
        close_span(pairer, worker, kind, count - 1, sample);
    } else {
        hand_over(pairer, worker, &(struct trace_span){kind, .end = sample});
    }
}

static void follow_thread(struct span_pairer *pairer, struct scan_worker *worker,
                          const struct sample *sample)
{
    if (!(sample->has & HAS_TID))
        return;
    if (pairer->current->tid != sample->tid && pairer->current->tid != -1)
        abandon_from(pairer, worker, SPAN_INTERRUPT, 0);
    pairer->current->tid = sample->tid;
}

void span_pairer_add(struct span_pairer *pairer, struct scan_worker *worker,
                     const struct sample *sample)
{
    static const struct role {
        enum trace_span_kind kind;
        bool begins, ends;
    } roles[TRACE_FLOW_LOST + 1] = {
        [TRACE_INTERRUPT] = {SPAN_INTERRUPT, .begins = true},
        [TRACE_INTERRUPT_RETURN] = {SPAN_INTERRUPT, .ends = true},
        [TRACE_VM_EXIT] = {SPAN_VM_EXIT, .begins = true},
        [TRACE_VM_ENTRY] = {SPAN_VM_EXIT, .ends = true},
        [TRACE_INTERRUPTS_OFF] = {SPAN_INTERRUPTS_OFF, .begins = true},
        [TRACE_INTERRUPTS_ON] = {SPAN_INTERRUPTS_OFF, .ends = true},
    };
    enum trace_event_type type =
        sample->has & HAS_TRACE_EVENT ? sample->trace_event->type : TRACE_OTHER;
    pairer->recording = worker->recording;
    select_stream(pairer, sample->stream);
    if (gap_lost_data(sample))
        abandon_all(pairer, worker);

    struct stream *stream = pairer->current;
    if (type == TRACE_VM_EXIT || type == TRACE_VM_ENTRY)
        stream->guest_depth = type == TRACE_VM_EXIT ? stream->open[SPAN_INTERRUPT].stack.count : 0;

    const struct role *role = &roles[type];
    if (!(role->begins || role->ends) || !(pairer->kinds & SPAN_KINDS(role->kind)))
        return;
    if (role->kind == SPAN_INTERRUPT)
        follow_thread(pairer, worker, sample);
    (role->begins ? begin_span : end_span)(pairer, worker, role->kind, sample);
}

u64 span_pairer_end(struct span_pairer *pairer, struct notes *notes)
{
    if (pairer->streams.count) {
        struct scan_worker worker = {.recording = pairer->recording, .notes = notes};
        locator_init(&worker.locator, &pairer->recording->tasks);
        vec_each (stream, &pairer->streams) {
            pairer->current = stream;
            abandon_all(pairer, &worker);
        }
    }
    forget_streams(pairer);
    hashmap_init(&pairer->positions, 1, 1);
    u64 unpaired = pairer->unpaired;
    pairer->unpaired = 0;
    return unpaired;
}

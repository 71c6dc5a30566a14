/*
 * The intervals and calls of a trace on a time axis, as a table. The lane of an interval is a CPU,
 * or else a thread; that of a call is its thread. Starts count from the first row's. Of a long
 * trace it keeps the longest of each and the earliest gaps, and its remarks count the rest.
 */
#include "aggregate/intervals.h"
#include "aggregate/pause_names.h"
#include "aggregate/thread_stack.h"
#include "columns/links.h"
#include "views/view.h"

enum {
    LANE_COLUMN,
    KIND_COLUMN,
    NAME_COLUMN,
    START_COLUMN,
    DURATION_COLUMN,
    DEPTH_COLUMN,
    FUNCTION_COLUMN,
    CUT_COLUMN, /* the trace lacks its beginning or its end */
    COLUMNS
};

static const struct column_spec columns[COLUMNS] = {
    {"lane", NULL, COLUMN_TEXT, COLUMN_FOR_PAGE},
    {"kind", NULL, COLUMN_TEXT, COLUMN_FOR_PAGE},
    {"name", NULL, COLUMN_TEXT, COLUMN_FOR_PAGE},
    {"start", NULL, COLUMN_DURATION, COLUMN_FOR_PAGE},
    {"duration", NULL, COLUMN_DURATION, COLUMN_FOR_PAGE},
    {"depth", NULL, COLUMN_COUNT, COLUMN_FOR_PAGE},
    {"function", NULL, COLUMN_ID, COLUMN_FOR_PAGE | COLUMN_FUNCTIONS},
    {"cut", NULL, COLUMN_FLAG, COLUMN_FOR_PAGE},
};

enum {
    GAP = INTERVAL_INTERRUPTS_OFF + 1,
    CALL,
    GUEST_CALL,
    INTERVALS_FOR_A_GAP = 10,
};

static const char *const kinds[] = {"interrupts", "VM exits", "interrupts off",
                                    "gaps",       "calls",    "guest calls"};

enum lane_kind {
    LANE_CPU,
    LANE_THREAD,
    LANE_STREAM
};

struct mark {
    u64 duration, start;
    u64 lane; /* its kind, above 32 bits of id */
    u32 recording, kind, depth;
    const char *name; /* NULL for the call of a function */
    struct function function;
    u64 ending; /* of a call: how many have ended up to it. Callers end after their callees. */
    bool is_cut;
};

/* The best `most` of all that it is offered, in any order, in twice that much memory. */
struct shortlist {
    VEC(struct mark) marks;
    size_t most;
    u64 offered;
    u64 shortest; /* of those kept, once it has been full */
};

struct interval_timeline {
    struct interval_pairer *pairer;
    struct shortlist intervals, gaps, calls;
    struct pool names;
    struct buffer name;
    const struct totals *totals; /* which count the recordings */
    u64 untimed, untimed_calls;
};

static int by_time(const void *left, const void *right)
{
    const struct mark *a = left, *b = right;
    const u64 first[] = {a->start,   a->recording, a->lane,    a->kind,
                         ~a->ending, a->depth,     a->duration};
    const u64 second[] = {b->start,   b->recording, b->lane,    b->kind,
                          ~b->ending, b->depth,     b->duration};
    for (size_t i = 0; i < ARRAY_SIZE(first); i++)
        if (first[i] != second[i])
            return COMPARE(first[i], second[i]);
    return a->name && b->name ? strcmp(a->name, b->name) : 0;
}

static int by_length(const void *left, const void *right)
{
    const struct mark *a = left, *b = right;
    return a->duration != b->duration ? COMPARE(b->duration, a->duration) : by_time(a, b);
}

static void trim(struct shortlist *list)
{
    if (list->marks.count <= list->most)
        return;
    vec_sort(&list->marks, by_length);
    list->marks.count = list->most;
    list->shortest = vec_last(&list->marks)->duration;
}

static void offer(struct interval_timeline *timeline, struct shortlist *list,
                  const struct sample *begin, struct mark mark)
{
    /* Each CPU has its own idle thread. */
    bool is_by_thread = mark.kind >= CALL && (begin->has & HAS_TID) && begin->tid > 0;
    mark.start = begin->time;
    mark.lane = (begin->has & HAS_CPU) && !is_by_thread ? (u64)LANE_CPU << 32 | (u32)begin->cpu
                : begin->has & HAS_TID                  ? (u64)LANE_THREAD << 32 | (u32)begin->tid
                                                        : (u64)LANE_STREAM << 32 | begin->stream;
    mark.recording = timeline->totals->recordings;
    vec_push(&list->marks, mark);
    if (list->marks.count >= 2 * list->most)
        trim(list);
}

static void take_interval(void *context, UNUSED struct scan_worker *worker,
                          const struct trace_interval *interval)
{
    struct interval_timeline *timeline = context;
    if (!interval->begin)
        return;
    timeline->untimed += !interval->timed;
    timeline->intervals.offered += interval->timed;
    if (!interval->timed || interval->duration < timeline->intervals.shortest)
        return;
    timeline->name.size = 0;
    put_interval_name(&timeline->name, interval);
    offer(timeline, &timeline->intervals, interval->begin,
          (struct mark){interval->duration, .kind = interval->kind, .depth = interval->depth,
                        .name = pool_intern(&timeline->names, buffer_span(&timeline->name))});
}

/* False for one that need not be offered. One that took no time could not be seen, nor nested. */
static bool count_call(struct interval_timeline *timeline, const struct sample *origin,
                       u64 duration)
{
    bool is_timed = origin->has & HAS_TIME;
    timeline->untimed_calls += !is_timed;
    timeline->calls.offered += is_timed;
    return is_timed && duration && duration >= timeline->calls.shortest;
}

static struct mark call_mark(const struct interval_timeline *timeline, const struct sample *origin,
                             u64 duration)
{
    return (struct mark){duration, .kind = mode_is_guest(origin->mode) ? GUEST_CALL : CALL,
                         .ending = timeline->calls.offered};
}

static void take_call(void *timeline, UNUSED struct scan_worker *worker,
                      const struct traced_call *call)
{
    if (!count_call(timeline, call->origin, call->duration))
        return;
    struct mark mark = call_mark(timeline, call->origin, call->duration);
    mark.function = call->function;
    mark.is_cut = !call->was_entered || !call->has_ended;
    offer(timeline, &((struct interval_timeline *)timeline)->calls, call->origin, mark);
}

static void take_pause(void *context, UNUSED struct scan_worker *worker,
                       const struct traced_pause *pause)
{
    struct interval_timeline *timeline = context;
    if (!count_call(timeline, pause->origin, pause->duration))
        return;
    struct mark mark = call_mark(timeline, pause->origin, pause->duration);
    timeline->name.size = 0;
    put_pause_name(&timeline->name, pause);
    mark.name = pool_intern(&timeline->names, buffer_span(&timeline->name));
    offer(timeline, &timeline->calls, pause->origin, mark);
}

static void add(void *context, struct scan_worker *worker, const struct sample *sample)
{
    struct interval_timeline *timeline = context;
    interval_pairer_add(timeline->pairer, worker, sample);
    if (!gap_lost_data(sample))
        return;
    timeline->gaps.offered++;
    if (sample->has & HAS_TIME)
        offer(timeline, &timeline->gaps, sample, (struct mark){.kind = GAP, .name = "data lost"});
}

static struct interval_timeline *timeline_new(const struct view_run *run)
{
    size_t most = run->shown;
    struct interval_timeline *timeline = NEW(struct interval_timeline);
    *timeline = (struct interval_timeline){
        interval_pairer_new(ALL_INTERVAL_KINDS, take_interval, timeline), .intervals.most = most,
        .gaps.most = most / INTERVALS_FOR_A_GAP + 1, .calls.most = most,
        .totals = &run->shared->totals};
    return timeline;
}

static void destroy(void *state)
{
    struct interval_timeline *timeline = state;
    interval_pairer_free(timeline->pairer);
    vec_free(&timeline->intervals.marks);
    vec_free(&timeline->gaps.marks);
    vec_free(&timeline->calls.marks);
    pool_free(&timeline->names);
    buffer_free(&timeline->name);
    free(timeline);
}

static void end_recording(void *timeline, struct notes *notes)
{
    interval_pairer_end(((struct interval_timeline *)timeline)->pairer, notes);
}

static void request_intervals(struct view_run *run)
{
    static const struct consumer_type consumer = {
        .kinds = KINDS(KIND_EVENT) | KINDS(KIND_GAP),
        .needs = HAS_TRACE_EVENT,
        .is_ordered = true,
        .ignores_selection = true,
        .take = add,
        .end_recording = end_recording,
    };
    view_consume(run, &consumer, timeline_new(run));
}

static void request(struct view_run *run)
{
    request_intervals(run);
    vec_push(&run->shared->calls.observers,
             (struct call_observer){run->consumer.context, take_call, .take_pause = take_pause});
}

static void remark_on_short_ones(struct notes *notes, const char *what,
                                 const struct shortlist *list)
{
    AUTO_BUFFER text = {0};
    put_format(&text, "Left out, %s of ", what);
    put_duration(&text, list->shortest);
    put_text(&text, list->shortest ? " or less" : "");
    remark_count(notes, buffer_text(&text), list->offered - list->marks.count, ".");
}

static void remark_on_omissions(struct notes *notes, const struct interval_timeline *timeline)
{
    const struct shortlist *gaps = &timeline->gaps;
    remark_on_short_ones(notes, "spans", &timeline->intervals);
    remark_on_short_ones(notes, "calls", &timeline->calls);
    remark_count(notes, "Left out, calls with no times", timeline->untimed_calls, ".");
    remark_count(notes, "Left out, spans with no end or no times", timeline->untimed, ".");
    remark_count(notes, "Left out, later gaps and gaps with no time",
                 gaps->offered - gaps->marks.count, ".");
}

struct track {
    u64 lane;
    u32 recording, kind;
};

struct open_calls {
    VEC(const struct mark *) marks;
};

/*
 * A call's depth is not known when it ends, since callers may yet be found under all that a stack
 * has held. But a caller is at least as long as its callee, so it has been kept too.
 */
static void nest_calls(struct shortlist *calls)
{
    MAP(struct track, struct open_calls) tracks = {0};
    vec_sort(&calls->marks, by_time);
    vec_each (call, &calls->marks) {
        struct open_calls *open = map_put(&tracks, {call->lane, call->recording, call->kind});
        while (open->marks.count && (*vec_last(&open->marks))->ending < call->ending)
            open->marks.count--;
        call->depth = (u32)open->marks.count;
        vec_push(&open->marks, call);
    }
    map_each (track, &tracks)
        vec_free(&track->value.marks);
    map_free(&tracks);
}

static void add_row(struct table *table, const struct interval_timeline *timeline,
                    const struct mark *mark, u64 origin)
{
    static const char *const lanes[] = {"CPU", "thread", "stream"};
    AUTO_BUFFER lane = {0};
    if (timeline->totals->recordings > 1)
        put_format(&lane, "file %u, ", mark->recording + 1);
    put_format(&lane, "%s %d", lanes[mark->lane >> 32], (i32)mark->lane);
    size_t row = table_add_row(table, (u32)table->events.count - 1);
    table_set_text(table, row, LANE_COLUMN, buffer_text(&lane));
    table_set_text(table, row, KIND_COLUMN, kinds[mark->kind]);
    table_set_text(table, row, NAME_COLUMN, mark->name);
    table_set(table, row, START_COLUMN, mark->start - origin);
    table_set(table, row, DURATION_COLUMN, mark->duration);
    table_set(table, row, DEPTH_COLUMN, mark->depth);
    if (!mark->name)
        set_functions(table, row, FUNCTION_COLUMN, &mark->function, 1);
    if (mark->is_cut)
        table_set(table, row, CUT_COLUMN, true);
}

static bool finish(struct view_run *run, struct table *table)
{
    struct interval_timeline *timeline = run->consumer.context;
    struct shortlist *intervals = &timeline->intervals;
    if (!intervals->offered && !timeline->untimed && !timeline->calls.offered)
        return false;
    trim(intervals);
    trim(&timeline->gaps);
    trim(&timeline->calls);
    nest_calls(&timeline->calls);
    remark_on_omissions(&table->notes, timeline);
    if (run->has_selection && intervals->offered)
        remark(&table->notes, "Here, --dso and --symbol apply only to calls.");
    vec_each (gap, &timeline->gaps.marks)
        vec_push(&intervals->marks, *gap);
    vec_each (call, &timeline->calls.marks)
        vec_push(&intervals->marks, *call);
    vec_sort(&intervals->marks, by_time);

    table_add_columns(table, columns, COLUMNS);
    /* The lanes of all events share one axis. */
    table_add_event(table, "");
    vec_each (mark, &intervals->marks)
        add_row(table, timeline, mark, intervals->marks.items[0].start);
    if (intervals->marks.count) {
        AUTO_BUFFER start = {0};
        put_seconds(&start, intervals->marks.items[0].start, 9);
        remark(&table->notes, "The axis starts at %s s.", buffer_text(&start));
    }
    return true;
}

#define TIMELINE                                                                           \
    .name = "timeline", .title = "Timeline", .kinds = KINDS(KIND_EVENT) | KINDS(KIND_GAP), \
    .filters_rows = true, .orders_itself = true, .finish = finish, .release = destroy

const struct view timeline_view = {TIMELINE, .request = request};
const struct view event_timeline_view = {TIMELINE, .request = request_intervals};

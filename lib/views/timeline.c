/*
 * The intervals of a trace on a time axis, as a table. A lane is a CPU, or else a thread. Starts
 * count from the first row's. Of a long trace it keeps the longest intervals and the earliest gaps,
 * and its remarks count the rest.
 */
#include "aggregate/intervals.h"
#include "views/view.h"

enum {
    LANE_COLUMN,
    KIND_COLUMN,
    NAME_COLUMN,
    START_COLUMN,
    DURATION_COLUMN,
    DEPTH_COLUMN,
    COLUMNS
};

static const struct column_spec columns[COLUMNS] = {
    {"lane", "Lane", COLUMN_TEXT},
    {"kind", "Kind", COLUMN_TEXT},
    {"name", "Name", COLUMN_TEXT},
    {"start", "Start", COLUMN_DURATION},
    {"duration", "Duration", COLUMN_DURATION},
    {"depth", "Depth", COLUMN_COUNT},
};

enum {
    GAP = INTERVAL_INTERRUPTS_OFF + 1,
    INTERVALS_FOR_A_GAP = 10,
};

static const char *const kinds[] = {"interrupts", "VM exits", "interrupts off", "gaps"};

enum lane_kind {
    LANE_CPU,
    LANE_THREAD,
    LANE_STREAM
};

struct mark {
    u64 duration, start;
    u64 lane; /* its kind, above 32 bits of id */
    u32 recording, kind, depth;
    const char *name;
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
    struct shortlist intervals, gaps;
    struct pool names;
    struct buffer name;
    u32 recordings;
    u64 untimed;
};

static int by_time(const void *left, const void *right)
{
    const struct mark *a = left, *b = right;
    const u64 first[] = {a->start, a->recording, a->lane, a->kind, a->depth, a->duration};
    const u64 second[] = {b->start, b->recording, b->lane, b->kind, b->depth, b->duration};
    for (size_t i = 0; i < ARRAY_SIZE(first); i++)
        if (first[i] != second[i])
            return COMPARE(first[i], second[i]);
    return strcmp(a->name, b->name);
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
    mark.start = begin->time;
    mark.lane = begin->has & HAS_CPU   ? (u64)LANE_CPU << 32 | (u32)begin->cpu
                : begin->has & HAS_TID ? (u64)LANE_THREAD << 32 | (u32)begin->tid
                                       : (u64)LANE_STREAM << 32 | begin->stream;
    mark.recording = timeline->recordings;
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

static void *create(void *context)
{
    size_t most = ((const struct view_run *)context)->shown;
    struct interval_timeline *timeline = NEW(struct interval_timeline);
    *timeline = (struct interval_timeline){
        interval_pairer_new(ALL_INTERVAL_KINDS, take_interval, timeline), .intervals.most = most,
        .gaps.most = most / INTERVALS_FOR_A_GAP + 1};
    return timeline;
}

static void destroy(void *state)
{
    struct interval_timeline *timeline = state;
    interval_pairer_free(timeline->pairer);
    vec_free(&timeline->intervals.marks);
    vec_free(&timeline->gaps.marks);
    pool_free(&timeline->names);
    buffer_free(&timeline->name);
    free(timeline);
}

static void end_recording(void *state, struct notes *notes)
{
    struct interval_timeline *timeline = state;
    interval_pairer_end(timeline->pairer, notes);
    timeline->recordings++;
}

static void request(struct view_run *run)
{
    static const struct consumer_type consumer = {
        .kinds = KINDS(KIND_EVENT) | KINDS(KIND_GAP),
        .needs = HAS_TRACE_EVENT,
        .is_ordered = true,
        .ignores_selection = true,
        .create = create,
        .take = add,
        .end_recording = end_recording,
        .destroy = destroy,
    };
    view_consume(run, &consumer, run);
}

static void remark_on_omissions(struct notes *notes, const struct interval_timeline *timeline)
{
    const struct shortlist *intervals = &timeline->intervals, *gaps = &timeline->gaps;
    AUTO_BUFFER short_ones = {0};
    put_text(&short_ones, "Left out, spans of ");
    put_duration(&short_ones, intervals->shortest);
    put_text(&short_ones, " or less");
    remark_count(notes, buffer_text(&short_ones), intervals->offered - intervals->marks.count, ".");
    remark_count(notes, "Left out, spans with no end or no times", timeline->untimed, ".");
    remark_count(notes, "Left out, later gaps and gaps with no time",
                 gaps->offered - gaps->marks.count, ".");
}

static void add_row(struct table *table, const struct interval_timeline *timeline,
                    const struct mark *mark, u64 origin)
{
    static const char *const lanes[] = {"CPU", "thread", "stream"};
    AUTO_BUFFER lane = {0};
    if (timeline->recordings > 1)
        put_format(&lane, "file %u, ", mark->recording + 1);
    put_format(&lane, "%s %d", lanes[mark->lane >> 32], (i32)mark->lane);
    size_t row = table_add_row(table, (u32)table->events.count - 1);
    table_set_text(table, row, LANE_COLUMN, buffer_text(&lane));
    table_set_text(table, row, KIND_COLUMN, kinds[mark->kind]);
    table_set_text(table, row, NAME_COLUMN, mark->name);
    table_set(table, row, START_COLUMN, mark->start - origin);
    table_set(table, row, DURATION_COLUMN, mark->duration);
    table_set(table, row, DEPTH_COLUMN, mark->depth);
}

static bool finish(struct view_run *run, struct table *table)
{
    struct interval_timeline *timeline = consumer_result(&run->consumer);
    struct shortlist *intervals = &timeline->intervals;
    if (!intervals->offered && !timeline->untimed)
        return false;
    trim(intervals);
    trim(&timeline->gaps);
    remark_on_omissions(&table->notes, timeline);
    if (run->has_selection)
        remark(&table->notes, "--dso and --symbol do not apply here.");
    vec_each (gap, &timeline->gaps.marks)
        vec_push(&intervals->marks, *gap);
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

const struct view timeline_view = {
    .name = "timeline",
    .title = "Timeline",
    .kinds = KINDS(KIND_EVENT) | KINDS(KIND_GAP),
    .needs = HAS_TRACE_EVENT,
    .filters_rows = true,
    .orders_itself = true,
    .request = request,
    .finish = finish,
};

#include "views/timeline.h"

#include "views/spans.h"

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
    GAP = SPAN_INTERRUPTS_OFF + 1,
    SPANS_FOR_A_GAP = 10,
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

struct span_timeline {
    struct analysis_setup setup;
    struct span_pairer *pairer;
    struct shortlist spans, gaps;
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

static void offer(struct span_timeline *timeline, struct shortlist *list,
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

static void take_span(void *context, UNUSED struct scan_worker *worker,
                      const struct trace_span *span)
{
    struct span_timeline *timeline = context;
    if (!span->begin)
        return;
    timeline->untimed += !span->timed;
    timeline->spans.offered += span->timed;
    if (!span->timed || span->duration < timeline->spans.shortest)
        return;
    timeline->name.size = 0;
    put_span_name(&timeline->name, span);
    offer(timeline, &timeline->spans, span->begin,
          (struct mark){span->duration, .kind = span->kind, .depth = span->depth,
                        .name = pool_intern(&timeline->names, buffer_span(&timeline->name))});
}

static void add(void *context, struct scan_worker *worker, const struct sample *sample)
{
    struct span_timeline *timeline = context;
    span_pairer_add(timeline->pairer, worker, sample);
    if (!gap_lost_data(sample))
        return;
    timeline->gaps.offered++;
    if (sample->has & HAS_TIME)
        offer(timeline, &timeline->gaps, sample, (struct mark){.kind = GAP, .name = "data lost"});
}

struct span_timeline *span_timeline_new(struct analysis *analysis,
                                        const struct analysis_setup *setup, size_t most)
{
    struct span_timeline *timeline = NEW(struct span_timeline);
    *timeline = (struct span_timeline){*setup, span_pairer_new(ALL_SPAN_KINDS, take_span, timeline),
                                       .spans.most = most, .gaps.most = most / SPANS_FOR_A_GAP + 1};
    analysis_add_observer(analysis, KINDS(KIND_EVENT) | KINDS(KIND_GAP), NULL, add, timeline);
    return timeline;
}

void span_timeline_free(struct span_timeline *timeline)
{
    if (!timeline)
        return;
    span_pairer_free(timeline->pairer);
    vec_free(&timeline->spans.marks);
    vec_free(&timeline->gaps.marks);
    pool_free(&timeline->names);
    buffer_free(&timeline->name);
    free(timeline);
}

void span_timeline_end_recording(struct span_timeline *timeline)
{
    CLEANUP(notes_free) struct notes notes = {0};
    span_pairer_end(timeline->pairer, &notes);
    timeline->recordings++;
}

static void put_left_out(struct buffer *out, u64 count, const char *what)
{
    if (!count)
        return;
    put_format(out, "%sLeft out, %s: ", out->size ? " " : "", what);
    put_grouped(out, count);
    put_char(out, '.');
}

static void put_omissions(struct buffer *out, const struct span_timeline *timeline)
{
    const struct shortlist *spans = &timeline->spans, *gaps = &timeline->gaps;
    AUTO_BUFFER short_ones = {0};
    put_text(&short_ones, "spans of ");
    put_duration(&short_ones, spans->shortest);
    put_text(&short_ones, " or less");
    put_left_out(out, spans->offered - spans->marks.count, buffer_text(&short_ones));
    put_left_out(out, timeline->untimed, "spans with no end or no times");
    put_left_out(out, gaps->offered - gaps->marks.count, "later gaps and gaps with no time");
    if (filter_has_places(timeline->setup.filter))
        put_format(out, "%s--dso and --symbol do not apply here.", out->size ? " " : "");
}

static void add_row(struct table *table, const struct span_timeline *timeline,
                    const struct mark *mark, u64 origin)
{
    static const char *const lanes[] = {"CPU", "thread", "stream"};
    AUTO_BUFFER lane = {0};
    if (timeline->recordings > 1)
        put_format(&lane, "file %u, ", mark->recording + 1);
    put_format(&lane, "%s %d", lanes[mark->lane >> 32], (i32)mark->lane);
    size_t row = table_add_row(table, 0);
    table_set_text(table, row, LANE_COLUMN, buffer_text(&lane));
    table_set_text(table, row, KIND_COLUMN, kinds[mark->kind]);
    table_set_text(table, row, NAME_COLUMN, mark->name);
    table_set(table, row, START_COLUMN, mark->start - origin);
    table_set(table, row, DURATION_COLUMN, mark->duration);
    table_set(table, row, DEPTH_COLUMN, mark->depth);
}

struct table *span_timeline_finish(struct span_timeline *timeline)
{
    struct shortlist *spans = &timeline->spans;
    if (!spans->offered && !timeline->untimed)
        return NULL;
    trim(spans);
    trim(&timeline->gaps);
    AUTO_BUFFER remark = {0};
    put_omissions(&remark, timeline);
    vec_each (gap, &timeline->gaps.marks)
        vec_push(&spans->marks, *gap);
    vec_sort(&spans->marks, by_time);

    struct table *table = table_new("timeline", "Timeline");
    table_add_columns(table, columns, COLUMNS);
    /* The lanes of all events share one axis. */
    table_add_event(table, "");
    vec_each (mark, &spans->marks)
        add_row(table, timeline, mark, spans->marks.items[0].start);
    if (spans->marks.count) {
        put_format(&remark, "%sThe axis starts at ", remark.size ? " " : "");
        put_seconds(&remark, spans->marks.items[0].start, 9);
        put_text(&remark, " s.");
    }
    table->remark = table_keep(table, buffer_span(&remark));
    return table;
}

#include "scan/time_span.h"

#include "scan/team.h"

/* Beyond this many chunks from either end, a pass on all workers is the better bet. */
enum {
    MOST_PROBES = 32
};

static void *create(UNUSED void *context)
{
    return NEW(struct time_span);
}

static void merge(void *into, void *from)
{
    struct time_span *span = into, *more = from;
    if (more->is_known)
        *span =
            (struct time_span){true, span->is_known ? MIN(span->first, more->first) : more->first,
                               MAX(span->last, more->last)};
}

static void take(void *span, UNUSED struct scan_worker *worker, const struct sample *sample)
{
    merge(span, &(struct time_span){sample->has & HAS_TIME, sample->time, sample->time});
}

static const struct consumer_type span_consumer = {
    KINDS(KIND_SAMPLE) | KINDS(KIND_EVENT) | KINDS(KIND_FLOW), .create = create, .take = take,
    .merge = merge, .destroy = free};

static void take_from_sink(struct sink *sink, const struct sample *sample)
{
    team_deliver(CONTAINER_OF(sink, struct team_member, sink), sample);
}

static int earliest_first(const void *a, const void *b)
{
    return COMPARE(((const struct team_chunk *)a)->first_moment,
                   ((const struct team_chunk *)b)->first_moment);
}

static int latest_first(const void *left, const void *right)
{
    const struct team_chunk *a = left, *b = right;
    return a->last_moment != b->last_moment ? COMPARE(b->last_moment, a->last_moment)
                                            : earliest_first(b, a);
}

/* Decodes the chunks that may start first and end last. Returns whether they settle the question.
 */
static bool probe_ends(struct team *team, struct consumer *consumer, u64 enough)
{
    vec_each (chunk, &team->chunks) {
        const struct source *source = chunk->source;
        if (source->sequential)
            return false;
        chunk->first_moment = source->first_moment(source, chunk->number);
        chunk->last_moment =
            source->last_moment ? source->last_moment(source, chunk->number) : UINT64_MAX;
    }
    const struct time_span *span = consumer_state(consumer, &team_member(team, 0)->worker);
    const struct team_chunk *chunks = team->chunks.items;
    size_t count = team->chunks.count;
    vec_sort(&team->chunks, earliest_first);
    for (size_t i = 0; i < count && (!span->is_known || span->first > chunks[i].first_moment);
         i++) {
        if (i == MOST_PROBES)
            return false;
        team_decode(team, 0, i, NULL);
    }
    vec_sort(&team->chunks, latest_first);
    for (size_t i = 0; i < count && span->last < MIN(enough, chunks[i].last_moment); i++) {
        if (i == MOST_PROBES)
            return false;
        team_decode(team, 0, i, NULL);
    }
    return true;
}

struct time_span find_time_span(const struct scan *scan, u64 enough)
{
    const struct scan plain = {scan->recording, scan->jobs, .cancel = scan->cancel,
                               .is_quiet = true, .reach = enough ? REACH_WHOLE : REACH_FIRST_BATCH};
    CLEANUP(consumer_free) struct consumer consumer;
    consumer_init(&consumer, &span_consumer, NULL, scan->jobs);
    struct team team;
    team_start(&team, &plain, (struct consumer *[]){&consumer}, 1);
    team.take = take_from_sink;
    bool is_settled = probe_ends(&team, &consumer, enough);
    team_finish(&team);
    if (!is_settled)
        scan_samples(&plain, (struct consumer *[]){&consumer}, 1);
    return *(struct time_span *)consumer_result(&consumer);
}

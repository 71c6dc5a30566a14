#include "scan/team.h"

#include "base/workers.h"

/*
 * Each worker fills caches and tables of its own, which then have to be merged, and a few chunks
 * do not repay that. The first workers are cheap enough whatever the input.
 */
static unsigned workers_fed_by(size_t chunks, unsigned jobs)
{
    const size_t cheap_workers = 4, chunks_each = 8;
    return (unsigned)MIN(jobs, MAX(cheap_workers, chunks / chunks_each));
}

static void enlist(struct team *team, struct consumer *consumer)
{
    const struct consumer_type *type = consumer->type;
    if (!consumer_suits(type, team->scan->recording))
        return;
    vec_push(type->is_ordered ? &team->ordered.list : &team->unordered.list, consumer);
    team->kinds |= type->kinds;
}

static void list_chunks(struct team *team)
{
    size_t rank = 0;
    unsigned jobs = team->scan->jobs;
    team->chunks.count = 0;
    vec_each (each, &team->scan->recording->sources) {
        struct source *source = *each;
        jobs = source->sequential ? 1 : jobs;
        for (size_t number = source->first_chunk; number < source->chunk_count; number++)
            vec_push(&team->chunks, (struct team_chunk){source, number, rank + number});
        rank += source->chunk_count;
    }
    team->jobs = workers_fed_by(rank, jobs);
}

void team_start(struct team *team, const struct scan *scan, struct consumer *const *consumers,
                size_t count)
{
    if (scan->reach == REACH_WHOLE)
        recording_read_whole(scan->recording, "this output needs more than one pass");
    *team = (struct team){.scan = scan};
    team->members = xcalloc(scan->jobs + 1, sizeof *team->members);
    for (size_t i = 0; i < count; i++)
        enlist(team, consumers[i]);
    list_chunks(team);
}

bool team_advance(struct team *team)
{
    const struct scan *scan = team->scan;
    if (scan->reach != REACH_BATCHES || (scan->cancel && *scan->cancel) ||
        !recording_next_batch(scan->recording))
        return false;
    for (unsigned number = 0; number <= scan->jobs; number++)
        if (team->members[number])
            locator_init(&team->members[number]->worker.locator, &scan->recording->tasks);
    team->done = 0;
    list_chunks(team);
    return true;
}

struct team_member *team_member(struct team *team, unsigned worker)
{
    if (!team->members[worker]) {
        struct team_member *member = NEW(struct team_member);
        member->sink = (struct sink){team->take, team->kinds, .worker = worker, team->takes_counts};
        scan_worker_init(&member->worker, worker, team->scan->recording, &member->sink.notes);
        member->team = team;
        vec_reserve(&member->takers, 1); /* so that an empty list has an end */
        team->members[worker] = member;
    }
    return team->members[worker];
}

/* The sample itself, or a copy in `renamed` with the event that it counts for. */
static ALWAYS_INLINE const struct sample *
as_counted(const struct scan *scan, const struct sample *sample, struct sample *renamed)
{
    if (!scan->counted_events || !(sample->has & HAS_EVENT) ||
        scan->counted_events[sample->event] == sample->event)
        return sample;
    *renamed = *sample;
    renamed->event = scan->counted_events[sample->event];
    return renamed;
}

static void deliver_series(struct sink *sink, const struct stack_series *series)
{
    struct team_member *member = CONTAINER_OF(sink, struct team_member, sink);
    memset(member->worker.series_sums, 0, sizeof member->worker.series_sums);
    vec_each (taker, &member->takers)
        taker->take_series(taker->state, &member->worker, series);
}

__attribute__((noinline)) static void list_takers(struct team_member *member,
                                                  const struct sample *sample)
{
    const struct team *team = member->team;
    const struct scan *scan = team->scan;
    bool takes_series =
        team->takes_series && !scan->accept && !scan->select && !scan->counted_events;
    member->takers.count = 0;
    vec_each (consumer, &team->unordered.list) {
        const struct consumer_type *type = (*consumer)->type;
        if (!consumer_wants(type, sample) ||
            !(member->worker.is_selected || type->ignores_selection))
            continue;
        vec_push(&member->takers, (struct taker){type->take, type->take_series,
                                                 consumer_state(*consumer, &member->worker)});
        takes_series &= type->take_series != NULL;
    }
    member->sink.take_series = takes_series ? deliver_series : NULL;
}

/* Most samples go to the same consumers as the one before. */
static ALWAYS_INLINE void give_to_takers(struct team_member *member, const struct sample *sample)
{
    /* Never 0, which stands for no sample yet. */
    u64 reason = sample->has | (u64)(2 * (sample->kind + 1) + member->worker.is_selected) << 32;
    if (UNLIKELY(reason != member->takers_reason)) {
        member->takers_reason = reason;
        list_takers(member, sample);
    }
    for (const struct taker *taker = member->takers.items, *end = taker + member->takers.count;
         taker != end; taker++)
        taker->take(taker->state, &member->worker, sample);
}

bool team_deliver(struct team_member *member, const struct sample *sample)
{
    const struct scan *scan = member->team->scan;
    struct scan_worker *worker = &member->worker;
    worker->stack_state = sample->has & HAS_READING ? worker->stack_state : STACK_IS_NEW;
    worker->stack_sums = (struct stack_sums){0};
    if (scan->accept && !scan->accept(scan->test_context, worker, sample))
        return false;
    worker->is_selected = !scan->select || scan->select(scan->test_context, worker, sample);
    struct sample renamed;
    give_to_takers(member, as_counted(scan, sample, &renamed));
    return true;
}

void team_decode(struct team *team, unsigned worker, size_t index, void *destination)
{
    const struct scan *scan = team->scan;
    if (scan->cancel && *scan->cancel)
        return;
    const struct team_chunk *chunk = &team->chunks.items[index];
    struct team_member *member = team_member(team, worker);
    member->destination = destination;
    chunk->source->decode(chunk->source, chunk->number, &member->sink);
    if (scan->progress && !scan->recording->arriving)
        scan->progress(scan->progress_context, atomic_fetch_add(&team->done, 1) + 1,
                       team->chunks.count);
}

static void end_recording(struct consumers *consumers, struct notes *notes)
{
    vec_each (each, &consumers->list) {
        const struct consumer *consumer = *each;
        for (unsigned worker = 0; consumer->type->end_recording && worker <= consumer->jobs;
             worker++)
            if (consumer->states[worker])
                consumer->type->end_recording(consumer->states[worker], notes);
    }
    vec_free(&consumers->list);
}

static void finish_sources(void *context, UNUSED unsigned worker, size_t number)
{
    struct team *team = context;
    vec_each (source, &team->scan->recording->sources)
        if ((*source)->finish && team->members[number])
            (*source)->finish(*source, &team->members[number]->sink);
}

void team_finish(struct team *team)
{
    const struct scan *scan = team->scan;
    CLEANUP(notes_free) struct notes aside = {0};
    struct notes *notes =
        scan->is_quiet || scan->follows_another ? &aside : &scan->recording->notes;
    run_parallel(team->takes_counts ? team->jobs : 1, scan->jobs, finish_sources, team);
    end_recording(&team->unordered, notes);
    end_recording(&team->ordered, notes);
    for (unsigned worker = 0; worker <= scan->jobs; worker++) {
        struct team_member *member = team->members[worker];
        if (member) {
            notes_merge(notes, &member->sink.notes);
            notes_free(&member->sink.notes);
            vec_free(&member->takers);
            free(member);
        }
    }
    if (!scan->is_quiet)
        notes_merge_new(&scan->recording->notes, &aside);
    free(team->members);
    vec_free(&team->chunks);
}

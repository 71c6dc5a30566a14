#include "model/crew.h"

void crew_start(struct crew *crew, const struct scan *scan,
                void (*take)(struct crew_member *member, const struct sample *sample))
{
    *crew = (struct crew){.scan = scan, .jobs = scan->jobs, .take = take};
    crew->members = xcalloc(scan->jobs + 1, sizeof *crew->members);
    vec_each (source, &scan->recording->sources) {
        if ((*source)->sequential)
            crew->jobs = 1;
        for (size_t number = 0; number < (*source)->chunk_count; number++)
            vec_push(&crew->chunks, (struct crew_chunk){*source, number, crew->chunks.count, 0});
    }
}

static void take_if_accepted(struct sink *sink, const struct sample *sample)
{
    struct crew_member *member = CONTAINER_OF(sink, struct crew_member, sink);
    const struct scan *scan = member->crew->scan;
    if (!scan->accept || scan->accept(scan->accept_context, &member->worker, sample))
        member->crew->take(member, sample);
    else if (member->crew->take_refused && sample->kind == KIND_EVENT &&
             (sample->has & HAS_TRACE_EVENT))
        member->crew->take_refused(member, sample);
}

struct crew_member *crew_member(struct crew *crew, unsigned worker)
{
    if (!crew->members[worker]) {
        struct crew_member *member = NEW(struct crew_member);
        member->sink = (struct sink){take_if_accepted, crew->scan->kinds, .worker = worker};
        member->worker.number = worker;
        member->worker.recording = crew->scan->recording;
        member->worker.notes = &member->sink.notes;
        locator_init(&member->worker.locator, &crew->scan->recording->tasks);
        member->crew = crew;
        crew->members[worker] = member;
    }
    return crew->members[worker];
}

void crew_decode(struct crew *crew, unsigned worker, size_t index, void *destination)
{
    const struct crew_chunk *chunk = &crew->chunks.items[index];
    struct crew_member *member = crew_member(crew, worker);
    member->destination = destination;
    chunk->source->decode(chunk->source, chunk->number, &member->sink);
    if (crew->scan->progress)
        crew->scan->progress(crew->scan->progress_context, atomic_fetch_add(&crew->done, 1) + 1,
                             crew->chunks.count);
}

void crew_finish(struct crew *crew)
{
    for (unsigned worker = 0; worker <= crew->scan->jobs; worker++) {
        struct crew_member *member = crew->members[worker];
        if (member) {
            notes_merge(&crew->scan->recording->notes, &member->sink.notes);
            notes_free(&member->sink.notes);
            free(member);
        }
    }
    free(crew->members);
    vec_free(&crew->chunks);
}

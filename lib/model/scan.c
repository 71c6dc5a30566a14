/* Scanning in no order and in the input's order. Time order is in timeline.c. */
#include "base/workers.h"
#include "model/crew.h"

/* As much of a sample as ordered handlers get. */
struct kept_event {
    u8 head[offsetof(struct sample, trace_event)];
    struct trace_event trace_event;
};

struct sample_scan {
    struct crew crew;
    sample_handler *unordered, *ordered;
    void *context;
    struct buffer *batches; /* of kept events, one for each slot of the pipeline */
};

static void keep_event(struct buffer *batch, const struct sample *sample)
{
    struct kept_event *kept = (void *)buffer_reserve(batch, sizeof *kept);
    memcpy(kept->head, sample, sizeof kept->head);
    if (sample->has & HAS_TRACE_EVENT)
        kept->trace_event = *sample->trace_event;
    batch->size += sizeof *kept;
}

static void take(struct crew_member *member, const struct sample *sample)
{
    struct sample_scan *run = CONTAINER_OF(member->crew, struct sample_scan, crew);
    if (run->unordered)
        run->unordered(run->context, &member->worker, sample);
    if (run->ordered && (sample->kind == KIND_EVENT || sample->kind == KIND_GAP))
        keep_event(member->destination, sample);
}

static void keep_refused(struct crew_member *member, const struct sample *sample)
{
    struct trace_event event;
    struct sample marked = as_refused(sample, &event);
    keep_event(member->destination, &marked);
}

static void decode_chunk(void *context, unsigned worker, size_t index)
{
    struct sample_scan *run = context;
    crew_decode(&run->crew, worker, index, NULL);
}

static void decode_batch(void *context, unsigned worker, size_t index, size_t slot)
{
    struct sample_scan *run = context;
    /* A copy, because the slots share cache lines. */
    struct buffer batch = run->batches[slot];
    batch.size = 0;
    crew_decode(&run->crew, worker, index, &batch);
    run->batches[slot] = batch;
}

static bool replay_batch(void *context, UNUSED size_t index, size_t slot)
{
    const u32 kept_members =
        HAS_EVENT | HAS_TIME | HAS_IP | HAS_PID | HAS_TID | HAS_CPU | HAS_DOMAIN | HAS_TRACE_EVENT;
    struct sample_scan *run = context;
    struct scan_worker *worker = &crew_member(&run->crew, run->crew.scan->jobs)->worker;
    struct buffer batch = run->batches[slot];
    struct sample sample = {0};
    for (size_t at = 0; at < batch.size; at += sizeof(struct kept_event)) {
        const struct kept_event *kept = (const void *)(batch.data + at);
        memcpy(&sample, kept->head, sizeof kept->head);
        sample.has &= kept_members;
        sample.trace_event = &kept->trace_event;
        run->ordered(run->context, worker, &sample);
    }
    return true;
}

static void free_buffers(struct buffer *buffers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_free(&buffers[i]);
    free(buffers);
}

void scan_samples(const struct scan *scan, sample_handler *unordered, sample_handler *ordered,
                  void *context)
{
    struct sample_scan run = {.unordered = unordered, .ordered = ordered, .context = context};
    crew_start(&run.crew, scan, take);
    if (ordered) {
        run.crew.take_refused = keep_refused;
        run.batches = xcalloc(pipeline_slots(run.crew.jobs), sizeof *run.batches);
        run_pipeline(run.crew.jobs, run.crew.chunks.count,
                     &(struct pipeline){decode_batch, replay_batch, &run});
        free_buffers(run.batches, pipeline_slots(run.crew.jobs));
    } else {
        run_parallel(run.crew.jobs, run.crew.chunks.count, decode_chunk, &run);
    }
    crew_finish(&run.crew);
}

struct listing {
    struct crew crew;
    bool json;
    struct buffer *texts;
    struct output *output;
};

static void list_chunk(void *context, unsigned worker, size_t index, size_t slot)
{
    struct listing *run = context;
    const struct crew_chunk *chunk = &run->crew.chunks.items[index];
    struct buffer text = run->texts[slot];
    text.size = 0;
    if (chunk->source->list)
        chunk->source->list(chunk->source, chunk->number, run->json, &text,
                            &crew_member(&run->crew, worker)->sink.notes);
    run->texts[slot] = text;
}

static bool write_listing(void *context, UNUSED size_t index, size_t slot)
{
    struct listing *run = context;
    return output_write(run->output, buffer_span(&run->texts[slot]));
}

bool scan_listings(const struct scan *scan, bool json, struct output *output)
{
    bool any = false;
    vec_each (source, &scan->recording->sources)
        any |= (*source)->list != NULL;
    if (!any)
        return false;
    struct listing run = {.json = json, .output = output};
    crew_start(&run.crew, scan, NULL);
    run.texts = xcalloc(pipeline_slots(run.crew.jobs), sizeof *run.texts);
    run_pipeline(run.crew.jobs, run.crew.chunks.count,
                 &(struct pipeline){list_chunk, write_listing, &run});
    free_buffers(run.texts, pipeline_slots(run.crew.jobs));
    crew_finish(&run.crew);
    return true;
}

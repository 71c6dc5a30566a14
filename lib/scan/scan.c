/* Scanning in no order and in the input's order. Time order is in time_order.c. */
#include "base/workers.h"
#include "scan/team.h"

/* As much of a sample as ordered consumers get. */
struct kept_event {
    u8 head[offsetof(struct sample, trace_event)];
    struct trace_event trace_event;
    bool is_selected;
};

struct sample_scan {
    struct team team;
    struct buffer *slots; /* of kept events, one for each slot of the pipeline */
};

static void take(struct sink *sink, const struct sample *sample)
{
    team_deliver(CONTAINER_OF(sink, struct team_member, sink), sample);
}

static void take_and_keep(struct sink *sink, const struct sample *sample)
{
    struct team_member *member = CONTAINER_OF(sink, struct team_member, sink);
    bool is_accepted = team_deliver(member, sample), has_event = sample->has & HAS_TRACE_EVENT;
    if (sample->kind == KIND_EVENT ? !is_accepted && !has_event
                                   : sample->kind != KIND_GAP || !is_accepted)
        return;
    struct buffer *events = member->destination;
    struct kept_event *kept = (void *)buffer_reserve(events, sizeof *kept);
    memcpy(kept->head, sample, sizeof kept->head);
    if (has_event)
        kept->trace_event = *sample->trace_event;
    kept->trace_event.is_refused = !is_accepted;
    kept->is_selected = member->worker.is_selected;
    events->size += sizeof *kept;
}

static void decode_chunk(void *context, unsigned worker, size_t index)
{
    struct sample_scan *run = context;
    team_decode(&run->team, worker, index, NULL);
}

static void decode_and_keep(void *context, unsigned worker, size_t index, size_t slot)
{
    struct sample_scan *run = context;
    /* A copy, because the slots share cache lines. */
    struct buffer events = run->slots[slot];
    events.size = 0;
    team_decode(&run->team, worker, index, &events);
    run->slots[slot] = events;
}

static void replay(const struct team *team, struct scan_worker *worker, const struct sample *sample,
                   struct kept_event *kept)
{
    bool is_refused = kept->trace_event.is_refused;
    vec_each (consumer, &team->ordered.list) {
        const struct consumer_type *type = (*consumer)->type;
        kept->trace_event.is_refused =
            is_refused || !(kept->is_selected || type->ignores_selection);
        if (consumer_wants(type, sample))
            consumer_take(*consumer, worker, sample);
    }
}

static bool replay_kept(void *context, UNUSED size_t index, size_t slot)
{
    const u32 kept_members =
        HAS_EVENT | HAS_TIME | HAS_IP | HAS_PID | HAS_TID | HAS_CPU | HAS_DOMAIN | HAS_TRACE_EVENT;
    struct sample_scan *run = context;
    struct scan_worker *worker = &team_member(&run->team, run->team.scan->jobs)->worker;
    struct buffer events = run->slots[slot];
    struct sample sample = {0};
    for (size_t at = 0; at < events.size; at += sizeof(struct kept_event)) {
        struct kept_event *kept = (void *)(events.data + at);
        memcpy(&sample, kept->head, sizeof kept->head);
        sample.has &= kept_members;
        sample.trace_event = &kept->trace_event;
        replay(&run->team, worker, &sample, kept);
    }
    return true;
}

static void free_buffers(struct buffer *buffers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_free(&buffers[i]);
    free(buffers);
}

/* Whoever takes edge tables has no use for the order of the flow, unless a test looks at it. */
static bool takes_counts(const struct team *team)
{
    vec_each (consumer, &team->unordered.list) {
        u32 kinds = (*consumer)->type->kinds;
        if ((kinds & KINDS(KIND_FLOW)) &&
            (!(kinds & KINDS(KIND_EDGE)) || (*consumer)->needs_stacks))
            return false;
    }
    return (team->kinds & KINDS(KIND_FLOW)) && !team->scan->accept && !team->scan->select;
}

static bool derive(struct team *team)
{
    struct sink *sink = &team_member(team, 0)->sink;
    sink->take = take;
    return team->scan->derive(team->scan->derive_context, team->scan, sink);
}

static void scan_recorded(const struct scan *scan, struct consumer *const *consumers, size_t count)
{
    struct sample_scan run = {0};
    team_start(&run.team, scan, consumers, count);
    run.team.takes_counts = takes_counts(&run.team);
    run.team.takes_series = true;
    run.team.take = run.team.ordered.list.count ? take_and_keep : take;
    run.slots = xcalloc(pipeline_slots(scan->jobs), sizeof *run.slots);
    do {
        if (run.team.ordered.list.count)
            run_pipeline(run.team.jobs, run.team.chunks.count,
                         &(struct pipeline){decode_and_keep, replay_kept, &run});
        else
            run_parallel(run.team.jobs, run.team.chunks.count, decode_chunk, &run);
    } while (team_advance(&run.team));
    free_buffers(run.slots, pipeline_slots(scan->jobs));
    if (scan->derive && !scan->wants_only_derived)
        derive(&run.team);
    team_finish(&run.team);
}

void scan_samples(const struct scan *scan, struct consumer *const *consumers, size_t count)
{
    if (scan->derive)
        recording_read_whole(scan->recording, "waits are paired in a pass of their own");
    struct scan rest = *scan;
    if (scan->derive && scan->wants_only_derived) {
        struct team team;
        team_start(&team, scan, consumers, count);
        bool has_any = derive(&team);
        team_finish(&team);
        if (has_any)
            return;
        rest.follows_another = true;
    }
    scan_recorded(&rest, consumers, count);
}

struct listing {
    struct team team;
    bool json;
    struct buffer *texts;
    struct output *output;
};

static void list_chunk(void *context, unsigned worker, size_t index, size_t slot)
{
    struct listing *run = context;
    const struct team_chunk *chunk = &run->team.chunks.items[index];
    struct buffer text = run->texts[slot];
    text.size = 0;
    if (chunk->source->list)
        chunk->source->list(chunk->source, chunk->number, run->json, &text,
                            &team_member(&run->team, worker)->sink.notes);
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
    team_start(&run.team, scan, NULL, 0);
    run.texts = xcalloc(pipeline_slots(run.team.jobs), sizeof *run.texts);
    run_pipeline(run.team.jobs, run.team.chunks.count,
                 &(struct pipeline){list_chunk, write_listing, &run});
    free_buffers(run.texts, pipeline_slots(run.team.jobs));
    team_finish(&run.team);
    return true;
}

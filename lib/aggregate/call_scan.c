#include "aggregate/call_scan.h"

#include "aggregate/thread_stack.h"
#include "base/map.h"

/* The idle thread, and one that is not known, is a different one in each stream. */
struct thread_key {
    i32 pid, tid;
    u32 stream, is_guest;
};

struct stream_state {
    struct thread_stack *current;
    bool is_in_gap;
};

/* Whoever runs on a CPU whose stream is in a gap makes calls that are not seen. */
struct open_gap {
    u32 stream;
    i32 cpu;
    u64 checked; /* the threads that ran before this moment have been dealt with */
};

struct player {
    const struct call_audience *audience;
    struct scan_worker worker;
    MAP(struct thread_key, struct thread_stack *) threads;
    VEC(struct thread_stack *) in_order; /* of their first appearance */
    MAP(u64, struct stream_state) streams;
    VEC(struct open_gap) gaps;
    bool has_gaps;
};

static struct thread_key key_of(i32 pid, i32 tid, u32 stream, bool is_guest)
{
    return (struct thread_key){pid, tid, tid > 0 ? 0 : stream, is_guest};
}

static struct thread_stack *stack_of(struct player *player, const struct sample *sample)
{
    struct thread_stack **known =
        map_put(&player->threads,
                key_of(sample->pid, sample->tid, sample->stream, mode_is_guest(sample->mode)));
    if (!*known) {
        *known = NEW(struct thread_stack);
        **known = (struct thread_stack){player->audience, &player->worker,
                                        .number = (u32)player->in_order.count};
        vec_push(&player->in_order, *known);
    }
    return *known;
}

static void forget_thread(struct player *player, i32 pid, i32 tid, u32 stream)
{
    for (int is_guest = 0; is_guest < 2; is_guest++) {
        struct thread_stack **known = map_get(&player->threads, key_of(pid, tid, stream, is_guest));
        if (known)
            thread_stack_forget(*known);
    }
}

static void forget_threads_in_gap(struct player *player, struct open_gap *gap, u64 now)
{
    while (gap->checked <= now && gap->checked != UINT64_MAX) {
        struct moment_range valid = {0, UINT64_MAX};
        i32 pid, tid;
        tasks_running(&player->worker.recording->tasks, gap->cpu, gap->checked, &pid, &tid, &valid);
        forget_thread(player, pid, tid, gap->stream);
        gap->checked = MAX(valid.until, gap->checked + 1);
    }
}

/* Brings all gaps up to the sample, whose own stream is out of its gap. */
static void pass_gaps(struct player *player, const struct sample *sample)
{
    size_t kept = 0;
    vec_each (gap, &player->gaps) {
        forget_threads_in_gap(player, gap, sample->moment);
        if (gap->stream != sample->stream)
            player->gaps.items[kept++] = *gap;
    }
    player->gaps.count = kept;
}

static bool runs_in(const struct thread_stack *thread, u32 stream)
{
    return thread && thread->is_running && thread->thread.stream == stream;
}

static void take_gap(struct player *player, struct stream_state *stream, const struct sample *gap)
{
    if (runs_in(stream->current, gap->stream))
        thread_stack_forget(stream->current);
    player->has_gaps = true;
    forget_thread(player, gap->pid, gap->tid, gap->stream);
    if ((gap->has & HAS_CPU) && !stream->is_in_gap)
        vec_push(&player->gaps, (struct open_gap){gap->stream, gap->cpu, gap->moment});
    *stream = (struct stream_state){.is_in_gap = true};
}

static void take_event(struct stream_state *stream, const struct sample *sample,
                       const struct trace_event *event)
{
    bool is_cause = (sample->has & HAS_TRACE_EVENT) &&
                    (event->type == TRACE_INTERRUPT || event->type == TRACE_VM_EXIT);
    if (is_cause && runs_in(stream->current, sample->stream)) {
        stream->current->has_cause = true;
        stream->current->cause = *event;
    }
}

static void take_moves(struct player *player, struct stream_state *stream,
                       const struct sample *sample, const struct move_batch *batch)
{
    const struct move *moves = (const void *)(batch + 1);
    pass_gaps(player, sample);
    struct thread_stack *thread = stack_of(player, sample);
    if (thread != stream->current && runs_in(stream->current, sample->stream)) {
        stream->current->is_running = false;
        stream->current->stop_type = BRANCH_UNKNOWN;
    }
    *stream = (struct stream_state){thread};
    /* Its old CPU may not have shown yet that another thread has taken over there. */
    thread->is_running &= thread->thread.stream == sample->stream;
    copy_thread(&thread->thread, sample);
    locator_enter(&player->worker.locator, sample);
    if (!thread->is_running && !(batch->count && moves->kind == MOVE_START))
        thread_stack_switch_in(thread, batch->first_address, sample->time);
    for (size_t i = 0; i < batch->count; i++)
        thread_stack_move(thread, &moves[i]);
}

static bool play(void *context, struct span lines)
{
    struct player *player = context;
    struct sample sample = {0};
    for (size_t at = 0; at < lines.size;) {
        const struct move_batch *batch = (const void *)(lines.data + at);
        at += sizeof *batch + batch->count * sizeof(struct move);
        memcpy(&sample, batch->sample, sizeof batch->sample);
        struct stream_state *stream = map_put(&player->streams, sample.stream);
        if (sample.kind == KIND_GAP)
            take_gap(player, stream, &sample);
        else if (sample.kind == KIND_EVENT)
            take_event(stream, &sample, &batch->event);
        else
            take_moves(player, stream, &sample, batch);
    }
    return true;
}

static void player_finish(struct player *player)
{
    vec_each (thread, &player->in_order) {
        thread_stack_forget(*thread);
        vec_free(&(*thread)->frames);
        free(*thread);
    }
    vec_free(&player->in_order);
    vec_free(&player->gaps);
    map_free(&player->threads);
    map_free(&player->streams);
    free(player);
}

bool scan_calls(struct scan scan, struct call_audience *audience)
{
    if (!audience->observers.count || !(scan.recording->offers & HAS_TRANSFERS))
        return false;
    struct consumer_type type = moves_consumer;
    audience->is_unordered = !audience->filter.is_under;
    vec_each (observer, &audience->observers) {
        audience->is_unordered &= observer->take_paired != NULL;
        type.kinds |= observer->take_pause ? KINDS(KIND_EVENT) : 0;
    }
    CLEANUP(consumer_free) struct consumer movers;
    consumer_init(&movers, &type, audience, scan.jobs);
    struct player *player = NEW(struct player);
    player->audience = audience;
    CLEANUP(notes_free) struct notes unheard = {0};
    scan_worker_init(&player->worker, scan.jobs, scan.recording,
                     scan.is_quiet ? &unheard : &scan.recording->notes);

    scan.accept = scan.select = NULL;
    scan.follows_another = true;
    scan_and_replay(&scan, &movers, (struct line_reader){play, player});
    bool has_gaps = player->has_gaps;
    player_finish(player);
    return has_gaps;
}

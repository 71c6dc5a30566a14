#include "aggregate/switch_marks.h"

static void put_word(struct buffer *out, u64 word)
{
    put_bytes(out, &word, sizeof word);
}

/* Unwinding takes long and needs the whole sample, so the worker does it. A plain chain can wait.
 */
static void put_chain(const struct mark_writer *writer, struct scan_worker *worker,
                      const struct sample *sample, struct switch_mark *mark)
{
    if (!sample_has_stack(sample))
        return;
    mark->has |= HAS_CHAIN;
    if (!(sample->has & (HAS_USER_STATE | HAS_BRANCHES))) {
        put_bytes(worker->out, sample->chain.addresses, sample->chain.count * sizeof(u64));
        mark->is_full = sample->chain.is_full;
        return;
    }
    struct stack stack = walk_stack(writer->unwinder, worker, sample);
    for (const struct frame *frame = stack.frames; frame < stack.frames + stack.count; frame++) {
        if (!frame->is_return)
            put_word(worker->out, chain_marker_of(frame->mode));
        put_word(worker->out, frame->address);
    }
    mark->is_full = stack.is_truncated;
    mark->is_walked = true;
}

static enum mark_kind kind_of(const struct sample *sample)
{
    if (sample->kind == KIND_FORK || sample->kind == KIND_EXIT)
        return sample->kind == KIND_FORK ? MARK_FORK : MARK_EXIT;
    if (!(sample->has & HAS_SWITCH))
        return MARK_SEEN;
    if (sample->kind == KIND_SAMPLE)
        return MARK_SAMPLED_OUT;
    return sample->thread_switch->is_out ? MARK_OUT : MARK_IN;
}

static void write_mark(void *context, struct scan_worker *worker, const struct sample *sample)
{
    const struct mark_writer *writer = context;
    enum mark_kind kind = kind_of(sample);
    if (!(sample->has & HAS_TIME) || !(sample->has & HAS_TID) || (sample->has & HAS_WAIT) ||
        (kind == MARK_SEEN && !writer->wants_sightings))
        return;
    /* What perf makes up for the threads that were there before it has the time 0. */
    if (!sample->time && kind >= MARK_SEEN)
        return;
    /* Only its own exec is sure to be a thread's own doing. */
    if (sample->kind == KIND_COMM && !sample->change->is_exec)
        return;
    struct switch_mark mark = {
        sample->time, sample->ip,  kind,       sample->mode, sample->has & (HAS_IP | HAS_CPU),
        sample->pid,  sample->tid, sample->cpu};
    if (sample->has & HAS_SWITCH)
        mark.change = *sample->thread_switch;
    struct buffer *out = worker->out;
    size_t start = out->size;
    buffer_reserve(out, sizeof mark);
    out->size += sizeof mark;
    if (kind == MARK_SAMPLED_OUT)
        put_chain(writer, worker, sample, &mark);
    mark.chain_count = (u32)((out->size - start - sizeof mark) / sizeof(u64));
    memcpy(out->data + start, &mark, sizeof mark);
}

const struct consumer_type mark_consumer = {
    KINDS(KIND_SAMPLE) | KINDS(KIND_SWITCH) | KINDS(KIND_COMM) | KINDS(KIND_FORK) |
        KINDS(KIND_EXIT),
    .take = write_mark,
};

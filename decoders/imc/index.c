#include "decoders/imc/index.h"

#include "base/workers.h"

/* A wrapped buffer's last slot precedes its first by at most this many of the steps beside them. */
enum {
    MAX_WRAP_STEPS = 16
};

/* A block's edges, kept so that joining blocks need not bring their pages back in. */
struct edges {
    bool begins_run; /* its first slot is whole or drained */
    bool wrapped;
    u64 first, last; /* the first word of its outer slots */
};

struct pass {
    struct imc_index *index;
    const struct mapped *file;
    struct edges *edges;
};

static const u8 *slot_at(const u8 *start, size_t slot)
{
    return start + slot * IMC_RECORD_SIZE;
}

/* The timebase nearest to the next record's that has the drained record's low bits, or 0. */
static u64 restore_timebase(const u8 *start, size_t slots)
{
    if (slots < 2 || !imc_is_drained(start) || !imc_is_whole(slot_at(start, 1)))
        return 0;
    u64 next = imc_word(slot_at(start, 1), IMC_TIMEBASE);
    u64 before = bits_of(next - imc_word(start, IMC_CHECK), 0, IMC_CHECK_BITS);
    bool is_older = before < BIT(IMC_CHECK_BITS - 1) && before < next;
    return next - before + (is_older ? 0 : BIT(IMC_CHECK_BITS));
}

static u64 step(u64 from, u64 to)
{
    return from && to > from ? to - from : 0;
}

static bool looks_wrapped(const u8 *start, size_t slots)
{
    if (slots < 3 || !imc_is_whole(slot_at(start, slots - 1)))
        return false;
    u64 first =
        imc_is_whole(start) ? imc_word(start, IMC_TIMEBASE) : restore_timebase(start, slots);
    u64 last = imc_word(slot_at(start, slots - 1), IMC_TIMEBASE);
    u64 after = step(first, imc_word(slot_at(start, 1), IMC_TIMEBASE));
    u64 before = step(imc_word(slot_at(start, slots - 2), IMC_TIMEBASE), last);
    return first > last && (first - last) / MAX_WRAP_STEPS < MAX(before, after);
}

static void examine_block(void *context, UNUSED unsigned worker, size_t index)
{
    const struct pass *pass = context;
    struct imc_block block = pass->index->blocks.items[index];
    const u8 *start = pass->file->bytes.data + block.offset;
    block.first = imc_word(start, IMC_TIMEBASE);
    block.oldest = UINT64_MAX;
    for (u32 slot = 0; slot < block.slots; slot++) {
        const u8 *record = slot_at(start, slot);
        if (UNLIKELY(!imc_is_whole(record))) {
            block.torn += !imc_is_empty(record);
            continue;
        }
        u64 timebase = imc_word(record, IMC_TIMEBASE);
        if (block.accepted == slot && timebase > block.last) {
            block.accepted++;
            block.last = timebase;
        }
        block.whole++;
        block.oldest = MIN(block.oldest, timebase);
        block.has_mode_bits |= imc_word(record, IMC_VAL) >> 62 != 0;
        block.contradictions += imc_pr(record) == imc_is_kernel_address(imc_word(record, IMC_IP));
    }
    pass->index->blocks.items[index] = block;
    pass->edges[index] = (struct edges){
        .begins_run = imc_is_whole(start) || imc_is_drained(start),
        .wrapped = looks_wrapped(start, block.slots),
        .first = block.first,
        .last = imc_word(slot_at(start, block.slots - 1), IMC_TIMEBASE),
    };
    mapped_release_behind(pass->file, block.offset,
                          block.offset + (size_t)block.slots * IMC_RECORD_SIZE);
}

static void cut_blocks(struct imc_index *index, size_t file_size, size_t buffer_size)
{
    size_t end = file_size - file_size % IMC_RECORD_SIZE;
    for (size_t offset = 0, size; offset < end; offset += size) {
        size = MIN(end - offset, (size_t)IMC_USUAL_BUFFER_SIZE);
        if (buffer_size)
            size = MIN(size, buffer_size - offset % buffer_size);
        vec_push(&index->blocks,
                 (struct imc_block){.offset = offset, .slots = (u32)(size / IMC_RECORD_SIZE)});
    }
}

/* A run starts at some border, where no single buffer would begin one. */
static bool shows_usual_buffers(const struct edges *edges, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        const struct edges *before = &edges[i - 1];
        if (edges[i].begins_run &&
            (!before->last || edges[i].first <= before->last || before->wrapped))
            return true;
    }
    return false;
}

static void join_block(struct imc_buffer *buffer, struct imc_block *block)
{
    if (buffer->accepted < buffer->slots || block->first <= buffer->newest)
        block->accepted = 0;
    if (block->accepted)
        buffer->newest = block->last;
    buffer->slots += block->slots;
    buffer->accepted += block->accepted;
    buffer->beyond += block->whole - block->accepted;
    buffer->torn += block->torn;
}

static enum imc_stop classify_stop(const struct imc_buffer *buffer, const u8 *start)
{
    const u8 *record = slot_at(start, buffer->accepted);
    if (imc_is_whole(record))
        return buffer->wrapped ? IMC_STOP_WRAPPED : IMC_STOP_STALE;
    if (imc_is_empty(record))
        return IMC_STOP_EMPTY;
    return !buffer->accepted && imc_is_drained(record) ? IMC_STOP_DRAINED : IMC_STOP_TORN;
}

static void explain_stop(struct imc_buffer *buffer, const u8 *start)
{
    if (buffer->accepted == buffer->slots)
        return;
    /* The usual end, which is not worth touching the file again for. */
    if (!buffer->beyond && !buffer->torn) {
        buffer->stop = IMC_STOP_EMPTY;
        return;
    }
    buffer->wrapped = looks_wrapped(start, buffer->slots);
    buffer->stop = classify_stop(buffer, start);
    buffer->restored = restore_timebase(start, buffer->slots);
    if (buffer->restored) {
        buffer->newest = buffer->restored - 1;
        buffer->beyond++;
        buffer->torn--;
    }
}

void imc_index_build(struct imc_index *index, const struct mapped *file, size_t buffer_size,
                     unsigned jobs)
{
    *index = (struct imc_index){.buffer_size = buffer_size};
    cut_blocks(index, file->bytes.size, buffer_size);
    AUTO_FREE struct edges *edges = xcalloc(index->blocks.count, sizeof *edges);
    run_parallel(jobs, index->blocks.count, examine_block, &(struct pass){index, file, edges});
    if (!buffer_size && shows_usual_buffers(edges, index->blocks.count))
        index->buffer_size = IMC_USUAL_BUFFER_SIZE;

    vec_each (block, &index->blocks) {
        block->buffer = index->buffer_size ? block->offset / index->buffer_size : 0;
        if (block->buffer == index->buffers.count)
            vec_push(&index->buffers, (struct imc_buffer){.offset = block->offset});
        join_block(vec_last(&index->buffers), block);
    }
    vec_each (buffer, &index->buffers) {
        explain_stop(buffer, file->bytes.data + buffer->offset);
        mapped_release_behind(file, buffer->offset,
                              buffer->offset + buffer->slots * IMC_RECORD_SIZE);
    }
}

void imc_index_free(struct imc_index *index)
{
    vec_free(&index->blocks);
    vec_free(&index->buffers);
}

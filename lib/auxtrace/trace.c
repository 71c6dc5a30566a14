#include "auxtrace/trace.h"

enum {
    MAX_PADDING = 7
};

/* Where a stream lost data. Its owner is a CPU, or for a per-thread stream the thread. */
struct loss {
    u64 owner, stream_offset;
    bool is_partial;
};

struct assembly {
    struct trace *trace;
    const struct aux_data *aux;
    VEC(struct loss) losses; /* sorted */
    size_t next_loss;
};

static void add_piece(struct trace *trace, struct piece piece)
{
    if (!piece.bytes.size)
        return;
    piece.position = trace->size;
    vec_push(&trace->pieces, piece);
    trace->size += piece.bytes.size;
    vec_last(&trace->runs)->end = trace->size;
}

void trace_from_file(struct trace *trace, const struct mapped *file)
{
    vec_push(&trace->runs, (struct run){.cpu = -1, .tid = -1});
    add_piece(trace, (struct piece){file->bytes, file});
}

/* Ends the last run with a loss, and starts another of the same stream. */
static void break_run(struct trace *trace, bool is_cut)
{
    struct run run = *vec_last(&trace->runs);
    if (run.start == run.end)
        return;
    vec_last(&trace->runs)->ends_in_loss = true;
    vec_last(&trace->runs)->ends_in_cut = is_cut;
    run.start = run.end;
    vec_push(&trace->runs, run);
}

static u64 owner_of(i32 cpu, i32 tid)
{
    return cpu >= 0 ? (u64)cpu : BIT(32) | (u32)tid;
}

static int compare_losses(const void *left, const void *right)
{
    const struct loss *a = left, *b = right;
    return a->owner != b->owner                   ? COMPARE(a->owner, b->owner)
           : a->stream_offset != b->stream_offset ? COMPARE(a->stream_offset, b->stream_offset)
                                                  : COMPARE(b->is_partial, a->is_partial);
}

/* A loss may name both a CPU and a thread, and either may own the stream. */
static void sort_losses(struct assembly *assembly)
{
    for (size_t i = 0; i < assembly->aux->loss_count; i++) {
        const struct aux_loss *loss = &assembly->aux->losses[i];
        if (loss->cpu >= 0)
            vec_push(&assembly->losses,
                     (struct loss){owner_of(loss->cpu, -1), loss->stream_offset, loss->is_partial});
        vec_push(&assembly->losses,
                 (struct loss){owner_of(-1, loss->tid), loss->stream_offset, loss->is_partial});
    }
    vec_sort(&assembly->losses, compare_losses);
}

static void seek_losses(struct assembly *assembly, u64 owner)
{
    size_t low = 0, high = assembly->losses.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (assembly->losses.items[middle].owner < owner)
            low = middle + 1;
        else
            high = middle;
    }
    assembly->next_loss = low;
}

static void drop_front(struct piece *piece, size_t size)
{
    piece->bytes = (struct span){piece->bytes.data + size, piece->bytes.size - size};
    piece->stream_offset += size;
}

static void add_around_losses(struct assembly *assembly, u64 owner, struct piece piece)
{
    for (; assembly->next_loss < assembly->losses.count; assembly->next_loss++) {
        const struct loss *loss = &assembly->losses.items[assembly->next_loss];
        if (loss->owner != owner || loss->stream_offset > piece.stream_offset + piece.bytes.size)
            break;
        if (loss->stream_offset < piece.stream_offset)
            continue;
        struct piece before = piece;
        before.bytes.size = MIN(loss->stream_offset - piece.stream_offset, piece.bytes.size);
        add_piece(assembly->trace, before);
        break_run(assembly->trace, loss->is_partial);
        drop_front(&piece, before.bytes.size);
    }
    add_piece(assembly->trace, piece);
}

static size_t size_without_padding(struct span bytes)
{
    size_t size = bytes.size;
    while (size && bytes.size - size < MAX_PADDING && !bytes.data[size - 1])
        size--;
    return size;
}

/* How two buffers of a stream meet. */
struct seam {
    bool is_unbroken;
    size_t old_size, new_start;
};

static struct seam seam_between(const struct aux_buffer *old, const struct aux_buffer *new,
                                overlap_finder *find_overlap)
{
    struct seam broken = {false, old->bytes.size};
    if (find_overlap) {
        size_t size = size_without_padding(old->bytes);
        size_t overlap = find_overlap((struct span){old->bytes.data, size}, new->bytes);
        mapped_release_behind(old->file, 0, old->file->bytes.size);
        return overlap ? (struct seam){true, size, overlap} : broken;
    }
    /* A writer that leaves the offsets at 0 says nothing about losses. */
    u64 advance = old->stream_offset || new->stream_offset ? new->stream_offset - old->stream_offset
                                                           : old->bytes.size;
    bool adjacent = advance <= old->bytes.size && old->bytes.size - advance <= MAX_PADDING;
    return adjacent ? (struct seam){true, advance} : broken;
}

static void add_stream(struct assembly *assembly, const struct aux_buffer *const *buffers,
                       size_t count, overlap_finder *find_overlap)
{
    struct trace *trace = assembly->trace;
    const struct aux_buffer *first = buffers[0];
    u64 owner = owner_of(first->cpu, first->tid);
    vec_push(&trace->runs,
             (struct run){trace->size, trace->size, first->stream, first->cpu, first->tid});
    seek_losses(assembly, owner);
    for (size_t i = 0, start = 0; i < count; i++) {
        const struct aux_buffer *buffer = buffers[i];
        struct seam seam = i + 1 < count ? seam_between(buffer, buffers[i + 1], find_overlap)
                                         : (struct seam){true, buffer->bytes.size};
        struct piece piece = {{buffer->bytes.data, seam.old_size},
                              buffer->file,
                              .stream_offset = buffer->stream_offset,
                              buffer->reference,
                              (size_t)(buffer - assembly->aux->buffers)};
        drop_front(&piece, MIN(start, piece.bytes.size));
        if (find_overlap)
            add_piece(trace, piece);
        else
            add_around_losses(assembly, owner, piece);
        if (!seam.is_unbroken)
            break_run(trace, false);
        start = seam.new_start;
    }
}

static int compare_buffers(const void *left, const void *right)
{
    const struct aux_buffer *a = *(const struct aux_buffer *const *)left;
    const struct aux_buffer *b = *(const struct aux_buffer *const *)right;
    return a->stream != b->stream ? COMPARE(a->stream, b->stream) : COMPARE(a, b);
}

void trace_from_aux(struct trace *trace, const struct aux_data *aux, overlap_finder *find_overlap)
{
    struct assembly assembly = {trace, aux};
    sort_losses(&assembly);
    VEC(const struct aux_buffer *) sorted = {0};
    for (size_t i = 0; i < aux->buffer_count; i++)
        if (aux->buffers[i].bytes.size)
            vec_push(&sorted, &aux->buffers[i]);
    vec_sort(&sorted, compare_buffers);
    for (size_t first = 0, end = 0; first < sorted.count; first = end) {
        while (end < sorted.count && sorted.items[end]->stream == sorted.items[first]->stream)
            end++;
        add_stream(&assembly, sorted.items + first, end - first, find_overlap);
    }
    vec_free(&sorted);
    vec_free(&assembly.losses);
}

void trace_free(struct trace *trace)
{
    vec_free(&trace->pieces);
    vec_free(&trace->runs);
}

const struct piece *trace_piece(const struct trace *trace, u64 position)
{
    const struct piece *piece = trace->pieces.items;
    for (size_t left = trace->pieces.count; left > 1; left -= left / 2)
        piece += piece[left / 2].position <= position ? left / 2 : 0;
    return piece;
}

void trace_copy(const struct trace *trace, u64 from, size_t size, u8 *into)
{
    for (const struct piece *piece = size ? trace_piece(trace, from) : NULL; size; piece++) {
        size_t skipped = from - piece->position, taken = MIN(size, piece->bytes.size - skipped);
        memcpy(into, piece->bytes.data + skipped, taken);
        into += taken;
        from += taken;
        size -= taken;
    }
}

u64 trace_stream_count(const struct trace *trace)
{
    u64 count = 0;
    vec_each (run, &trace->runs)
        count += run == trace->runs.items || run[-1].stream != run->stream;
    return count;
}

void trace_note_losses(const struct trace *trace, const struct note_kind *kind, struct notes *notes)
{
    vec_each (run, &trace->runs)
        if (run->ends_in_loss)
            note(notes, kind, 1, trace_file_offset(trace, run->end - 1) + 1);
}

void trace_release(const struct trace *trace, u64 from, u64 to)
{
    const struct piece *first = trace_piece(trace, from), *last = trace_piece(trace, to);
    u64 begin = piece_file_offset(first, from);
    u64 end = first->file == last->file ? piece_file_offset(last, to) : first->file->bytes.size;
    if (begin < end)
        mapped_release_behind(first->file, begin, end);
}

#include "auxtrace/chunks.h"

void chunks_add(struct chunks *chunks, const struct trace *trace, const struct run *run, u64 start,
                u64 end, u64 first_moment)
{
    const struct chunk *last = chunks->list.count ? vec_last(&chunks->list) : NULL;
    u64 previous = last && last->run == run ? last->start : start;
    vec_push(&chunks->list, (struct chunk){start, end, previous, first_moment,
                                           trace_piece(trace, start)->order, run});
    trace_release(trace, previous, start);
}

static int compare_chunks(const void *left, const void *right)
{
    const struct chunk *a = left, *b = right;
    return a->order != b->order ? COMPARE(a->order, b->order) : COMPARE(a->start, b->start);
}

void chunks_sort(struct chunks *chunks)
{
    vec_sort(&chunks->list, compare_chunks);
}

void chunks_release(const struct chunks *chunks, const struct trace *trace, size_t number)
{
    const struct chunk *chunk = &chunks->list.items[number];
    trace_release(trace, chunk->start,
                  number + 1 < chunks->list.count ? chunk[1].start : chunk->end);
}

/*
 * Time order without a global sort. Chunks are printed in parallel, in the order of their first
 * moments, each into a page of its own. Once a chunk is in, no later one can hold anything before
 * the next chunk's first moment, so the pages are merged and written up to there. Memory therefore
 * follows how far chunks overlap in time, not the size of the input.
 */
#include "base/workers.h"
#include "scan/team.h"

struct line {
    u64 moment;
    size_t start, size;
};

struct page {
    struct buffer text;
    VEC(struct line) lines;
    size_t written; /* lines */
    size_t rank;
    bool unsorted;
};

struct time_order {
    struct team team;

    struct output *output;
    struct page **slots;
    VEC(struct page *) waiting; /* a heap, by each page's next line */
    VEC(struct page *) spare;
};

static void take(struct sink *sink, const struct sample *sample)
{
    struct team_member *member = CONTAINER_OF(sink, struct team_member, sink);
    struct page *page = member->destination;
    size_t start = page->text.size;
    member->worker.out = &page->text;
    team_deliver(member, sample);
    if (page->text.size == start)
        return;
    page->unsorted |= page->lines.count && vec_last(&page->lines)->moment > sample->moment;
    vec_push(&page->lines, (struct line){sample->moment, start, page->text.size - start});
}

static int compare_lines(const void *left, const void *right)
{
    const struct line *a = left, *b = right;
    return a->moment != b->moment ? COMPARE(a->moment, b->moment) : COMPARE(a->start, b->start);
}

static void print_page(void *context, unsigned worker, size_t index, size_t slot)
{
    struct time_order *run = context;
    if (!run->slots[slot])
        run->slots[slot] = NEW(struct page);
    /* A copy, because pages may share cache lines. */
    struct page page = *run->slots[slot];
    page.text.size = page.lines.count = page.written = 0;
    page.rank = run->team.chunks.items[index].rank;
    page.unsorted = false;
    team_decode(&run->team, worker, index, &page);
    if (page.unsorted)
        vec_sort(&page.lines, compare_lines);
    *run->slots[slot] = page;
}

/* A point in the output's order. */
struct position {
    u64 moment;
    size_t rank;
};

static bool precedes(struct position a, struct position b)
{
    return a.moment != b.moment ? a.moment < b.moment : a.rank < b.rank;
}

static struct position next_of(const struct page *page)
{
    return (struct position){page->lines.items[page->written].moment, page->rank};
}

static void heap_push(struct time_order *run, struct page *page)
{
    vec_push(&run->waiting, page);
    struct page **heap = run->waiting.items;
    size_t at = run->waiting.count - 1;
    for (; at && precedes(next_of(page), next_of(heap[(at - 1) / 2])); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = page;
}

static struct page *heap_pop(struct time_order *run)
{
    struct page **heap = run->waiting.items, *first = heap[0];
    size_t count = --run->waiting.count, at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && precedes(next_of(heap[child + 1]), next_of(heap[child]));
        if (precedes(next_of(heap[count]), next_of(heap[child])))
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return first;
}

/* Neighbouring lines go out together, so a page that overlaps no other is never copied. */
static void write_until(struct output *output, struct page *page, struct position limit)
{
    const u8 *text = (const u8 *)page->text.data;
    struct span stretch = {text, 0};
    for (; page->written < page->lines.count && precedes(next_of(page), limit); page->written++) {
        const struct line *line = &page->lines.items[page->written];
        if (stretch.data + stretch.size != text + line->start) {
            output_write(output, stretch);
            stretch = (struct span){text + line->start, 0};
        }
        stretch.size += line->size;
    }
    output_write(output, stretch);
}

static void shelve(struct time_order *run, struct page *page)
{
    if (page->written < page->lines.count)
        heap_push(run, page);
    else
        vec_push(&run->spare, page);
}

static bool merge_page(void *context, size_t index, size_t slot)
{
    struct time_order *run = context;
    struct position horizon = {UINT64_MAX, SIZE_MAX};
    if (index + 1 < run->team.chunks.count) {
        const struct team_chunk *next = &run->team.chunks.items[index + 1];
        horizon = (struct position){next->first_moment, next->rank};
    }
    shelve(run, run->slots[slot]);
    while (run->waiting.count && precedes(next_of(run->waiting.items[0]), horizon)) {
        struct page *page = heap_pop(run);
        struct position rival = run->waiting.count ? next_of(run->waiting.items[0]) : horizon;
        write_until(run->output, page, precedes(rival, horizon) ? rival : horizon);
        shelve(run, page);
    }
    run->slots[slot] = run->spare.count ? run->spare.items[--run->spare.count] : NULL;
    return !run->output->failure;
}

static int compare_chunks(const void *left, const void *right)
{
    const struct team_chunk *a = left, *b = right;
    return a->first_moment != b->first_moment ? COMPARE(a->first_moment, b->first_moment)
                                              : COMPARE(a->rank, b->rank);
}

static void free_pages(struct page **pages, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (pages[i]) {
            buffer_free(&pages[i]->text);
            vec_free(&pages[i]->lines);
            free(pages[i]);
        }
    }
    free(pages);
}

void scan_in_time_order(const struct scan *scan, struct consumer *printer, struct output *output)
{
    struct time_order run = {.output = output};
    team_start(&run.team, scan, &printer, 1);
    run.team.take = take;
    vec_each (chunk, &run.team.chunks) {
        chunk->first_moment = chunk->source->first_moment(chunk->source, chunk->number);
        if (chunk->source->sequential && chunk->number)
            chunk->first_moment = MAX(chunk->first_moment, chunk[-1].first_moment);
    }
    vec_sort(&run.team.chunks, compare_chunks);
    run.slots = xcalloc(pipeline_slots(run.team.jobs), sizeof *run.slots);
    run_pipeline(run.team.jobs, run.team.chunks.count,
                 &(struct pipeline){print_page, merge_page, &run});
    free_pages(run.slots, pipeline_slots(run.team.jobs));
    free_pages(run.waiting.items, run.waiting.count);
    free_pages(run.spare.items, run.spare.count);
    team_finish(&run.team);
}

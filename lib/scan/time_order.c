/*
 * Time order without a global sort. Chunks are printed in parallel, in the order of their first
 * moments, each into a page of its own. Once a chunk is in, no later one can hold anything before
 * the next chunk's first moment, so the pages are merged and written up to there. Memory therefore
 * follows how far chunks overlap in time, not the size of the input.
 */
#include "base/map.h"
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
    size_t ended; /* the bytes that are in lines */
    bool keeps_order;
    u64 floor, ceiling; /* if so, the moments that the next line may have */
};

struct time_order {
    struct team team;
    struct line_reader reader;
    bool keeps_streams, has_failed;
    struct page **slots;
    VEC(struct page *) waiting; /* a heap, by each page's next line */
    VEC(struct page *) spare;
};

void scan_end_line(struct scan_worker *worker, u64 moment)
{
    struct page *page = CONTAINER_OF(worker, struct team_member, worker)->destination;
    if (page->text.size == page->ended)
        return;
    if (page->keeps_order)
        moment = page->floor = MIN(MAX(moment, page->floor), page->ceiling);
    page->unsorted |= page->lines.count && vec_last(&page->lines)->moment > moment;
    vec_push(&page->lines, (struct line){moment, page->ended, page->text.size - page->ended});
    page->ended = page->text.size;
}

static void take(struct sink *sink, const struct sample *sample)
{
    struct team_member *member = CONTAINER_OF(sink, struct team_member, sink);
    struct page *page = member->destination;
    member->worker.out = &page->text;
    team_deliver(member, sample);
    scan_end_line(&member->worker, sample->moment);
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
    page.text.size = page.lines.count = page.written = page.ended = 0;
    const struct team_chunk *chunk = &run->team.chunks.items[index];
    page.rank = chunk->rank;
    page.keeps_order = run->keeps_streams && chunk->source->stream;
    page.floor = chunk->first_moment;
    page.ceiling = chunk->last_moment;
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

static void hand_over(struct time_order *run, struct span lines)
{
    run->has_failed = run->has_failed || !run->reader.read(run->reader.context, lines);
}

/* Neighbouring lines go out together, so a page that overlaps no other is never copied. */
static void write_until(struct time_order *run, struct page *page, struct position limit)
{
    const u8 *text = (const u8 *)page->text.data;
    struct span stretch = {text, 0};
    for (; page->written < page->lines.count && precedes(next_of(page), limit); page->written++) {
        const struct line *line = &page->lines.items[page->written];
        if (stretch.data + stretch.size != text + line->start) {
            hand_over(run, stretch);
            stretch = (struct span){text + line->start, 0};
        }
        stretch.size += line->size;
    }
    hand_over(run, stretch);
}

static void shelve(struct time_order *run, struct page *page)
{
    if (page->written < page->lines.count)
        heap_push(run, page);
    else
        vec_push(&run->spare, page);
}

static void write_before(struct time_order *run, struct position horizon)
{
    while (run->waiting.count && precedes(next_of(run->waiting.items[0]), horizon)) {
        struct page *page = heap_pop(run);
        struct position rival = run->waiting.count ? next_of(run->waiting.items[0]) : horizon;
        write_until(run, page, precedes(rival, horizon) ? rival : horizon);
        shelve(run, page);
    }
}

static bool merge_page(void *context, size_t index, size_t slot)
{
    struct time_order *run = context;
    const struct source *arriving = run->team.scan->recording->arriving;
    struct position horizon = {arriving ? arriving->horizon : UINT64_MAX, SIZE_MAX};
    if (index + 1 < run->team.chunks.count) {
        const struct team_chunk *chunk = &run->team.chunks.items[index + 1];
        struct position next = {chunk->first_moment, chunk->rank};
        horizon = precedes(next, horizon) ? next : horizon;
    }
    shelve(run, run->slots[slot]);
    write_before(run, horizon);
    run->slots[slot] = run->spare.count ? run->spare.items[--run->spare.count] : NULL;
    return !run->has_failed;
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

struct stream_key {
    const struct source *source;
    u64 stream;
};

/* Makes each chunk of a stream end where the next begins. */
static void chain_streams(struct team *team)
{
    MAP(struct stream_key, struct team_chunk *) latest = {0};
    vec_each (chunk, &team->chunks) {
        const struct source *source = chunk->source;
        if (!source->stream)
            continue;
        struct team_chunk **before =
            map_put(&latest, {source, source->stream(source, chunk->number)});
        chunk->last_moment = UINT64_MAX - 1;
        chunk->first_moment = MIN(chunk->first_moment, chunk->last_moment);
        if (*before)
            (*before)->last_moment = chunk->first_moment =
                MAX(chunk->first_moment, (*before)->first_moment);
        *before = chunk;
    }
    map_free(&latest);
}

static bool merge_batch(struct time_order *run)
{
    struct team *team = &run->team;
    vec_each (chunk, &team->chunks) {
        chunk->first_moment = chunk->source->first_moment(chunk->source, chunk->number);
        if (chunk->source->sequential && chunk->number)
            chunk->first_moment = MAX(chunk->first_moment, chunk[-1].first_moment);
    }
    if (run->keeps_streams)
        chain_streams(team);
    vec_sort(&team->chunks, compare_chunks);
    return run_pipeline(team->jobs, team->chunks.count,
                        &(struct pipeline){print_page, merge_page, run}) &&
           (!run->reader.pause || !team->scan->recording->arriving ||
            run->reader.pause(run->reader.context));
}

static void merge_in_time_order(const struct scan *scan, struct consumer *printer,
                                struct line_reader reader, bool keeps_streams)
{
    struct time_order run = {.reader = reader, keeps_streams};
    team_start(&run.team, scan, &printer, 1);
    run.team.take = take;
    run.slots = xcalloc(pipeline_slots(scan->jobs), sizeof *run.slots);
    while (merge_batch(&run) && team_advance(&run.team))
        continue;
    /* A pipe's last batch may be empty, or have failed. */
    write_before(&run, (struct position){UINT64_MAX, SIZE_MAX});
    free_pages(run.slots, pipeline_slots(scan->jobs));
    free_pages(run.waiting.items, run.waiting.count);
    free_pages(run.spare.items, run.spare.count);
    team_finish(&run.team);
}

static bool write_lines(void *context, struct span lines)
{
    struct output *output = context;
    output_write(output, lines);
    return !output->failure;
}

static bool flush_lines(void *output)
{
    return output_flush(output);
}

void scan_in_time_order(const struct scan *scan, struct consumer *printer, struct output *output)
{
    merge_in_time_order(scan, printer, (struct line_reader){write_lines, output, flush_lines},
                        false);
}

void scan_and_replay(const struct scan *scan, struct consumer *writer, struct line_reader reader)
{
    merge_in_time_order(scan, writer, reader, true);
}

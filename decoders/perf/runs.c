#include "decoders/perf/runs.h"

#include "base/prefetch.h"
#include "base/workers.h"
#include "decoders/perf/framing.h"
#include "decoders/perf/sample.h"

enum {
    SEGMENT_SIZE = 4 << 20,
    MOST_JOBS = 16,         /* each keeps a segment mapped */
    SHORTEST_RUN = 4 << 10, /* which bounds the list's size */
    CONVINCING_RECORDS = 8,
    PREFETCH_RECORDS = 40,
    STEADY_RECORDS = 8, /* of one size, after which more are expected */
    LONGEST_FETCHED = 2048,
};

struct search {
    const struct perf_data *perf;
    const struct mapped *file;
    struct span bytes;
    size_t begin;
    size_t time_offset;
    struct runs *found; /* by segment */
};

static bool looks_like_boundary(const struct search *search, size_t offset)
{
    struct record record;
    for (int i = 0; i < CONVINCING_RECORDS; i++)
        if (next_record(search->perf, search->bytes, &offset, &record) != FRAMED ||
            record.type >= TOOL_RECORD_END || (!i && record.type != RECORD_SAMPLE))
            return false;
    return true;
}

/* `end` if there is none near. */
static size_t guess_boundary(const struct search *search, size_t begin, size_t end)
{
    for (size_t offset = begin; offset < MIN(end, begin + MAX_RECORD_SIZE); offset += 8)
        if (looks_like_boundary(search, offset))
            return offset;
    return end;
}

/* Keeps the run if it is worth it, and starts the next at `next`. */
static void end_run(struct runs *runs, struct run *run, size_t end, size_t next)
{
    run->end = end;
    if (end - run->begin >= SHORTEST_RUN && run->first_time <= run->last_time)
        vec_push(&runs->list, *run);
    *run = (struct run){next, next, UINT64_MAX, 0};
}

struct pace {
    size_t size;    /* of the last record */
    size_t repeats; /* how many in a row have had it */
};

/* Each header leads to the next, a miss at a time, unless we guess the sizes or fetch all. */
static ALWAYS_INLINE void prefetch_headers(const struct search *search, const struct record *record,
                                           struct pace *pace)
{
    const size_t size = RECORD_HEADER_SIZE + record->body.size;
    *pace = (struct pace){size, size == pace->size ? pace->repeats + 1 : 0};
    if (pace->repeats < STEADY_RECORDS && size < LONGEST_FETCHED) {
        prefetch_ahead(record->body.data, size);
        return;
    }
    uintptr_t ahead = (uintptr_t)record->body.data + PREFETCH_RECORDS * size;
    __builtin_prefetch((const void *)(ahead - RECORD_HEADER_SIZE));
    __builtin_prefetch((const void *)(ahead + search->time_offset));
}

static void search_segment(void *context, UNUSED unsigned worker, size_t segment)
{
    const struct search *search = context;
    struct runs *runs = &search->found[segment];
    size_t begin = search->begin + segment * SEGMENT_SIZE,
           end = MIN(begin + SEGMENT_SIZE, search->bytes.size);
    mapped_prepare((struct span){search->bytes.data + begin, end - begin});
    size_t at = guess_boundary(search, begin, end);
    struct run run = {at, at, UINT64_MAX, 0};
    struct record record;
    struct pace pace = {0};
    while (at < end && next_record(search->perf, search->bytes, &at, &record) == FRAMED) {
        prefetch_headers(search, &record, &pace);
        if (LIKELY(record.type == RECORD_SAMPLE && record.body.size >= search->time_offset + 8)) {
            u64 time = load_u64(record.body.data + search->time_offset, search->perf->big_endian);
            run.first_time = MIN(run.first_time, time);
            run.last_time = MAX(run.last_time, time);
        } else if (record.type != RECORD_FINISHED_ROUND) {
            end_run(runs, &run, record.offset, at);
        }
        if (at - run.begin >= CHUNK_SIZE)
            end_run(runs, &run, at, at);
    }
    end_run(runs, &run, at, at);
    mapped_release(search->file, begin, end);
}

void find_runs(struct runs *runs, const struct perf_data *perf, const struct mapped *file,
               size_t begin, size_t end)
{
    size_t segments = (end - begin + SEGMENT_SIZE - 1) / SEGMENT_SIZE;
    if (segments < 2 || !perf->events.count)
        return;
    struct search search = {
        perf, file, {file->bytes.data, end}, begin, time_offset(perf->events.items)};
    vec_each (event, &perf->events)
        if (time_offset(event) != search.time_offset || search.time_offset == SIZE_MAX)
            return;
    search.found = xcalloc(segments, sizeof *search.found);
    run_parallel(MIN(perf->jobs, MOST_JOBS), segments, search_segment, &search);
    for (size_t segment = 0; segment < segments; segment++) {
        vec_each (run, &search.found[segment].list)
            vec_push(&runs->list, *run);
        vec_free(&search.found[segment].list);
    }
    free(search.found);
}

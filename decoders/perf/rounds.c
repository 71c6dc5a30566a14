#include "decoders/perf/rounds.h"

enum {
    MILLISECOND = 1000000,
    BATCH_MS = 200,     /* the longest that printing waits for a full batch */
    PATIENCE_MS = 2000, /* before it says why nothing is printed */
    /* Two rounds have to be held, and on a large machine one can exceed the buffer. */
    BUFFERS_FOR_ROUNDS = 8,
};

static u64 deadline_in(const struct rounds *rounds, u64 milliseconds)
{
    return rounds->is_live ? monotonic_nanoseconds() + milliseconds * MILLISECOND : NO_DEADLINE;
}

static bool has_passed(u64 deadline)
{
    return deadline != NO_DEADLINE && monotonic_nanoseconds() >= deadline;
}

static size_t buffer_size(const struct perf_data *perf)
{
    return input_buffer_size(&perf->recording->input);
}

/* Decoders know their payloads by the first, except a tracepoint's, which may never come. */
static bool lacks_first_payload(const struct perf_data *perf)
{
    vec_each (event, &perf->events)
        if ((event->readable_fields & SAMPLE_RAW) && !event->first_raw.size &&
            event->pmu.type != TYPE_TRACEPOINT && event->pmu.type != TYPE_SOFTWARE)
            return true;
    return false;
}

/* It is known before any round has ended. */
static bool cannot_have_rounds(const struct perf_data *perf)
{
    return perf->aux.type || (perf->first_sample != UINT64_MAX && !perf->timed);
}

static const char *why_start_cannot_be_settled(const struct perf_data *perf)
{
    const struct tasks *tasks = &perf->recording->tasks;
    if (perf->aux.type || perf->aux_buffers.count)
        return "a hardware trace is read CPU by CPU";
    if (!perf->timed || tasks->untimed)
        return "its records have no times";
    if (!tasks->has_user_mappings)
        return "its mappings may follow its samples";
    if (perf->build_ids.count)
        return "its build ids follow its mappings";
    return lacks_first_payload(perf) ? "one of its events has no sample yet" : NULL;
}

static bool has_jit_map(const struct perf_data *perf, struct module module)
{
    /* That is settled later. If it is wrong, the worst outcome is a needless wait. */
    module.is_local = true;
    return perf->code.has_jit_map && perf->code.has_jit_map(perf->code.context, &module);
}

/* A compiler adds to its list of names for as long as it runs, and may write it only at the end. */
static bool has_new_generated_code(struct perf_data *perf)
{
    struct rounds *rounds = perf->rounds;
    bool found = perf->dumps.count;
    for (; rounds->modules_judged < perf->mapped->modules.count; rounds->modules_judged++) {
        const struct module *module = &perf->mapped->modules.items[rounds->modules_judged];
        found = found || (module->kind == MODULE_KIND_JIT &&
                          (!rounds->is_live || has_jit_map(perf, *module)));
    }
    return found && perf->wants_symbols;
}

/* Now and then a record is later than perf promises, so the last `lag` bytes wait as well. */
static void settle(struct perf_data *perf, u64 lag)
{
    struct rounds *rounds = perf->rounds;
    const struct perf_chunk *chunks = perf->chunks.items;
    for (; rounds->counted < perf->chunks.count; rounds->counted++)
        rounds->unsettled_bytes += chunks[rounds->counted].end - chunks[rounds->counted].begin;
    for (; rounds->settled < perf->chunks.count; rounds->settled++) {
        u64 size = chunks[rounds->settled].end - chunks[rounds->settled].begin;
        if (clock_after(perf, rounds->settled) > perf->round_ends[1] ||
            rounds->unsettled_bytes - size < lag)
            break;
        rounds->unsettled_bytes -= size;
        rounds->settled_bytes += size;
    }
}

u64 rounds_horizon(const struct perf_data *perf)
{
    u64 horizon = perf->round_ends[1];
    for (size_t i = perf->rounds->settled; i < perf->chunks.count; i++)
        horizon = MIN(horizon, perf->chunks.items[i].first_moment);
    return horizon;
}

/* The first batch is larger, so that a small recording is simply read whole. */
static bool has_batch(struct perf_data *perf, bool is_due)
{
    const struct rounds *rounds = perf->rounds;
    u64 buffer = buffer_size(perf);
    settle(perf, is_due ? 0 : buffer / 8);
    u64 enough = is_due ? 1 : !perf->has_begun || perf->jobs > 8 ? buffer : buffer / 4;
    /* Times that count from the first sample need that one in the first batch. */
    return rounds->settled_bytes >= enough &&
           (perf->has_begun || perf->first_sample < rounds_horizon(perf));
}

static bool read_the_rest(struct perf_data *perf, struct error *error)
{
    struct rounds *rounds = perf->rounds;
    record_reader_set_limit(&rounds->reader, buffer_size(perf), rounds->whole_because);
    u64 deadline = deadline_in(rounds, PATIENCE_MS);
    while (!rounds->reader.has_ended && !has_passed(deadline))
        if (!record_reader_step(&rounds->reader, deadline, error))
            return false;
    if (!rounds->reader.has_ended)
        tell(&perf->recording->input.listener, "waiting for the end of the pipe, since %s",
             rounds->whole_because);
    return record_reader_finish(&rounds->reader, error);
}

static bool read_batch(struct perf_data *perf, struct error *error)
{
    struct rounds *rounds = perf->rounds;
    u64 deadline = deadline_in(rounds, BATCH_MS);
    while (!rounds->whole_because && !rounds->reader.has_ended) {
        if (!record_reader_step(&rounds->reader, deadline, error))
            return false;
        bool is_due = rounds->reader.is_starved;
        bool is_full = !rounds->reader.has_ended && has_batch(perf, is_due);
        /* Printing looks for a map as late as it can, since the code may be mapped first. */
        if ((is_full || !rounds->is_live) && has_new_generated_code(perf))
            rounds->whole_because = "generated code has all its names only at the end";
        else if (perf->has_deferred_chains)
            rounds->whole_because = "its call chains follow their samples";
        else if (!perf->has_begun && (is_full || cannot_have_rounds(perf)))
            rounds->whole_because = why_start_cannot_be_settled(perf);
        if (is_full && !rounds->whole_because)
            return true;
        deadline = is_due ? deadline_in(rounds, BATCH_MS) : deadline;
    }
    return read_the_rest(perf, error);
}

bool rounds_start(struct perf_data *perf, const struct open_request *request, struct error *error)
{
    struct input *input = &perf->recording->input;
    struct rounds *rounds = perf->rounds = NEW(struct rounds);
    rounds->is_live = request->is_live;
    rounds->whole_because = request->whole_because;
    struct record_file *file = perf_add_file(perf, (struct mapped){0}, NULL);
    record_reader_start(&rounds->reader, perf, (struct stretch){file, input->feed, NO_END});
    record_reader_set_limit(&rounds->reader, BUFFERS_FOR_ROUNDS * buffer_size(perf),
                            "the ends of its rounds are not marked, or too far apart for --buffer");
    return read_batch(perf, error);
}

bool rounds_advance(struct perf_data *perf, const char *whole_because, struct error *error)
{
    struct rounds *rounds = perf->rounds;
    struct source *source = &perf->source;
    rounds->whole_because = whole_because;
    rounds->settled_bytes = 0;
    for (; !whole_because && source->first_chunk < source->chunk_count; source->first_chunk++) {
        const struct perf_chunk *chunk = &perf->chunks.items[source->first_chunk];
        pieces_drop(chunk->file->pieces, chunk->piece);
    }
    return read_batch(perf, error);
}

void rounds_free(struct rounds *rounds)
{
    if (rounds)
        record_reader_close(&rounds->reader);
    free(rounds);
}

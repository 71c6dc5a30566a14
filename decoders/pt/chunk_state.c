#include "decoders/pt/chunk_state.h"

/* Bad packets are counted by the scanner, and lost data when the trace is opened. */
static const struct gap_kind {
    const char *reason;
    struct note_kind note;
} gap_kinds[] = {
    [GAP_OVERFLOW] = {"overflow",
                      {"pt_overflows", SEVERITY_WARNING, "overflows of the CPU's Intel PT buffer",
                       "trace less: try branch=0, no cyc, or an address filter"}},
    [GAP_BAD_PACKET] = {"bad_packet"},
    [GAP_LOST_DATA] = {"lost_data"},
    [GAP_MISSING_CODE] = {"missing_code",
                          {"pt_missing_code", SEVERITY_WARNING,
                           "gaps in the Intel PT flow where the code is not to hand",
                           "give --binary or --symfs, and record the kernel with --kcore"}},
    [GAP_CODE_MISMATCH] = {"code_mismatch",
                           {"pt_code_mismatches", SEVERITY_WARNING,
                            "gaps in the Intel PT flow where the code does not fit the trace",
                            "it is another build, or was changed at run time"}},
    [GAP_UNKNOWN_CALLER] = {"unknown_caller",
                            {"pt_unknown_callers", SEVERITY_WARNING,
                             "gaps in the Intel PT flow at a return whose call was in another gap",
                             "record with noretcomp to avoid these"}},
    [GAP_UNKNOWN_END] = {"unknown_end",
                         {"pt_unknown_ends", SEVERITY_WARNING,
                          "gaps in the Intel PT flow where tracing stopped after one of several "
                          "direct branches",
                          "give the address filter with --pt-filter"}},
};

static bool is_timed(const struct chunk_state *chunk_state)
{
    return chunk_state->clock.known && timing_gives_nanoseconds(&chunk_state->pt->setup.timing);
}

static u64 time_now(const struct chunk_state *chunk_state)
{
    const struct timing *timing = &chunk_state->pt->setup.timing;
    return is_timed(chunk_state)
               ? ticks_to_nanoseconds(&timing->tsc, clock_now(&chunk_state->clock, timing))
               : 0;
}

static u64 moment_at(const struct chunk_state *chunk_state, u64 time)
{
    const struct pt_source *pt = chunk_state->pt;
    u64 moment =
        pt->moments == MOMENTS_ARE_TIMES
            ? time
            : moment_of_position(pt->moments, &pt->trace, scanner_position(chunk_state->scanner));
    return chunk_state->rehearsing ? moment : MAX(moment, chunk_state->chunk->first_moment);
}

u64 chunk_state_moment(const struct chunk_state *chunk_state)
{
    return moment_at(chunk_state, time_now(chunk_state));
}

void chunk_state_stamp(struct chunk_state *chunk_state, enum sample_kind kind,
                       struct sample *sample)
{
    const struct pt_source *pt = chunk_state->pt;
    const struct chunk *chunk = chunk_state->chunk;
    bool timed = is_timed(chunk_state);
    sample->time = time_now(chunk_state);
    sample->moment = moment_at(chunk_state, sample->time);
    if (!traced_thread_holds(&chunk_state->thread, sample->moment))
        chunk_state->thread =
            find_traced_thread(pt->tasks, chunk->run, pt->moments, sample->moment);

    sample->kind = kind;
    sample->mode = MODE_UNKNOWN;
    sample->has = HAS_EVENT | (timed ? HAS_TIME : 0);
    sample->event = pt->setup.event;
    set_sample_origin(sample, chunk->run, &chunk_state->thread);
    sample->source = "pt";
}

void chunk_state_note(struct chunk_state *chunk_state, const struct note_kind *kind)
{
    if (!chunk_state->rehearsing)
        note(&chunk_state->sink->notes, kind, 1,
             trace_file_offset(&chunk_state->pt->trace, scanner_position(chunk_state->scanner)));
}

static void describe_gap(const void *data, struct field_sink *sink)
{
    field_text(sink, "reason", ((const struct gap_kind *)data)->reason);
}

void chunk_state_gap(struct chunk_state *chunk_state, enum gap_reason reason, u64 ip)
{
    static const struct trace_event flow_lost = {TRACE_FLOW_LOST};
    if (!chunk_state->in_gap)
        chunk_state->gap_start = scanner_position(chunk_state->scanner);
    chunk_state->in_gap = true;
    if (chunk_state->rehearsing)
        return;
    const struct gap_kind *kind = &gap_kinds[reason];
    if (kind->note.key)
        chunk_state_note(chunk_state, &kind->note);
    struct sample sample = {.payload = {"pt", describe_gap, kind}};
    chunk_state_stamp(chunk_state, KIND_GAP, &sample);
    sample.has |= HAS_PAYLOAD;
    if (reason >= GAP_MISSING_CODE) {
        set_sample_ip(&sample, ip, chunk_state->in_guest);
        sample.has |= HAS_TRACE_EVENT;
        sample.trace_event = &flow_lost;
    }
    deliver(chunk_state->sink, &sample);
}

void chunk_state_end_gap(struct chunk_state *chunk_state)
{
    if (chunk_state->in_gap && !chunk_state->rehearsing)
        chunk_state->gap_bytes += scanner_position(chunk_state->scanner) -
                                  MAX(chunk_state->gap_start, chunk_state->chunk->start);
    chunk_state->in_gap = false;
}

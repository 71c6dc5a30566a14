#include "decoders/pt/playback.h"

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
};

static void find_thread(struct playback *playback, u64 moment)
{
    const struct pt_source *pt = playback->pt;
    const struct run *run = playback->chunk->run;
    playback->thread_valid = (struct interval){0, UINT64_MAX};
    if (run->cpu >= 0 && tasks_running(pt->tasks, run->cpu, moment, &playback->pid, &playback->tid,
                                       &playback->thread_valid))
        return;
    /* A CPU's buffer names the workload, whoever ran: the best guess only if there are no times. */
    playback->tid = run->cpu < 0 || pt->moments != MOMENTS_ARE_TIMES ? run->tid : -1;
    playback->pid = playback->tid == -1 ? -1 : tasks_pid_of(pt->tasks, playback->tid);
}

void playback_stamp(struct playback *playback, enum sample_kind kind, struct sample *sample)
{
    const struct pt_source *pt = playback->pt;
    const struct chunk *chunk = playback->chunk;
    const struct timing *timing = &pt->setup.timing;
    bool timed = playback->clock.known && timing_gives_nanoseconds(timing);
    sample->time = timed ? tsc_to_nanoseconds(timing, clock_now(&playback->clock, timing)) : 0;
    if (pt->moments != MOMENTS_ARE_TIMES)
        sample->moment = moment_of_position(pt, scanner_position(playback->scanner));
    else
        sample->moment = sample->time;
    if (!playback->rehearsing)
        sample->moment = MAX(sample->moment, chunk->first_moment);
    if (sample->moment < playback->thread_valid.from ||
        sample->moment >= playback->thread_valid.until)
        find_thread(playback, sample->moment);

    sample->kind = kind;
    sample->mode = MODE_UNKNOWN;
    sample->has = HAS_EVENT | (timed ? HAS_TIME : 0) | (chunk->run->cpu >= 0 ? HAS_CPU : 0) |
                  (playback->pid != -1 ? HAS_PID : 0) | (playback->tid != -1 ? HAS_TID : 0);
    sample->event = pt->setup.event;
    sample->stream = chunk->run->stream;
    sample->pid = playback->pid;
    sample->tid = playback->tid;
    sample->cpu = chunk->run->cpu;
    sample->source = "pt";
}

void playback_note(struct playback *playback, const struct note_kind *kind)
{
    if (!playback->rehearsing)
        note(&playback->sink->notes, kind, 1,
             trace_file_offset(&playback->pt->trace, scanner_position(playback->scanner)));
}

static void describe_gap(const void *data, struct field_sink *sink)
{
    field_text(sink, "reason", ((const struct gap_kind *)data)->reason);
}

void playback_gap(struct playback *playback, enum gap_reason reason, u64 ip)
{
    static const struct trace_event flow_lost = {TRACE_FLOW_LOST};
    if (playback->rehearsing)
        return;
    const struct gap_kind *kind = &gap_kinds[reason];
    if (kind->note.key)
        playback_note(playback, &kind->note);
    struct sample sample = {.payload = {"pt", describe_gap, kind}};
    playback_stamp(playback, KIND_GAP, &sample);
    sample.has |= HAS_PAYLOAD;
    if (reason >= GAP_MISSING_CODE) {
        set_sample_ip(&sample, ip, playback->in_guest);
        sample.has |= HAS_TRACE_EVENT;
        sample.trace_event = &flow_lost;
    }
    deliver(playback->sink, &sample);
}

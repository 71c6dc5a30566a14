/* What the first pass learns from the kernel's records. */
#include "decoders/perf/rounds.h"
#include "decoders/perf/sideband.h"

enum {
    AUX_TRUNCATED = 1,
    AUX_OVERWRITE = 2,
    AUX_PARTIAL = 4,
    AUX_COLLISION = 8,
    KSYMBOL_UNREGISTER = 1
};

static const struct note_kind lost_samples = {
    "lost_samples", SEVERITY_WARNING, "samples lost while recording",
    "record with a larger buffer (perf record -m) or a longer period"};
static const struct note_kind throttled = {
    "throttled", SEVERITY_WARNING, "times that the kernel throttled sampling",
    "busy code may be under-counted, so record with a longer period"};
static const struct note_kind truncated_trace = {
    "truncated_trace", SEVERITY_WARNING, "times that trace data was lost while recording",
    "record with a larger AUX buffer (perf record -m,SIZE)"};
static const struct note_kind collisions = {
    "aux_collisions", SEVERITY_WARNING, "AUX buffers in which samples collided and were discarded",
    "operations that follow slow ones are under-counted, so record with a longer period"};
static const struct note_kind missing_trace = {
    "missing_trace", SEVERITY_WARNING, "bytes of trace that the kernel wrote and the file lacks",
    "perf was stopped before it saved them, or they were removed later"};
static const struct note_kind filtered_samples = {"filtered_samples", SEVERITY_INFO,
                                                  "samples that a BPF filter left out", NULL};
static const struct note_kind map_timeout = {"map_timeout", SEVERITY_WARNING,
                                             "processes whose mappings perf gave up listing",
                                             "record with a longer --proc-map-timeout"};
static const struct note_kind late_records = {
    "late_records", SEVERITY_WARNING,
    "mappings, names and the like that the pipe gave only after samples that they may concern",
    "--spool reads a pipe to its end before counting"};
static const struct note_kind cut_chains = {
    "cut_deferred_chains", SEVERITY_DAMAGE,
    "deferred call chains that run past their record, skipped"};
static const struct note_kind cut_pokes = {"cut_text_pokes", SEVERITY_DAMAGE,
                                           "TEXT_POKE records that lack their bytes, skipped"};

static void index_lost_samples(struct perf_data *perf, const struct sideband *sideband, u64 count)
{
    struct losses *losses = &perf->losses;
    if (sideband->loss == LEFT_OUT_BY_FILTER)
        note(&perf->recording->notes, &filtered_samples, count, NO_OFFSET);
    /* Without times the closing total looks like any other, but it follows what it totals. */
    else if (sideband->loss == LOST_IN_TOTAL ||
             (!(sideband->sample.has & HAS_TIME) && losses->overflowed))
        losses->summarised = add_saturating(losses->summarised, count);
    else
        losses->dropped = add_saturating(losses->dropped, count);
}

static void index_aux(struct perf_data *perf, const struct sideband *sideband, struct cursor *body)
{
    const struct sample *sample = &sideband->sample;
    u64 offset = cursor_u64(body), size = cursor_u64(body), flags = cursor_u64(body);
    /* Of a buffer that is overwritten, perf saves only the snapshots that it is asked for. */
    if (!(flags & AUX_OVERWRITE))
        perf->losses.announced_trace = add_saturating(perf->losses.announced_trace, size);
    if (flags & AUX_COLLISION)
        note(&perf->recording->notes, &collisions, 1, sideband->record.offset);
    if (!(flags & (AUX_TRUNCATED | AUX_PARTIAL)))
        return;
    note(&perf->recording->notes, &truncated_trace, 1, sideband->record.offset);
    vec_push(&perf->aux_losses,
             (struct aux_loss){offset + size, sample->moment,
                               sample->has & HAS_TID ? sample->tid : -1,
                               sample->has & HAS_CPU ? sample->cpu : -1, flags & AUX_PARTIAL});
}

/* Only a trace needs to be told which thread a CPU ran: samples say so themselves. */
static void index_switch(struct perf_data *perf, const struct sideband *sideband,
                         struct cursor *body)
{
    const struct sample *sample = &sideband->sample;
    const struct record *record = &sideband->record;
    if (!perf->aux.type || !(sample->has & HAS_CPU))
        return;
    i32 pid = -1, tid = -1;
    bool leaves = record->type != RECORD_ITRACE_START && (record->misc & MISC_SWITCH_OUT);
    if (record->type == RECORD_ITRACE_START || (leaves && record->type == RECORD_SWITCH_CPU_WIDE)) {
        pid = (i32)cursor_u32(body);
        tid = (i32)cursor_u32(body);
    } else if (!leaves && (sample->has & HAS_TID)) {
        pid = sample->pid;
        tid = sample->tid;
    }
    tasks_switch(&perf->recording->tasks, sample->moment, sample->cpu, pid, tid);
}

static bool index_mapping(struct perf_data *perf, const struct sideband *sideband,
                          struct error *error)
{
    const struct sample *sample = &sideband->sample;
    if (sideband->record.misc & MISC_MAP_TIMEOUT)
        note(&perf->recording->notes, &map_timeout, 1, sideband->record.offset);
    perf->recording->tasks.untimed |= !(sample->has & HAS_TIME);
    struct task_change map = sideband->change;
    /* In the records that perf makes up itself, which have no time, this may be uninitialised. */
    if (!sample->time)
        map.generation = 0;
    return add_mapping(perf, sample->moment, sample->mode, &map, error);
}

/* BPF programs and trampolines, which live outside the kernel's image. */
static bool index_ksymbol(struct perf_data *perf, u64 moment, struct cursor *body,
                          struct error *error)
{
    struct task_change map = {.start = cursor_u64(body)};
    map.size = cursor_u32(body);
    cursor_skip(body, 2);
    bool removed = cursor_u16(body) & KSYMBOL_UNREGISTER;
    map.name = span_to_nul(cursor_rest(body));
    return removed || add_kernel_function(perf, moment, &map, error);
}

static void index_text_poke(struct perf_data *perf, const struct sideband *sideband,
                            struct cursor *body)
{
    u64 address = cursor_u64(body);
    u16 old_size = cursor_u16(body), new_size = cursor_u16(body);
    struct span old = cursor_bytes(body, old_size), new = cursor_bytes(body, new_size);
    if (body->overrun)
        note(&perf->recording->notes, &cut_pokes, 1, sideband->record.offset);
    else
        patches_add(&perf->recording->tasks.patches, sideband->sample.moment, address, old, new);
}

static void index_deferred_chain(struct perf_data *perf, const struct record *record,
                                 struct cursor *body)
{
    perf->has_deferred_chains = true;
    cursor_skip(body, 8); /* the cookie */
    u64 count = cursor_u64(body);
    cursor_array(body, count, 8);
    if (body->overrun)
        note(&perf->recording->notes, &cut_chains, 1, record->offset);
}

bool index_sideband(struct perf_data *perf, const struct sideband *sideband, struct error *error)
{
    struct recording *recording = perf->recording;
    const struct sample *sample = &sideband->sample;
    const struct task_change *change = &sideband->change;
    struct cursor body = perf_cursor(perf, sideband->record.body);
    switch (sideband->record.type) {
    case RECORD_MMAP:
    case RECORD_MMAP2:
        return index_mapping(perf, sideband, error);
    case RECORD_KSYMBOL:
        return index_ksymbol(perf, sample->moment, &body, error);
    case RECORD_TEXT_POKE:
        index_text_poke(perf, sideband, &body);
        break;
    case RECORD_COMM:
        tasks_name(&recording->tasks, sample->moment, change->pid, change->tid,
                   pool_intern(&recording->catalog->strings, change->name));
        break;
    case RECORD_FORK:
        tasks_fork(&recording->tasks, sample->moment, change);
        break;
    case RECORD_LOST:
        cursor_skip(&body, 8);
        perf->losses.overflowed = add_saturating(perf->losses.overflowed, cursor_u64(&body));
        break;
    case RECORD_LOST_SAMPLES:
        index_lost_samples(perf, sideband, cursor_u64(&body));
        break;
    case RECORD_THROTTLE:
        perf->losses.throttles++;
        break;
    case RECORD_AUX:
        index_aux(perf, sideband, &body);
        break;
    case RECORD_SWITCH:
    case RECORD_SWITCH_CPU_WIDE:
        /* The first decides how waits are paired, which those who print samples do not do. */
        perf->late_records += perf->has_begun && !perf->has_switch_records && !is_printed(perf);
        perf->has_switch_records = true;
        perf->marks_preemptions |= !!(sideband->record.misc & MISC_PREEMPTED);
        index_switch(perf, sideband, &body);
        break;
    case RECORD_ITRACE_START:
        index_switch(perf, sideband, &body);
        break;
    case RECORD_CALLCHAIN_DEFERRED:
        index_deferred_chain(perf, &sideband->record, &body);
        break;
    default:
        break;
    }
    return true;
}

/* Buffers are padded, so this can be short by a few bytes for each. */
static void report_missing_trace(struct perf_data *perf)
{
    u64 missing = perf->losses.announced_trace;
    vec_each (buffer, &perf->aux_buffers)
        missing -= MIN(missing, buffer->bytes.size);
    if (missing)
        note(&perf->recording->notes, &missing_trace, missing, NO_OFFSET);
}

void report_losses(struct perf_data *perf)
{
    report_missing_trace(perf);
    u64 late = perf->late_records + perf->recording->tasks.late_changes;
    if (late)
        note(&perf->recording->notes, &late_records, late, NO_OFFSET);
    const struct losses *losses = &perf->losses;
    u64 lost = add_saturating(MAX(losses->overflowed, losses->summarised), losses->dropped);
    fact_number(perf->recording, "lost_samples", lost);
    fact_number(perf->recording, "throttles", losses->throttles);
    if (lost)
        note(&perf->recording->notes, &lost_samples, lost, NO_OFFSET);
    if (losses->throttles)
        note(&perf->recording->notes, &throttled, losses->throttles, NO_OFFSET);
}

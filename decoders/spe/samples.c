/* One chunk's records become samples. */
#include "auxtrace/threads.h"
#include "decoders/spe/describe.h"
#include "decoders/spe/reader.h"
#include "decoders/spe/source.h"

static const struct note_kind guessed_threads_note = {
    "spe_guessed_threads", SEVERITY_WARNING,
    "Arm SPE records of a CPU that have neither a thread nor a time, so their threads are guesses",
    "record with ts_enable=1, or with --per-thread"};
static const struct note_kind unretired_note = {"spe_unretired", SEVERITY_INFO,
                                                "Arm SPE records of operations that did not retire",
                                                "they count as samples, but not as branches"};
static const struct note_kind unknown_sources_note = {
    "spe_unknown_sources", SEVERITY_WARNING,
    "Arm SPE loads whose data source is of a core that is not known",
    "levels and sharing come from their events alone; --spe-cpu names a core with the same codes"};

struct sampler {
    const struct spe_source *spe;
    const struct chunk *chunk;
    struct traced_thread scheduled; /* by the switch records */
    struct traced_thread named;     /* by the last context packet */
    u64 guessed, unretired, unknown_sources;
    struct described_record described;
    struct memory_access memory;
    struct branch branches[2];
    struct sample sample;
};

static void set_time(struct sampler *sampler, const struct reader *reader)
{
    const struct spe_source *spe = sampler->spe;
    const struct spe_record *record = &sampler->described.record;
    struct sample *sample = &sampler->sample;
    if (record_has(record, PACKET_TIMESTAMP) && tick_rate_is_known(&spe->setup.counter)) {
        sample->time =
            ticks_to_nanoseconds(&spe->setup.counter, record->payloads[PACKET_TIMESTAMP]);
        sample->has |= HAS_TIME;
    }
    /* A record that lacks the time that others have stays with the one before it. */
    u64 moment = spe->moments == MOMENTS_ARE_TIMES
                     ? sample->time
                     : moment_of_position(spe->moments, &spe->trace, reader_position(reader) - 1);
    sample->moment = MAX(moment, sampler->chunk->first_moment);
}

/* A host that runs at EL2 writes its thread there, and leaves EL1's register to its guests. */
static const struct traced_thread *thread_of(struct sampler *sampler)
{
    const struct spe_source *spe = sampler->spe;
    const struct spe_record *record = &sampler->described.record;
    enum packet_kind context =
        record_has(record, PACKET_CONTEXT_EL2) ? PACKET_CONTEXT_EL2 : PACKET_CONTEXT_EL1;
    if (record_has(record, context)) {
        i32 tid = (i32)record->payloads[context];
        if (tid != sampler->named.tid)
            sampler->named = (struct traced_thread){tid ? tasks_pid_of(spe->tasks, tid) : 0, tid};
        return &sampler->named;
    }
    const struct run *run = sampler->chunk->run;
    sampler->guessed += threads_are_guessed(run, spe->moments);
    if (!traced_thread_holds(&sampler->scheduled, sampler->sample.moment))
        sampler->scheduled =
            find_traced_thread(spe->tasks, run, spe->moments, sampler->sample.moment);
    return &sampler->scheduled;
}

/* Unless the core reports it, a call looks like a jump and a return like an indirect one. */
static enum branch_type type_of_branch(u64 operation)
{
    bool is_indirect = operation & BRANCH_IS_INDIRECT;
    if (operation & BRANCH_IS_CONDITIONAL)
        return BRANCH_CONDITIONAL;
    switch (branch_role(operation)) {
    case ROLE_CALL:
        return is_indirect ? BRANCH_INDIRECT_CALL : BRANCH_CALL;
    case ROLE_RETURN:
        return BRANCH_RETURN;
    case ROLE_JUMP:
        return is_indirect ? BRANCH_INDIRECT_JUMP : BRANCH_JUMP;
    default:
        return BRANCH_UNKNOWN;
    }
}

static void set_branch(struct sampler *sampler)
{
    const struct spe_record *record = &sampler->described.record;
    struct sample *sample = &sampler->sample;
    u64 events = record->payloads[PACKET_EVENTS];
    bool is_taken = !(events & EVENT_NOT_TAKEN);
    u64 target =
        record_has(record, PACKET_TARGET) ? code_address(record->payloads[PACKET_TARGET]) : 0;
    u64 flags = (events & EVENT_MISPREDICTED ? BRANCH_MISPREDICTED : BRANCH_PREDICTED) |
                (is_taken ? 0 : BRANCH_NOT_TAKEN) |
                (u64)type_of_branch(record->payloads[PACKET_OPERATION]) << BRANCH_TYPE_SHIFT;
    /* Cores differ in which target they give a branch that was not taken. */
    sampler->branches[0] = (struct branch){sample->ip, is_taken ? target : sample->ip + 4, flags};
    sample->branches =
        (struct branch_stack){sampler->branches, 1, .kind = STACK_FILTERED,
                              .known_flags = BRANCH_PREDICTION_MASK | BRANCH_NOT_TAKEN |
                                             UINT64_C(15) << BRANCH_TYPE_SHIFT};
    sample->has |= HAS_BRANCHES;
    /* Each run of a range has one taken branch, its last, so only those sample ranges evenly. */
    if (is_taken && record_has(record, PACKET_PREVIOUS_TARGET)) {
        sampler->branches[1] =
            (struct branch){0, code_address(record->payloads[PACKET_PREVIOUS_TARGET])};
        sample->branches.kind = STACK_CONTINUED;
        sample->branches.context = 1;
    }
}

static void set_operation(struct sampler *sampler)
{
    static const enum mode modes[] = {MODE_USER, MODE_KERNEL, MODE_KERNEL, MODE_HYPERVISOR};
    const struct spe_record *record = &sampler->described.record;
    struct sample *sample = &sampler->sample;
    sample->ip = code_address(record->payloads[PACKET_PC]);
    sample->mode = modes[exception_level(record->payloads[PACKET_PC])];
    if (record_has(record, PACKET_DATA_ADDRESS))
        sample->has |= HAS_ADDRESS;
    sample->address = data_address(record_get(record, PACKET_DATA_ADDRESS));
    bool has_retired = record_get(record, PACKET_EVENTS) & EVENT_RETIRED;
    sampler->unretired += !has_retired && record_has(record, PACKET_EVENTS);
    if (record_is(record, CLASS_ACCESS)) {
        sampler->memory = access_of(record, sampler->described.core);
        sampler->unknown_sources += !sampler->described.core && sampler->memory.load &&
                                    record_has(record, PACKET_DATA_SOURCE);
        sample->has |= HAS_MEMORY;
    } else if (record_is(record, CLASS_BRANCH) && has_retired) {
        set_branch(sampler);
    }
}

static void note_any(struct notes *notes, const struct note_kind *kind, u64 count)
{
    if (count)
        note(notes, kind, count, NO_OFFSET);
}

void decode_records(struct source *source, size_t number, struct sink *sink)
{
    const struct spe_source *spe = CONTAINER_OF(source, struct spe_source, source);
    const struct chunk *chunk = &spe->chunks.list.items[number];
    if (!sink_wants(sink, KIND_SAMPLE))
        return;
    struct cpu_setup cpu = setup_of_cpu(&spe->setup, chunk->run->cpu);
    struct sampler sampler = {spe, chunk, .named = {-1, -1}, .described.core = cpu.core};
    struct sample *sample = &sampler.sample;
    *sample = (struct sample){KIND_SAMPLE,
                              .event = cpu.event->pmu.event,
                              .source = "spe",
                              .period = cpu.event->period,
                              .memory = &sampler.memory,
                              .details = {NULL, describe_as_perf, &sampler.described},
                              .payload = {"spe", describe_record, &sampler.described}};
    u32 always = HAS_EVENT | HAS_IP | HAS_EXACT_IP | HAS_DETAILS | HAS_PAYLOAD |
                 (sample->period ? HAS_PERIOD : 0);
    struct reader reader;
    reader_start(&reader, &spe->trace, chunk->run, chunk->start, chunk->end, &sink->notes);
    while (read_record(&reader, &sampler.described.record)) {
        sample->has = always;
        sample->branches.count = sample->branches.context = 0;
        set_time(&sampler, &reader);
        set_sample_origin(sample, chunk->run, thread_of(&sampler));
        set_operation(&sampler);
        deliver(sink, sample);
    }
    note_any(&sink->notes, &guessed_threads_note, sampler.guessed);
    note_any(&sink->notes, &unretired_note, sampler.unretired);
    note_any(&sink->notes, &unknown_sources_note, sampler.unknown_sources);
    chunks_release(&spe->chunks, &spe->trace, number);
}

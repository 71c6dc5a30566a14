#include "decoders/perf/switches.h"

#include "base/text.h"

enum {
    SOFTWARE_CONTEXT_SWITCHES = 3,
    SOFTWARE_BPF_OUTPUT = 10,
    OFF_CPU_FRAMES = 32, /* the most that perf's BPF program keeps */

    /* Of sched_switch's prev_state. Where the mark of a preemption lies depends on the kernel, but
     * it is always above the ways to sleep. */
    STATE_SLEEPING = 0xff,
    STATE_EXITED = 0x30,
};

/* The sums that perf writes as it ends count up from here, only so that they sort last. */
#define OFF_CPU_SUM_TIME (UINT64_MAX << 32)

static const struct note_kind cut_waits = {"cut_off_cpu_samples", SEVERITY_DAMAGE,
                                           "off-CPU samples whose data is cut, skipped", NULL};

static enum event_role role_of(const struct perf_data *perf, const struct perf_event *event)
{
    const struct catalog *catalog = perf->recording->catalog;
    const char *name = catalog->events.items[event->pmu.event];
    if (event->pmu.type == TYPE_TRACEPOINT)
        return span_starts_with(span_of(name), "sched:sched_switch") ? ROLE_SCHED_SWITCH
                                                                     : ROLE_NONE;
    if (event->pmu.type != TYPE_SOFTWARE)
        return ROLE_NONE;
    if (event->pmu.config == SOFTWARE_CONTEXT_SWITCHES)
        return ROLE_CONTEXT_SWITCH;
    bool is_wait = event->pmu.config == SOFTWARE_BPF_OUTPUT && is_wait_event(name);
    return is_wait && !is_first_revision(catalog) ? ROLE_OFF_CPU : ROLE_NONE;
}

static bool samples_every_switch(const struct perf_event *event)
{
    return !event->pmu.is_frequency && event->pmu.period <= 1;
}

/* Switch records have marked preemptions since Linux 4.17. */
static bool is_before_preemption_mark(const struct recording *recording)
{
    vec_each (fact, &recording->facts) {
        if (strcmp(fact->key, "kernel") != 0 || !fact->text)
            continue;
        struct span rest = span_of(fact->text);
        u64 major, minor;
        return parse_u64(span_next_word(&rest, ".-"), 10, &major) &&
               parse_u64(span_next_word(&rest, ".-"), 10, &minor) &&
               (major < 4 || (major == 4 && minor < 17));
    }
    return false;
}

bool find_scheduling(struct perf_data *perf, struct error *error)
{
    struct recording *recording = perf->recording;
    struct scheduling *scheduling = &recording->scheduling;
    bool has_tracepoint = false, names_threads = false;
    vec_each (event, &perf->events) {
        event->role = role_of(perf, event);
        scheduling->samples_waits |= event->role == ROLE_OFF_CPU;
        scheduling->samples_switches |= event->role && event->role != ROLE_OFF_CPU;
        if (event->role == ROLE_SCHED_SWITCH && samples_every_switch(event)) {
            has_tracepoint = true;
            names_threads |= !!(event->readable_fields & SAMPLE_RAW);
        }
    }
    perf->marks_preemptions |= !is_before_preemption_mark(recording);
    scheduling->wait_end = !perf->timed                             ? WAITS_HAVE_NO_END
                           : perf->has_switch_records               ? WAITS_END_AT_RECORD
                           : has_tracepoint && perf->traces_off_cpu ? WAITS_END_AT_SAMPLE
                           : names_threads                          ? WAITS_END_AT_NEXT_THREAD
                                                                    : WAITS_HAVE_NO_END;
    if (scheduling->samples_waits || (scheduling->wait_end && scheduling->samples_switches))
        recording->offers |= HAS_WAIT;
    /* It is none of the recording's own events, which `info` and `script` list. */
    return !scheduling->wait_end ||
           catalog_add_event(recording->catalog, WAIT_EVENT, &scheduling->wait_event, error);
}

struct thread_switch switch_of_record(const struct perf_data *perf, const struct record *record)
{
    return (struct thread_switch){record->misc & MISC_SWITCH_OUT,
                                  .reason = record->misc & MISC_PREEMPTED ? WAIT_PREEMPTED
                                            : perf->marks_preemptions     ? WAIT_BLOCKED
                                                                          : WAIT_UNKNOWN};
}

struct switch_reader {
    struct field_sink sink;
    struct thread_switch *change;
    unsigned ids;
};

static void read_switch_field(struct field_sink *sink, const struct field *field)
{
    struct switch_reader *reader = CONTAINER_OF(sink, struct switch_reader, sink);
    struct thread_switch *change = reader->change;
    if (!field->name || field->type > FIELD_HEX)
        return;
    if (!strcmp(field->name, "prev_state")) {
        change->reason = field->number & STATE_EXITED     ? WAIT_FOREVER
                         : field->number & STATE_SLEEPING ? WAIT_BLOCKED
                                                          : WAIT_PREEMPTED;
    } else if (!strcmp(field->name, "prev_pid")) {
        change->tid = (i32)field->number;
        reader->ids |= 1;
    } else if (!strcmp(field->name, "next_pid")) {
        change->next_tid = (i32)field->number;
        reader->ids |= 2;
    }
}

static void read_switch(struct parsed_sample *parsed)
{
    const struct perf_event *event = parsed->fields.event;
    struct sample *sample = &parsed->sample;
    struct switch_reader reader = {{read_switch_field}, &parsed->thread_switch};
    parsed->thread_switch = (struct thread_switch){.is_out = true};
    if (event->role == ROLE_SCHED_SWITCH && (sample->has & HAS_PAYLOAD))
        sample->payload.describe(sample->payload.data, &reader.sink);
    parsed->thread_switch.names_threads = reader.ids == 3 && samples_every_switch(event);
    sample->has |= HAS_SWITCH;
}

/*
 * In the newer form the sample's own fields are those of the thread that gave way, or zero. The
 * RAW data has the sleeper's ids, the time, a call chain and a cgroup.
 */
static bool unpack_wait(const struct perf_data *perf, struct parsed_sample *parsed)
{
    struct sample *sample = &parsed->sample;
    struct cursor raw = perf_cursor(perf, parsed->fields.raw);
    i32 first = (i32)cursor_u32(&raw), second = (i32)cursor_u32(&raw);
    sample->period = cursor_u64(&raw);
    u64 count = cursor_u64(&raw);
    struct cursor frames = perf_cursor(perf, cursor_array(&raw, count, 8));
    if (raw.overrun)
        return false;
    /* The BPF program of some releases has the two ids in the other order than perf itself. */
    bool is_swapped = tasks_pid_of(&perf->recording->tasks, first) == second;
    sample->pid = is_swapped ? second : first;
    sample->tid = is_swapped ? first : second;

    /* Arrays that were copied there are other bytes of the same record, so there is room. */
    u64 *chain = parsed->scratch.words + parsed->scratch.used;
    for (u64 i = 0; i < count; i++)
        chain[i] = cursor_u64(&frames);
    sample->chain = (struct call_chain){chain, (u32)count};
    sample->has |= HAS_PID | HAS_TID | HAS_PERIOD | HAS_CHAIN;
    sample->mode = MODE_USER;
    struct chain_entry entry = {0};
    sample->has |= HAS_IP;
    sample->ip = next_chain_entry(sample, &entry) ? entry.address : 0;
    parsed->fields.cgroup = cursor_u64(&raw);
    parsed->fields.raw_is_claimed = true;
    return true;
}

static bool read_wait(const struct perf_data *perf, struct parsed_sample *parsed)
{
    struct sample *sample = &parsed->sample;
    if ((parsed->fields.event->readable_fields & SAMPLE_RAW) && !unpack_wait(perf, parsed))
        return false;
    if ((sample->has & HAS_TIME) && sample->time >= OFF_CPU_SUM_TIME)
        sample->has &= ~(u32)(HAS_TIME | HAS_CPU);
    /* The chain starts with a marker. */
    sample->chain.is_full = sample->chain.count > OFF_CPU_FRAMES;
    /* The BPF program looks only at threads that sleep. */
    parsed->thread_switch = (struct thread_switch){.is_out = true, .reason = WAIT_BLOCKED};
    sample->has |= HAS_WAIT;
    return true;
}

bool read_scheduling(const struct perf_data *perf, const struct record *record,
                     struct parsed_sample *parsed, struct sink *sink)
{
    parsed->sample.thread_switch = &parsed->thread_switch;
    if (parsed->fields.event->role != ROLE_OFF_CPU) {
        if (sink_wants(sink, KIND_SWITCH))
            read_switch(parsed);
        return true;
    }
    if (read_wait(perf, parsed))
        return true;
    note(&sink->notes, &cut_waits, 1, record->offset);
    return false;
}

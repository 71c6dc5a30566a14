#include "decoders/spe/setup.h"

#include <linux/perf_event.h>

#include "base/text.h"
#include "decoders/spe/describe.h"

const struct option_spec spe_options[] = {
    {"packets", NULL, "dump: list the packets of Intel PT or Arm SPE"},
    {"spe-cpu", "CORE", "Arm SPE: a name such as neoverse-n1, or a MIDR, to read data sources"},
    {"spe-hz", "N", "raw Arm SPE: the counter's frequency, without which there are no times"},
    {0},
};

enum {
    FIRST_VERSION_SIZE = 16, /* it has no version number, and is known by its size */
    HEADER_WORDS = 4,
    KEEPS_SHIFT = 32, /* of the bits of `config` that choose branches, loads and stores */
};

#define CPU_MAGIC UINT64_C(0x1010101010101010)

static const struct note_kind filtered_note = {
    "spe_filtered", SEVERITY_WARNING,
    "Arm SPE kept only operations with certain events or latencies",
    "rates and shares are of those operations alone"};

/* What AUXTRACE_INFO says of a CPU. */
struct listed_cpu {
    u64 cpu, midr, pmu_type;
};

struct info {
    u64 version, pmu_type;
    VEC(struct listed_cpu) cpus;
};

static void free_info(struct info *info)
{
    vec_free(&info->cpus);
}

static bool read_info(struct info *info, struct cursor cursor, struct error *error)
{
    if (cursor.left == FIRST_VERSION_SIZE) {
        *info = (struct info){1, cursor_u64(&cursor)};
        return true;
    }
    info->version = cursor_u64(&cursor);
    u64 header_words = cursor_u64(&cursor);
    info->pmu_type = cursor_u64(&cursor);
    u64 cpu_count = cursor_u64(&cursor);
    if (cursor.overrun || header_words < HEADER_WORDS)
        return fail(error, "the Arm SPE AUXTRACE_INFO record is too short for its header");
    if (info->version != 2)
        return fail(error,
                    "the Arm SPE AUXTRACE_INFO record has version %" PRIu64
                    ", and bsdecode reads 1 and 2",
                    info->version);
    cursor_array(&cursor, header_words - HEADER_WORDS, 8);
    for (u64 i = 0; i < cpu_count; i++) {
        u64 magic = cursor_u64(&cursor), cpu = cursor_u64(&cursor), count = cursor_u64(&cursor);
        struct span words = cursor_array(&cursor, count, 8);
        if (cursor.overrun || magic != CPU_MAGIC || count < 2)
            return fail(error,
                        "the Arm SPE AUXTRACE_INFO record lists %" PRIu64
                        " CPUs, and entry %" PRIu64 " is cut or not valid",
                        cpu_count, i + 1);
        vec_push(&info->cpus, (struct listed_cpu){cpu, load_u64(words.data, cursor.big_endian),
                                                  load_u64(words.data + 8, cursor.big_endian)});
    }
    return true;
}

/* As they would be written between the slashes of arm_spe//. */
static void describe_terms(struct recording *recording, const struct pmu_event *event)
{
    static const char *const flags[] = {"ts_enable",
                                        "pa_enable",
                                        "pct_enable",
                                        [16] = "jitter",
                                        [KEEPS_SHIFT] = "branch_filter",
                                        "load_filter",
                                        "store_filter"};
    AUTO_BUFFER text = {0};
    for (unsigned bit = 0; bit < ARRAY_SIZE(flags); bit++)
        if (flags[bit] && (event->config & BIT(bit)))
            put_format(&text, ",%s", flags[bit]);
    if (event->config1)
        put_format(&text, ",event_filter=%#" PRIx64, event->config1);
    if (event->config2)
        put_format(&text, ",min_latency=%" PRIu64, event->config2);
    if (event->config3)
        put_format(&text, ",inv_event_filter=%#" PRIx64, event->config3);
    if (text.size)
        fact_text(recording, "spe_config", "%s", buffer_text(&text) + 1);
}

/* To ask that an operation retired skews nothing. */
static void note_filters(struct recording *recording, const struct pmu_event *event)
{
    AUTO_BUFFER text = {0};
    if (event->config1 & ~(u64)EVENT_RETIRED) {
        put_text(&text, ", with ");
        put_event_names(&text, event->config1);
    }
    if (event->config3) {
        put_text(&text, ", without ");
        put_event_names(&text, event->config3);
    }
    if (event->config2)
        put_format(&text, ", %" PRIu64 " cycles or more", event->config2);
    if (text.size)
        note_detail(&recording->notes, &filtered_note, 0, NO_OFFSET, "%s", buffer_text(&text) + 2);
}

/* Its samples have fields that its attribute does not promise, and `script` goes by that. */
static void adopt_event(struct spe_event *event, struct recording *recording)
{
    event->pmu.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_ADDR |
                              PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_PHYS_ADDR;
    vec_each (recorded, &recording->events)
        if (recorded->event == event->pmu.event)
            recorded->pmu = &event->pmu;
}

static const struct spe_event *event_of_type(const struct spe_setup *setup, u64 type)
{
    vec_each (event, &setup->events)
        if (event->pmu.type == type)
            return event;
    return NULL;
}

/* A CPU has one SPE buffer, so a PMU has at most one event. */
static void find_events(struct spe_setup *setup, struct recording *recording,
                        const struct aux_data *aux, const struct info *info)
{
    MAP(u64, bool) is_wanted = {0};
    *map_put(&is_wanted, info->pmu_type) = true;
    vec_each (cpu, &info->cpus)
        *map_put(&is_wanted, cpu->pmu_type) = true;
    for (const struct pmu_event *pmu = aux->events; pmu < aux->events + aux->event_count; pmu++) {
        bool *wanted = map_get(&is_wanted, (u64)pmu->type);
        if (!wanted || !*wanted)
            continue;
        *wanted = false;
        vec_push(&setup->events, (struct spe_event){*pmu, pmu->is_frequency ? 0 : pmu->period});
    }
    map_free(&is_wanted);
    vec_each (event, &setup->events) {
        adopt_event(event, recording);
        describe_terms(recording, &event->pmu);
        note_filters(recording, &event->pmu);
    }
}

/* A thread may run on any CPU that has SPE, so its codes are known only if all of those agree. */
static void read_cpus(struct spe_setup *setup, const struct info *info)
{
    bool is_first = true;
    vec_each (cpu, &info->cpus) {
        const struct spe_event *event = event_of_type(setup, cpu->pmu_type);
        const struct core *core = core_with_midr(cpu->midr), *others = setup->otherwise.core;
        if (!event)
            continue;
        *map_put(&setup->cpus, cpu->cpu) = (struct cpu_setup){core, event};
        if (is_first || !core || (others && others->sources != core->sources))
            setup->otherwise.core = is_first ? core : NULL;
        is_first = false;
    }
}

/* The option overrules what was recorded. */
static bool settle_core(struct spe_setup *setup, struct recording *recording,
                        const struct settings *settings, struct error *error)
{
    const char *option = settings_get(settings, "spe-cpu");
    if (option) {
        u64 midr;
        bool is_midr = parse_u64(span_of(option), 0, &midr);
        setup->otherwise.core = is_midr ? core_with_midr(midr) : core_named(option);
        if (!is_midr && !setup->otherwise.core)
            return fail_usage(error, "--spe-cpu needs a core such as neoverse-n1, neoverse-v2 or "
                                     "ampereone, or a MIDR such as 0x410fd0c0");
        map_each (entry, &setup->cpus)
            entry->value.core = setup->otherwise.core;
    }
    if (setup->otherwise.core)
        fact_text(recording, "spe_core", "%s", setup->otherwise.core->name);
    return true;
}

bool spe_setup_from_aux(struct spe_setup *setup, struct recording *recording,
                        const struct aux_data *aux, const struct settings *settings,
                        struct error *error)
{
    CLEANUP(free_info) struct info info = {0};
    if (!read_info(&info, cursor_over(aux->info, recording->big_endian), error))
        return false;
    find_events(setup, recording, aux, &info);
    if (!setup->events.count)
        return fail(error, "no event has PMU type %" PRIu64 ", which AUXTRACE_INFO gives Arm SPE",
                    info.pmu_type);
    setup->counter.conversion = aux->conversion;
    setup->otherwise.event = setup->events.items;
    const char *cpuid = setup->events.items->pmu.cpuid;
    u64 midr;
    if (cpuid && parse_u64(span_of(cpuid), 0, &midr))
        setup->otherwise.core = core_with_midr(midr);
    read_cpus(setup, &info);
    fact_number(recording, "spe_header_version", info.version);
    return settle_core(setup, recording, settings, error);
}

bool spe_setup_from_options(struct spe_setup *setup, struct recording *recording,
                            const struct settings *settings, struct error *error)
{
    vec_push(&setup->events, (struct spe_event){0});
    setup->otherwise.event = setup->events.items;
    return settings_number(settings, "spe-hz", 1, UINT64_MAX, &setup->counter.hz, error) &&
           settle_core(setup, recording, settings, error) &&
           recording_add_event(recording, "arm_spe", NULL, &setup->events.items->pmu.event, error);
}

void spe_setup_free(struct spe_setup *setup)
{
    vec_free(&setup->events);
    map_free(&setup->cpus);
}

struct cpu_setup setup_of_cpu(const struct spe_setup *setup, i32 cpu)
{
    const struct cpu_setup *listed = cpu >= 0 ? map_get(&setup->cpus, (u64)cpu) : NULL;
    return listed ? *listed : setup->otherwise;
}

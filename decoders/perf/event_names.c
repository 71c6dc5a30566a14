/* Events in words, for files that do not name them and for `info`. */
#include "decoders/perf/perf.h"

static const char *const hardware_events[] = {
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
    "bus-cycles",
    "stalled-cycles-frontend",
    "stalled-cycles-backend",
    "ref-cycles",
};

static const char *const software_events[] = {
    "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
    "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy",
};

/* In perf's spelling. It leaves out H and G where they are what its other letters imply. */
static void put_modifiers(struct buffer *out, const struct perf_event *event)
{
    AUTO_BUFFER letters = {0};
    const struct pmu_event *pmu = &event->pmu;
    bool restricted = pmu->excludes_kernel || pmu->excludes_user || event->excludes_hypervisor;
    if (restricted)
        put_format(&letters, "%s%s%s", pmu->excludes_kernel ? "" : "k",
                   pmu->excludes_user ? "" : "u", event->excludes_hypervisor ? "" : "h");
    put_bytes(&letters, "ppp", pmu->precise_ip);
    if (event->excludes_host || event->excludes_guest == (restricted || pmu->precise_ip))
        put_format(&letters, "%s%s", event->excludes_host ? "" : "H",
                   event->excludes_guest ? "" : "G");
    if (letters.size)
        put_format(out, ":%s", buffer_text(&letters));
}

static const char *listed_name(const struct perf_data *perf, const struct perf_event *event)
{
    const u64 *name = hashmap_get(&perf->names_by_config, &event->pmu.config);
    return name ? (const char *)(uintptr_t)*name : NULL;
}

static bool named_by_a_decoder(struct buffer *out, const struct perf_data *perf,
                               const struct perf_event *event)
{
    for (const struct decoder *const *each = perf->decoders; *each; each++)
        if ((*each)->name_event && (*each)->name_event(perf->recording, &event->pmu, out))
            return true;
    return false;
}

void put_event_name(struct buffer *out, const struct perf_data *perf,
                    const struct perf_event *event)
{
    u32 type = event->pmu.type;
    u64 config = event->pmu.config;
    const char *name = event->name ? event->name : listed_name(perf, event);
    if (name) {
        put_text(out, name);
    } else if (named_by_a_decoder(out, perf, event)) {
        return;
    } else if (type == TYPE_HARDWARE && (u32)config < ARRAY_SIZE(hardware_events)) {
        if (config >> 32 && event->pmu.pmu)
            put_format(out, "%s/%s/", event->pmu.pmu, hardware_events[(u32)config]);
        else
            put_text(out, hardware_events[(u32)config]);
        put_modifiers(out, event);
    } else if (type == TYPE_SOFTWARE && config < ARRAY_SIZE(software_events)) {
        put_text(out, software_events[config]);
        put_modifiers(out, event);
    } else if (type == TYPE_RAW) {
        put_format(out, "raw 0x%" PRIx64, config);
        put_modifiers(out, event);
    } else if (event->pmu.pmu || type == TYPE_TRACEPOINT) {
        put_format(out, "%s/config=0x%" PRIx64 "/", event->pmu.pmu ? event->pmu.pmu : "tracepoint",
                   config);
    } else {
        put_format(out, "type%" PRIu32 "/config=0x%" PRIx64 "/", type, config);
    }
}

static void put_bit_names(struct buffer *out, const char *label, u64 bits, const char *const *names,
                          size_t count)
{
    const char *separator = label;
    for (size_t bit = 0; bit < 64; bit++) {
        if (!(bits & BIT(bit)))
            continue;
        if (bit < count)
            put_format(out, "%s%s", separator, names[bit]);
        else
            put_format(out, "%sbit%zu", separator, bit);
        separator = " ";
    }
}

void put_event_settings(struct buffer *out, const struct perf_data *perf,
                        const struct perf_event *event)
{
    static const char *const fields[SAMPLE_KNOWN_BITS] = {
        "ip",
        "tid",
        "time",
        "addr",
        "read",
        "callchain",
        "id",
        "cpu",
        "period",
        "stream_id",
        "raw",
        "branch_stack",
        "regs_user",
        "stack_user",
        "weight",
        "data_src",
        "identifier",
        "transaction",
        "regs_intr",
        "phys_addr",
        "aux",
        "cgroup",
        "data_page_size",
        "code_page_size",
        "weight_struct",
    };
    static const char *const filters[] = {
        "u",        "k",         "hv",        "any",      "any_call", "any_ret", "ind_call",
        "abort_tx", "in_tx",     "no_tx",     "cond",     "stack",    "ind_jmp", "call",
        "no_flags", "no_cycles", "save_type", "hw_index", "priv",     "counter",
    };
    const struct pmu_event *pmu = &event->pmu;
    if (pmu->period)
        put_format(out, pmu->is_frequency ? "%" PRIu64 " Hz" : "period %" PRIu64, pmu->period);
    else
        put_text(out, "counting");
    if (pmu->precise_ip)
        put_format(out, ", precise %u", pmu->precise_ip);
    if (pmu->pmu)
        put_format(out, ", PMU %s", pmu->pmu);
    if (event->group_leader) {
        put_text(out, ", in the group of ");
        put_event_name(out, perf, &perf->events.items[event->group_leader - 1]);
    }
    put_bit_names(out, ", fields ", pmu->sample_type, fields, ARRAY_SIZE(fields));
    if (pmu->sample_type & SAMPLE_BRANCH_STACK) {
        put_bit_names(out, ", branch filter ", event->branch_filter, filters, ARRAY_SIZE(filters));
        if (event->branches_before_raw)
            put_text(out, ", 2010 branch layout");
    }
}

/* Feature sections: what the tool knew about the machine and the events. */
#include <elf.h>

#include "base/text.h"
#include "decoders/perf/perf.h"

static const struct note_kind unknown_features = {
    "unknown_features", SEVERITY_INFO, "feature sections of unknown kinds, skipped", NULL};
static const struct note_kind bad_features = {"bad_features", SEVERITY_DAMAGE,
                                              "feature sections that end too soon", NULL};
static const struct note_kind long_names = {
    "long_names", SEVERITY_WARNING, "names in the header that were cut to 1,024 bytes", NULL};
static const struct note_kind surplus_caps = {"surplus_capabilities", SEVERITY_WARNING,
                                              "PMU capabilities left out, after the first 256",
                                              NULL};

const char *perf_keep_name(struct perf_data *perf, struct span text)
{
    text = span_to_nul(text);
    if (text.size > MAX_NAME_SIZE)
        note(&perf->recording->notes, &long_names, 1, NO_OFFSET);
    return perf_keep(perf, (struct span){text.data, MIN(text.size, MAX_NAME_SIZE)});
}

static struct span read_text(struct cursor *cursor)
{
    return span_to_nul(cursor_bytes(cursor, cursor_u32(cursor)));
}

static const char *read_name(struct perf_data *perf, struct cursor *cursor)
{
    return perf_keep_name(perf, read_text(cursor));
}

static const char *read_fact(struct perf_data *perf, struct cursor *cursor, const char *key)
{
    const char *text = read_name(perf, cursor);
    if (*text)
        fact_text(perf->recording, key, "%s", text);
    return text;
}

static u16 machine_named(const char *name)
{
    static const struct {
        const char *prefix;
        u16 machine;
    } machines[] = {
        {"x86_64", EM_X86_64}, {"i386", EM_386},        {"i586", EM_386},      {"i686", EM_386},
        {"x86", EM_386},       {"aarch64", EM_AARCH64}, {"arm64", EM_AARCH64}, {"arm", EM_ARM},
        {"ppc64", EM_PPC64},   {"ppc", EM_PPC},         {"s390", EM_S390},     {"riscv", EM_RISCV},
    };
    for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
        if (span_starts_with(span_of(name), machines[i].prefix))
            return machines[i].machine;
    return EM_NONE;
}

static void read_command_line(struct perf_data *perf, struct cursor *cursor)
{
    AUTO_BUFFER line = {0};
    struct cursor start = *cursor;
    u32 left = cursor_u32(cursor);
    /* hiperf writes one string, where perf writes a count of them. */
    if (left && left == cursor->left) {
        *cursor = start;
        left = 1;
    }
    for (; left && !cursor->overrun; left--) {
        if (line.size)
            put_char(&line, ' ');
        struct span word = read_text(cursor);
        put_bytes(&line, word.data, word.size);
    }
    if (line.size)
        fact_text(perf->recording, "command", "%s", buffer_text(&line));
}

void read_build_id(struct perf_data *perf, u16 misc, struct span body)
{
    enum {
        ID_FIELD_SIZE = 24,
        PID_SIZE = 4
    };
    struct cursor cursor = perf_cursor(perf, body);
    /* Early in 2010 there was no pid, so the path starts where the end of the id now lies. */
    bool has_pid = body.size < ID_FIELD_SIZE + PID_SIZE ||
                   (i32)load_u32(body.data, perf->big_endian) == -1 ||
                   (body.data[ID_FIELD_SIZE] != '/' && body.data[ID_FIELD_SIZE] != '[');
    cursor_skip(&cursor, has_pid ? PID_SIZE : 0);
    struct span id = cursor_bytes(&cursor, ID_FIELD_SIZE);
    if (cursor.overrun)
        return;
    id.size = misc & MISC_BUILD_ID_SIZE ? id.data[MAX_BUILD_ID] : MAX_BUILD_ID;
    struct listed_build_id entry = {perf_keep_path(perf, cursor_rest(&cursor)),
                                    record_mode(&(struct record){.misc = misc}), build_id_from(id)};
    vec_push(&perf->build_ids, entry);
}

static void read_build_ids(struct perf_data *perf, struct cursor *cursor)
{
    while (cursor->left) {
        cursor_skip(cursor, 4);
        u16 misc = cursor_u16(cursor), size = cursor_u16(cursor);
        struct span body = cursor_bytes(cursor, (u64)size - RECORD_HEADER_SIZE);
        if (!cursor->overrun)
            read_build_id(perf, misc, body);
    }
}

static void read_event_descriptions(struct perf_data *perf, struct cursor *cursor)
{
    u32 count = cursor_u32(cursor), attr_size = cursor_u32(cursor);
    for (u32 i = 0; i < count; i++) {
        cursor_skip(cursor, attr_size);
        u32 id_count = cursor_u32(cursor);
        const char *name = read_name(perf, cursor);
        struct cursor ids = perf_cursor(perf, cursor_array(cursor, id_count, 8));
        if (cursor->overrun)
            return;
        struct perf_event *event = id_count ? event_with_id(perf, cursor_u64(&ids)) : NULL;
        if (!event && count == perf->events.count)
            event = &perf->events.items[i];
        if (event && *name && !event->name)
            event->name = name;
    }
}

static void read_pmu_names(struct perf_data *perf, struct cursor *cursor)
{
    for (u32 left = cursor_u32(cursor); left && !cursor->overrun; left--) {
        u64 type = cursor_u32(cursor);
        *hashmap_put(&perf->pmu_names, &type) = (uintptr_t)read_name(perf, cursor);
    }
}

static void read_groups(struct perf_data *perf, struct cursor *cursor)
{
    for (u32 left = cursor_u32(cursor); left && !cursor->overrun; left--) {
        read_text(cursor);
        size_t leader = cursor_u32(cursor), end = leader + cursor_u32(cursor);
        for (size_t i = MAX(perf->grouped, leader); i < end && i < perf->events.count; i++) {
            perf->events.items[i].group_leader = leader + 1;
            perf->grouped = i + 1;
        }
    }
}

/* A NULL `pmu` means that its name follows the capabilities. */
static void read_caps(struct perf_data *perf, struct cursor *cursor, const char *pmu)
{
    struct pmu_caps entry = {0};
    for (u32 left = cursor_u32(cursor); left && !cursor->overrun; left--) {
        const char *name = read_name(perf, cursor), *value = read_name(perf, cursor);
        if (entry.caps.count < MAX_PMU_CAPS)
            vec_push(&entry.caps, (struct pmu_cap){name, value});
        else
            note(&perf->recording->notes, &surplus_caps, 1, NO_OFFSET);
    }
    pmu = pmu ? perf_keep(perf, span_of(pmu)) : read_name(perf, cursor);
    *hashmap_put(&perf->caps_by_pmu, &(u64){(uintptr_t)pmu}) = perf->pmu_caps.count;
    vec_push(&perf->pmu_caps, entry);
}

/* simpleperf's event names are lines of "name,type,config", in the order of the events. */
static void read_simpleperf_names(struct perf_data *perf, struct span lines)
{
    vec_each (event, &perf->events) {
        struct span line = span_next_word(&lines, "\n");
        if (!line.size)
            return;
        if (!event->name)
            event->name = perf_keep_name(perf, span_next_word(&line, ","));
    }
}

static void read_simpleperf_meta(struct perf_data *perf, struct cursor *cursor)
{
    while (cursor->left) {
        struct span key = read_terminated(cursor), value = read_terminated(cursor);
        if (span_equals(key, "event_type_info"))
            read_simpleperf_names(perf, value);
        else if (span_equals(key, "trace_offcpu"))
            perf->traces_off_cpu = span_equals(value, "true");
        else if (span_equals(key, "simpleperf_version"))
            fact_text(perf->recording, "simpleperf_version", "%s", perf_keep(perf, value));
    }
}

static void read_known_feature(struct perf_data *perf, u64 feature, struct cursor *cursor)
{
    static const char *const plain_facts[FEATURE_KNOWN_END] = {
        [FEATURE_HOSTNAME] = "host",
        [FEATURE_OSRELEASE] = "kernel",
        [FEATURE_VERSION] = "perf_version",
        [FEATURE_CPUDESC] = "cpu",
    };
    switch (feature) {
    case FEATURE_TRACING_DATA:
        perf->tracing_data = perf_keep_bytes(perf, cursor_rest(cursor));
        break;
    case FEATURE_BUILD_ID:
        read_build_ids(perf, cursor);
        break;
    case FEATURE_ARCH:
        perf->recording->machine = machine_named(read_fact(perf, cursor, "arch"));
        break;
    case FEATURE_NRCPUS:
        fact_number(perf->recording, "cpus", cursor_u32(cursor));
        break;
    case FEATURE_CPUID:
        perf->cpuid = read_fact(perf, cursor, "cpuid");
        break;
    case FEATURE_CMDLINE:
        read_command_line(perf, cursor);
        break;
    case FEATURE_EVENT_DESC:
        read_event_descriptions(perf, cursor);
        break;
    case FEATURE_PMU_MAPPINGS:
        read_pmu_names(perf, cursor);
        break;
    case FEATURE_GROUP_DESC:
        read_groups(perf, cursor);
        break;
    case FEATURE_CPU_PMU_CAPS:
        read_caps(perf, cursor, "cpu");
        break;
    case FEATURE_PMU_CAPS:
        for (u32 left = cursor_u32(cursor); left && !cursor->overrun; left--)
            read_caps(perf, cursor, NULL);
        break;
    case FEATURE_E_MACHINE:
        if (!perf->recording->machine)
            perf->recording->machine = (u16)cursor_u32(cursor);
        break;
    case FEATURE_SIMPLEPERF_META:
        read_simpleperf_meta(perf, cursor);
        break;
    default:
        if (plain_facts[feature])
            read_fact(perf, cursor, plain_facts[feature]);
    }
}

void read_feature(struct perf_data *perf, u64 feature, struct span bytes, u64 offset)
{
    struct notes *notes = &perf->recording->notes;
    struct cursor cursor = perf_cursor(perf, bytes);
    perf->is_directory |= feature == FEATURE_DIR_FORMAT;
    /* Some writers leave a section empty, and a pipe ends its features with an empty one. */
    if (!bytes.size)
        return;
    if (feature < FEATURE_KNOWN_END || feature == FEATURE_SIMPLEPERF_META)
        read_known_feature(perf, feature, &cursor);
    else if (feature == FEATURE_SIMPLEPERF_FILES || feature == FEATURE_SIMPLEPERF_FILES_2)
        read_stored_symbols(perf, &cursor, feature == FEATURE_SIMPLEPERF_FILES_2);
    else
        note_detail(notes, &unknown_features, 1, offset, "feature %" PRIu64, feature);
    if (cursor.overrun)
        note_detail(notes, &bad_features, 1, offset, "feature %" PRIu64, feature);
}

/* Events: their attributes, and which one a record belongs to. */
#include "base/text.h"
#include "decoders/perf/perf.h"

/* Attributes grow at the end, and a member that a shorter one lacks is zero. */
enum {
    ATTR_SIZE_WITH_BRANCH_FILTER = 80,
    ATTR_SIZE_WITH_MAX_STACK = 112,
    ATTR_SIZE_READ = 136,
    /* The default of kernel.perf_event_max_stack, which holds unless the attribute has its own. */
    USUAL_MAX_STACK = 127,
};

static const struct note_kind unknown_fields = {
    "unknown_sample_fields", SEVERITY_WARNING,
    "events whose samples have fields that this version does not know",
    "only their address, thread, time, CPU and period are read"};
static const struct note_kind ambiguous_events = {
    "ambiguous_events", SEVERITY_WARNING, "the samples do not say which event they belong to",
    "all are counted as the first"};

enum {
    MONOTONIC_CLOCK = 1
};

static void read_attr_flags(struct perf_event *event, u64 flags, bool big_endian)
{
    event->is_inherited = bit_field(flags, 1, 1, big_endian);
    event->pmu.excludes_user = bit_field(flags, 4, 1, big_endian);
    event->pmu.excludes_kernel = bit_field(flags, 5, 1, big_endian);
    event->excludes_hypervisor = bit_field(flags, 6, 1, big_endian);
    event->pmu.is_frequency = bit_field(flags, 10, 1, big_endian);
    event->pmu.precise_ip = (unsigned)bit_field(flags, 15, 2, big_endian);
    event->has_trailer = bit_field(flags, 18, 1, big_endian);
    event->excludes_host = bit_field(flags, 19, 1, big_endian);
    event->excludes_guest = bit_field(flags, 20, 1, big_endian);
    event->is_written_backward = bit_field(flags, 27, 1, big_endian);
}

static struct perf_event read_attr(const struct perf_data *perf, struct span attr)
{
    u8 padded[ATTR_SIZE_READ] = {0};
    memcpy(padded, attr.data, MIN(attr.size, sizeof padded));
    struct cursor cursor = perf_cursor(perf, (struct span){padded, sizeof padded});
    struct perf_event event = {0};
    event.pmu.type = cursor_u32(&cursor);
    cursor_skip(&cursor, 4); /* size */
    event.pmu.config = cursor_u64(&cursor);
    event.pmu.period = cursor_u64(&cursor);
    event.pmu.sample_type = cursor_u64(&cursor);
    event.read_format = cursor_u64(&cursor);
    read_attr_flags(&event, cursor_u64(&cursor), perf->big_endian);
    cursor_skip(&cursor, 8); /* wakeup, breakpoint type */
    event.pmu.config1 = cursor_u64(&cursor);
    event.pmu.config2 = cursor_u64(&cursor);
    event.branch_filter = cursor_u64(&cursor);
    event.user_register_mask = cursor_u64(&cursor);
    cursor_skip(&cursor, 4); /* stack size */
    /* It is 0 unless a clock was chosen. */
    event.has_monotonic_clock = cursor_u32(&cursor) == MONOTONIC_CLOCK;
    event.interrupt_register_mask = cursor_u64(&cursor);
    cursor_skip(&cursor, 4); /* AUX watermark */
    u16 max_stack = cursor_u16(&cursor);
    if (attr.size >= ATTR_SIZE_WITH_MAX_STACK)
        event.max_stack = max_stack ? max_stack : USUAL_MAX_STACK;
    cursor_skip(&cursor, 18); /* padding, AUX sample size, AUX action, signal data */
    event.pmu.config3 = cursor_u64(&cursor);

    /* Mainline never had branch stacks without a branch filter, so these are the 2010 proposal's.
     */
    event.branches_before_raw = attr.size < ATTR_SIZE_WITH_BRANCH_FILTER;
    event.has_counters = event.branch_filter & BRANCH_FILTER_COUNTERS;
    bool known = !(event.pmu.sample_type >> SAMPLE_KNOWN_BITS) &&
                 !((event.pmu.sample_type & SAMPLE_READ) && event.read_format >> READ_KNOWN_BITS);
    event.readable_fields = event.pmu.sample_type & (known ? UINT64_MAX : SAMPLE_LEADING);
    return event;
}

/* Where a sample has its id; SIZE_MAX if nowhere. */
static size_t id_offset(const struct perf_event *event)
{
    u64 type = event->pmu.sample_type;
    if (type & SAMPLE_IDENTIFIER)
        return 0;
    return type & SAMPLE_ID
               ? words_size(type & (SAMPLE_IP | SAMPLE_TID | SAMPLE_TIME | SAMPLE_ADDR))
               : SIZE_MAX;
}

bool add_event(struct perf_data *perf, struct span attr, struct span ids, struct error *error)
{
    if (perf->events.count == MAX_EVENTS)
        return fail(error, "more than %d events, which is the limit", MAX_EVENTS);
    vec_push(&perf->events, read_attr(perf, attr));
    const struct perf_event *first = perf->events.items, *event = vec_last(&perf->events);
    perf->timed |= !!(event->pmu.sample_type & SAMPLE_TIME);
    perf->id_offset = id_offset(first);
    perf->ids_differ_in_position |= id_offset(event) != perf->id_offset;
    for (struct cursor cursor = perf_cursor(perf, ids); cursor.left >= 8;)
        *hashmap_put(&perf->event_by_id, &(u64){cursor_u64(&cursor)}) = perf->events.count;
    return true;
}

struct perf_event *event_with_id(const struct perf_data *perf, u64 id)
{
    const u64 *found = hashmap_get(&perf->event_by_id, &id);
    return found ? &perf->events.items[*found - 1] : NULL;
}

static struct perf_event *event_by_id_at(const struct perf_data *perf, struct span body,
                                         size_t offset)
{
    struct span id;
    return span_slice(body, offset, 8, &id)
               ? event_with_id(perf, load_u64(id.data, perf->big_endian))
               : NULL;
}

/* perf refuses such files. An id lies in one of five words, and is only believed in its own place.
 */
static struct perf_event *search_for_id(const struct perf_data *perf, struct span body)
{
    for (size_t offset = 0; offset <= 32; offset += 8) {
        struct perf_event *event = event_by_id_at(perf, body, offset);
        if (event && id_offset(event) == offset)
            return event;
    }
    return NULL;
}

struct perf_event *event_among_several(const struct perf_data *perf, struct span body)
{
    struct perf_event *first = perf->events.items;
    if (perf->ids_differ_in_position)
        return search_for_id(perf, body);
    size_t offset = perf->id_offset;
    if (offset == SIZE_MAX || !perf->event_by_id.count)
        return first;
    struct perf_event *event = event_by_id_at(perf, body, offset);
    /* What the tool makes up has id 0. */
    bool made_up = !event && body.size >= offset + 8 && !load_u64(body.data + offset, false);
    return made_up ? first : event;
}

const struct perf_event *event_of_trailer(const struct perf_data *perf, struct span body)
{
    const struct perf_event *first = perf->events.items;
    if (perf->events.count <= 1 || !first->has_trailer || perf->id_offset == SIZE_MAX)
        return first;
    u64 type = first->pmu.sample_type;
    size_t after =
        type & SAMPLE_IDENTIFIER ? 0 : words_size(type & (SAMPLE_STREAM_ID | SAMPLE_CPU));
    const struct perf_event *event = event_by_id_at(perf, body, body.size - after - 8);
    return event ? event : first;
}

/* Generic events run on the core PMU, which a hybrid machine names in the config's upper half. */
static u32 pmu_type_of(const struct pmu_event *event)
{
    if (event->type != TYPE_HARDWARE && event->type != TYPE_CACHE)
        return event->type;
    return event->config >> 32 ? (u32)(event->config >> 32) : TYPE_RAW;
}

static void attach_pmu(struct perf_data *perf, struct pmu_event *event)
{
    event->cpuid = perf->cpuid;
    event->tracing_data = perf->tracing_data;
    const u64 *name = hashmap_get(&perf->pmu_names, &(u64){pmu_type_of(event)});
    event->pmu = name ? (const char *)(uintptr_t)*name : NULL;
    const char *pmu =
        name ? event->pmu : perf_keep(perf, span_of(pmu_type_of(event) == TYPE_RAW ? "cpu" : ""));
    const u64 *index = hashmap_get(&perf->caps_by_pmu, &(u64){(uintptr_t)pmu});
    if (index) {
        event->caps = perf->pmu_caps.items[*index].caps.items;
        event->cap_count = perf->pmu_caps.items[*index].caps.count;
    }
}

/* The oldest list of names goes by config alone, which events of different types can share. */
static void drop_ambiguous_names(struct perf_data *perf)
{
    CLEANUP(hashmap_free) struct hashmap types; /* plus one */
    hashmap_init(&types, 1, 1);
    vec_each (event, &perf->events) {
        u64 *seen = hashmap_put(&types, &event->pmu.config);
        u64 type = (u64)event->pmu.type + 1;
        if (*seen && *seen != type)
            *hashmap_put(&perf->names_by_config, &event->pmu.config) = 0;
        *seen = type;
    }
}

/* A kernel with the bsdecode patches lists the fields that its LBR really records. */
static u64 known_branch_flags(const struct perf_event *event)
{
    static const struct {
        const char *name;
        u64 flags;
    } fields[] = {
        {"mispredict", BRANCH_PREDICTION_MASK},
        {"cycles", BRANCH_CYCLES_MASK},
        {"tsx", BRANCH_IN_TRANSACTION | BRANCH_ABORT},
        /* Not "type": where the hardware lacks it the kernel disassembles, and 0 is unknown anyway.
         */
    };
    if (event->branches_before_raw)
        return BRANCH_MISPREDICTED;
    const char *listed = pmu_event_cap(&event->pmu, "branch_fields");
    u64 known = BRANCH_ALL_FLAGS;
    for (size_t i = 0; listed && i < ARRAY_SIZE(fields); i++)
        if (!strstr(listed, fields[i].name))
            known &= ~fields[i].flags;
    return known;
}

static u8 small_cap(const struct perf_event *event, const char *name)
{
    const char *text = pmu_event_cap(&event->pmu, name);
    u64 value;
    return text && parse_u64(span_of(text), 10, &value) && value <= 64 ? (u8)value : 0;
}

static void describe_stacks(struct perf_event *event)
{
    u64 filter = event->branch_filter;
    struct branch_stack *stack = &event->stack;
    bool filtered = !(filter & BRANCH_FILTER_ANY) && (filter & BRANCH_FILTER_KINDS);
    stack->kind = filter & BRANCH_FILTER_CALL_STACK ? STACK_CALLS
                  : filtered                        ? STACK_FILTERED
                                                    : STACK_HISTORY;
    stack->known_flags = known_branch_flags(event);
    stack->capacity = small_cap(event, "branches");
    u8 count = small_cap(event, "branch_counter_nr"),
       width = small_cap(event, "branch_counter_width");
    if (count && width && count * width <= 64) {
        stack->counter_count = count;
        stack->counter_width = width;
    }
}

static void share_counters_within_groups(struct perf_data *perf)
{
    struct perf_event *events = perf->events.items;
    vec_each (event, &perf->events)
        if (event->group_leader && event->has_counters)
            events[event->group_leader - 1].has_counters = true;
    vec_each (event, &perf->events)
        if (event->group_leader)
            event->has_counters = events[event->group_leader - 1].has_counters;
}

bool finish_events(struct perf_data *perf, struct error *error)
{
    struct recording *recording = perf->recording;
    share_counters_within_groups(perf);
    drop_ambiguous_names(perf);
    vec_each (event, &perf->events) {
        AUTO_BUFFER name = {0};
        AUTO_BUFFER settings = {0};
        attach_pmu(perf, &event->pmu);
        describe_stacks(event);
        put_event_name(&name, perf, event);
        put_event_settings(&settings, perf, event);
        if (!recording_add_event(recording, buffer_text(&name), buffer_text(&settings),
                                 &event->pmu.event, error))
            return false;
        vec_last(&recording->events)->pmu = &event->pmu;
        if (event->readable_fields != event->pmu.sample_type)
            note_detail(&recording->notes, &unknown_fields, 1, NO_OFFSET,
                        "sample_type %#" PRIx64 ", read_format %#" PRIx64, event->pmu.sample_type,
                        event->read_format);
    }
    if (perf->events.count > 1 && perf->events.items[0].pmu.period &&
        !perf->ids_differ_in_position && (perf->id_offset == SIZE_MAX || !perf->event_by_id.count))
        note(&recording->notes, &ambiguous_events, 0, NO_OFFSET);
    return true;
}

#include "script/fields.h"

#include <linux/perf_event.h>

#include "base/text.h"

#define WEIGHTS (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)

static const struct known_field {
    const char *name;
    u32 bit;
    u64 needs;          /* any of these bits of sample_type */
    const char *remedy; /* the flag of perf record that adds them */
} known_fields[] = {
    {"comm", SHOW_COMM},
    {"pid", SHOW_PID, PERF_SAMPLE_TID},
    {"tid", SHOW_TID, PERF_SAMPLE_TID},
    {"cpu", SHOW_CPU, PERF_SAMPLE_CPU, "--sample-cpu"},
    {"time", SHOW_TIME, PERF_SAMPLE_TIME, "--timestamp"},
    {"period", SHOW_PERIOD},
    {"event", SHOW_EVENT},
    {"trace", SHOW_TRACE},
    {"addr", SHOW_ADDR, PERF_SAMPLE_ADDR, "--data"},
    {"data_src", SHOW_DATA_SRC, PERF_SAMPLE_DATA_SRC, "--data"},
    {"weight", SHOW_WEIGHT, WEIGHTS, "--weight"},
    {"ins_lat", SHOW_INS_LAT, PERF_SAMPLE_WEIGHT_STRUCT, "--weight"},
    {"retire_lat", SHOW_RETIRE_LAT, PERF_SAMPLE_WEIGHT_STRUCT, "--weight"},
    {"ip", SHOW_IP, PERF_SAMPLE_IP},
    {"sym", SHOW_SYM},
    {"symoff", SHOW_SYMOFF},
    {"dso", SHOW_DSO},
    {"dsoff", SHOW_DSOFF},
    {"srcline", SHOW_SRCLINE},
    {"brstack", SHOW_BRSTACK},
    {"brstacksym", SHOW_BRSTACKSYM},
    {"brstackoff", SHOW_BRSTACKOFF},
    {"phys_addr", SHOW_PHYS_ADDR, PERF_SAMPLE_PHYS_ADDR, "--phys-data"},
    {"data_page_size", SHOW_DATA_PAGE_SIZE, PERF_SAMPLE_DATA_PAGE_SIZE, "--data-page-size"},
    {"code_page_size", SHOW_CODE_PAGE_SIZE, PERF_SAMPLE_CODE_PAGE_SIZE, "--code-page-size"},
};

static const char *const lacking_fields[] = {
    "bpf-output", "brcntr",      "brstackdisasm", "brstackinsn", "brstackinsnlen", "callindent",
    "cgroup",     "disasm",      "flags",         "insn",        "insnlen",        "ipc",
    "iregs",      "machine_pid", "metric",        "misc",        "srccode",        "synth",
    "tod",        "uregs",       "vcpu",
};

static const char *const type_names[] = {"hw", "sw", "trace", "raw", "break"};
static const enum event_type named_types[] = {EVENT_HARDWARE, EVENT_SOFTWARE, EVENT_TRACEPOINT,
                                              EVENT_RAW, EVENT_BREAKPOINT};

enum {
    WHO_AND_WHEN = SHOW_COMM | SHOW_TID | SHOW_CPU | SHOW_TIME | SHOW_EVENT,
    WHERE = SHOW_IP | SHOW_SYM | SHOW_SYMOFF | SHOW_DSO,
    MEMORY = SHOW_ADDR | SHOW_DATA_SRC | SHOW_WEIGHT | SHOW_INS_LAT | SHOW_RETIRE_LAT |
             SHOW_PHYS_ADDR | SHOW_DATA_PAGE_SIZE | SHOW_CODE_PAGE_SIZE,
};

static u32 default_fields(enum event_type type)
{
    if (type == EVENT_TRACEPOINT)
        return WHO_AND_WHEN | SHOW_TRACE;
    return WHO_AND_WHEN | SHOW_PERIOD | WHERE | (type == EVENT_RAW ? MEMORY : 0);
}

/* Taking away a field that we lack is no error: the result is what was asked for. */
static bool find_field(struct span name, bool is_removed, u32 *bit, struct error *error)
{
    const char *names[ARRAY_SIZE(known_fields)];
    for (size_t i = 0; i < ARRAY_SIZE(known_fields); i++) {
        names[i] = known_fields[i].name;
        *bit = known_fields[i].bit;
        if (span_equals(name, names[i]))
            return true;
    }
    *bit = 0;
    for (size_t i = 0; i < ARRAY_SIZE(lacking_fields); i++)
        if (span_equals(name, lacking_fields[i]))
            return is_removed ||
                   fail_usage(error, "perf's field '%s' is not supported", lacking_fields[i]);
    explain_unknown_word(error, "field", name, names, ARRAY_SIZE(names));
    return false;
}

/* One -F, less its type. */
struct field_edit {
    bool replaces;
    u32 added, removed;
};

static bool parse_edit(struct span list, struct field_edit *edit, struct error *error)
{
    bool adjusts = false;
    *edit = (struct field_edit){.replaces = !list.size};
    for (struct span word; (word = span_next_word(&list, ",")).size;) {
        bool is_removed = word.data[0] == '-', has_sign = is_removed || word.data[0] == '+';
        u32 bit;
        if (!find_field((struct span){word.data + has_sign, word.size - has_sign}, is_removed, &bit,
                        error))
            return false;
        adjusts |= has_sign;
        edit->replaces |= !has_sign;
        edit->added = is_removed ? edit->added & ~bit : edit->added | bit;
        edit->removed = is_removed ? edit->removed | bit : edit->removed & ~bit;
    }
    if (adjusts && edit->replaces)
        return fail_usage(error, "-F cannot mix +FIELD or -FIELD with a plain list of fields");
    return true;
}

static void apply_edit(struct type_fields *fields, const struct field_edit *edit)
{
    u32 kept = edit->replaces ? 0 : ~edit->removed;
    fields->shown = (fields->shown & kept) | edit->added;
    fields->named = (fields->named & kept) | edit->added;
    fields->is_given = true;
}

static bool apply_to_type(struct field_choice *choice, struct span name,
                          const struct field_edit *edit, struct error *error)
{
    for (size_t i = 0; i < ARRAY_SIZE(type_names); i++) {
        if (!span_equals(name, type_names[i]))
            continue;
        if ((edit->added & SHOW_TRACE) && named_types[i] != EVENT_TRACEPOINT)
            return fail_usage(error, "%s events have no field 'trace'", type_names[i]);
        apply_edit(&choice->types[named_types[i]], edit);
        choice->types[named_types[i]].is_given_alone = true;
        return true;
    }
    if (span_equals(name, "synth"))
        return fail_usage(error, "perf's event type 'synth' is not supported");
    explain_unknown_word(error, "event type", name, type_names, ARRAY_SIZE(type_names));
    return false;
}

static bool apply_argument(struct field_choice *choice, const char *argument, struct error *error)
{
    const char *colon = strchr(argument, ':');
    struct field_edit edit;
    if (!argument[strspn(argument, ",")])
        return fail_usage(error, "-F needs at least one field");
    if (!parse_edit(span_of(colon ? colon + 1 : argument), &edit, error))
        return false;
    if (colon)
        return apply_to_type(
            choice, (struct span){(const u8 *)argument, (size_t)(colon - argument)}, &edit, error);
    for (enum event_type type = 0; type < EVENT_TYPE_COUNT; type++) {
        struct field_edit own = edit;
        own.added &= type == EVENT_TRACEPOINT ? UINT32_MAX : ~(u32)SHOW_TRACE;
        apply_edit(&choice->types[type], &own);
    }
    return true;
}

bool choose_fields(const struct settings *settings, struct field_choice *choice,
                   struct error *error)
{
    for (enum event_type type = 0; type < EVENT_TYPE_COUNT; type++)
        choice->types[type] = (struct type_fields){default_fields(type)};
    size_t position = 0;
    for (const char *argument; (argument = settings_next(settings, "fields", &position));)
        if (!apply_argument(choice, argument, error))
            return false;
    return true;
}

static enum event_type type_of(const struct recorded_event *event)
{
    return event->pmu && event->pmu->type < EVENT_OTHER ? event->pmu->type : EVENT_OTHER;
}

/* Other formats are described in perf's terms. */
static u64 sample_type_of(const struct recording *recording, const struct recorded_event *event)
{
    if (event->pmu)
        return event->pmu->sample_type;
    u32 has = recording->offers;
    return (has & (HAS_IP | HAS_PLACE | HAS_TRANSFERS) ? PERF_SAMPLE_IP : 0U) |
           (has & (HAS_PID | HAS_TID) ? PERF_SAMPLE_TID : 0U) |
           (has & HAS_TIME ? PERF_SAMPLE_TIME : 0U) | (has & HAS_CPU ? PERF_SAMPLE_CPU : 0U) |
           (has & HAS_ADDRESS ? PERF_SAMPLE_ADDR : 0U) |
           (has & HAS_CHAIN ? PERF_SAMPLE_CALLCHAIN : 0U);
}

bool event_has_chains(const struct recording *recording, const struct recorded_event *event)
{
    return sample_type_of(recording, event) & PERF_SAMPLE_CALLCHAIN;
}

bool event_is_dummy(const struct recorded_event *event)
{
    return type_of(event) == EVENT_SOFTWARE && event->pmu->config == PERF_COUNT_SW_DUMMY;
}

static u32 recorded_fields(const struct recording *recording, const struct recorded_event *event)
{
    u64 sample_type = sample_type_of(recording, event);
    u32 fields = 0;
    for (size_t i = 0; i < ARRAY_SIZE(known_fields); i++)
        if (!known_fields[i].needs || (known_fields[i].needs & sample_type))
            fields |= known_fields[i].bit;
    return fields;
}

u32 fields_of_event(const struct field_choice *choice, const struct recording *recording,
                    const struct recorded_event *event, bool hides_chains)
{
    const struct type_fields *type = &choice->types[type_of(event)];
    u32 fields = type->shown & (type->named | recorded_fields(recording, event));
    if (!type->is_given && !hides_chains && event_has_chains(recording, event))
        fields |= WHERE;
    return fields & SHOW_DSOFF ? fields | SHOW_DSO : fields;
}

static bool check_dependencies(const struct type_fields *type, struct error *error)
{
    if ((type->named & SHOW_SYMOFF) && !(type->shown & SHOW_SYM))
        return fail_usage(error, "the field 'symoff' needs 'sym' as well");
    if ((type->shown & SHOW_SRCLINE) && !(type->shown & SHOW_IP))
        return fail_usage(error, "the field 'srcline' needs 'ip' as well");
    return true;
}

static bool refuse_absent(u32 absent, struct error *error)
{
    for (size_t i = 0; i < ARRAY_SIZE(known_fields); i++) {
        const struct known_field *field = &known_fields[i];
        if (absent & field->bit)
            return fail(error, "cannot print the field '%s': it was not recorded%s%s", field->name,
                        field->remedy ? "; use perf record " : "",
                        field->remedy ? field->remedy : "");
    }
    return true;
}

bool check_fields(const struct field_choice *choice, const struct recording *recording,
                  struct error *error)
{
    u32 named = 0, found = 0;
    bool has_type[EVENT_TYPE_COUNT] = {0};
    vec_each (event, &recording->events) {
        const struct type_fields *type = &choice->types[type_of(event)];
        has_type[type_of(event)] = true;
        if (event_is_dummy(event))
            continue;
        if (!check_dependencies(type, error))
            return false;
        named |= type->named;
        found |= type->named & recorded_fields(recording, event);
    }
    for (size_t i = 0; i < ARRAY_SIZE(named_types); i++)
        if (choice->types[named_types[i]].is_given_alone && !has_type[named_types[i]])
            return fail(error, "-F names %s events, and the recording has none", type_names[i]);
    return refuse_absent(named & ~found, error);
}

void put_field_names(struct buffer *out)
{
    for (size_t i = 0; i < ARRAY_SIZE(known_fields); i++)
        put_format(out, "%s%s", i ? ", " : "", known_fields[i].name);
}

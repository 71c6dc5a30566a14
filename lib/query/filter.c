#include "query/filter.h"

#include "base/text.h"
#include "model/event_name.h"
#include "query/time_window.h"

const struct option_spec filter_options[] = {
    {"event", "NAME,...", "only these events, with or without their :modifiers and core PMU"},
    {"pid", "PID,...", "only these processes"},
    {"tid", "TID,...", "only these threads"},
    {"comm", "NAME,...", "only threads with these names"},
    {"cpu", "LIST", "only these CPUs, such as 0,4-7"},
    {"domain", "LIST", "only these Xen domains"},
    {"mode", "MODE,...", "user, kernel, hypervisor, guest-user, guest-kernel, guest or host"},
    {"time", "START,END",
     "only this span: seconds as recorded, or +1,+2.5 or 10%,20% from the first sample; either may "
     "be left out"},
    {"dso", "FILE,...", "only code in these files, by path, base name or glob"},
    {"symbol", "NAME,...", "only code in these functions, by name, last part of it or glob"},
    {"under", "NAME,...", "only samples with one of these functions anywhere on the stack"},
    {0},
};

struct id_range {
    i64 first, last;
};

struct id_filter {
    VEC(struct id_range) ranges;
};

/* The values as given: names may hold commas themselves, as in cpu/event=1,umask=2/ or map<K, V>.
 */
struct name_filter {
    VEC(const char *) lists;
};

struct filter {
    const struct catalog *catalog;
    struct code_filter *code;
    struct id_filter pids, tids, cpus, domains;
    struct name_filter events, comms;
    VEC(bool) event_matches;
    u32 modes;
    struct time_window time;
    bool is_empty, spares_records;
};

static bool parse_id(struct span text, i64 *id)
{
    u64 value = 0;
    bool valid = span_equals(text, "-1") || (parse_u64(text, 10, &value) && value <= INT32_MAX);
    *id = span_equals(text, "-1") ? -1 : (i64)value;
    return valid;
}

static bool parse_id_range(struct span word, struct id_range *range)
{
    const u8 *dash = memchr(word.data + 1, '-', word.size - 1);
    size_t size = dash ? (size_t)(dash - word.data) : word.size;
    return parse_id((struct span){word.data, size}, &range->first) &&
           parse_id(dash ? (struct span){dash + 1, word.size - size - 1} : word, &range->last) &&
           range->first <= range->last;
}

static bool parse_ids(const struct settings *settings, const char *name, struct id_filter *ids,
                      struct error *error)
{
    size_t position = 0;
    for (const char *value; (value = settings_next(settings, name, &position));) {
        size_t before = ids->ranges.count;
        struct span rest = span_of(value), word;
        struct id_range range;
        while ((word = span_next_word(&rest, ", ")).size && parse_id_range(word, &range))
            vec_push(&ids->ranges, range);
        if (word.size || ids->ranges.count == before)
            return fail_usage(error, "--%s takes numbers or ranges, such as 1,4-7, not '%s'", name,
                              value);
    }
    return true;
}

static void collect_names(const struct settings *settings, const char *name,
                          struct name_filter *names)
{
    size_t position = 0;
    for (const char *value; (value = settings_next(settings, name, &position));)
        vec_push(&names->lists, value);
}

static bool parse_modes(const struct settings *settings, u32 *modes, struct error *error)
{
    static const char *const names[] = {"kernel",     "user",  "hypervisor", "guest-kernel",
                                        "guest-user", "guest", "host"};
    static const u32 sets[] = {
        1 << MODE_KERNEL,
        1 << MODE_USER,
        1 << MODE_HYPERVISOR,
        1 << MODE_GUEST_KERNEL,
        1 << MODE_GUEST_USER,
        1 << MODE_GUEST_KERNEL | 1 << MODE_GUEST_USER,
        1 << MODE_KERNEL | 1 << MODE_USER | 1 << MODE_HYPERVISOR,
    };
    size_t position = 0;
    for (const char *value; (value = settings_next(settings, "mode", &position));) {
        struct span rest = span_of(value), word = span_next_word(&rest, ",");
        do {
            size_t i = 0;
            while (i < ARRAY_SIZE(names) && !span_equals(word, names[i]))
                i++;
            if (i == ARRAY_SIZE(names)) {
                explain_unknown_word(error, "--mode", word, names, ARRAY_SIZE(names));
                return false;
            }
            *modes |= sets[i];
        } while ((word = span_next_word(&rest, ",")).size);
    }
    return true;
}

struct filter *filter_new(const struct settings *settings, struct symbols *symbols,
                          struct unwinder *unwinder, unsigned jobs, struct error *error)
{
    struct filter *filter = NEW(struct filter);
    *filter = (struct filter){symbols_catalog(symbols),
                              code_filter_new(settings, symbols, unwinder, jobs), .is_empty = true};
    for (const struct option_spec *option = filter_options; option->name; option++)
        filter->is_empty &= !settings_get(settings, option->name);
    collect_names(settings, "event", &filter->events);
    collect_names(settings, "comm", &filter->comms);

    if (parse_ids(settings, "pid", &filter->pids, error) &&
        parse_ids(settings, "tid", &filter->tids, error) &&
        parse_ids(settings, "cpu", &filter->cpus, error) &&
        parse_ids(settings, "domain", &filter->domains, error) &&
        parse_modes(settings, &filter->modes, error) &&
        time_window_read(&filter->time, settings, error))
        return filter;
    filter_free(filter);
    return NULL;
}

void filter_free(struct filter *filter)
{
    if (!filter)
        return;
    vec_free(&filter->pids.ranges);
    vec_free(&filter->tids.ranges);
    vec_free(&filter->cpus.ranges);
    vec_free(&filter->domains.ranges);
    vec_free(&filter->events.lists);
    vec_free(&filter->comms.lists);
    code_filter_free(filter->code);
    vec_free(&filter->event_matches);
    free(filter);
}

/* Whether `name` stands in the list between commas or ends. */
static bool list_has(const char *list, struct span name)
{
    for (const char *at = list; at; at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL)
        if (!strncmp(at, (const char *)name.data, name.size) &&
            (!at[name.size] || at[name.size] == ','))
            return true;
    return false;
}

static bool names_have(const struct name_filter *names, const char *name)
{
    vec_each (list, &names->lists)
        if (name && list_has(*list, span_of(name)))
            return true;
    return false;
}

/* Commas between slashes, as in cpu/event=1,umask=2/, are part of a name. */
static struct span next_event_name(const char **list)
{
    struct span name = {(const u8 *)*list, 0};
    for (bool inside = false; name.data[name.size] && (inside || name.data[name.size] != ',');
         name.size++)
        inside ^= name.data[name.size] == '/';
    *list = name.data[name.size] ? *list + name.size + 1 : NULL;
    return name;
}

static bool list_has_event(const char *list, const char *event)
{
    if (list_has(list, span_of(event)))
        return true;
    while (list)
        if (event_is_called(event, next_event_name(&list)))
            return true;
    return false;
}

void filter_update(struct filter *filter)
{
    code_filter_update(filter->code);
    while (filter->event_matches.count < filter->catalog->events.count) {
        bool matches = false;
        vec_each (list, &filter->events.lists)
            matches |=
                list_has_event(*list, filter->catalog->events.items[filter->event_matches.count]);
        vec_push(&filter->event_matches, matches);
    }
}

static bool names_an_event(const struct catalog *catalog, struct span word)
{
    vec_each (event, &catalog->events)
        if (event_is_called(*event, word))
            return true;
    return false;
}

bool filter_check_events(const struct filter *filter, struct error *error)
{
    const struct catalog *catalog = filter->catalog;
    vec_each (list, &filter->events.lists) {
        for (const char *rest = *list; rest;) {
            struct span word = next_event_name(&rest);
            if (!names_an_event(catalog, word)) {
                explain_unknown_word(error, "--event", word, catalog->events.items,
                                     catalog->events.count);
                return false;
            }
        }
    }
    return true;
}

bool filter_accepts_event(const struct filter *filter, u32 event)
{
    return !filter->events.lists.count || filter->event_matches.items[event];
}

bool filter_is_empty(const struct filter *filter)
{
    return filter->is_empty;
}

const char *filter_needs_whole(const struct filter *filter)
{
    return filter->time.is_given                 ? "--time is placed in the whole recording"
           : code_filter_has_names(filter->code) ? "a filter's names are matched against all of it"
                                                 : NULL;
}

struct code_filter *filter_of_code(const struct filter *filter)
{
    return filter->code;
}

void filter_spare_records(struct filter *filter)
{
    filter->spares_records = true;
}

static bool accepts_id(const struct id_filter *ids, bool known, i32 id)
{
    vec_each (range, &ids->ranges)
        if (known && id >= range->first && id <= range->last)
            return true;
    return !ids->ranges.count;
}

static bool is_spared(const struct filter *filter, const struct sample *sample)
{
    return filter->spares_records && sample->kind != KIND_SAMPLE;
}

/* Without these, a stream's events and calls would be paired across what is missing. */
static bool is_filtered_later(const struct sample *sample)
{
    return sample->kind == KIND_GAP || (sample->has & HAS_TRANSFERS);
}

static bool accepts_fields(void *context, struct scan_worker *worker, const struct sample *sample)
{
    const struct filter *filter = context;
    u32 has = sample->has;
    if (is_spared(filter, sample) && !is_filtered_later(sample))
        return accepts_id(&filter->cpus, has & HAS_CPU, sample->cpu);
    if (filter->events.lists.count &&
        !((has & HAS_EVENT) && filter->event_matches.items[sample->event]))
        return false;
    if (is_filtered_later(sample))
        return true;
    return accepts_id(&filter->pids, has & HAS_PID, sample->pid) &&
           accepts_id(&filter->tids, has & HAS_TID, sample->tid) &&
           accepts_id(&filter->cpus, has & HAS_CPU, sample->cpu) &&
           accepts_id(&filter->domains, has & HAS_DOMAIN, sample->domain) &&
           (!filter->modes || (filter->modes & BIT(sample->mode))) &&
           (!filter->time.is_given || ((has & HAS_TIME) && sample->time >= filter->time.start &&
                                       sample->time <= filter->time.end)) &&
           (!filter->comms.lists.count ||
            names_have(&filter->comms, tasks_name_of(&worker->recording->tasks, sample)));
}

static bool accepts(void *context, struct scan_worker *worker, const struct sample *sample)
{
    struct filter *filter = context;
    return accepts_fields(filter, worker, sample) &&
           (is_filtered_later(sample) || is_spared(filter, sample) ||
            code_filter_accepts_stack(filter->code, worker, sample));
}

static bool selects(void *context, struct scan_worker *worker, const struct sample *sample)
{
    struct filter *filter = context;
    return is_filtered_later(sample) || is_spared(filter, sample) ||
           code_filter_accepts_instruction(filter->code, worker, sample);
}

struct call_filter filter_of_calls(struct filter *filter)
{
    struct call_filter calls = {filter->is_empty ? NULL : accepts_fields, filter,
                                filter->time.start, filter->time.end};
    code_filter_add_to_calls(filter->code, &calls);
    return calls;
}

void filter_join_waits(struct filter *filter, struct waits *waits, struct scan *scan)
{
    const struct scheduling *scheduling = &scan->recording->scheduling;
    if (!scheduling->wait_end || !filter_accepts_event(filter, scheduling->wait_event))
        return;
    if (filter->events.lists.count)
        waits_require(waits, WAITS_ALL);
    time_window_place(&filter->time, scan);
    waits_join_scan(waits, scan, filter->time.start, filter->time.end);
    bool wants_others = false;
    vec_each (event, &scan->recording->events)
        wants_others |= filter_accepts_event(filter, event->event);
    scan->wants_only_derived |= !wants_others;
}

void filter_apply(struct filter *filter, struct scan *scan, u32 kinds, enum symbol_scope scope)
{
    if (filter->is_empty)
        return;
    time_window_place(&filter->time, scan);
    scan->test_context = filter;
    scan->accept = accepts_fields;
    scan->select = NULL;
    code_filter_look_ahead(filter->code, *scan, kinds & ~KINDS_OF_SIDEBAND, scope);
    scan->accept = accepts;
    scan->select = scope != SYMBOLS_LATER && code_filter_has_places(filter->code) ? selects : NULL;
}

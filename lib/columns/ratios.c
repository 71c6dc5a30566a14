#include "columns/ratios.h"

#include <strings.h>

#include "base/text.h"
#include "model/event_name.h"

#define CYCLES "cycles cpu-cycles cpu_cycles cpu_clk_unhalted.thread cpu_clk_unhalted.thread_p"
#define INSTRUCTIONS "instructions inst_retired inst_retired.any inst_retired.any_p"
#define BRANCHES "branches branch-instructions br_retired br_inst_retired.all_branches"
#define BRANCH_MISSES "branch-misses br_mis_pred_retired br_misp_retired.all_branches"

static const struct known_ratio {
    const char *name, *title;
    enum column_type type;
    const char *dividends, *divisors; /* the names that the events go by */
} known_ratios[] = {
    {"ipc", "IPC", COLUMN_RATIO, INSTRUCTIONS, CYCLES},
    {"branch_miss_rate", "Branch miss", COLUMN_PERCENT, BRANCH_MISSES, BRANCHES},
    {"cache_miss_rate", "Cache miss", COLUMN_PERCENT, "cache-misses", "cache-references"},
    {"l1d_miss_rate", "L1d miss", COLUMN_PERCENT, "L1-dcache-load-misses", "L1-dcache-loads"},
    {"l1i_miss_rate", "L1i miss", COLUMN_PERCENT, "L1-icache-load-misses", "L1-icache-loads"},
    {"llc_miss_rate", "LLC miss", COLUMN_PERCENT, "LLC-load-misses", "LLC-loads"},
    {"dtlb_miss_rate", "dTLB miss", COLUMN_PERCENT, "dTLB-load-misses", "dTLB-loads"},
    {"itlb_miss_rate", "iTLB miss", COLUMN_PERCENT, "iTLB-load-misses", "iTLB-loads"},
    {"frontend_stall_rate", "Front stall", COLUMN_PERCENT,
     "stalled-cycles-frontend idle-cycles-frontend", CYCLES},
    {"backend_stall_rate", "Back stall", COLUMN_PERCENT,
     "stalled-cycles-backend idle-cycles-backend", CYCLES},
};

static void ratio_free(struct ratio *ratio)
{
    free(ratio->name);
    free(ratio->title);
    vec_free(&ratio->dividend.list);
    vec_free(&ratio->divisor.list);
}

void ratios_free(struct ratios *ratios)
{
    vec_each (ratio, &ratios->list)
        ratio_free(ratio);
    vec_free(&ratios->list);
}

/* A whole name means that event alone, though it may also be short for others. */
static bool find_events(struct event_set *set, const struct catalog *catalog, struct span word)
{
    set->list.count = 0;
    for (u32 event = 0; event < catalog->events.count; event++) {
        bool is_whole = span_equals(word, catalog->events.items[event]);
        set->list.count = is_whole ? 0 : set->list.count;
        if (is_whole || event_is_called(catalog->events.items[event], word))
            vec_push(&set->list, event);
        if (is_whole)
            break;
    }
    return set->list.count;
}

/* Names have slashes of their own, as cpu/cycles/ does, so each slash is tried. */
static bool parse_ratio(struct ratio *ratio, const struct catalog *catalog, const char *text,
                        struct error *error)
{
    struct span unknown = {(const u8 *)text, strcspn(text, "/")};
    if (!text[unknown.size])
        return fail_usage(error, "--ratio takes two events, such as instructions/cycles, not '%s'",
                          text);
    for (const char *slash = text; (slash = strchr(slash, '/')); slash++) {
        if (!find_events(&ratio->dividend, catalog,
                         (struct span){(const u8 *)text, (size_t)(slash - text)}))
            continue;
        unknown = span_of(slash + 1);
        if (find_events(&ratio->divisor, catalog, unknown))
            return true;
    }
    explain_unknown_word(error, "--ratio event", unknown, catalog->events.items,
                         catalog->events.count);
    return false;
}

bool add_asked_ratios(struct ratios *ratios, const struct settings *settings,
                      const struct catalog *catalog, struct error *error)
{
    size_t position = 0, number = 1;
    for (const char *text; (text = settings_next(settings, "ratio", &position)); number++) {
        struct ratio ratio = {number > 1 ? xasprintf("ratio_%zu", number) : xstrdup("ratio"),
                              xstrdup(text), COLUMN_RATIO};
        if (!parse_ratio(&ratio, catalog, text, error)) {
            ratio_free(&ratio);
            return false;
        }
        vec_push(&ratios->list, ratio);
    }
    return true;
}

static bool is_among(struct span base, const char *names)
{
    struct span rest = span_of(names);
    for (struct span name; (name = span_next_word(&rest, " ")).size;)
        if (name.size == base.size &&
            !strncasecmp((const char *)name.data, (const char *)base.data, base.size))
            return true;
    return false;
}

/* Which code an event counts: its kind of core, and its privilege levels. */
static void put_scope(struct buffer *out, struct event_name name)
{
    if (!span_equals(name.pmu, "cpu"))
        put_bytes(out, name.pmu.data, name.pmu.size);
    const char *separator = out->size ? "_" : "";
    for (const char *level = "ukh"; *level; level++) {
        if (memchr(name.modifiers.data, *level, name.modifiers.size)) {
            put_format(out, "%s%c", separator, *level);
            separator = "";
        }
    }
}

/* The first of the events that has one of the names, and this scope. */
static const u32 *find_known(const struct catalog *catalog, const struct event_set *events,
                             const char *names, const char *scope)
{
    vec_each (event, &events->list) {
        struct event_name name = counted_event_name(catalog->events.items[*event]);
        AUTO_BUFFER own = {0};
        put_scope(&own, name);
        if (is_among(name.base, names) && !strcmp(buffer_text(&own), scope))
            return event;
    }
    return NULL;
}

/* If there are several, each has its scope in its name. */
static void add_known_ratio(struct ratios *ratios, const struct catalog *catalog,
                            const struct event_set *events, const struct known_ratio *known)
{
    size_t first = ratios->list.count;
    vec_each (event, &events->list) {
        AUTO_BUFFER text = {0};
        put_scope(&text, counted_event_name(catalog->events.items[*event]));
        const char *scope = buffer_text(&text), *gap = *scope ? " " : "";
        const u32 *divisor = find_known(catalog, events, known->divisors, scope);
        if (!divisor || find_known(catalog, events, known->dividends, scope) != event)
            continue;
        struct ratio ratio = {xasprintf("%s%s%s", known->name, *scope ? "_" : "", scope),
                              xasprintf("%s%s%s", known->title, gap, scope), known->type};
        vec_push(&ratio.dividend.list, *event);
        vec_push(&ratio.divisor.list, *divisor);
        vec_push(&ratios->list, ratio);
    }
    if (ratios->list.count == first + 1) {
        vec_last(&ratios->list)->name[strlen(known->name)] = '\0';
        vec_last(&ratios->list)->title[strlen(known->title)] = '\0';
    }
}

void add_known_ratios(struct ratios *ratios, const struct catalog *catalog,
                      const struct event_set *events)
{
    for (size_t i = 0; i < ARRAY_SIZE(known_ratios); i++)
        add_known_ratio(ratios, catalog, events, &known_ratios[i]);
}

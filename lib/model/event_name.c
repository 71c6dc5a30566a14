#include "model/event_name.h"

#include "model/switches.h"

#define MODIFIERS "ukhpPGHSDIWeb"

static struct span between(const char *start, const char *end)
{
    return (struct span){(const u8 *)start, (size_t)(end - start)};
}

static bool are_modifiers(const char *start, const char *end)
{
    return start + strspn(start, MODIFIERS) == end;
}

static struct event_name split_at_colon(const char *start, const char *end)
{
    const char *colon = memrchr(start, ':', (size_t)(end - start));
    if (!colon || !are_modifiers(colon + 1, end))
        return (struct event_name){between(start, start), between(start, end), between(end, end)};
    return (struct event_name){between(start, start), between(start, colon),
                               between(colon + 1, end)};
}

struct event_name split_event_name(const char *name)
{
    const char *end = name + strlen(name), *open = strchr(name, '/'), *close = strrchr(name, '/');
    if (open == close || open == name)
        return split_at_colon(name, end);
    const char *after = close + 1 + (close[1] == ':');
    if (!are_modifiers(after, end))
        return split_at_colon(name, end);
    struct event_name parts = split_at_colon(open + 1, close);
    if (after != end)
        parts = (struct event_name){.base = between(open + 1, close), between(after, end)};
    parts.pmu = between(name, open);
    return parts;
}

static bool is_term_of_sampling(struct span term)
{
    static const char *const starts[] = {"period=",    "freq=",        "time=",       "call-graph=",
                                         "max-stack=", "stack-size=",  "inherit",     "no-inherit",
                                         "overwrite",  "no-overwrite", "branch_type="};
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
        if (span_starts_with(term, starts[i]))
            return true;
    return false;
}

struct event_name counted_event_name(const char *name)
{
    struct event_name parts = split_event_name(name);
    while (parts.pmu.size && parts.base.size) {
        const char *start = (const char *)parts.base.data, *end = start + parts.base.size;
        const char *comma = memrchr(start, ',', parts.base.size);
        if (!is_term_of_sampling(between(comma ? comma + 1 : start, end)))
            break;
        if (!comma)
            return (struct event_name){between(name, name), parts.pmu, parts.modifiers};
        parts.base = between(start, comma);
    }
    return parts;
}

/* Intel's names, and those of the Linux drivers for Arm's and Apple's cores. */
static bool is_core(struct span pmu)
{
    static const char *const prefixes[] = {"cpu_", "armv7_", "armv8_", "armv9_", "apple_"};
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
        if (span_starts_with(pmu, prefixes[i]))
            return true;
    return span_equals(pmu, "cpu");
}

void put_event_of_any_core(struct buffer *out, struct event_name name)
{
    if (is_core(name.pmu) && name.base.size)
        name.pmu.size = 0;
    put_event_in_full(out, name);
}

void put_event_in_full(struct buffer *out, struct event_name name)
{
    put_bytes(out, name.pmu.data, name.pmu.size);
    put_text(out, name.pmu.size ? "/" : "");
    put_bytes(out, name.base.data, name.base.size);
    put_text(out, name.pmu.size ? "/" : name.modifiers.size ? ":" : "");
    put_bytes(out, name.modifiers.data, name.modifiers.size);
}

bool event_is_clock(const char *name)
{
    return is_wait_event(name) || span_starts_with(span_of(name), "cpu-clock") ||
           span_starts_with(span_of(name), "task-clock");
}

static bool is_short_for(struct event_name name, struct span word)
{
    struct event_name plain = name;
    plain.modifiers.size = 0;
    AUTO_BUFFER any_core = {0}, unmodified = {0}, shortest = {0};
    put_event_of_any_core(&any_core, name);
    put_event_in_full(&unmodified, plain);
    put_event_of_any_core(&shortest, plain);
    return span_equals(word, buffer_text(&any_core)) ||
           span_equals(word, buffer_text(&unmodified)) || span_equals(word, buffer_text(&shortest));
}

bool event_is_called(const char *event, struct span word)
{
    return span_equals(word, event) || is_short_for(split_event_name(event), word) ||
           is_short_for(counted_event_name(event), word);
}

#include "query/time_window.h"

#include "base/text.h"
#include "scan/time_span.h"

#define BILLION UINT64_C(1000000000)
#define WHOLE_SPAN (100 * BILLION)
#define USUAL_INTERVAL (BILLION / 10)

static const struct note_kind outside = {"time_outside_recording", SEVERITY_WARNING,
                                         "--time lies outside the recording",
                                         "+1,+2.5 and 10%,20% count from the first sample"};
static const struct note_kind untimed = {"time_not_recorded", SEVERITY_WARNING,
                                         "--time matches nothing, since no sample has a time",
                                         "record with perf record -T"};

/* Leaves *bound alone for empty text. */
static bool parse_bound(struct span text, struct time_bound *bound)
{
    if (!text.size)
        return true;
    if (text.data[text.size - 1] == '%') {
        text.size--;
        bound->kind = PART_OF_SPAN;
        return parse_scaled(text, BILLION, &bound->value) && bound->value <= WHOLE_SPAN;
    }
    bound->kind = *text.data == '+' ? AFTER_FIRST : AS_RECORDED;
    if (bound->kind == AS_RECORDED)
        return parse_scaled(text, BILLION, &bound->value);
    return parse_duration_in((struct span){text.data + 1, text.size - 1}, BILLION, &bound->value);
}

/* perf's 10%/3 is the third tenth. */
static bool choose_slice(struct time_window *window, struct span number)
{
    u64 size = window->from.value, count;
    if (!size || !parse_u64(number, 10, &count) || !count || count > WHOLE_SPAN / size)
        return false;
    window->from.value = size * (count - 1);
    window->to = (struct time_bound){PART_OF_SPAN, size * count};
    return true;
}

static bool parse_window(const char *text, struct time_window *window)
{
    size_t size = strcspn(text, ",-/");
    char separator = text[size];
    struct span second = span_of(text + size + !!separator);
    if (!parse_bound((struct span){(const u8 *)text, size}, &window->from) ||
        (separator && separator != ',' && window->from.kind != PART_OF_SPAN))
        return false;
    if (separator == '/')
        return choose_slice(window, second);
    return parse_bound(second, &window->to) &&
           (window->from.kind != window->to.kind || window->from.value <= window->to.value);
}

bool time_window_is_relative(const char *text)
{
    struct time_window window = {.from.kind = AFTER_FIRST, .to = {AFTER_FIRST, UINT64_MAX}};
    return parse_window(text, &window) && window.from.kind != AS_RECORDED &&
           window.to.kind != AS_RECORDED;
}

bool time_window_read(struct time_window *window, const struct settings *settings,
                      struct error *error)
{
    const char *value = settings_get(settings, "time");
    *window = (struct time_window){value, .to = {AS_RECORDED, UINT64_MAX}, .end = UINT64_MAX};
    return !value || parse_window(value, window) ||
           fail_usage(error,
                      "--time takes START,END in seconds, such as 12.5,13.25 as recorded, or "
                      "+1,+2.5 or 10%%,20%% from the first sample, not '%s'",
                      value);
}

static u64 time_of(struct time_bound bound, struct time_span span)
{
    if (bound.kind != PART_OF_SPAN)
        return add_saturating(bound.kind == AFTER_FIRST ? span.first : 0, bound.value);
    double length = (double)(span.last - span.first);
    double part = length * (double)bound.value / (double)WHOLE_SPAN;
    return bound.value == WHOLE_SPAN || part >= length ? span.last : span.first + (u64)part;
}

static void note_span(struct notes *notes, struct time_span span)
{
    AUTO_BUFFER text = {0};
    put_text(&text, "its samples span ");
    put_duration(&text, span.last - span.first);
    put_text(&text, ", from ");
    put_seconds(&text, span.first, 6);
    put_text(&text, " to ");
    put_seconds(&text, span.last, 6);
    note_detail(notes, &outside, 0, NO_OFFSET, "%s", buffer_text(&text));
}

void time_window_place(struct time_window *window, const struct scan *scan)
{
    if (!window->is_given)
        return;
    bool needs_last = window->from.kind == PART_OF_SPAN || window->to.kind == PART_OF_SPAN;
    struct time_span span = find_time_span(scan, needs_last ? UINT64_MAX : 0);
    /* A trace's last run, or a wait, can reach beyond the times of the samples. */
    bool is_to_the_end = window->to.kind == PART_OF_SPAN && window->to.value == WHOLE_SPAN;
    window->start = window->from.value ? time_of(window->from, span) : 0;
    window->end = is_to_the_end ? UINT64_MAX : time_of(window->to, span);
    if (!span.is_known) {
        note(&scan->recording->notes, &untimed, 0, NO_OFFSET);
        return;
    }
    bool ends_early = window->end < MAX(span.first, window->start);
    if (!needs_last && (ends_early || window->start > span.last))
        span = find_time_span(scan, ends_early ? UINT64_MAX : window->start);
    if (ends_early || window->start > span.last)
        note_span(&scan->recording->notes, span);
}

bool read_interval(const struct settings *settings, u64 *interval, struct error *error)
{
    const char *value = settings_get(settings, "interval");
    *interval = USUAL_INTERVAL;
    return !value || (parse_duration_in(span_of(value), BILLION, interval) && *interval) ||
           fail_usage(error, "--interval takes a length of time, such as 100ms or 2s, not '%s'",
                      value);
}

void divide_into_intervals(const struct scan *scan, u64 interval)
{
    scan->recording->intervals = (struct time_intervals){find_time_span(scan, 0).first, interval};
}

/* Which fields `script` prints: perf's defaults for each type of event, as changed by -F. */
#pragma once

#include "model/decoder.h"

enum {
    SHOW_COMM = 1 << 0,
    SHOW_PID = 1 << 1,
    SHOW_TID = 1 << 2,
    SHOW_CPU = 1 << 3,
    SHOW_TIME = 1 << 4,
    SHOW_PERIOD = 1 << 5,
    SHOW_EVENT = 1 << 6,
    SHOW_TRACE = 1 << 7,
    SHOW_ADDR = 1 << 8,
    SHOW_DATA_SRC = 1 << 9,
    SHOW_WEIGHT = 1 << 10,
    SHOW_INS_LAT = 1 << 11,
    SHOW_RETIRE_LAT = 1 << 12,
    SHOW_IP = 1 << 13,
    SHOW_SYM = 1 << 14,
    SHOW_SYMOFF = 1 << 15,
    SHOW_DSO = 1 << 16,
    SHOW_DSOFF = 1 << 17,
    SHOW_SRCLINE = 1 << 18,
    SHOW_BRSTACK = 1 << 19,
    SHOW_BRSTACKSYM = 1 << 20,
    SHOW_BRSTACKOFF = 1 << 21,
    SHOW_PHYS_ADDR = 1 << 22,
    SHOW_DATA_PAGE_SIZE = 1 << 23,
    SHOW_CODE_PAGE_SIZE = 1 << 24,

    SHOW_BRANCHES = SHOW_BRSTACK | SHOW_BRSTACKSYM | SHOW_BRSTACKOFF,
    SHOW_NAMES = SHOW_SYM | SHOW_DSO | SHOW_SRCLINE,
};

/* The values of perf_event_attr's `type`. Every PMU with a number of its own is "other". */
enum event_type {
    EVENT_HARDWARE,
    EVENT_SOFTWARE,
    EVENT_TRACEPOINT,
    EVENT_CACHE,
    EVENT_RAW,
    EVENT_BREAKPOINT,
    EVENT_OTHER,
    EVENT_TYPE_COUNT,
};

struct type_fields {
    u32 shown;
    u32 named;     /* the user asked for these, so their absence is an error */
    bool is_given; /* by any -F */
    bool is_given_alone;
};

struct field_choice {
    struct type_fields types[EVENT_TYPE_COUNT];
};

/* Applies every --fields in turn to the defaults. */
bool choose_fields(const struct settings *settings, struct field_choice *choice,
                   struct error *error);

/* Fails if no event has a field that was named, or none has a type that was. */
bool check_fields(const struct field_choice *choice, const struct recording *recording,
                  struct error *error);

/* What to print for this event: a default field that it did not record is left out. */
u32 fields_of_event(const struct field_choice *choice, const struct recording *recording,
                    const struct recorded_event *event, bool hides_chains);

bool event_has_chains(const struct recording *recording, const struct recorded_event *event);
/* perf's carrier of mappings and forks, which has no samples. */
bool event_is_dummy(const struct recorded_event *event);

/* For --help. */
void put_field_names(struct buffer *out);

/* --time and --interval. What counts from the first sample is worked out for each recording. */
#pragma once

#include "base/settings.h"
#include "scan/scan.h"

struct time_bound {
    enum {
        AS_RECORDED,
        AFTER_FIRST,
        PART_OF_SPAN
    } kind;
    u64 value; /* nanoseconds, or billionths of a percent */
};

struct time_window {
    bool is_given;
    struct time_bound from, to;
    u64 start, end; /* in the recording in hand, both included */
};

bool time_window_read(struct time_window *window, const struct settings *settings,
                      struct error *error);
/* Whether a value of --time names no time as recorded, and so suits any run. */
bool time_window_is_relative(const char *text);
/* Sets `start` and `end`. If the recording lies outside them, it gets a note that says where. */
void time_window_place(struct time_window *window, const struct scan *scan);

/* In nanoseconds. */
bool read_interval(const struct settings *settings, u64 *interval, struct error *error);
/* Before a scan that groups by time. */
void divide_into_intervals(const struct scan *scan, u64 interval);

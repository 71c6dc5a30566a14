/* How many of a recording's branches or samples a profile of one binary used, and where the rest
 * were. */
#pragma once

#include "export/exporter.h"

/* Why something was not used. Numbers from REASON_COUNT up name the module that it was in. */
enum reason {
    REASON_WRONG_PATH,
    REASON_NOT_TAKEN,
    REASON_KERNEL,
    REASON_EXIT,
    REASON_OUTSIDE_CODE,
    REASON_COUNT,
};

struct usage {
    struct export_run *run;
    enum target_match *matches; /* by module */
    u64 *unused;                /* by reason */
    u64 used;
};

struct usage usage_for(struct export_run *run);
void usage_free(struct usage *usage);

#define AUTO_USAGE CLEANUP(usage_free) struct usage

/* Whether the place is in the binary's code. Only then is the link-time address set. */
static inline bool is_in_binary(const struct usage *usage, struct place place, u64 *address)
{
    return usage->matches[place.module] == TARGET_SAME &&
           target_address(usage->run->target, place, address);
}

/* For a place that is not. */
static inline size_t reason_of_place(const struct usage *usage, struct place place)
{
    return usage->matches[place.module] == TARGET_SAME ? REASON_OUTSIDE_CODE
                                                       : REASON_COUNT + place.module;
}

u64 usage_total(const struct usage *usage);

/* "app: used 6 of 7 branches (85.7%)" and then `ending`; and a remark on the rest. */
void remark_on_usage(const struct usage *usage, const char *one, const char *many,
                     const char *ending);
/* For a usage of nothing: "no taken branch is in app", and where they are. Returns false. */
bool explain_no_usage(const struct usage *usage, const char *one, struct error *error);

/*
 * Reads back what `report --format json` wrote, as far as a comparison needs it: the keys and
 * symbols of the rows, their weights, and each event's totals.
 */
#pragma once

#include "base/error.h"
#include "table/table.h"

struct saved_report {
    VEC(struct table *) tables; /* one, or those of a summary in its order */
    struct table *heading;      /* has only the options with which it was made */
    u64 revision;               /* of the rules under which it was made */
    bool had_damage;            /* in the recordings that it was made from */
};

enum {
    SAVED_REPORT_PROBE_SIZE = 512
};

/* Whether that many bytes begin as a JSON object does, in any encoding that base/text.h reads. */
bool looks_like_saved_report(struct span bytes);

/* Refuses a schema above `newest_schema`. Call saved_report_free whatever this returns. */
bool saved_report_load(struct saved_report *report, struct span bytes, unsigned newest_schema,
                       struct error *error);
void saved_report_free(struct saved_report *report);

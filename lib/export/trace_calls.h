/* The part of a trace export that shows each thread's calls, as slices that nest. */
#pragma once

#include "export/trace_json.h"

struct call_slices {
    struct trace_file *file;
    bool has_gaps; /* the last recording */
    u64 written, too_short, untimed;
};

/* Takes two scans of its own. */
void write_call_slices(struct call_slices *slices, struct scan scan);

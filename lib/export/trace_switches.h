/* The part of a trace export that shows when each thread ran, and where it waited. */
#pragma once

#include "export/trace_json.h"

/* Takes a scan of its own, which has the filters. Returns the number of slices. */
u64 write_thread_states(struct trace_file *file, struct scan scan);

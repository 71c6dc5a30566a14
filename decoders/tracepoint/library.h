/* A recording's tracepoint formats by id. Each is parsed once, however many events have it. */
#pragma once

#include "decoders/tracepoint/format.h"
#include "model/recording.h"

struct library {
    struct source source; /* has no chunks: it is one so that the recording frees it */
    struct format_files files;
    struct tracepoint_format **formats; /* one for each file, once it is parsed */
    struct hashmap by_id;               /* an index, plus one */
};

/* Made on the first call for this recording. */
struct library *library_of(struct recording *recording, struct span tracing_data);

/* NULL if there is none. */
const struct format_file *library_file(const struct library *library, u64 id);

const struct tracepoint_format *
library_format(struct library *library, const struct format_file *file, bool show_common_fields);

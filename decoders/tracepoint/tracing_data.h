/* The tracing data of a perf.data: a copy of each recorded tracepoint's `format` file. */
#pragma once

#include "base/types.h"

struct format_file {
    struct span system, name, text;
    bool big_endian;
    unsigned long_size;
};

enum format_search {
    FORMAT_FOUND,
    FORMAT_ABSENT,
    FORMAT_DATA_DAMAGED,
};

enum format_search find_format_file(struct span tracing_data, u64 id, struct format_file *file);

/* The tracing data of a perf.data: a copy of each recorded tracepoint's `format` file. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct format_file {
    u64 id;
    struct span system, name, text;
    bool big_endian;
    unsigned long_size;
};

/* The constant strings that tracepoints record by their address. */
struct kernel_strings {
    MAP(u64, struct span) by_address;
};

struct format_files {
    struct kernel_strings strings;
    VEC(struct format_file) list;
    bool is_damaged; /* the list ends where the damage starts */
};

struct format_files list_format_files(struct span tracing_data);

/* Why an operation could not go on. Trouble that it can survive is a note: see base/notes.h. */
#pragma once

#include "base/types.h"

struct error {
    bool usage; /* the command line is at fault, not the input */
    char message[1024];
};

PRINTF_LIKE(3, 4) void error_set(struct error *error, bool usage, const char *format, ...);

/* Both are false, for `return fail(...)`. */
#define fail(error, ...) (error_set(error, false, __VA_ARGS__), false)
#define fail_usage(error, ...) (error_set(error, true, __VA_ARGS__), false)

#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(struct error *error, bool usage, const char *format, ...)
{
    /* A copy first, so that a new message may quote the old one. */
    struct error fresh = {.usage = usage};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
}

/* A tracepoint's `print fmt`: a format as the kernel's printf takes it, and its arguments. */
#pragma once

#include "decoders/tracepoint/format.h"

/* NULL if the file has none, or one that cannot be followed. It borrows `format`. */
struct print_format *print_format_parse(const struct tracepoint_format *format, struct span text);
void print_format_free(struct print_format *print);

/* Appends text that is not yet escaped. False, with part of it written, if a value is not there. */
bool print_format_apply(const struct print_format *print, struct span raw,
                        const struct kernel_strings *strings, const struct print_sink *sink);

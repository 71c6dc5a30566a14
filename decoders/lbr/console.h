/* What consoles, logs and tracers put around a line of registers. */
#pragma once

#include "base/types.h"

/*
 * Removes one prefix, if the line has any: "(XEN)", "[  123.456789]", "<6>", a module's "name:",
 * or all of syslog's up to "kernel:". One such as "cpu3:" also sets `cpu`.
 */
bool strip_console_prefix(struct span *line, i32 *cpu);

/* Whether the text says "cpu 3", "CPU3" or "cpu#3" anywhere. */
bool find_cpu(struct span text, i32 *cpu);

enum traced_access {
    NOT_TRACED,
    TRACED_READ,
    TRACED_FAULT, /* a read that failed, whose value means nothing */
    TRACED_WRITE,
};

/*
 * The kernel's msr tracepoints, as ftrace, trace-cmd and perf script print them:
 * "... [003] ... read_msr: 680, value 401136". Leaves what follows the event's name in `line`.
 */
enum traced_access parse_traced_access(struct span *line, i32 *cpu);

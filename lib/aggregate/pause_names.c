#include "aggregate/pause_names.h"

#include "aggregate/intervals.h"

void put_pause_name(struct buffer *out, const struct traced_pause *pause)
{
    const struct sample *origin = pause->origin;
    put_char(out, '[');
    if (origin->has & HAS_TRACE_EVENT) {
        bool is_exit = origin->trace_event->type == TRACE_VM_EXIT;
        put_interval_name(
            out, &(struct trace_interval){is_exit ? INTERVAL_VM_EXIT : INTERVAL_INTERRUPT, origin});
    } else {
        put_text(out, pause->type == BRANCH_SYSCALL     ? "system call"
                      : pause->type == BRANCH_INTERRUPT ? "interrupt"
                                                        : "not traced");
    }
    put_char(out, ']');
}

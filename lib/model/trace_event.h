/* Something that happened to a CPU, as a trace reports it. Its address is the sample's `ip`. */
#pragma once

#include "base/types.h"

enum trace_event_type {
    TRACE_OTHER,
    TRACE_INTERRUPT,
    TRACE_INTERRUPT_RETURN,
    TRACE_VM_EXIT,
    TRACE_VM_ENTRY,
    TRACE_INTERRUPTS_OFF,
    TRACE_INTERRUPTS_ON,
};

/* Plain data: ordered views receive a copy. */
struct trace_event {
    enum trace_event_type type;
    bool has_vector, has_fault_address, has_exit_reason;
    u8 vector;
    u64 fault_address;
    u64 exit_reason;
};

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
    /* On a KIND_GAP: the code could not be followed, but no trace data, and no event, was lost. */
    TRACE_FLOW_LOST,
};

/* Each class has a return instruction of its own. */
enum interrupt_class {
    INTERRUPT_ORDINARY,   /* exceptions, NMIs and INT n too: IRET */
    INTERRUPT_USER,       /* UIRET */
    INTERRUPT_MANAGEMENT, /* RSM */
};

/* Plain data: ordered views receive a copy. */
struct trace_event {
    enum trace_event_type type;
    enum interrupt_class interrupt_class;
    bool has_vector, has_fault_address, has_exit_reason;
    /* A filter refused it. It comes all the same, since another event may end with it. */
    bool is_refused;
    u8 vector;
    u64 fault_address;
    u64 exit_reason;
};

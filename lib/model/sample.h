/*
 * The one thing that decoders produce. A sample is a borrowed view, valid during the call that
 * delivers it. An optional member means something only if its bit is in `has`.
 */
#pragma once

#include "model/access.h"
#include "model/branch.h"
#include "model/fields.h"
#include "model/place.h"
#include "model/switches.h"
#include "model/trace_event.h"
#include "model/transfer.h"

enum sample_kind {
    KIND_SAMPLE, /* a real sample: what `info` counts */
    KIND_FLOW,   /* a stretch of branches from a trace */
    KIND_EDGE,   /* a branch or range that comes with a count */
    KIND_EVENT,  /* a trace event */
    KIND_GAP,    /* the stream lost data here: pair nothing across it */
    KIND_MMAP,
    KIND_COMM,
    KIND_FORK,
    KIND_EXIT,
    KIND_SWITCH,
    KIND_LOST,
    KIND_THROTTLE,
    KIND_UNTHROTTLE,
    KIND_RECORD, /* any other record of the container */
    /* Other forms of KIND_FLOW, which have `transfers`. A sink may ask for one of them. */
    KIND_PATH,  /* every taken branch */
    KIND_CALLS, /* the same, but jumps that stay in their function may be left out */
    KIND_COUNT,
};

/* Sets of kinds. */
#define KINDS(kind) (1U << (kind))
#define KINDS_WITH_BRANCHES (KINDS(KIND_SAMPLE) | KINDS(KIND_FLOW) | KINDS(KIND_EDGE))
#define KINDS_OF_SIDEBAND (KINDS(KIND_PATH) - KINDS(KIND_MMAP))
#define KINDS_WITH_TRANSFERS (KINDS(KIND_PATH) | KINDS(KIND_CALLS))
#define ALL_KINDS (KINDS(KIND_PATH) - 1) /* each thing once: the flow as KIND_FLOW */

enum mode {
    MODE_UNKNOWN,
    MODE_KERNEL,
    MODE_USER,
    MODE_HYPERVISOR,
    MODE_GUEST_KERNEL,
    MODE_GUEST_USER,
    MODE_COUNT,
};

enum {
    HAS_EVENT = 1 << 0, /* every kind before KIND_MMAP has one */
    HAS_TIME = 1 << 1,
    HAS_IP = 1 << 2,
    HAS_PID = 1 << 3,
    HAS_TID = 1 << 4,
    HAS_CPU = 1 << 5,
    HAS_DOMAIN = 1 << 6,
    HAS_PERIOD = 1 << 7,
    HAS_ADDRESS = 1 << 8,
    HAS_PLACE = 1 << 9,
    HAS_BRANCHES = 1 << 10,
    HAS_CHAIN = 1 << 11,
    HAS_SWITCH = 1 << 27, /* a sample has it only for a sink that wants KIND_SWITCH */
    HAS_WAIT = 1 << 28,   /* the period is time off the CPU, after `thread_switch` */
    /* A counter's increase, read by the sample just before it, whose place and stack it shares. */
    HAS_READING = 1 << 30,
    HAS_USER_STATE = 1 << 12,
    HAS_MEMORY = 1 << 13,
    HAS_FETCH = 1 << 14,
    HAS_TRACE_EVENT = 1 << 15,
    HAS_DETAILS = 1 << 16,
    HAS_PAYLOAD = 1 << 17,
    HAS_TRACEPOINT = 1 << 18, /* the payload is a tracepoint's fields */
    HAS_TRANSFERS = 1 << 26,  /* `mode` then says only whether they are a guest's */
    HAS_EXACT_IP =
        1 << 24, /* the hardware gave `ip`; a call chain starts where the interrupt came */
                 /* Never set in a sample: the totals work these out. */
    HAS_HISTORY = 1 << 19,
    HAS_EXECUTED_BRANCHES = 1 << 23,
    HAS_CALL_STACK = 1 << 25, /* the other thing that a branch stack can be */
    HAS_PREDICTIONS = 1 << 20,
    HAS_MODE = 1 << 22,
    HAS_TRACE = 1 << 21, /* only ever offered: the recording holds a trace */
};

/* Innermost first. A value from CHAIN_MARKERS up is no address: it gives the mode of what follows.
 */
struct call_chain {
    const u64 *addresses;
    u32 count;
    bool is_full;   /* it is as deep as the recorder allowed */
    bool is_walked; /* it is what walk_stack gave, and needs no repair */
};

#define CHAIN_MARKERS ((u64)-4095)

/* User registers and the top of the user stack, for unwinding. */
struct user_state {
    bool is_64_bit;
    u64 register_mask;    /* by perf's numbers for the recording's machine */
    const u64 *registers; /* one for each bit of the mask, lowest first */
    struct span stack;    /* from the stack pointer upwards, in the recording's byte order */
};

/* A row of an edge table. */
struct edge {
    bool is_range;
    struct place from, to; /* of a range: its first instruction and its closing branch */
    u64 count;
    u64 flags; /* of a branch: type, speculation, BRANCH_NOT_TAKEN, and a prediction bit if known */
    u64 mispredicts; /* of a branch */
    /* Of a range: */
    struct place entered_from; /* the source of the branch that led to it */
    bool spans_kernel;         /* kernel entries lay between its ends, and were passed over */
    bool enters_kernel;        /* its closing branch leaves user code for the kernel */
    bool is_repeat;            /* it lies between a stack's two newest entries, which are equal */
    u64 cycles, timed;         /* the total over the `timed` executions that have a cycle count */
};

/* What KIND_MMAP, KIND_COMM, KIND_FORK and KIND_EXIT say. */
struct task_change {
    i32 pid, tid;
    i32 parent_pid, parent_tid;
    i32 running_pid, running_tid; /* who made the change, such as the parent of a fork */
    struct span name;             /* the path or the command */
    bool is_exec;      /* a new command, or a process that does not inherit its parent's mappings */
    bool is_data;      /* a mapping that is not executable */
    bool has_identity; /* the rest was recorded: an inode or a build id, and the protection */
    u64 start, size, offset;
    u32 major, minor, protection, map_flags;
    u64 inode, generation;
    struct span build_id;
};

struct sample {
    enum sample_kind kind;
    enum mode mode;
    u32 has;
    u32 event;  /* in the catalog */
    u32 stream; /* of trace events and gaps: which CPU's or thread's trace they are from */
    i32 pid, tid, cpu;
    i32 domain; /* Xen */
    /* Always set: orders records and selects mappings. The time, or in inputs that have none, the
     * position. */
    u64 moment;
    u64 time; /* nanoseconds */
    u64 ip;

    /* Ordered consumers get the members above and `trace_event`, and nothing else. */
    const struct trace_event *trace_event;

    const char *source; /* the decoder's name */
    u64 period;
    u64 address;        /* of the data */
    struct place place; /* of the instruction, where the input gives that and not an address */
    struct branch_stack branches;
    struct transfers transfers;
    struct call_chain chain;
    const struct user_state *user_state;
    const struct memory_access *memory;
    const struct fetch_access *fetch;
    const struct edge *edge;          /* with KIND_EDGE */
    const struct task_change *change; /* with KIND_MMAP to KIND_EXIT */
    const struct thread_switch *thread_switch;
    struct details details; /* the container's other fields */
    struct details payload; /* the fields of the decoder that claimed the sample */
};

/* How much of the event a sample stands for. */
static inline u64 sample_weight(const struct sample *sample)
{
    return sample->has & HAS_PERIOD ? sample->period : 1;
}

/* All zero if the sample lacks it. */
static inline struct field payload_field(const struct sample *sample, const char *name)
{
    return sample->has & HAS_PAYLOAD ? find_detail(&sample->payload, name) : (struct field){0};
}

/* Whether the event is a value that the program wrote into its trace. That is its "payload". */
static inline bool event_is_write(const struct sample *sample)
{
    return sample->kind == KIND_EVENT &&
           span_equals(payload_field(sample, "event").bytes, "ptwrite");
}

/* False for a gap where only the code could not be followed. */
static inline bool gap_lost_data(const struct sample *sample)
{
    return sample->kind == KIND_GAP &&
           !((sample->has & HAS_TRACE_EVENT) && sample->trace_event->type == TRACE_FLOW_LOST);
}

static inline bool mode_is_guest(enum mode mode)
{
    return mode == MODE_GUEST_KERNEL || mode == MODE_GUEST_USER;
}

static inline bool is_kernel_address(u64 address)
{
    return address >> 63;
}

/* NULL for MODE_UNKNOWN. */
const char *mode_name(enum mode mode);
const char *sample_kind_name(enum sample_kind kind);
/* Goes through a sample's call chain, innermost first, without its markers. Start with all zero. */
struct chain_entry {
    u32 position; /* of the next one */
    u64 address;
    enum mode mode;
    bool is_return; /* the first address of each mode is where it was interrupted; the rest follow
                       calls */
};

/* The mode that a call chain's marker announces. */
enum mode chain_marker_mode(u64 marker);
u64 chain_marker_of(enum mode mode);

static inline bool next_chain_entry(const struct sample *sample, struct chain_entry *entry)
{
    bool is_first = !entry->position;
    entry->mode = is_first ? sample->mode : entry->mode;
    while ((sample->has & HAS_CHAIN) && entry->position < sample->chain.count) {
        entry->address = sample->chain.addresses[entry->position++];
        if (entry->address < CHAIN_MARKERS) {
            entry->is_return = !is_first && entry->address;
            return true;
        }
        entry->mode = chain_marker_mode(entry->address);
        is_first = true;
    }
    return false;
}

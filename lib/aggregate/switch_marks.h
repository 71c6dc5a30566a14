/* What the workers keep of each record for the thread that pairs switches in time order. */
#pragma once

#include "scan/scan.h"
#include "unwind/stack.h"

enum mark_kind {
    MARK_OUT,
    MARK_IN,
    MARK_SAMPLED_OUT, /* a sample taken at a switch, which has the stack */
    MARK_SEEN,        /* any other sign that the thread runs */
    MARK_FORK,
    MARK_EXIT,
};

/* Its call chain follows it. */
struct switch_mark {
    u64 time, ip;
    enum mark_kind kind;
    enum mode mode;
    u32 has;
    i32 pid, tid, cpu;
    struct thread_switch change;
    u32 chain_count;
    bool is_full, is_walked; /* of the chain */
};

struct mark_writer {
    struct unwinder *unwinder;
    bool wants_sightings; /* MARK_SEEN */
};

/* For scan_and_replay. Its context is a struct mark_writer. */
extern const struct consumer_type mark_consumer;

/*
 * The oprofile event buffer is a stream of words with no lengths. An escape word starts an item,
 * which mostly changes the state in which later samples are read. A walk is a position and that
 * state, so a copy of one lets any thread go on from there.
 */
#pragma once

#include "base/cursor.h"
#include "decoders/ibs/registers.h"

enum {
    MAX_COUNTERS = 64
};

struct stream {
    struct span bytes;
    size_t word_size;
    u64 escape;
    bool has_target; /* op items end in the branch target */
};

enum trace_state {
    OUTSIDE_TRACE,
    BEFORE_LEAF,
    AFTER_LEAF,
};

struct walk {
    size_t at;
    u32 has; /* HAS_CPU, HAS_PID and HAS_TID */
    i32 cpu, pid, tid;
    i32 domain;     /* 0 is the one that profiles */
    enum mode mode; /* kernel, user or hypervisor, whatever the domain */
    u64 cookie;     /* of the file that user offsets are in; 0 if there is none */
    enum trace_state trace;
    /* What Xen's producer is about to add to the stream by mistake. */
    unsigned phantoms;
    size_t leak_at, leak_end;
    enum mode mode_before_leak;
    /* What has been seen. */
    u64 escapes, faults;
    bool saw_xen, saw_domains;
};

enum item_kind {
    ITEM_SAMPLE,
    ITEM_LEAF, /* a sample whose callers follow */
    ITEM_CALLER,
    ITEM_IBS,
};

struct item {
    enum item_kind kind;
    size_t offset;
    enum ibs_type type; /* of ITEM_IBS */
    u64 value;          /* an address or a file offset */
    u64 counter;        /* below MAX_COUNTERS */
};

static inline struct stream stream_over(struct span bytes, size_t word_size)
{
    return (struct stream){bytes, word_size, word_size == 8 ? UINT64_MAX : UINT32_MAX};
}

/* Word `index` from the byte offset `at`, or 0 beyond the end. */
static inline u64 stream_word(const struct stream *stream, size_t at, size_t index)
{
    at += index * stream->word_size;
    if (UNLIKELY(at + stream->word_size > stream->bytes.size))
        return 0;
    return stream->word_size == 8 ? load_u64(stream->bytes.data + at, false)
                                  : load_u32(stream->bytes.data + at, false);
}

/* Whether an escape word and a known code are at `at`. */
bool stream_has_item(const struct stream *stream, size_t at);
bool stream_has_op(const struct stream *stream, size_t at);
/* Whether it opens as the kernel's buffer does, with a CPU's flush. */
bool stream_opens_with_flush(const struct stream *stream);

/*
 * Walks to the next sample that starts before `end`, and past it. What cannot be used is skipped,
 * and counted in `notes` unless that is NULL.
 */
bool stream_next(const struct stream *stream, struct walk *walk, size_t end, struct item *item,
                 struct notes *notes);

/* Stores the registers of an ITEM_IBS. */
void stream_registers(const struct stream *stream, const struct item *item,
                      struct ibs_record *record);

/*
 * The first pass over a raw dump. The kernel stops at a buffer's first bad record, so whether a
 * record counts depends on all before it. Blocks are examined in parallel, each as if it began a
 * buffer; joining their summaries then tells where each buffer ends, and they can be decoded alone.
 */
#pragma once

#include "decoders/imc/record.h"

enum {
    IMC_USUAL_BUFFER_SIZE = 256 << 10 /* also the largest block */
};

enum imc_stop {
    IMC_STOP_END,     /* every slot holds a good record */
    IMC_STOP_EMPTY,   /* a slot that was never written */
    IMC_STOP_DRAINED, /* at the first slot */
    IMC_STOP_TORN,
    IMC_STOP_WRAPPED, /* time steps back, and the last slot leads on to the first */
    IMC_STOP_STALE,   /* time steps back or stands still in any other way */
    IMC_STOP_COUNT,
};

struct imc_block {
    size_t offset, buffer;
    u32 slots;
    u32 accepted;       /* the leading records that the kernel would report */
    u32 whole, torn;    /* among all slots; a drained first slot is one or the other */
    u32 contradictions; /* whole records whose PR bit does not suit their address */
    bool has_mode_bits; /* HV or PR is set in some whole record */
    u64 first, last;    /* timebases of the accepted records */
    u64 oldest;         /* of the whole records */
};

struct imc_buffer {
    size_t offset, slots;
    size_t accepted;
    size_t beyond; /* whole records after the accepted ones */
    size_t torn;
    enum imc_stop stop;
    bool wrapped;
    u64 restored; /* the timebase of a drained first slot, or 0 */
    u64 newest;   /* the timebase at the stop: what is no newer was written before this lap */
};

struct imc_index {
    size_t buffer_size; /* 0 if the file is one buffer */
    VEC(struct imc_block) blocks;
    VEC(struct imc_buffer) buffers;
};

/* With a `buffer_size` of 0 the file is one buffer, unless it shows borders at the usual size. */
void imc_index_build(struct imc_index *index, const struct mapped *file, size_t buffer_size,
                     unsigned jobs);
void imc_index_free(struct imc_index *index);

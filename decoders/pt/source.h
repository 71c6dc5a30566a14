/*
 * An opened Intel PT trace. It is cut into chunks at PSB packets, where decoding can start afresh,
 * and only the bytes near each cut are read to find them.
 */
#pragma once

#include <stdatomic.h>

#include "auxtrace/chunks.h"
#include "decoders/pt/config.h"

struct flow;

struct pt_source {
    struct source source;
    struct pt_setup setup;
    struct trace trace;
    struct chunks chunks;
    enum moments moments;
    const struct tasks *tasks;
    const struct catalog *catalog;
    struct code_reader code;
    unsigned jobs;
    struct flow **flows;   /* by worker, made on first use */
    _Atomic u64 gap_bytes; /* of the scan that is under way */
};

/* Makes chunks of about `size` bytes, and notes the bytes that no PSB comes before. */
void cut_into_chunks(struct pt_source *pt, u64 size, struct notes *notes);

/*
 * Reads the records between two positions of a trace. SPE has no mark to synchronise at, so a
 * record's shape has to show whether it is whole: it has only valid packets, none of them twice,
 * and a PC. After damage, reading goes on at the next byte where such a record starts.
 */
#pragma once

#include "auxtrace/trace.h"
#include "decoders/spe/record.h"

enum {
    READER_WINDOW = 32 << 10
};

/* The bytes pass through a window, so that a record may straddle pieces. */
struct reader {
    const u8 *at, *end;
    const struct trace *trace;
    const struct run *run;
    u64 loaded, limit;   /* the positions of `end`, and of the end of the reading */
    struct notes *notes; /* for damage; may be NULL */
    u64 damaged;         /* the number of records that were left out */
    u8 window[READER_WINDOW + PACKET_ROOM];
};

void reader_start(struct reader *reader, const struct trace *trace, const struct run *run,
                  u64 start, u64 limit, struct notes *notes);

/* False at the limit. */
bool read_record(struct reader *reader, struct spe_record *record);

static inline u64 reader_position(const struct reader *reader)
{
    return reader->loaded - (u64)(reader->end - reader->at);
}

/* Opened SPE data. It is cut into chunks between records, and only the bytes near each cut are read
 * to find them. */
#pragma once

#include "auxtrace/chunks.h"
#include "decoders/spe/setup.h"

struct spe_source {
    struct source source;
    struct spe_setup setup;
    struct trace trace;
    struct chunks chunks;
    enum moments moments;
    const struct tasks *tasks;
};

enum {
    GLIMPSE_SIZE = 16 << 10
};

/* What a few records in a row show. */
struct glimpse {
    unsigned records;
    bool has_damage; /* before them */
    bool is_in_step; /* they are so many that they cannot be stray bytes */
    u32 packets;     /* the kinds that any of them has */
    u64 timestamp;   /* the earliest */
    u64 end;         /* the position behind the last */
};

/* From a position that need not be the start of a record. */
struct glimpse glimpse_records(const struct trace *trace, const struct run *run, u64 from);

/* Makes chunks of about `size` bytes. */
void cut_between_records(struct spe_source *spe, u64 size);

/* The source's `decode` and `list`. */
void decode_records(struct source *source, size_t number, struct sink *sink);
void list_spe_packets(struct source *source, size_t number, bool json, struct buffer *out,
                      struct notes *notes);

#include "decoders/spe/source.h"

#include "decoders/spe/reader.h"

enum {
    RECORDS_IN_STEP = 4,
    MAX_TRIES = 16, /* so that a chunk of padding or damage has a bound too */
};

struct glimpse glimpse_records(const struct trace *trace, const struct run *run, u64 from)
{
    struct reader reader;
    struct spe_record record;
    struct glimpse glimpse = {.timestamp = UINT64_MAX};
    reader_start(&reader, trace, run, from, MIN(from + GLIMPSE_SIZE, run->end), NULL);
    for (u64 damaged = 0; !glimpse.is_in_step && read_record(&reader, &record);
         damaged = reader.damaged) {
        if (reader.damaged != damaged)
            glimpse = (struct glimpse){.has_damage = true, .timestamp = UINT64_MAX};
        glimpse.is_in_step = ++glimpse.records == RECORDS_IN_STEP;
        glimpse.packets |= record.present;
        glimpse.end = reader_position(&reader);
        if (record_has(&record, PACKET_TIMESTAMP))
            glimpse.timestamp = MIN(glimpse.timestamp, record.payloads[PACKET_TIMESTAMP]);
    }
    return glimpse;
}

/* `otherwise` serves where the records before the position gave no time. */
static u64 moment_after(const struct spe_source *spe, const struct glimpse *glimpse, u64 position,
                        u64 otherwise)
{
    if (spe->moments != MOMENTS_ARE_TIMES)
        return moment_of_position(spe->moments, &spe->trace, position);
    return glimpse->is_in_step && glimpse->timestamp != UINT64_MAX
               ? ticks_to_nanoseconds(&spe->setup.counter, glimpse->timestamp)
               : otherwise;
}

/* The next cut is at the glimpse's end. */
static struct glimpse find_cut(const struct spe_source *spe, const struct run *run, u64 start,
                               u64 size)
{
    u64 from = start + size;
    for (unsigned tries = 0; from < run->end && tries < MAX_TRIES; tries++, from += size) {
        struct glimpse glimpse = glimpse_records(&spe->trace, run, from);
        /* Whether a record is whole may depend on what follows it. */
        if (glimpse.is_in_step && glimpse.end + GLIMPSE_SIZE < run->end)
            return glimpse;
    }
    return (struct glimpse){.end = MIN(from, run->end)};
}

static void cut_run(struct spe_source *spe, const struct run *run, u64 size)
{
    struct glimpse before = glimpse_records(&spe->trace, run, run->start);
    /* Its first records are the chunk's own, and after damage they may not be the earliest. */
    before.is_in_step = before.records && !before.has_damage;
    for (u64 start = run->start, moment = 0; start < run->end; start = before.end) {
        moment = moment_after(spe, &before, start, moment);
        before = find_cut(spe, run, start, size);
        chunks_add(&spe->chunks, &spe->trace, run, start, before.end, moment);
    }
}

void cut_between_records(struct spe_source *spe, u64 size)
{
    vec_each (run, &spe->trace.runs)
        cut_run(spe, run, size);
    chunks_sort(&spe->chunks);
    spe->source.chunk_count = spe->chunks.list.count;
}

#include "decoders/pt/transfers.h"

static void copy_stamp(struct transfer_log *log, const struct sample *stamp)
{
    memcpy(&log->sample, stamp, offsetof(struct sample, ip));
    log->sample.source = stamp->source;
    log->sample.kind = log->keeps_all ? KIND_PATH : KIND_CALLS;
    log->sample.has = (stamp->has & ~(u32)(HAS_IP | HAS_BRANCHES)) | HAS_TRANSFERS;
    log->sample.mode = log->chunk_state->in_guest ? MODE_GUEST_USER : MODE_USER;
}

void log_start(struct transfer_log *log, struct chunk_state *chunk_state, struct block_cache *cache,
               const struct sample *stamp)
{
    log->chunk_state = chunk_state;
    log->cache = cache;
    log->keeps_all = sink_wants(chunk_state->sink, KIND_PATH);
    log->instructions = log->count = 0;
    log->bits = 64;
    log_read_clock(log);
    copy_stamp(log, stamp);
}

void log_restamp(struct transfer_log *log, const struct sample *stamp, bool remapped)
{
    const struct sample *old = &log->sample;
    if (remapped || stamp->tid != old->tid || ((stamp->has ^ old->has) & HAS_TIME))
        log_flush(log);
    if (!log->count)
        copy_stamp(log, stamp);
}

void log_flush(struct transfer_log *log)
{
    if (log->instructions)
        log->items[log->count++] =
            (struct transfer){.time = log->time,
                              .bits = log->bits,
                              .instructions = (u32)MIN(log->instructions, UINT32_MAX)};
    if (log->count && !log->chunk_state->rehearsing) {
        log->sample.time = log->items[0].time;
        log->sample.transfers = (struct transfers){log->items, log->count};
        deliver(log->chunk_state->sink, &log->sample);
    }
    log->instructions = log->count = 0;
}

void log_read_clock(struct transfer_log *log)
{
    const struct clock *clock = &log->chunk_state->clock;
    const struct timing *timing = &log->chunk_state->pt->setup.timing;
    log->anchor = clock->anchor;
    log->cycles = clock->cycles;
    log->time = clock->known && timing_gives_nanoseconds(timing)
                    ? ticks_to_nanoseconds(&timing->tsc, clock_now(clock, timing))
                    : 0;
}

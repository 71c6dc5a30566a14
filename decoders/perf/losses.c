/*
 * When records were lost. The kernel writes a LOST record only once its buffer has room again, so
 * the loss lies between that record and the buffer's one before. Each CPU has a buffer. Where
 * records do not name their CPU, the buffer is one of those that perf emptied in this round or the
 * last, and what perf takes from one buffer ends where time goes back.
 */
#include "decoders/perf/chunk.h"
#include "decoders/perf/sideband.h"
#include "decoders/perf/switches.h"

struct loss_finder {
    const struct perf_data *perf;
    struct moment_ranges *losses;
    MAP(u64, u64) last_by_cpu;
    u64 last;             /* the time of the record before */
    u64 earliest_ends[2]; /* of the buffers of this round, and of the last one */
    struct parsed_sample parsed;
};

static u64 earliest_end(const struct loss_finder *finder)
{
    return MIN(finder->last, MIN(finder->earliest_ends[0], finder->earliest_ends[1]));
}

static void take_record(struct loss_finder *finder, const struct sample *sample, bool is_loss)
{
    bool has_time = (sample->has & HAS_TIME) && sample->time;
    u64 cpu = (u32)sample->cpu;
    if (has_time && sample->time < finder->last)
        finder->earliest_ends[0] = MIN(finder->earliest_ends[0], finder->last);
    if (is_loss) {
        const u64 *last = sample->has & HAS_CPU ? map_get(&finder->last_by_cpu, cpu) : NULL;
        u64 until = has_time ? sample->time : add_saturating(finder->last, 1);
        vec_push(&finder->losses->list,
                 (struct moment_range){MIN(last ? *last : earliest_end(finder), until), until});
    }
    if (!has_time)
        return;
    finder->last = sample->time;
    if (sample->has & HAS_CPU)
        *map_put(&finder->last_by_cpu, cpu) = sample->time;
}

static void end_round(struct loss_finder *finder)
{
    finder->earliest_ends[1] =
        MIN(finder->earliest_ends[0], finder->last ? finder->last : UINT64_MAX);
    finder->earliest_ends[0] = UINT64_MAX;
}

static void search_chunk(struct loss_finder *finder, const struct perf_chunk *chunk)
{
    const struct perf_data *perf = finder->perf;
    OPEN_CHUNK records = chunk_open(perf, chunk);
    for (struct record record; chunk_next(&records, &record);) {
        struct sideband sideband;
        const struct perf_event *event;
        if (record.type == RECORD_FINISHED_ROUND) {
            end_round(finder);
        } else if (record.type != RECORD_SAMPLE) {
            if (record.type < KERNEL_RECORD_END && parse_sideband(perf, &record, &sideband))
                take_record(finder, &sideband.sample, record.type == RECORD_LOST);
        } else if ((event = event_of_sample(perf, record.body))) {
            parse_sample(perf, event, &record, &finder->parsed);
            take_record(finder, &finder->parsed.sample, false);
        }
    }
}

void find_losses(const struct source *source, struct moment_ranges *losses)
{
    const struct perf_data *perf = CONTAINER_OF(source, const struct perf_data, source);
    if (!perf->losses.overflowed && !perf->losses.summarised)
        return;
    AUTO_FREE struct loss_finder *finder = NEW(struct loss_finder);
    finder->perf = perf;
    finder->losses = losses;
    finder->earliest_ends[0] = finder->earliest_ends[1] = UINT64_MAX;
    vec_each (chunk, &perf->chunks)
        search_chunk(finder, chunk);
    /* A buffer that gets no further record never says that it was full. */
    if (perf->losses.summarised > perf->losses.overflowed)
        vec_push(&losses->list, (struct moment_range){earliest_end(finder), UINT64_MAX});
    map_free(&finder->last_by_cpu);
}

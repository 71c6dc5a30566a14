#include "decoders/pt/source.h"

#include "decoders/pt/clock.h"
#include "decoders/pt/scanner.h"

/* Room for every packet that the hardware puts between PSB and PSBEND, with padding. */
enum {
    PSB_GROUP_ROOM = 512
};

static const struct note_kind unsynchronised_note = {
    "pt_bytes_before_psb", SEVERITY_INFO,
    "Intel PT bytes that cannot be decoded because no PSB comes before them"};
static const struct note_kind no_psb_note = {
    "pt_bytes_without_psb", SEVERITY_WARNING,
    "Intel PT bytes in buffers that have no PSB to start decoding at",
    "record with a lower psb_period or a larger buffer"};

/* The run's end if there is none. */
static u64 next_psb(const struct pt_source *pt, const struct run *run, u64 from)
{
    struct scanner scanner;
    scanner_start(&scanner, &pt->trace, MIN(from, run->end), run->end);
    return scanner_sync(&scanner) ? scanner_position(&scanner) : run->end;
}

/* `otherwise` serves a PSB that has no TSC. */
static u64 moment_at_psb(const struct pt_source *pt, const struct run *run, u64 position,
                         u64 otherwise)
{
    if (pt->moments != MOMENTS_ARE_TIMES)
        return moment_of_position(pt->moments, &pt->trace, position);
    struct scanner scanner;
    struct packet packet;
    scanner_start(&scanner, &pt->trace, position, MIN(position + PSB_GROUP_ROOM, run->end));
    while (scanner_next(&scanner, &packet) && packet.kind != PACKET_BAD &&
           packet.kind != PACKET_PSBEND) {
        if (packet.kind != PACKET_TSC)
            continue;
        struct clock clock = {0};
        clock_tsc(&clock, &pt->setup.timing, packet.payload,
                  trace_piece(&pt->trace, position)->reference);
        return ticks_to_nanoseconds(&pt->setup.timing.tsc, clock.anchor);
    }
    return otherwise;
}

static void cut_run(struct pt_source *pt, const struct run *run, u64 size, struct notes *notes)
{
    u64 start = next_psb(pt, run, run->start), moment = 0;
    /* Less than a PSB at the end of a stream is the padding after a loss. */
    if (start > run->start && run->end - run->start >= PSB_SIZE)
        note(notes, start == run->end ? &no_psb_note : &unsynchronised_note, start - run->start,
             trace_file_offset(&pt->trace, run->start));
    for (u64 end; start < run->end; start = end) {
        end = next_psb(pt, run, start + size);
        moment = moment_at_psb(pt, run, start, moment);
        chunks_add(&pt->chunks, &pt->trace, run, start, end, moment);
    }
}

void cut_into_chunks(struct pt_source *pt, u64 size, struct notes *notes)
{
    vec_each (run, &pt->trace.runs)
        cut_run(pt, run, size, notes);
    chunks_sort(&pt->chunks);
    pt->source.chunk_count = pt->chunks.list.count;
}

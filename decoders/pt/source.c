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

u64 moment_of_position(const struct pt_source *pt, u64 position)
{
    return (pt->moments == MOMENTS_COME_LAST ? BIT(63) : 0) +
           trace_file_offset(&pt->trace, position);
}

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
        return moment_of_position(pt, position);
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
        return tsc_to_nanoseconds(&pt->setup.timing, clock.anchor);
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
    for (u64 previous = start, end; start < run->end; previous = start, start = end) {
        end = next_psb(pt, run, start + size);
        moment = moment_at_psb(pt, run, start, moment);
        vec_push(&pt->chunks, (struct chunk){start, end, previous, moment,
                                             trace_piece(&pt->trace, start)->order, run});
        trace_release(&pt->trace, previous, start);
    }
}

static int compare_chunks(const void *left, const void *right)
{
    const struct chunk *a = left, *b = right;
    return a->order != b->order ? COMPARE(a->order, b->order) : COMPARE(a->start, b->start);
}

void cut_into_chunks(struct pt_source *pt, u64 size, struct notes *notes)
{
    vec_each (run, &pt->trace.runs)
        cut_run(pt, run, size, notes);
    vec_sort(&pt->chunks, compare_chunks);
    pt->source.chunk_count = pt->chunks.count;
}

void release_chunk(const struct pt_source *pt, size_t number)
{
    const struct chunk *chunk = &pt->chunks.items[number];
    trace_release(&pt->trace, chunk->start,
                  number + 1 < pt->chunks.count ? chunk[1].start : chunk->end);
}

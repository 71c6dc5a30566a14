#include "decoders/imc/findings.h"

static const char *const stop_reasons[IMC_STOP_COUNT] = {
    [IMC_STOP_END] = "the buffer ends",
    [IMC_STOP_EMPTY] = "an empty slot",
    [IMC_STOP_DRAINED] = "the first timebase is zero: the buffer has been drained",
    [IMC_STOP_TORN] = "a torn record: its two timebases differ",
    [IMC_STOP_WRAPPED] = "the timebase steps back: the buffer seems to have wrapped",
    [IMC_STOP_STALE] = "the timebase does not advance: what follows may be from an earlier run",
};

static const struct note_kind left_out = {
    "imc_beyond_stop", SEVERITY_WARNING, "records left out beyond the point where the kernel stops",
    "--salvage recovers them, and --imc-buffer-size divides a file of several buffers"};
static const struct note_kind salvaged = {
    "imc_salvaged", SEVERITY_WARNING, "records salvaged beyond the point where the kernel stops",
    "they may be from another run"};
static const struct note_kind torn = {"imc_torn", SEVERITY_DAMAGE,
                                      "torn records left out, whose two timebases differ", NULL};
static const struct note_kind timeless = {
    "imc_drained_alone", SEVERITY_WARNING,
    "drained records left out, with no record after them to restore their timebase from", NULL};
static const struct note_kind cut = {"imc_cut", SEVERITY_DAMAGE,
                                     "the file ends within a 64-byte record", NULL};
static const struct note_kind contradicted = {
    "imc_mode_contradiction", SEVERITY_WARNING,
    "records whose MSR[HV] and MSR[PR] bits contradict their address",
    "if they are from a POWER9, give --power9"};

static size_t first_torn(const struct recording *recording, const struct imc_buffer *buffer)
{
    size_t slot = buffer->accepted + (buffer->stop == IMC_STOP_DRAINED);
    for (;; slot++) {
        size_t offset = buffer->offset + slot * IMC_RECORD_SIZE;
        const u8 *record = recording->input.content.bytes.data + offset;
        if (!imc_is_whole(record) && !imc_is_empty(record))
            return offset;
    }
}

static size_t stop_offset(const struct imc_buffer *buffer)
{
    return buffer->offset + buffer->accepted * IMC_RECORD_SIZE;
}

static void report_buffers(struct recording *recording, const struct imc_index *index, bool salvage)
{
    struct notes *notes = &recording->notes;
    u64 beyond = 0, torn_offset = NO_OFFSET;
    vec_each (buffer, &index->buffers) {
        beyond += buffer->beyond;
        if (buffer->beyond)
            note_detail(notes, salvage ? &salvaged : &left_out, buffer->beyond, stop_offset(buffer),
                        "%s", stop_reasons[buffer->stop]);
        bool lost_first = buffer->stop == IMC_STOP_DRAINED && !buffer->restored;
        if (lost_first)
            note(notes, &timeless, 1, buffer->offset);
        if (buffer->torn > lost_first) {
            torn_offset = torn_offset == NO_OFFSET ? first_torn(recording, buffer) : torn_offset;
            note(notes, &torn, buffer->torn - lost_first, torn_offset);
        }
    }
    fact_number(recording, "imc_records_beyond", beyond);
}

static void report_stops(struct recording *recording, const struct imc_index *index)
{
    const struct imc_buffer *first = index->buffers.items;
    if (index->buffers.count == 1) {
        fact_text(recording, "imc_stop", "at offset 0x%zx: %s", stop_offset(first),
                  stop_reasons[first->stop]);
        return;
    }
    size_t counts[IMC_STOP_COUNT] = {0};
    vec_each (buffer, &index->buffers)
        counts[buffer->stop]++;
    AUTO_BUFFER text = {0};
    for (size_t stop = 0; stop < IMC_STOP_COUNT; stop++)
        if (counts[stop])
            put_format(&text, "%sin %zu, %s", text.size ? "; " : "", counts[stop],
                       stop_reasons[stop]);
    fact_text(recording, "imc_stop", "%s", buffer_text(&text));
}

/*
 * Firmware and real-mode code run privileged at low addresses, so a few contradictions are normal.
 * But a POWER9 that leaves both bits clear seems to run nothing except a guest kernel.
 */
static void check_mode_bits(struct recording *recording, const struct imc_index *index)
{
    u64 whole = 0, contradictions = 0;
    bool has_mode_bits = false;
    vec_each (block, &index->blocks) {
        whole += block->whole;
        contradictions += block->contradictions;
        has_mode_bits |= block->has_mode_bits;
    }
    if (contradictions > (has_mode_bits ? whole / 4 : 0))
        note_detail(&recording->notes, &contradicted, contradictions, NO_OFFSET, "of %" PRIu64,
                    whole);
}

static bool is_foreign(const struct imc_index *index)
{
    bool any_torn = false;
    vec_each (buffer, &index->buffers) {
        if (buffer->accepted || buffer->beyond || buffer->stop == IMC_STOP_DRAINED)
            return false;
        any_torn |= buffer->torn > 0;
    }
    return any_torn;
}

static bool is_byte_swapped(const u8 *record)
{
    u64 timebase = __builtin_bswap64(imc_word(record, IMC_TIMEBASE));
    return timebase &&
           bits_of(timebase, 0, IMC_CHECK_BITS) == __builtin_bswap64(imc_word(record, IMC_CHECK));
}

bool imc_report_findings(struct recording *recording, const struct imc_index *index,
                         const struct imc_rules *rules, struct error *error)
{
    struct span file = recording->input.content.bytes;
    if (!index->buffers.count)
        return fail(error, "offset 0x0: %zu bytes are less than one 64-byte trace-IMC record",
                    file.size);
    if (is_foreign(index))
        return fail(error, "offset 0x0: no trace-IMC record in this file: %s",
                    is_byte_swapped(file.data)
                        ? "its words are little-endian; dump the buffer's bytes as they are"
                        : "the two timebases differ in each");

    fact_number(recording, "imc_buffers", index->buffers.count);
    if (index->buffer_size)
        fact_number(recording, "imc_buffer_size", index->buffer_size);
    report_stops(recording, index);
    report_buffers(recording, index, rules->shows_salvage);
    if (file.size % IMC_RECORD_SIZE)
        note(&recording->notes, &cut, 0, file.size - file.size % IMC_RECORD_SIZE);
    if (rules->mode_rule_assumed)
        check_mode_bits(recording, index);
    return true;
}

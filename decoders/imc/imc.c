/* POWER trace-IMC: the decoder, and its source for raw dumps of the hardware's buffers. */
#include <elf.h>

#include "base/text.h"
#include "decoders/imc/findings.h"
#include "decoders/imc/pmu.h"

#define SAMPLE_HAS (HAS_EVENT | HAS_TIME | HAS_IP | HAS_PAYLOAD)

enum {
    PROBED_SLOTS = 16,
    CONVINCING_RECORDS = 4,
    MIN_BUFFER_SIZE = 256,
};

struct imc_source {
    struct source source;
    const struct mapped *file;
    u32 event;
    struct imc_rules rules;
    struct imc_index index;
};

static enum likelihood probe(const struct input *input)
{
    struct span file = input->content.bytes;
    size_t slots = MIN(file.size / IMC_RECORD_SIZE, (size_t)PROBED_SLOTS), rising = 0;
    u64 previous = 0;
    for (size_t slot = 0; slot < slots; slot++) {
        const u8 *record = file.data + slot * IMC_RECORD_SIZE;
        if (imc_is_whole(record)) {
            rising += imc_word(record, IMC_TIMEBASE) > previous;
            previous = imc_word(record, IMC_TIMEBASE);
        }
    }
    return rising >= CONVINCING_RECORDS ? THIS_FORMAT
           : rising                     ? POSSIBLY_THIS_FORMAT
                                        : NOT_THIS_FORMAT;
}

static const char *salvage_label(const struct imc_buffer *buffer, u64 timebase)
{
    if (timebase <= buffer->newest)
        return buffer->wrapped ? "wrapped" : "stale";
    if (buffer->stop == IMC_STOP_DRAINED)
        return "drained";
    return buffer->stop == IMC_STOP_TORN ? "torn" : "stray";
}

/* Of a record beyond the stop; 0 if the slot holds none. */
static u64 salvaged_timebase(const struct imc_buffer *buffer, size_t offset, const u8 *record)
{
    if (imc_is_whole(record))
        return imc_word(record, IMC_TIMEBASE);
    return offset == buffer->offset ? buffer->restored : 0;
}

static void decode(struct source *source, size_t chunk, struct sink *sink)
{
    const struct imc_source *self = CONTAINER_OF(source, struct imc_source, source);
    const struct imc_block *block = &self->index.blocks.items[chunk];
    const struct imc_buffer *buffer = &self->index.buffers.items[block->buffer];
    if (!sink_wants(sink, KIND_SAMPLE))
        return;
    struct imc_payload payload = {.rules = &self->rules, .buffer = block->buffer};
    struct sample sample = {.kind = KIND_SAMPLE,
                            .has = SAMPLE_HAS,
                            .event = self->event,
                            .source = "imc",
                            .payload = imc_details(&payload)};
    size_t slots = self->rules.shows_salvage ? block->slots : block->accepted;
    for (size_t slot = 0; slot < slots; slot++) {
        size_t offset = block->offset + slot * IMC_RECORD_SIZE;
        payload.record = self->file->bytes.data + offset;
        payload.timebase = imc_word(payload.record, IMC_TIMEBASE);
        if (slot >= block->accepted) {
            payload.timebase = salvaged_timebase(buffer, offset, payload.record);
            if (!payload.timebase)
                continue;
            payload.salvaged = salvage_label(buffer, payload.timebase);
        }
        sample.moment = sample.time = imc_nanoseconds(&self->rules, payload.timebase);
        sample.ip = imc_word(payload.record, IMC_IP);
        sample.mode = imc_mode(&self->rules, payload.record);
        sink->take(sink, &sample);
    }
    mapped_release_behind(self->file, block->offset,
                          block->offset + (size_t)block->slots * IMC_RECORD_SIZE);
}

static u64 first_moment(const struct source *source, size_t chunk)
{
    const struct imc_source *self = CONTAINER_OF(source, struct imc_source, source);
    const struct imc_block *block = &self->index.blocks.items[chunk];
    const struct imc_buffer *buffer = &self->index.buffers.items[block->buffer];
    u64 oldest = self->rules.shows_salvage ? block->oldest : block->first;
    if (buffer->restored && block->offset == buffer->offset)
        oldest = MIN(block->oldest, buffer->restored);
    return imc_nanoseconds(&self->rules, oldest);
}

static void close_source(struct source *source)
{
    struct imc_source *self = CONTAINER_OF(source, struct imc_source, source);
    imc_index_free(&self->index);
    free(self);
}

/* Leaves *size alone if the option was not given. */
static bool read_buffer_size(const struct settings *settings, u64 *size, struct error *error)
{
    const char *text = settings_get(settings, "imc-buffer-size");
    if (!text)
        return true;
    struct span number = {(const u8 *)text, strcspn(text, "kKmMgG")};
    const char *unit = text + number.size;
    unsigned shift = !*unit ? 0 : strchr("kK", *unit) ? 10 : strchr("mM", *unit) ? 20 : 30;
    bool unit_ends = !*unit || !unit[1] || !strcmp(unit + 1, "iB") || !strcmp(unit + 1, "B");
    if (unit_ends && parse_u64(number, 0, size) &&
        !__builtin_mul_overflow(*size, BIT(shift), size) && *size >= MIN_BUFFER_SIZE &&
        *size % IMC_RECORD_SIZE == 0)
        return true;
    return fail_usage(error,
                      "--imc-buffer-size takes a multiple of 64 bytes from %d up, such as 256K, "
                      "not '%s'",
                      MIN_BUFFER_SIZE, text);
}

static bool open_dump(struct recording *recording, const struct open_request *request,
                      struct error *error)
{
    struct imc_source *self = NEW(struct imc_source);
    self->source =
        (struct source){.decode = decode, .first_moment = first_moment, .close = close_source};
    self->file = &recording->input.content;
    vec_push(&recording->sources, &self->source);

    u64 buffer_size = 0;
    if (!read_buffer_size(request->settings, &buffer_size, error) ||
        !imc_choose_rules(&self->rules, recording, request->settings, NULL, error) ||
        !recording_add_event(recording, "trace_imc/trace_cycles/", NULL, &self->event, error))
        return false;
    imc_index_build(&self->index, self->file, buffer_size, request->jobs);
    self->source.chunk_count = self->index.blocks.count;
    self->rules.shows_salvage = settings_get(request->settings, "salvage");
    self->rules.shows_buffer = self->index.buffers.count > 1;

    recording->machine = EM_PPC64;
    recording->big_endian = true;
    recording->offers = SAMPLE_HAS;
    recording->dump_columns = imc_columns(&self->rules);
    return imc_report_findings(recording, &self->index, &self->rules, error);
}

static const struct option_spec options[] = {
    {"power9", NULL, "take the mode from the address: POWER9 records no MSR bits"},
    {"power10", NULL, "take the mode from MSR[HV] and MSR[PR], whatever the file suggests"},
    {"hv-as-hypervisor", NULL, "call HV=1 PR=0 hypervisor, not kernel"},
    {"salvage", NULL, "also read wrapped, drained and torn buffers past the kernel's stop"},
    {"imc-buffer-size", "BYTES", "the file is buffers of this size (default: one, or 256K each)"},
    {"timebase-hz", "HZ", "the frequency of the timebase (default: 512000000)"},
    {0},
};

const struct decoder imc_decoder = {
    .name = "imc",
    .summary = "POWER trace-IMC records",
    .options = options,
    .probe = probe,
    .open = open_dump,
    .claim = imc_claim,
};

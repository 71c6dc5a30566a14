/* Parsing a SAMPLE record into the model. */
#pragma once

#include "decoders/perf/perf.h"

struct registers {
    u64 abi; /* 0: none were captured */
    struct span values;
};

/* What the model has no member for. A field means something only if its bit is in `present`. */
struct perf_fields {
    const struct perf_event *event;
    bool big_endian;
    bool exact_ip;
    bool has_hw_index;
    bool raw_is_claimed;
    bool lacks_deferred_frames;
    struct deferred_key deferred; /* what they would have been found by */
    u64 present;
    u64 id, stream_id, hw_index, weight, data_source, transaction;
    u64 physical_address, cgroup, data_page_size, code_page_size;
    struct span counts, raw, user_stack, aux;
    struct registers user_registers, interrupt_registers;
};

/* For arrays that cannot be borrowed, being unaligned or in the other byte order. */
struct scratch {
    size_t used;
    u64 words[3 * MAX_RECORD_SIZE / 8]; /* one record's arrays, and a chain joined from two */
};

struct parsed_sample {
    struct sample sample;
    struct perf_fields fields;
    struct user_state user_state;
    struct memory_access memory;
    struct thread_switch thread_switch;
    struct deferred_chains nearby; /* set by the caller: those of the sample's chunk */
    struct scratch scratch;
};

enum sample_fit {
    SAMPLE_FITS,
    SAMPLE_LACKS_FIELDS, /* it ends where a field should start */
    SAMPLE_IS_CUT,       /* a field runs past its end */
    SAMPLE_HAS_NEW_REGISTERS,
};

/* Whatever the result, `parsed` has the fields before the trouble. `moment` is left to the caller.
 */
enum sample_fit parse_sample(const struct perf_data *perf, const struct perf_event *event,
                             const struct record *record, struct parsed_sample *parsed);

/* Whether they are words in this machine's order, and then at most a branch stack. */
bool has_simple_samples(const struct perf_data *perf, const struct perf_event *event);
/*
 * Quicker, for a simple sample with the event and the header of the one in `parsed`, which must
 * have fitted. False if its stack has another depth; it then needs parse_sample.
 */
bool parse_alike(struct span body, struct parsed_sample *parsed);

/* The HAS_* bits that the event's samples can have. */
u32 offers_of(const struct perf_event *event);

/* Where its samples have their time; SIZE_MAX if nowhere. */
static inline size_t time_offset(const struct perf_event *event)
{
    u64 type = event->pmu.sample_type;
    return type & SAMPLE_TIME ? 8 * (size_t)(!!(type & SAMPLE_IDENTIFIER) + !!(type & SAMPLE_IP) +
                                             !!(type & SAMPLE_TID))
                              : SIZE_MAX;
}

/* sample_fields.c: `data` is a struct perf_fields. */
void describe_sample(const void *data, struct field_sink *sink);

/* data_source.c: false if the sample says nothing about a memory access. */
bool read_memory_access(const struct perf_fields *fields, enum revision revision,
                        struct memory_access *access);

/* What the parts of `script` share: the settled layout, and each worker's state. */
#pragma once

#include "script/script.h"
#include "symbols/labels.h"
#include "unwind/stack.h"

struct event_layout {
    u32 fields;
    bool shows_chains;
    bool names_address; /* the data address is worth a symbol, as a page fault's is */
    struct buffer label;
};

struct printed_names;
struct branch_text;

struct printer {
    const struct script_options *options;
    struct symbols *symbols;
    const struct branch_text *branch_text;
    struct scan_worker *worker;
    struct unwinder *unwinder;
    const struct script *script;
    struct resolver resolvers[(RESOLVE_INLINED | RESOLVE_LINES) + 1]; /* by their details */
    struct printed_names *names;
    struct buffer trace; /* a tracepoint's text, before it is escaped */
    bool has_samples;
};

static inline void put_hex_column(struct buffer *out, u64 value)
{
    char *at = buffer_reserve(out, 16 + DIGITS_ROOM);
    memset(at, ' ', 16);
    buffer_commit(out, write_hex(at + 16 - hex_length(value), value));
}

/* `width` is at most 16. */
static inline void put_decimal_column(struct buffer *out, u64 value, unsigned width)
{
    char *at = buffer_reserve(out, 16 + DIGITS_ROOM);
    unsigned length = decimal_length(value);
    memset(at, ' ', 16);
    buffer_commit(out, write_digits(at + (length < width ? width - length : 0), value, length));
}

/* Under `rebases_files`: far from any real address, with 64 GB for each file. */
static inline u64 rebased_address(const struct catalog *catalog, struct place place, u64 address)
{
    if (catalog_module(catalog, place.module)->kind != MODULE_KIND_FILE)
        return address;
    return (BIT(60) | (u64)place.module << 36) + place.offset;
}

/* script.c */
const struct event_layout *layout_of(const struct printer *printer, const struct sample *sample);
/* What every kind of line starts with. */
void put_origin(struct printer *printer, const struct event_layout *layout,
                const struct sample *sample, struct buffer *out);
/* " address symbol (file)", as far as the fields have them. The locator must have been entered. */
void put_code_address(struct printer *printer, u64 address, u32 fields, struct buffer *out);
/* A sample, or one of the container's other records. */
void print_line(void *state, struct scan_worker *worker, const struct sample *sample);

/* script_names.c */
struct printed_names *printed_names_new(void);
void put_comm(struct printer *printer, const struct sample *sample, struct buffer *out);
/* The location's frame in hand. The offset is that of `place`, which may lie just after it. */
void put_function(struct printer *printer, const struct location *location, struct place place,
                  u32 fields, struct buffer *out);
/* " (path)", if the fields have it. */
void put_dso(struct printer *printer, struct place place, u32 fields, struct buffer *out);
/* Those of the function, the file and the source line that the fields have. */
void put_frame_names(struct printer *printer, const struct location *location, struct place place,
                     u32 fields, struct buffer *out);

/* script_branches.c */
struct branch_text *branch_text_new(void);
void put_branch_stack(struct printer *printer, const struct branch_stack *stack, u32 fields,
                      struct buffer *out);

/* script_details.c: the fields that the model has only by name. */
struct sample_details {
    u64 data_source, weight, instruction_latency, retire_latency;
    u64 physical_address, data_page_size, code_page_size;
    /* Of other records: */
    u64 lost, other_pid, other_tid, preempted;
    bool has_id, has_other, switches_out;
};

struct sample_details details_of(const struct sample *sample);
/* perf has some of them before the instruction, and the rest after the branches. */
void put_access_fields(const struct sample_details *details, u32 fields, struct buffer *out);
void put_page_fields(const struct sample_details *details, u32 fields, struct buffer *out);
void put_payload(const struct sample *sample, struct buffer *out);
/* By the tracepoint's own format, or failing that as put_payload does. */
void put_trace(struct printer *printer, const struct sample *sample, struct buffer *out);

/* script_records.c */
void put_record(struct printer *printer, const struct sample *sample, struct buffer *out);

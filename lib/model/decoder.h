/*
 * What a decoder is. It reads files of its own format, or payloads that perf.data carries for one
 * of its PMUs, or both. Decoders know nothing of each other: they meet through the request's list.
 */
#pragma once

#include "base/settings.h"
#include "model/recording.h"
#include "model/tsc.h"

/* Code bytes, for decoders that follow control flow. Safe to call from any worker. */
struct code_reader {
    /* Gives the stretch of the module's code around `place`, and the offset at which it starts.
     * The bytes last as long as the reader. */
    bool (*read)(void *context, struct place place, struct span *bytes, u64 *start);
    void *context;
    /* Optional: the offset and the size of the function that holds `place`, if that is known. */
    bool (*find_function)(void *context, struct place place, u64 *start, u64 *size);
    /* Optional: whether a module of generated code has a map of names by now. It is not read. */
    bool (*has_jit_map)(void *context, const struct module *module);
};

struct open_request {
    const struct decoder *const *decoders; /* ends with NULL */
    const struct decoder *selected;        /* by its flag, such as --imc; or NULL */
    const struct settings *settings;
    unsigned jobs;
    struct code_reader code; /* `read` is NULL if there is none */
    /* Why a pipe is read to its end at once. If NULL, the recording may be left `arriving`. */
    const char *whole_because;
    bool is_live; /* samples are printed, so a slow pipe gives small batches */
};

struct pmu_cap {
    const char *name, *value;
};

/* An event of a perf.data. It, and all that it points to, lasts as long as the recording. */
struct pmu_event {
    u32 event;       /* in the catalog */
    const char *pmu; /* NULL if the file does not name it */
    u32 type;        /* this and the next are perf_event_attr's */
    u64 config, config1, config2, config3;
    u64 sample_type;
    u64 period; /* or the frequency */
    bool is_frequency;
    unsigned precise_ip;
    bool excludes_user, excludes_kernel;
    const struct pmu_cap *caps;
    size_t cap_count;
    const char *cpuid;        /* NULL if not recorded */
    struct span tracing_data; /* the file's tracepoint formats; may be empty */
};

/* NULL if the PMU has no such capability. */
const char *pmu_event_cap(const struct pmu_event *event, const char *name);

/* Room for whatever a claimed sample points to. */
struct payload_space {
    _Alignas(16) u8 bytes[1024];
};

/* A decoder's hold on the samples of one event. Embed it in the decoder's own state. */
struct claim {
    /*
     * Completes a sample that has the container's fields, from its RAW data, which may be empty.
     * Runs on any worker. Returns false to drop the sample, having counted that in `notes`.
     * It must not change `moment`.
     */
    bool (*decode)(const struct claim *claim, struct span raw, u64 offset, struct sample *sample,
                   struct payload_space *space, struct notes *notes);
    void (*release)(struct claim *claim);
};

/* One AUXTRACE record. */
struct aux_buffer {
    struct span bytes;         /* with its padding */
    const struct mapped *file; /* which holds those bytes */
    u64 stream_offset, reference;
    u32 stream;
    i32 tid, cpu;
};

/* One AUX record that reports truncated or partial data. */
struct aux_loss {
    u64 stream_offset; /* where the good data ends */
    u64 moment;
    i32 tid, cpu;    /* -1 if not recorded */
    bool is_partial; /* the last record before it is cut */
};

/* The trace data of a perf.data. It, and all that it points to, lasts as long as the recording. */
struct aux_data {
    u32 type;         /* from AUXTRACE_INFO */
    struct span info; /* the words after the type, in the recording's byte order */
    const struct pmu_event *events;
    size_t event_count;
    const struct aux_buffer *buffers; /* in file order */
    size_t buffer_count;
    const struct aux_loss *losses;
    size_t loss_count;
    bool timed;                       /* the recording's moments are times, not positions */
    struct tsc_conversion conversion; /* from TIME_CONV */
};

enum likelihood {
    NOT_THIS_FORMAT,
    POSSIBLY_THIS_FORMAT, /* the user has to confirm it with the flag */
    THIS_FORMAT,
};

/* Any function may be NULL. Messages do not name the file: the caller does. */
struct decoder {
    const char *name; /* also its flag, and `source` in dumps */
    const char *summary;
    const struct option_spec *options;
    bool is_container; /* other decoders' flags select a source within it */
    bool reads_feeds;  /* and needs only the first 16 bytes to be sure of its format */

    enum likelihood (*probe)(const struct input *input);
    /* Makes the first pass: adds events, facts, notes, tasks and sources, and sets `offers`. */
    bool (*open)(struct recording *recording, const struct open_request *request,
                 struct error *error);

    /* Names an event that the file does not, if it can. `event` has no number yet. */
    bool (*name_event)(struct recording *recording, const struct pmu_event *event,
                       struct buffer *name);
    /* Leaves *claim NULL for somebody else's event. `first_raw` is the RAW data of its first sample
     * that has any. A decoder that is `selected` also claims PMUs that have no name. */
    bool (*claim)(struct recording *recording, const struct open_request *request,
                  const struct pmu_event *event, struct span first_raw, struct claim **claim,
                  struct error *error);

    u32 aux_type; /* the AUXTRACE_INFO type that open_aux reads */
    /* Like `open`; the recording's tasks are complete by then. */
    bool (*open_aux)(struct recording *recording, const struct open_request *request,
                     const struct aux_data *aux, struct error *error);
};

/* Detects the format and opens it. Takes over `input`, even on failure. */
struct recording *recording_open(const struct input *input, struct catalog *catalog,
                                 const struct open_request *request, struct error *error);

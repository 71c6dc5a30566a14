/*
 * The state of the perf.data decoder. Opening reads the header and the features, then walks the
 * records once to learn the mappings and cut chunks; the samples are parsed later, by the workers.
 */
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "decoders/perf/format.h"
#include "model/decoder.h"
#include "model/tsc.h"

/* Where a sample has its counter values: see counters.h. */
struct counter_layout {
    size_t offset, tid_offset; /* in the sample; the latter is 0 if it has none */
    size_t heading_size;       /* between a group's size and its values */
    size_t stride, id_offset;  /* of each value */
};

struct counter_key {
    u64 id, thread;
};

struct counter_value {
    struct counter_key key;
    u64 value;
};

/* What an event's samples say of scheduling: see switches.h. */
enum event_role {
    ROLE_NONE,
    ROLE_CONTEXT_SWITCH,
    ROLE_SCHED_SWITCH,
    ROLE_OFF_CPU, /* of perf record --off-cpu */
};

struct perf_event {
    struct pmu_event pmu;
    const char *name;
    u64 read_format, branch_filter, user_register_mask, interrupt_register_mask;
    u32 max_stack; /* 0 if the attribute is older than that member */
    bool has_trailer;
    bool has_monotonic_clock;
    bool excludes_hypervisor, excludes_host, excludes_guest;
    bool branches_before_raw;  /* the layout proposed in 2010 */
    bool has_counters;         /* branch counters, which depend on the whole group */
    u64 readable_fields;       /* those of sample_type whose position is known */
    size_t group_leader;       /* an index, plus one; 0 outside a group */
    struct branch_stack stack; /* what all its stacks have in common */
    struct span first_raw;
    enum event_role role;
    struct claim *claim;
    bool is_hidden; /* another source was selected */
    bool reads_counters;
    bool is_inherited, is_written_backward;
    struct counter_layout counters;
};

/* The header, or a data.N of a directory, or decompressed records. */
struct record_file {
    struct perf_data *perf;
    struct mapped content;    /* empty for a pipe, and for decompressed records */
    const char *label;        /* for messages; NULL for the main file */
    enum compression wrapper; /* of the content */
    struct pieces *pieces;    /* NULL if its chunks are read from the content */
    /* Decompressed records come from this part of that file. */
    const struct record_file *outer;
    u64 begin, end;
};

#define NO_END UINT64_MAX

struct perf_chunk {
    const struct record_file *file;
    size_t begin, end;
    size_t piece; /* if the file has pieces */
    u64 first_moment;
    u64 clock; /* at its start: see clock.h */
    bool has_samples;
    size_t first_counter, counter_count; /* in `counter_starts` */
};

/* Every event may repeat a name, or search the capabilities. */
enum {
    MAX_NAME_SIZE = 1024,
    MAX_PMU_CAPS = 256
};

struct pmu_caps {
    VEC(struct pmu_cap) caps;
};

struct listed_build_id {
    const char *path;
    enum mode mode;
    struct build_id id;
};

/* What the mappings of a provisional module had in common. */
struct mapping_facts {
    u64 last_moment;
    u64 code_offset; /* of the first one that is executable */
    bool has_code, has_low_address;
    bool is_by_address; /* its offsets are addresses, though it is a file */
};

struct mapped_dump {
    i32 pid;
    u32 module;
    u64 moment;
};

/* simpleperf's symbols for one file, which start at link-time addresses. */
struct stored_file {
    const char *path;
    u64 type;
    u64 lowest_address, offset; /* of its code, and where that lies in the module */
    bool has_offset;
    VEC(struct stored_symbol) symbols;
    const struct stored_symbol *pooled;
};

struct deferred_key {
    u64 tid, cookie;
};

/* See deferred.h. */
struct deferred_chains {
    MAP(struct deferred_key, struct span) frames;
};

struct losses {
    u64 overflowed; /* LOST records: the ring buffer was full */
    u64 summarised; /* the same again, as newer perf totals them when it ends */
    u64 dropped;    /* LOST_SAMPLES from the hardware */
    u64 throttles;
    u64 announced_trace; /* bytes, by the AUX records */
};

struct perf_data {
    struct source source;
    struct recording *recording;
    const struct decoder *const *decoders;
    unsigned jobs;
    struct code_reader code;
    bool big_endian;
    bool is_pipe;
    bool is_directory;
    bool is_compressed; /* by perf record -z */
    bool wants_symbols;
    bool has_foreign_types; /* a private build of perf 3.x, with its own records from 69 up */
    bool timed;             /* some event has times, so moments are times */
    bool ids_differ_in_position;
    size_t id_offset; /* in a sample of the first event; SIZE_MAX if it has no id */
    bool has_switch_records, marks_preemptions;
    bool traces_off_cpu; /* simpleperf record --trace-offcpu */

    VEC(struct perf_event) events;
    struct hashmap event_by_id; /* an index, plus one */
    VEC(struct record_file *) files;
    VEC(struct perf_chunk) chunks;
    VEC(struct counter_value) counter_starts;
    MAP(struct counter_key, u64) counter_values; /* after the chunks that have their starts */
    bool has_deferred_chains;
    struct deferred_chains distant_chains; /* those with a sample in another chunk */
    struct losses losses;
    u64 clock;
    u64 round_ends[2]; /* the clock when the last round ended, and when the one before did */
    u64 first_sample;  /* the earliest moment; kept only for a feed */
    struct tsc_conversion tsc;
    struct buffer joined; /* the parts of one of simpleperf's split records */

    struct rounds *rounds; /* NULL unless it comes through a pipe */
    bool has_begun;        /* samples have been given out, and more are arriving */
    u64 late_records;      /* that would have changed what those meant */

    struct pool strings;
    const char *cpuid;
    char *kcore_directory;
    struct span tracing_data;
    struct hashmap pmu_names;   /* by type */
    struct hashmap caps_by_pmu; /* by its pooled name: an index in pmu_caps */
    VEC(struct pmu_caps) pmu_caps;
    size_t grouped; /* the events before this one have been told their group */
    VEC(struct listed_build_id) build_ids;
    struct hashmap names_by_config;

    /* Build ids may follow the mappings, so modules wait here until the end of the first pass. */
    struct catalog *mapped;
    struct builds *builds;
    VEC(struct mapping_facts) facts; /* by those modules' numbers */
    VEC(struct mapped_dump) dumps;
    bool was_injected; /* perf inject has made files of the dumps' functions */
    MAP(const char *, struct stored_file) stored_files;

    struct aux_data aux;
    VEC(struct aux_buffer) aux_buffers;
    VEC(struct aux_loss) aux_losses;
    struct pmu_event *aux_events;
    struct spool trace_spool; /* for the buffers of a feed */
    struct mapped traces;
};

/* A record whose whole length is there. */
struct record {
    u32 type;
    u16 misc;
    struct span body;  /* after the header */
    struct span extra; /* of AUXTRACE and a pipe's TRACING_DATA: what follows outside their size */
    u64 offset;
};

static inline enum mode record_mode(const struct record *record)
{
    unsigned mode = record->misc & MISC_MODE;
    return mode < MODE_COUNT ? (enum mode)mode : MODE_UNKNOWN;
}

static inline bool is_kernel_mode(enum mode mode)
{
    return mode == MODE_KERNEL || mode == MODE_GUEST_KERNEL;
}

static inline const char *kernel_name(bool is_guest)
{
    return is_guest ? "[guest.kernel.kallsyms]" : "[kernel.kallsyms]";
}

static inline struct cursor perf_cursor(const struct perf_data *perf, struct span bytes)
{
    return cursor_over(bytes, perf->big_endian);
}

/* Text up to a NUL, or else to the end. */
static inline struct span read_terminated(struct cursor *cursor)
{
    struct span text = span_to_nul((struct span){cursor->at, cursor->left});
    cursor_skip(cursor, MIN(text.size + 1, cursor->left));
    return text;
}

static inline const char *perf_keep(struct perf_data *perf, struct span text)
{
    return pool_intern(&perf->strings, span_to_nul(text));
}

/* The bytes of a feed do not last. */
static inline struct span perf_keep_bytes(struct perf_data *perf, struct span bytes)
{
    return (struct span){(const u8 *)pool_intern(&perf->strings, bytes), bytes.size};
}

/* It stands just after the latest time in that chunk and those before it. */
static inline u64 clock_after(const struct perf_data *perf, size_t chunk)
{
    return chunk + 1 < perf->chunks.count ? perf->chunks.items[chunk + 1].clock : perf->clock;
}

/* The paths of modules go straight to where they will stay. */
static inline const char *perf_keep_path(struct perf_data *perf, struct span path)
{
    return pool_intern(&perf->recording->catalog->strings, span_to_nul(path));
}

/* Takes over `content`. */
static inline struct record_file *perf_add_file(struct perf_data *perf, struct mapped content,
                                                const char *label)
{
    struct record_file *file = NEW(struct record_file);
    *file = (struct record_file){perf, content, label ? perf_keep(perf, span_of(label)) : NULL};
    vec_push(&perf->files, file);
    return file;
}

/* header.c */
bool has_perf_magic(struct span bytes);
struct file_layout {
    u64 begin, end; /* of the records; a pipe's have NO_END */
    u64 features[FEATURE_END / 64];
};
/* Reads the events and features of a whole file, and says where the records lie. */
bool read_header(struct perf_data *perf, struct span file, struct file_layout *layout,
                 struct error *error);
/* Whether all that the records need comes before them, in the first bytes of the feed. */
bool header_is_in_front(struct feed *feed, bool *is_pipe);
/* If so: reads that, and skips to the records. */
bool read_fed_header(struct perf_data *perf, struct feed *feed, struct file_layout *layout,
                     struct error *error);
/* After them. */
bool read_fed_features(struct perf_data *perf, const struct file_layout *layout,
                       struct error *error);

/* features.c */
void read_feature(struct perf_data *perf, u64 feature, struct span bytes, u64 offset);
/* Keeps the name of an event, a PMU or the like, cut to MAX_NAME_SIZE. */
const char *perf_keep_name(struct perf_data *perf, struct span text);
void read_build_id(struct perf_data *perf, u16 misc, struct span body);

/* events.c */
bool add_event(struct perf_data *perf, struct span attr, struct span ids, struct error *error);
struct perf_event *event_with_id(const struct perf_data *perf, u64 id);
/* NULL if the record names an event that the file does not have. */
struct perf_event *event_among_several(const struct perf_data *perf, struct span body);

static inline struct perf_event *event_of_sample(const struct perf_data *perf, struct span body)
{
    return perf->events.count <= 1 ? perf->events.items : event_among_several(perf, body);
}

const struct perf_event *event_of_trailer(const struct perf_data *perf, struct span body);
/* Works out what depends on the features, and adds the events to the recording. */
bool finish_events(struct perf_data *perf, struct error *error);

/* event_names.c */
void put_event_name(struct buffer *out, const struct perf_data *perf,
                    const struct perf_event *event);
void put_event_settings(struct buffer *out, const struct perf_data *perf,
                        const struct perf_event *event);

/* expand.c: the records of `inner` up to `end`, with the compressed ones unpacked. */
struct feed *expand_records(struct perf_data *perf, const struct record_file *file,
                            struct feed *inner, u64 end, bool is_first_pass);

/* metadata.c: takes in a record written by the tool. */
bool index_tool_record(struct perf_data *perf, const struct record_file *file,
                       const struct record *record, struct error *error);
/* Of an AUXTRACE record, without its bytes. */
struct aux_buffer aux_buffer_of(const struct perf_data *perf, const struct record *record);
void note_unknown_record(struct perf_data *perf, const struct record *record);

/* mappings.c */
bool add_mapping(struct perf_data *perf, u64 moment, enum mode mode, const struct task_change *map,
                 struct error *error);
/* Of a BPF program or a trampoline, which is a module with one function. */
bool add_kernel_function(struct perf_data *perf, u64 moment, const struct task_change *map,
                         struct error *error);
bool names_kernel(struct span name);

/* builds.c: gives the mappings since the last call their modules. */
bool settle_mappings(struct perf_data *perf, struct error *error);
/* After the last of them. */
void finish_mappings(struct perf_data *perf);
void builds_free(struct builds *builds);

/* generated.c: `origins` gives the final numbers of the provisional modules. */
void map_generated_code(struct perf_data *perf, const struct place *origins);

/* stored_symbols.c */
void read_stored_symbols(struct perf_data *perf, struct cursor *cursor, bool is_second_form);
void attach_stored_symbols(struct perf_data *perf, struct module *module,
                           const struct mapping_facts *facts);

/* decode.c */
void decode_chunk(struct source *source, size_t number, struct sink *sink);

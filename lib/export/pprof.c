/*
 * pprof's profile.proto, gzipped. Strings, mappings, functions and locations are written when a
 * sample first needs them, which the format allows.
 */
#define ZLIB_CONST
#include <zlib.h>

#include "base/escape.h"
#include "export/of_stacks.h"
#include "export/pprof_mappings.h"
#include "export/protobuf.h"
#include "model/event_name.h"
#include "symbols/elf_file.h"
#include "symbols/labels.h"

/* Every sample has values for every event, so their number multiplies the size. */
enum {
    MAX_PPROF_EVENTS = 512,
    BLOCK = 1 << 16
};

/* Field numbers. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14,

    VALUE_TYPE = 1,
    VALUE_UNIT = 2,

    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    SAMPLE_LABEL = 3,
    LABEL_KEY = 1,
    LABEL_TEXT = 2,

    ANY_ID = 1,
    MAPPING_START = 2,
    MAPPING_LIMIT = 3,
    MAPPING_OFFSET = 4,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_FILES = 8,
    MAPPING_HAS_LINES = 9,
    LOCATION_MAPPING = 2,
    LOCATION_ADDRESS = 3,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_NAME = 2,
    FUNCTION_SYSTEM_NAME = 3,
    FUNCTION_FILE = 4,
};

struct function_key {
    struct function function;
    const char *file;
};

struct writer {
    struct export_run *run;
    z_stream gzip;
    struct buffer out; /* not yet compressed */
    struct pool texts;
    struct labeller labeller;
    unsigned details; /* RESOLVE_* bits */
    /* Each gives numbers from 1. */
    MAP(const char *, u64) strings;
    MAP(struct function_key, u64) functions;
    MAP(struct function, u64) locations;
    struct pprof_mappings mappings;
    u32 *columns; /* by event */
    u32 column_count;
};

static void compress_output(struct writer *writer, int flush)
{
    struct output *output = writer->run->output;
    writer->gzip.next_in = (const u8 *)writer->out.data;
    writer->gzip.avail_in = (unsigned)writer->out.size;
    do {
        writer->gzip.next_out = (u8 *)buffer_reserve(&output->buffer, BLOCK);
        writer->gzip.avail_out = BLOCK;
        deflate(&writer->gzip, flush);
        buffer_commit(&output->buffer, (char *)writer->gzip.next_out);
        output_pace(output);
    } while (!writer->gzip.avail_out);
    writer->out.size = 0;
}

static u64 string_index(struct writer *writer, const char *text)
{
    const char *pooled = pool_intern(&writer->texts, span_of(text ? text : ""));
    u64 *number = map_put(&writer->strings, pooled);
    if (!*number) {
        *number = map_count(&writer->strings);
        AUTO_BUFFER printable = {0};
        put_printable(&printable, span_of(pooled));
        put_nested_field(&writer->out, PROFILE_STRING, &printable);
    }
    return *number - 1;
}

static u64 function_id(struct writer *writer, struct function function, const char *file)
{
    u64 *id = map_put(&writer->functions, {function, file});
    if (*id)
        return *id;
    *id = map_count(&writer->functions);
    AUTO_BUFFER name = {0}, message = {0};
    put_function_label(&name, &writer->labeller, function);
    put_number_field(&message, ANY_ID, *id);
    put_number_field(&message, FUNCTION_NAME, string_index(writer, buffer_text(&name)));
    put_number_field(&message, FUNCTION_SYSTEM_NAME,
                     string_index(writer, function_raw_name(writer->run->symbols, function)));
    put_number_field(&message, FUNCTION_FILE, string_index(writer, file));
    put_nested_field(&writer->out, PROFILE_FUNCTION, &message);
    return *id;
}

static void put_line(struct writer *writer, struct buffer *location, struct function function,
                     struct source_line source)
{
    AUTO_BUFFER line = {0};
    put_number_field(&line, LINE_FUNCTION, function_id(writer, function, source.file));
    put_number_field(&line, LINE_NUMBER, source.number);
    put_nested_field(location, LOCATION_LINE, &line);
}

/* A whole function, as a trace gives it, has neither a line nor inlined frames. */
static unsigned details_of(struct function function, unsigned details)
{
    return function.kind == FUNCTION_PLACE ? details : 0;
}

/* A location has a line for each frame at its address, innermost first. */
static void put_frames(struct writer *writer, struct buffer *location, struct function function)
{
    struct place place = function_place(function);
    u32 id = writer->mappings.ids[place.module];
    struct pprof_mapping *mapping = &writer->mappings.list.items[id - 1];
    put_number_field(location, LOCATION_MAPPING, id);
    put_number_field(location, LOCATION_ADDRESS,
                     pprof_address(mapping, writer->run->symbols, place.offset));
    struct location frame =
        resolve(writer->run->symbols, place, details_of(function, writer->details));
    if (!frame.symbol || !frame.symbol->raw_name)
        return;
    mapping->has_functions = true;
    mapping->has_lines |= frame.line.number != 0;
    do
        put_line(writer, location, location_function(&frame), frame.line);
    while (location_step_out(writer->run->symbols, &frame));
}

static u64 location_id(struct writer *writer, struct function function)
{
    u64 *id = map_put(&writer->locations, function);
    if (*id)
        return *id;
    *id = map_count(&writer->locations);
    AUTO_BUFFER location = {0};
    put_number_field(&location, ANY_ID, *id);
    if (function.kind == FUNCTION_TRUNCATED)
        put_line(writer, &location, function, (struct source_line){0});
    else
        put_frames(writer, &location, function);
    put_nested_field(&writer->out, PROFILE_LOCATION, &location);
    return *id;
}

/* pprof merges functions by name, so overloads must differ in it. */
static void label_functions(struct writer *writer, const struct stack_tree *tree)
{
    struct resolver resolver = {writer->run->symbols, writer->details & RESOLVE_INLINED};
    vec_each (node, &tree->nodes) {
        if (node->depth && node->function.kind == FUNCTION_SYMBOL)
            labeller_add_function(&writer->labeller, node->function);
        if (!node->depth || node->function.kind != FUNCTION_PLACE)
            continue;
        struct location frame = *resolve_cached(&resolver, function_place(node->function));
        do
            labeller_add_function(&writer->labeller, location_function(&frame));
        while (location_step_out(resolver.symbols, &frame));
    }
    resolver_free(&resolver);
    labeller_settle(&writer->labeller);
}

static void write_sample(struct writer *writer, const struct stack_tree *tree,
                         const struct stack_node *leaf)
{
    AUTO_BUFFER sample = {0};
    AUTO_BUFFER part = {0};
    for (const struct stack_node *node = leaf; node->depth; node = &tree->nodes.items[node->parent])
        put_varint(&part, location_id(writer, node->function));
    put_nested_field(&sample, SAMPLE_LOCATIONS, &part);
    for (u32 column = 0; column < writer->column_count; column++) {
        bool own = column == writer->columns[node_event(tree, leaf)];
        put_varint(&part, own ? leaf->self.samples : 0);
        put_varint(&part, own ? MIN(leaf->self.weight, INT64_MAX) : 0);
    }
    put_nested_field(&sample, SAMPLE_VALUES, &part);
    const char *comm = node_root(tree, leaf)->comm;
    if (comm) {
        put_number_field(&part, LABEL_KEY, string_index(writer, "comm"));
        put_number_field(&part, LABEL_TEXT, string_index(writer, comm));
        put_nested_field(&sample, SAMPLE_LABEL, &part);
    }
    put_nested_field(&writer->out, PROFILE_SAMPLE, &sample);
}

static void write_sample_type(struct writer *writer, const char *name, const char *unit)
{
    AUTO_BUFFER type = {0};
    put_number_field(&type, VALUE_TYPE, string_index(writer, name));
    put_number_field(&type, VALUE_UNIT, string_index(writer, unit));
    put_nested_field(&writer->out, PROFILE_SAMPLE_TYPE, &type);
}

/* The waits that were worked out come after every event that was recorded. */
static u32 default_event(const struct export_run *run, const u64 *samples)
{
    const struct waits *waits = &run->shared.waits;
    AUTO_FREE u64 *recorded = xcalloc(run->catalog->events.count, sizeof *recorded);
    for (u32 event = 0; event < run->catalog->events.count; event++)
        recorded[event] = waits->were_joined && event == waits->event ? 0 : samples[event];
    u32 largest;
    return largest_event(run->catalog, recorded, &largest) ? largest : waits->event;
}

static void write_sample_types(struct writer *writer, const u64 *samples)
{
    const struct catalog *catalog = writer->run->catalog;
    for (u32 event = 0; event < catalog->events.count; event++) {
        if (!samples[event])
            continue;
        const char *name = export_event_name(writer->run, event);
        AUTO_FREE char *counted = xasprintf("%s_samples", name);
        bool is_time = stacks_unit(writer->run->shared.stacks, event) == UNIT_TRACED_NANOSECONDS ||
                       event_is_clock(name);
        write_sample_type(writer, counted, "count");
        write_sample_type(writer, name, is_time ? "nanoseconds" : "count");
        writer->columns[event] = writer->column_count++;
    }
    u64 name =
        string_index(writer, export_event_name(writer->run, default_event(writer->run, samples)));
    put_number_field(&writer->out, PROFILE_DEFAULT_SAMPLE_TYPE, name);
}

static void write_mapping(struct writer *writer, const struct pprof_mapping *mapping)
{
    const struct module *module = catalog_module(writer->run->catalog, mapping->module);
    /* pprof disassembles the file at this path, and calls nameless code after it. */
    bool is_found = mapping->found_path && mapping->has_functions;
    AUTO_BUFFER message = {0};
    put_number_field(&message, ANY_ID, writer->mappings.ids[mapping->module]);
    put_number_field(&message, MAPPING_START, mapping->start);
    put_number_field(&message, MAPPING_LIMIT, mapping->limit);
    put_number_field(&message, MAPPING_OFFSET, mapping->offset);
    put_number_field(&message, MAPPING_FILE,
                     string_index(writer, is_found ? mapping->found_path : module->path));
    put_number_field(&message, MAPPING_BUILD_ID,
                     string_index(writer, build_id_text(&module->build_id).digits));
    put_number_field(&message, MAPPING_HAS_FUNCTIONS, mapping->has_functions);
    put_number_field(&message, MAPPING_HAS_FILES, mapping->has_lines);
    put_number_field(&message, MAPPING_HAS_LINES, mapping->has_lines);
    put_nested_field(&writer->out, PROFILE_MAPPING, &message);
}

/* Returns the number of stacks. */
static u64 write_profile(struct writer *writer, struct stack_tree *tree, const u64 *samples)
{
    label_functions(writer, tree);
    pprof_mappings_make(&writer->mappings, tree, writer->run->symbols, writer->run->settings);
    string_index(writer, "");
    write_sample_types(writer, samples);
    AUTO_FREE u32 *order = stack_tree_order(tree, compare_by_code, tree);
    u64 stacks = 0;
    for (size_t i = 0; i < tree->nodes.count; i++) {
        if (!tree->nodes.items[order[i]].self.samples)
            continue;
        write_sample(writer, tree, &tree->nodes.items[order[i]]);
        stacks++;
        if (writer->out.size >= BLOCK)
            compress_output(writer, Z_NO_FLUSH);
    }
    vec_each (mapping, &writer->mappings.list)
        write_mapping(writer, mapping);
    compress_output(writer, Z_FINISH);
    return stacks;
}

static void writer_free(struct writer *writer)
{
    map_free(&writer->strings);
    map_free(&writer->functions);
    map_free(&writer->locations);
    labeller_free(&writer->labeller);
    pool_free(&writer->texts);
    buffer_free(&writer->out);
    pprof_mappings_free(&writer->mappings);
    free(writer->columns);
    deflateEnd(&writer->gzip);
}

static void request(struct export_run *run)
{
    stacks_require(run->shared.stacks, exported_stacks(STACKS_BY_PLACE));
    run->shared.wants_traced_stacks = true;
    waits_require(&run->shared.waits, WAITS_WITH_STACKS);
}

static bool finish(struct export_run *run, struct error *error)
{
    const struct catalog *catalog = run->catalog;
    AUTO_STACK_TREE tree = {0};
    AUTO_FREE u64 *samples = xcalloc(catalog->events.count, sizeof *samples);
    if (!export_fold_stacks(run, exported_stacks(STACKS_BY_PLACE), &tree, samples, error))
        return false;
    u64 all = 0, events = 0;
    for (size_t event = 0; event < catalog->events.count; event++) {
        all += samples[event];
        events += samples[event] != 0;
    }
    if (events > MAX_PPROF_EVENTS)
        return fail(error,
                    "%" PRIu64
                    " events have samples, and a pprof export holds %d; choose some with --event",
                    events, MAX_PPROF_EVENTS);

    CLEANUP(writer_free)
    struct writer writer = {run, .labeller = {run->symbols},
                            RESOLVE_LINES |
                                (wants_inlined(run->settings, true) ? RESOLVE_INLINED : 0)};
    writer.columns = xcalloc(catalog->events.count, sizeof *writer.columns);
    const int gzip_window = 16 + MAX_WBITS, memory_level = 8;
    if (deflateInit2(&writer.gzip, Z_BEST_SPEED, Z_DEFLATED, gzip_window, memory_level,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory();
    remark_on_export(run, all, "sample", "samples", "in", write_profile(&writer, &tree, samples),
                     "stack", "stacks");
    return true;
}

const struct exporter pprof_exporter = {
    .name = "pprof",
    .summary = "a gzipped profile for go tool pprof, with every event apart",
    .is_binary = true,
    .next = {"go tool pprof -top ", ""},
    .request = request,
    .finish = finish,
};

/*
 * pprof's profile.proto, gzipped. Strings, mappings, functions and locations are written when a
 * sample first needs them, which the format allows. An address is an offset in its mapping's file.
 */
#define ZLIB_CONST
#include <zlib.h>

#include "base/escape.h"
#include "export/protobuf.h"
#include "export/stack_counts.h"
#include "symbols/elf_file.h"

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
    MAPPING_LIMIT = 3,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    LOCATION_MAPPING = 2,
    LOCATION_ADDRESS = 3,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_NAME = 2,
    FUNCTION_SYSTEM_NAME = 3,
    FUNCTION_FILE = 4,
};

struct mapping {
    u32 module;
    u64 samples; /* those that it is a frame of, once for each frame */
    bool has_functions;
};

struct writer {
    struct export_run *run;
    z_stream gzip;
    struct buffer out; /* not yet compressed */
    struct pool texts;
    struct hashmap strings, functions, locations; /* each gives numbers from 1 */
    struct mapping *mappings;                     /* by module; its id is the module's number + 1 */
    u32 *columns;                                 /* by event */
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
    u64 *number = hashmap_put(&writer->strings, &(u64){(uintptr_t)pooled});
    if (!*number) {
        *number = writer->strings.count;
        AUTO_BUFFER printable = {0};
        put_printable(&printable, span_of(pooled));
        put_nested_field(&writer->out, PROFILE_STRING, &printable);
    }
    return *number - 1;
}

static u64 function_id(struct writer *writer, const struct symbol *symbol, const char *file)
{
    u64 *id = hashmap_put(&writer->functions, (u64[]){(uintptr_t)symbol, (uintptr_t)file});
    if (*id)
        return *id;
    *id = writer->functions.count;
    const char *name = symbols_name(writer->run->symbols, symbol, NAME_SHORT);
    AUTO_BUFFER function = {0};
    put_number_field(&function, ANY_ID, *id);
    put_number_field(&function, FUNCTION_NAME, string_index(writer, name));
    put_number_field(&function, FUNCTION_SYSTEM_NAME, string_index(writer, symbol->raw_name));
    put_number_field(&function, FUNCTION_FILE, string_index(writer, file));
    put_nested_field(&writer->out, PROFILE_FUNCTION, &function);
    return *id;
}

static u64 location_id(struct writer *writer, struct place place)
{
    u64 *id = hashmap_put(&writer->locations, (u64[]){place.module, place.offset});
    if (*id)
        return *id;
    *id = writer->locations.count;
    AUTO_BUFFER location = {0};
    put_number_field(&location, ANY_ID, *id);
    put_number_field(&location, LOCATION_MAPPING, place.module + 1);
    put_number_field(&location, LOCATION_ADDRESS, place.offset);
    const struct symbol *symbol = symbols_function(writer->run->symbols, place);
    if (symbol) {
        struct source_line source;
        if (!symbols_line(writer->run->symbols, place, &source))
            source = (struct source_line){0};
        AUTO_BUFFER line = {0};
        put_number_field(&line, LINE_FUNCTION, function_id(writer, symbol, source.file));
        put_number_field(&line, LINE_NUMBER, source.number);
        put_nested_field(&location, LOCATION_LINE, &line);
        writer->mappings[place.module].has_functions = true;
    }
    put_nested_field(&writer->out, PROFILE_LOCATION, &location);
    return *id;
}

static void write_sample(struct writer *writer, const struct counted_stack *stack)
{
    AUTO_BUFFER sample = {0};
    AUTO_BUFFER part = {0};
    for (size_t i = 0; i < stack->depth; i++) {
        struct place place = stack_frame(stack, i);
        put_varint(&part, location_id(writer, place));
        writer->mappings[place.module].module = place.module;
        writer->mappings[place.module].samples += stack->samples;
    }
    put_nested_field(&sample, SAMPLE_LOCATIONS, &part);
    for (u32 column = 0; column < writer->column_count; column++) {
        bool own = column == writer->columns[stack->event];
        put_varint(&part, own ? stack->samples : 0);
        put_varint(&part, own ? MIN(stack->period, INT64_MAX) : 0);
    }
    put_nested_field(&sample, SAMPLE_VALUES, &part);
    if (stack->comm) {
        put_number_field(&part, LABEL_KEY, string_index(writer, "comm"));
        put_number_field(&part, LABEL_TEXT, string_index(writer, stack->comm));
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

static void write_sample_types(struct writer *writer, const u64 *samples)
{
    const struct catalog *catalog = writer->run->catalog;
    for (u32 event = 0; event < catalog->events.count; event++) {
        if (!samples[event])
            continue;
        const char *name = catalog->events.items[event];
        AUTO_FREE char *counted = xasprintf("%s_samples", name);
        bool is_time = span_starts_with(span_of(name), "cpu-clock") ||
                       span_starts_with(span_of(name), "task-clock");
        write_sample_type(writer, counted, "count");
        write_sample_type(writer, name, is_time ? "nanoseconds" : "count");
        writer->columns[event] = writer->column_count++;
    }
    u32 largest;
    largest_event(catalog, samples, &largest);
    u64 name = string_index(writer, catalog->events.items[largest]);
    put_number_field(&writer->out, PROFILE_DEFAULT_SAMPLE_TYPE, name);
}

static int compare_mappings(const void *first, const void *second)
{
    const struct mapping *a = first, *b = second;
    return a->samples != b->samples ? COMPARE(b->samples, a->samples)
                                    : COMPARE(a->module, b->module);
}

/* pprof takes the first for the program, so the busiest leads. */
static void write_mappings(struct writer *writer)
{
    const struct catalog *catalog = writer->run->catalog;
    qsort(writer->mappings, catalog->modules.count, sizeof *writer->mappings, compare_mappings);
    AUTO_BUFFER message = {0};
    for (size_t i = 0; i < catalog->modules.count && writer->mappings[i].samples; i++) {
        const struct mapping *mapping = &writer->mappings[i];
        const struct module *module = catalog_module(catalog, mapping->module);
        put_number_field(&message, ANY_ID, mapping->module + 1);
        put_number_field(&message, MAPPING_LIMIT, UINT64_MAX);
        put_number_field(&message, MAPPING_FILE, string_index(writer, module->path));
        put_number_field(&message, MAPPING_BUILD_ID,
                         string_index(writer, build_id_text(&module->build_id).digits));
        put_number_field(&message, MAPPING_HAS_FUNCTIONS, mapping->has_functions);
        put_nested_field(&writer->out, PROFILE_MAPPING, &message);
    }
}

static void write_profile(struct writer *writer, const struct stack_counts *counts)
{
    string_index(writer, "");
    write_sample_types(writer, counts->samples);
    vec_each (stack, &counts->stacks) {
        write_sample(writer, stack);
        if (writer->out.size >= BLOCK)
            compress_output(writer, Z_NO_FLUSH);
    }
    write_mappings(writer);
    compress_output(writer, Z_FINISH);
}

static bool finish(void *state, struct error *error)
{
    struct stack_counts *counts = state;
    const struct catalog *catalog = counts->run->catalog;
    if (!stack_counts_seal(counts, error))
        return false;
    u64 samples = 0, events = 0;
    for (size_t event = 0; event < catalog->events.count; event++) {
        samples += counts->samples[event];
        events += counts->samples[event] != 0;
    }
    if (events > MAX_PPROF_EVENTS)
        return fail(error,
                    "%" PRIu64
                    " events have samples, and a pprof export holds %d; choose some with --event",
                    events, MAX_PPROF_EVENTS);

    AUTO_FREE struct mapping *mappings = xcalloc(catalog->modules.count, sizeof *mappings);
    AUTO_FREE u32 *columns = xcalloc(catalog->events.count, sizeof *columns);
    struct writer writer = {counts->run, .mappings = mappings, .columns = columns};
    const int gzip_window = 16 + MAX_WBITS, memory_level = 8;
    if (deflateInit2(&writer.gzip, Z_BEST_SPEED, Z_DEFLATED, gzip_window, memory_level,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        out_of_memory();
    hashmap_init(&writer.strings, 1, 1);
    hashmap_init(&writer.functions, 2, 1);
    hashmap_init(&writer.locations, 2, 1);
    write_profile(&writer, counts);
    hashmap_free(&writer.strings);
    hashmap_free(&writer.functions);
    hashmap_free(&writer.locations);
    pool_free(&writer.texts);
    buffer_free(&writer.out);
    deflateEnd(&writer.gzip);
    remark_on_stacks(counts->run, samples, counts->stacks.count);
    return true;
}

static void *create(struct export_run *run)
{
    return stack_counts_new(run, false);
}

const struct exporter pprof_exporter = {
    .name = "pprof",
    .summary = "a gzipped profile for go tool pprof, with every event apart",
    .is_binary = true,
    .create = create,
    .add = stack_counts_add,
    .finish = finish,
    .destroy = stack_counts_free,
};

#include "decoders/tracepoint/library.h"

static void close_library(struct source *source)
{
    struct library *library = CONTAINER_OF(source, struct library, source);
    for (size_t i = 0; i < library->files.list.count; i++) {
        if (library->formats[i])
            format_free(library->formats[i]);
        free(library->formats[i]);
    }
    free(library->formats);
    vec_free(&library->files.list);
    map_free(&library->files.strings.by_address);
    hashmap_free(&library->by_id);
    free(library);
}

struct library *library_of(struct recording *recording, struct span tracing_data)
{
    vec_each (source, &recording->sources)
        if ((*source)->close == close_library)
            return CONTAINER_OF(*source, struct library, source);
    struct library *library = NEW(struct library);
    library->source.close = close_library;
    library->files = list_format_files(tracing_data);
    library->formats = xcalloc(library->files.list.count, sizeof(void *));
    hashmap_init(&library->by_id, 1, 1);
    /* Backwards, so that the first of an id wins. */
    for (size_t i = library->files.list.count; i; i--)
        *hashmap_put(&library->by_id, &library->files.list.items[i - 1].id) = i;
    vec_push(&recording->sources, &library->source);
    return library;
}

const struct format_file *library_file(const struct library *library, u64 id)
{
    const u64 *position = hashmap_get(&library->by_id, &id);
    return position ? &library->files.list.items[*position - 1] : NULL;
}

const struct tracepoint_format *
library_format(struct library *library, const struct format_file *file, bool show_common_fields)
{
    struct tracepoint_format **format = &library->formats[file - library->files.list.items];
    if (!*format) {
        *format = NEW(struct tracepoint_format);
        format_parse(*format, file, show_common_fields);
    }
    return *format;
}

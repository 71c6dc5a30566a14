#include "columns/sources.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/mapped.h"
#include "base/text.h"
#include "columns/places.h"
#include "symbols/code_file.h"

/* Debug information can name any file, under any number of paths, so all together have limits. */
enum {
    LARGEST_SOURCE = 64 << 20,
    MOST_BYTES = 256 << 20,
    MOST_LINES = 4000000,
    LONGEST_LINE = 1000,
    MOST_NAMED = 3,
    LINES_AROUND = 4,
    TAB = 4
};

struct source_file {
    struct buffer bytes;
    struct text text;
    VEC(struct span) lines;
    struct timespec modified;
};

bool check_source_options(const struct settings *settings, struct error *error)
{
    size_t position = 0;
    for (const char *map; (map = settings_next(settings, "prefix-map", &position));)
        if (!strchr(map, '='))
            return fail_usage(error, "--prefix-map takes OLD=NEW, not '%s'", map);
    position = 0;
    struct stat status;
    for (const char *folder; (folder = settings_next(settings, "source-dir", &position));)
        if (stat(folder, &status) || !S_ISDIR(status.st_mode))
            return fail_usage(error, "--source-dir %s is not a directory", folder);
    return true;
}

/* Read, not mapped: an editor may shorten the file meanwhile. Takes over `path`. */
static struct source_file *read_source(struct source_files *sources, char *path)
{
    int fd = open_regular_file(path);
    free(path);
    if (fd < 0)
        return NULL;
    struct stat status;
    struct source_file *file = NULL;
    if (!fstat(fd, &status) && status.st_size <= LARGEST_SOURCE &&
        sources->bytes + (size_t)status.st_size <= MOST_BYTES) {
        size_t size = (size_t)status.st_size;
        sources->bytes += size;
        file = NEW(struct source_file);
        file->modified = status.st_mtim;
        for (ssize_t got = 1; got > 0 && file->bytes.size < size;) {
            size_t left = size - file->bytes.size;
            got = read(fd, buffer_reserve(&file->bytes, left), left);
            file->bytes.size += (size_t)MAX(got, 0);
        }
        text_open(&file->text, buffer_span(&file->bytes));
        for (struct span line; sources->lines < MOST_LINES && text_next_line(&file->text, &line);
             sources->lines++)
            vec_push(&file->lines, (struct span){line.data, MIN(line.size, LONGEST_LINE)});
    }
    close(fd);
    return file;
}

static struct source_file *read_mapped(struct source_files *sources, const char *map,
                                       const char *path)
{
    size_t size = strcspn(map, "=");
    if (strncmp(path, map, size) != 0 || (size && map[size - 1] != '/' && path[size] != '/'))
        return NULL;
    return read_source(sources, xasprintf("%s/%s", map + size + 1, path + size));
}

/* The longest ending of the path that the folder has. */
static struct source_file *read_under(struct source_files *sources, const char *folder,
                                      const char *path)
{
    struct source_file *file = NULL;
    for (const char *ending = path; ending && !file; ending = strchr(ending + 1, '/'))
        file = *ending ? read_source(sources, xasprintf("%s/%s", folder, ending)) : NULL;
    return file;
}

static struct source_file *find_source(struct source_files *sources, const char *path,
                                       const char *binary)
{
    const struct settings *settings = sources->settings;
    struct source_file *file = NULL;
    size_t position = 0;
    for (const char *map; !file && (map = settings_next(settings, "prefix-map", &position));)
        file = read_mapped(sources, map, path);
    position = 0;
    for (const char *folder;
         !file && *path && (folder = settings_next(settings, "source-dir", &position));)
        file = read_under(sources, folder, path);
    if (!file && *path != '/' && binary)
        file = read_source(
            sources, xasprintf("%.*s%s", (int)(path_basename(binary) - binary), binary, path));
    return file ? file : read_source(sources, xstrdup(path));
}

void source_files_free(struct source_files *sources)
{
    map_each (entry, &sources->files) {
        if (!entry->value)
            continue;
        text_close(&entry->value->text);
        buffer_free(&entry->value->bytes);
        vec_free(&entry->value->lines);
        free(entry->value);
    }
    map_free(&sources->files);
    pool_free(&sources->paths);
}

bool source_files_line(const struct source_files *sources, const char *path, unsigned number,
                       struct span *text)
{
    const char *known = pool_find(&sources->paths, span_of(path));
    struct source_file *const *file = known ? map_get(&sources->files, known) : NULL;
    if (!file || !*file || !number || number > (*file)->lines.count)
        return false;
    *text = (*file)->lines.items[number - 1];
    return true;
}

static bool is_newer(const struct source_file *file, const char *binary)
{
    struct stat status;
    /* A checkout or an archive writes both at about the same time, in any order. */
    const time_t slack = 2;
    return binary && !stat(binary, &status) &&
           file->modified.tv_sec > status.st_mtim.tv_sec + slack;
}

struct path_list {
    struct buffer text;
    size_t count;
};

static void list_path(struct path_list *list, const char *path)
{
    if (list->count++ < MOST_NAMED)
        put_format(&list->text, "%s%.300s", list->count > 1 ? ", " : "", path);
}

static void remark_on_paths(struct table *table, const char *what, struct path_list *list,
                            const char *advice)
{
    if (list->count > MOST_NAMED)
        put_format(&list->text, " and %zu more", list->count - MOST_NAMED);
    if (list->count)
        remark(&table->notes, "%s: %s; %s.", what, buffer_text(&list->text), advice);
    buffer_free(&list->text);
}

void add_source_text(struct table *table, struct source_files *sources, struct symbols *symbols)
{
    size_t first = table_find_column(table, "module"), column = table_find_column(table, "source");
    struct path_list missing = {0}, newer = {0};
    for (size_t row = 0; row < table->rows.count; row++) {
        struct place place;
        get_place(table, row, first, &place);
        struct source_line line = resolve(symbols, place, RESOLVE_LINES).line;
        if (!line.number)
            continue;
        const char *path = pool_intern(&sources->paths, span_of(line.file));
        if (!map_get(&sources->files, path)) {
            const char *binary = symbols_code_file(symbols, place).path;
            struct source_file *file = find_source(sources, path, binary);
            *map_put(&sources->files, path) = file;
            if (!file || is_newer(file, binary))
                list_path(file ? &newer : &missing, path);
        }
        struct span text;
        if (source_files_line(sources, path, line.number, &text))
            table_set(table, row, column, (uintptr_t)table_keep(table, text));
    }
    if (table->rows.count && !map_count(&sources->files))
        remark(&table->notes, "There is no line data; to see the source, build with -g.");
    remark_on_paths(table, "Source not found", &missing, "see --source-dir and --prefix-map");
    remark_on_paths(table, "Source that is newer than the binary", &newer,
                    "its lines may have moved");
}

static void set_without_tabs(struct table *table, size_t row, size_t column, struct span text)
{
    AUTO_BUFFER line = {0};
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '\t')
            put_spaces(&line, TAB - line.size % TAB);
        else
            put_char(&line, (char)text.data[i]);
    }
    table_set_text(table, row, column, buffer_text(&line));
}

struct numbered_line {
    const char *path;
    u64 number;
};

struct table *list_source_lines(const struct table *code, const struct source_files *sources)
{
    static const struct column_spec columns[] = {
        {"source_file", NULL, COLUMN_TEXT, COLUMN_FOR_PAGE},
        {"number", NULL, COLUMN_COUNT, COLUMN_FOR_PAGE},
        {"text", NULL, COLUMN_TEXT, COLUMN_FOR_PAGE},
    };
    struct table *table = table_new("sources", "Source");
    table_add_columns(table, columns, ARRAY_SIZE(columns));
    table_add_event(table, "");
    MAP(struct numbered_line, bool) listed = {0};
    for (size_t i = 0, first = table_find_column(code, "module"); i < code->rows.count; i++) {
        struct source_line line = get_place_line(code, i, first);
        for (unsigned number = line.number - MIN(line.number, LINES_AROUND);
             line.number && number <= MIN(line.number, MOST_LINES) + LINES_AROUND; number++) {
            struct span text;
            if (map_get(&listed, {line.file, number}) ||
                !source_files_line(sources, line.file, number, &text))
                continue;
            map_put(&listed, {line.file, number});
            size_t row = table_add_row(table, 0);
            table_set_text(table, row, 0, line.file);
            table_set(table, row, 1, number);
            set_without_tabs(table, row, 2, text);
        }
    }
    map_free(&listed);
    return table;
}

#include "decoders/perf/files.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "decoders/perf/index.h"
#include "decoders/perf/rounds.h"

static const struct note_kind unreadable_part = {
    "unreadable_parts", SEVERITY_DAMAGE, "files of the directory that cannot be read", NULL};
static const struct note_kind lone_header = {
    "lone_header", SEVERITY_DAMAGE, "this is only the header of a perf record --threads directory",
    "name the directory, with its data.N files in it"};

static bool map_member(const char *directory, const char *name, struct mapped *content,
                       struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
    int fd = open_regular_file(path);
    if (fd < 0)
        return fail(error, "%s: %s", name, strerror(errno));
    bool done = mapped_from_fd(content, fd, error);
    close(fd);
    return done;
}

enum likelihood probe_perf(const struct input *input)
{
    struct mapped header = {input->content.bytes};
    if (input->is_directory && !map_member(input->path, "data", &header, &(struct error){0}))
        return NOT_THIS_FORMAT;
    bool matches = has_perf_magic(header.bytes);
    mapped_close(&header);
    return matches ? THIS_FORMAT : NOT_THIS_FORMAT;
}

static int is_data_file(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return !strncmp(name, "data.", 5) && name[5] && !name[5 + strspn(name + 5, "0123456789")];
}

/* perf record --threads writes a file of bare records for each of its threads. */
static bool index_directory(struct perf_data *perf, const char *directory, struct error *error)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(directory, &entries, is_data_file, versionsort);
    if (count < 0)
        return fail(error, "%s", strerror(errno));
    bool done = true;
    for (int i = 0; i < count; i++) {
        struct mapped content;
        if (done && map_member(directory, entries[i]->d_name, &content, error))
            done = index_records(perf, perf_add_file(perf, content, entries[i]->d_name), 0,
                                 content.bytes.size, error);
        else if (done)
            note_detail(&perf->recording->notes, &unreadable_part, 1, NO_OFFSET, "%s",
                        error->message);
        free(entries[i]);
    }
    return done;
}

static char *find_kcore_directory(const char *directory)
{
    struct stat status;
    char *path = xasprintf("%s/kcore_dir", directory);
    if (!stat(path, &status) && S_ISDIR(status.st_mode))
        return path;
    free(path);
    return NULL;
}

static void describe_layout(const struct perf_data *perf)
{
    struct recording *recording = perf->recording;
    fact_text(recording, "layout",
              recording->input.is_directory ? "directory"
              : perf->is_pipe               ? "pipe"
                                            : "file");
    fact_text(recording, "byte_order", perf->big_endian ? "big-endian" : "little-endian");
}

static bool read_mapped(struct perf_data *perf, struct error *error)
{
    struct input *input = &perf->recording->input;
    if (input->is_directory) {
        if (!map_member(input->path, "data", &input->content, error))
            return false;
        perf->kcore_directory = find_kcore_directory(input->path);
    }
    struct file_layout layout;
    if (!read_header(perf, input->content.bytes, &layout, error))
        return false;
    describe_layout(perf);
    return index_records(perf, perf_add_file(perf, input->content, NULL), layout.begin, layout.end,
                         error) &&
           (!input->is_directory || index_directory(perf, input->path, error));
}

static bool read_wrapped(struct perf_data *perf, const struct file_layout *layout,
                         struct error *error)
{
    struct input *input = &perf->recording->input;
    struct record_file *file = perf_add_file(perf, input->packed, NULL);
    file->wrapper = input->wrapper;
    CLEANUP(record_reader_close) struct record_reader reader;
    record_reader_start(&reader, perf, (struct stretch){file, input->feed, layout->end});
    if (!record_reader_finish(&reader, error))
        return false;
    if (perf->is_pipe)
        return true;
    bool done = read_fed_features(perf, layout, error);
    describe_layout(perf);
    return done;
}

static bool read_any(struct perf_data *perf, const struct open_request *request,
                     struct error *error)
{
    struct input *input = &perf->recording->input;
    if (!input->feed)
        return read_mapped(perf, error);
    bool is_pipe, can_be_read_again = input->packed.bytes.size;
    bool is_in_front = header_is_in_front(input->feed, &is_pipe);
    if (!is_in_front || !(is_pipe || can_be_read_again))
        return input_load(input, "a perf.data file has its event names and build ids at its end",
                          error) &&
               read_mapped(perf, error);
    input->content = (struct mapped){0};
    struct file_layout layout;
    if (!read_fed_header(perf, input->feed, &layout, error))
        return false;
    if (is_pipe)
        describe_layout(perf);
    return can_be_read_again ? read_wrapped(perf, &layout, error)
                             : rounds_start(perf, request, error);
}

bool read_files(struct perf_data *perf, const struct open_request *request, struct error *error)
{
    struct recording *recording = perf->recording;
    perf->trace_spool = input_spool(&recording->input, "a hardware trace is read CPU by CPU");
    if (!read_any(perf, request, error) || !map_traces(perf, error))
        return false;
    if (perf->is_compressed)
        fact_text(recording, "compression", "zstd");
    if (perf->is_directory && !recording->input.is_directory && !perf->chunks.count)
        note(&recording->notes, &lone_header, 0, NO_OFFSET);
    return true;
}

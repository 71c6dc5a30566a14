#include "base/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

enum {
    MAGIC_SIZE = 16, /* perf writes that much at once, however slow the rest is */
    COPY_SIZE = 256 << 10,
};

static bool is_pipe(const struct stat *status)
{
    return S_ISFIFO(status->st_mode) || S_ISSOCK(status->st_mode);
}

bool input_is_pipe(const char *path)
{
    struct stat status;
    return !(strcmp(path, "-") ? stat(path, &status) : fstat(STDIN_FILENO, &status)) &&
           is_pipe(&status);
}

static bool attach(struct input *input, int fd, struct error *error)
{
    struct stat status;
    if (fstat(fd, &status))
        return fail(error, "%s", strerror(errno));
    input->is_directory = S_ISDIR(status.st_mode);
    if (input->is_directory)
        return true;
    if (isatty(fd))
        return fail(error, "this is a terminal; pipe a recording in, or name a file");
    if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode))
        return fail(error, "this is a device, not a file");
    /* Files in /proc claim to be empty, and standard input may have been read in part. */
    if (S_ISREG(status.st_mode) && status.st_size && lseek(fd, 0, SEEK_CUR) == 0)
        return mapped_from_fd(&input->content, fd, error);
    int own = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (own < 0)
        return fail(error, "%s", strerror(errno));
    input->feed = feed_from_fd(own, is_pipe(&status) ? input_buffer_size(input) : 0);
    return true;
}

struct feed *feed_unwrapping(const struct mapped *file, enum compression wrapper)
{
    return wrapper ? feed_inflating(feed_over(file), wrapper) : feed_over(file);
}

static bool look_inside(struct input *input, struct error *error)
{
    struct feed *raw = input->feed;
    input->wrapper =
        compression_of(raw ? feed_peek(raw, MAGIC_SIZE, NO_DEADLINE) : input->content.bytes);
    if (input->wrapper && raw) {
        input->feed = feed_inflating(raw, input->wrapper);
    } else if (input->wrapper) {
        input->packed = input->content;
        input->feed = feed_unwrapping(&input->packed, input->wrapper);
    }
    if (!input->feed)
        return true;
    input->content = (struct mapped){feed_peek(input->feed, MAGIC_SIZE, NO_DEADLINE)};
    if (input->content.bytes.size)
        return true;
    return input_check_end(input, error) &&
           (!input->damage || fail(error, "offset %#" PRIx64 ": nothing can be decompressed: %s",
                                   input->damage_offset, input->damage));
}

bool input_start(struct input *input, struct error *error)
{
    input->listener.path = input->path;
    bool standard = !strcmp(input->path, "-");
    int fd = standard ? STDIN_FILENO : open(input->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return fail(error, "%s", strerror(errno));
    bool done = attach(input, fd, error) && look_inside(input, error);
    if (!standard)
        close(fd);
    if (!done)
        input_close(input);
    return done;
}

bool input_check_end(struct input *input, struct error *error)
{
    const struct feed *feed = input->feed;
    if (feed->is_damaged && !input->damage) {
        input->damage = xstrdup(feed->error.message);
        input->damage_offset = feed->inner->position;
    }
    return feed_check(feed, error);
}

bool input_copy_rest(struct input *input, const char *reason, struct mapped *rest,
                     struct error *error)
{
    CLEANUP(spool_close) struct spool spool = input_spool(input, reason);
    for (struct span bytes; (bytes = feed_peek(input->feed, COPY_SIZE, NO_DEADLINE)).size;) {
        if (!spool_write(&spool, bytes, error))
            return false;
        feed_skip(input->feed, bytes.size);
        if (!feed_check_expansion(input->feed, EXPANSION_OF_STORED, error))
            return false;
    }
    return input_check_end(input, error) && spool_finish(&spool, rest, error);
}

static void close_feed(struct input *input)
{
    feed_close(input->feed);
    input->feed = NULL;
    mapped_close(&input->packed);
}

bool input_load(struct input *input, const char *reason, struct error *error)
{
    if (!input->feed)
        return true;
    input->content = (struct mapped){0};
    bool done = input_copy_rest(input, reason, &input->content, error);
    close_feed(input);
    return done;
}

bool input_open(struct input *input, const char *path, struct error *error)
{
    *input = (struct input){.path = path};
    if (input_start(input, error) && input_load(input, "it is needed whole", error))
        return true;
    input_close(input);
    return false;
}

void input_close(struct input *input)
{
    close_feed(input);
    mapped_close(&input->content);
    free(input->damage);
    input->damage = NULL;
}

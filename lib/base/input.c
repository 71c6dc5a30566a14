#include "base/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

enum {
    READ_SIZE = 1 << 20
};

/* Returns 0 or an errno value; a failed write is the spool's to report. */
static int copy_to_spool(int fd, struct output *spool)
{
    fcntl(fd, F_SETPIPE_SZ, READ_SIZE);
    /* splice saves a copy, but works on pipes only; read() below deals with whatever stops it. */
    while (splice(fd, NULL, spool->fd, NULL, READ_SIZE, 0) > 0)
        continue;
    while (output_pace(spool)) {
        ssize_t size = read(fd, buffer_reserve(&spool->buffer, READ_SIZE), READ_SIZE);
        if (size > 0)
            spool->buffer.size += (size_t)size;
        else if (size && errno == EAGAIN) /* somebody else made the shared pipe non-blocking */
            poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
        else if (!size || errno != EINTR)
            return size ? errno : 0;
    }
    return 0;
}

static bool load(struct input *input, int fd, struct error *error)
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
    struct output spool;
    if (!spool_open(&spool, error))
        return false;
    int problem = copy_to_spool(fd, &spool);
    return spool_finish(&spool, &input->content, error) &&
           (!problem || fail(error, "%s", strerror(problem)));
}

static bool unwrap(struct input *input, struct error *error)
{
    struct output spool;
    if (!spool_open(&spool, error))
        return false;
    struct mapped packed = input->content;
    struct inflater *inflater = inflater_new(input->wrapper);
    struct span left = packed.bytes;
    enum inflate_result result;
    do {
        size_t before = packed.bytes.size - left.size;
        result = inflater_step(inflater, &left, &spool.buffer, error);
        mapped_release_behind(&packed, before, packed.bytes.size - left.size);
    } while (result == INFLATE_MORE && output_pace(&spool));
    input->damage_offset = packed.bytes.size - left.size;
    if (result == INFLATE_CORRUPT)
        input->damage = xstrdup(error->message);
    else if (!inflater_is_between_frames(inflater))
        input->damage = xstrdup("it is cut short");
    inflater_free(inflater);
    mapped_close(&input->content);
    if (!spool_finish(&spool, &input->content, error) || result == INFLATE_TOO_BIG)
        return false;
    if (input->damage && !input->content.bytes.size)
        return fail(error, "offset %#" PRIx64 ": nothing can be decompressed: %s",
                    input->damage_offset, input->damage);
    return true;
}

bool input_is_pipe(const char *path)
{
    struct stat status;
    return !(strcmp(path, "-") ? stat(path, &status) : fstat(STDIN_FILENO, &status)) &&
           (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

bool input_open(struct input *input, const char *path, struct error *error)
{
    *input = (struct input){.path = path};
    bool standard = !strcmp(path, "-");
    int fd = standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return fail(error, "%s", strerror(errno));
    bool done = load(input, fd, error);
    if (!standard)
        close(fd);
    input->wrapper = compression_of(input->content.bytes);
    if (done && input->wrapper)
        done = unwrap(input, error);
    if (!done)
        input_close(input);
    return done;
}

void input_close(struct input *input)
{
    mapped_close(&input->content);
    free(input->damage);
    input->damage = NULL;
}

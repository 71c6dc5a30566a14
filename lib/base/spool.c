#include "base/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/alloc.h"

void tell(const struct listener *listener, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    if (listener->hear)
        listener->hear(listener->context, listener->path, message);
}

static const char *temporary_directory(void)
{
    const char *directory = getenv("TMPDIR");
    return directory && *directory ? directory : "/tmp";
}

int open_temporary_file(void)
{
    AUTO_FREE char *path = xasprintf("%s/bsdecode-XXXXXX", temporary_directory());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

static bool cannot_write(const struct spool *spool, int problem, struct error *error)
{
    return fail(error, "cannot write a temporary file in %s: %s; set TMPDIR",
                spool->is_on_disk ? temporary_directory() : "memory", strerror(problem));
}

bool spool_flush(struct spool *spool, struct error *error)
{
    return !spool->is_open || output_flush(&spool->output) ||
           cannot_write(spool, spool->output.failure, error);
}

/* A container may have no directory to write to, and then memory is better than failing. */
static bool move_to_disk(struct spool *spool, struct error *error)
{
    spool->has_outgrown = true;
    int fd = open_temporary_file();
    if (fd < 0) {
        tell(&spool->listener, "keeping a copy in memory, since %s and %s cannot be written: %s",
             spool->reason, temporary_directory(), strerror(errno));
        return true;
    }
    tell(&spool->listener, "keeping a copy in %s, since %s", temporary_directory(), spool->reason);
    ssize_t moved;
    for (off_t offset = 0; (moved = sendfile(fd, spool->output.fd, &offset, 1 << 30)) > 0;)
        continue;
    spool->output.failure = moved ? errno : 0;
    close(spool->output.fd);
    spool->output.fd = fd;
    spool->is_on_disk = true;
    return spool_flush(spool, error);
}

static u64 half_of_memory(void)
{
    return (u64)sysconf(_SC_PHYS_PAGES) * (u64)getpagesize() / 2;
}

bool spool_write(struct spool *spool, struct span bytes, struct error *error)
{
    if (!spool->is_open && (spool->output.fd = memfd_create("bsdecode", MFD_CLOEXEC)) < 0)
        return cannot_write(spool, errno, error);
    spool->is_open = true;
    spool->size += bytes.size;
    if (spool->size > spool->in_memory && !spool->has_outgrown &&
        !(spool_flush(spool, error) && move_to_disk(spool, error)))
        return false;
    if (spool->has_outgrown && !spool->is_on_disk && spool->size > half_of_memory())
        return fail(error, "its copy would take over half of the memory; set TMPDIR");
    return output_write(&spool->output, bytes) || cannot_write(spool, spool->output.failure, error);
}

bool spool_read(const struct spool *spool, u64 offset, void *to, size_t size, struct error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t got =
            pread(spool->output.fd, (char *)to + done, size - done, (off_t)(offset + done));
        if (got <= 0)
            return fail(error, "cannot read a temporary file: %s", strerror(got ? errno : EIO));
        done += (size_t)got;
    }
    return true;
}

void spool_forget(const struct spool *spool, u64 offset, u64 size)
{
    fallocate(spool->output.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
              (off_t)size);
}

bool spool_finish(struct spool *spool, struct mapped *mapped, struct error *error)
{
    *mapped = (struct mapped){.bytes = span_of("")};
    bool done = spool_flush(spool, error) &&
                (!spool->is_open || mapped_from_fd(mapped, spool->output.fd, error));
    spool_close(spool);
    return done;
}

void spool_close(struct spool *spool)
{
    buffer_free(&spool->output.buffer);
    if (spool->is_open)
        close(spool->output.fd);
    spool->is_open = false;
}

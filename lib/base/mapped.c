#include "base/mapped.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"

bool mapped_from_fd(struct mapped *mapped, int fd, struct error *error)
{
    struct stat status;
    *mapped = (struct mapped){.bytes = span_of("")};
    if (fstat(fd, &status))
        return fail(error, "%s", strerror(errno));
    if (!status.st_size)
        return true;
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED && errno == ENOMEM && status.st_size <= LARGEST_PLAUSIBLE_BLOCK)
        out_of_memory();
    if (data == MAP_FAILED)
        return fail(error, "cannot map it into memory: %s", strerror(errno));
    *mapped = (struct mapped){{data, (size_t)status.st_size}, true};
    return true;
}

void mapped_close(struct mapped *mapped)
{
    if (mapped->owned)
        munmap((void *)(uintptr_t)mapped->bytes.data, mapped->bytes.size);
    *mapped = (struct mapped){0};
}

void mapped_prepare(struct span bytes)
{
    /* Linux maps this much around each fault. */
    const size_t step = 64 << 10;
    for (size_t at = 0; at < bytes.size; at += step - ((uintptr_t)bytes.data + at) % step)
        (void)((const volatile u8 *)bytes.data)[at];
}

void mapped_release(const struct mapped *mapped, size_t begin, size_t end)
{
    begin -= begin % (size_t)getpagesize();
    if (mapped->owned)
        madvise((void *)(uintptr_t)(mapped->bytes.data + begin), end - begin, MADV_DONTNEED);
}

/*
 * Each release interrupts all workers to flush their TLBs, so it is done in large steps. It stays a
 * step behind, where other workers may still be reading, and covers two, to catch the slow ones.
 */
void mapped_release_behind(const struct mapped *mapped, size_t begin, size_t end)
{
    const size_t step = 8 << 20;
    bool at_end = end >= mapped->bytes.size;
    if (!at_end && (begin / step == end / step || end < 2 * step))
        return;
    /* On a busy machine a worker can sleep through both, so now and then it reaches far back. */
    size_t reach = end / step % 4 ? 2 : 32;
    size_t from = at_end || begin < reach * step ? 0 : (begin / step - reach) * step;
    size_t to = at_end ? mapped->bytes.size : (end / step - 1) * step;
    mapped_release(mapped, from, to);
}

int open_regular_file(const char *path)
{
    struct stat status;
    if (stat(path, &status))
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
        return -1;
    }
    /* In case the path changed since the stat. */
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

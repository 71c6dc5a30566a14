/* What the fuzzer does differently from the program, through the linker's --wrap. */
#include <errno.h>

#include "base/alloc.h"
#include "base/mapped.h"

#define WRAP(function)                                                 \
    __typeof__(function) real_##function __asm__("__real_" #function), \
        wrapped_##function __asm__("__wrap_" #function)

WRAP(open_regular_file);
WRAP(mapped_from_fd);
WRAP(mapped_close);
WRAP(mapped_release);
WRAP(mapped_release_behind);

/* An input may name any path. Only the programs that the targets give are opened. */
int wrapped_open_regular_file(const char *path)
{
    if (!strcmp(path, "demo") || !strcmp(path, "in/demo") || !strcmp(path, "jit-100.dump") ||
        !strcmp(path, "base.apk") || !strcmp(path, "memory"))
        return real_open_regular_file(path);
    errno = ENOENT;
    return -1;
}

/* ASan sees a read past the end of a heap block, but not one past the end of a mapped file. */
static bool move_to_heap(struct mapped *mapped)
{
    struct span bytes = mapped->bytes;
    if (!bytes.size)
        return true;
    bytes.data = memcpy(xreallocarray(NULL, bytes.size, 1), bytes.data, bytes.size);
    real_mapped_close(mapped);
    *mapped = (struct mapped){bytes, .owned = true};
    return true;
}

bool wrapped_mapped_from_fd(struct mapped *mapped, int fd, struct error *error)
{
    return real_mapped_from_fd(mapped, fd, error) && move_to_heap(mapped);
}

void wrapped_mapped_close(struct mapped *mapped)
{
    if (mapped->owned)
        free((void *)(uintptr_t)mapped->bytes.data);
    *mapped = (struct mapped){0};
}

void wrapped_mapped_release(UNUSED const struct mapped *mapped, UNUSED size_t begin,
                            UNUSED size_t end)
{
}

void wrapped_mapped_release_behind(UNUSED const struct mapped *mapped, UNUSED size_t begin,
                                   UNUSED size_t end)
{
}

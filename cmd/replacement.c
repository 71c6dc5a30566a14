#include "cmd/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/spool.h"
#include "cmd/signals.h"

enum {
    COPY_SIZE = 1 << 20
};

static mode_t new_file_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static bool open_beside(struct replacement *replacement)
{
    const char *target = replacement->target;
    char *draft = xasprintf("%.*s.bsdecode-XXXXXX", (int)(path_basename(target) - target), target);
    replacement->fd = mkostemp(draft, O_CLOEXEC);
    if (replacement->fd < 0) {
        free(draft);
        return false;
    }
    delete_on_abort(replacement->draft = draft);
    return true;
}

static void forget_name(struct replacement *replacement)
{
    delete_on_abort(NULL);
    free(replacement->draft);
    replacement->draft = NULL;
}

static bool make_equal(const struct replacement *replacement, const struct stat *old)
{
    return old->st_nlink == 1 &&
           getxattr(replacement->target, "system.posix_acl_access", NULL, 0) <= 0 &&
           !fchown(replacement->fd, old->st_uid, old->st_gid) &&
           !fchmod(replacement->fd, old->st_mode & 0777);
}

static int begin_over(struct replacement *replacement, const struct stat *old)
{
    /* The mode is tested as well because root may write to anything. */
    if (!(old->st_mode & 0222))
        return EACCES;
    if (faccessat(AT_FDCWD, replacement->target, W_OK, AT_EACCESS))
        return errno;
    if (!open_beside(replacement)) {
        int problem = errno;
        replacement->fd = open_temporary_file();
        return replacement->fd >= 0 ? 0 : problem;
    }
    if (!make_equal(replacement, old)) {
        unlink(replacement->draft);
        forget_name(replacement);
    }
    return 0;
}

int replacement_begin(struct replacement *replacement, const char *target)
{
    *replacement = (struct replacement){target, .fd = -1};
    struct stat old;
    if (!stat(target, &old))
        return begin_over(replacement, &old);
    if (errno != ENOENT || !open_beside(replacement))
        return errno;
    fchmod(replacement->fd, new_file_mode());
    return 0;
}

static int copy_bytes(int from, int to, u8 *block)
{
    struct output output = {to};
    off_t size = lseek(from, 0, SEEK_END);
    /* Taking the room first finds a full disk while the old content is still whole. */
    if (size > 0 && fallocate(to, FALLOC_FL_KEEP_SIZE, 0, size) &&
        (errno == ENOSPC || errno == EDQUOT))
        return errno;
    for (off_t done = 0; done < size && !output.failure;) {
        ssize_t got = pread(from, block, COPY_SIZE, done);
        if (got <= 0)
            output.failure = got ? errno : EIO;
        else if (output_write(&output, (struct span){block, (size_t)got}))
            done += got;
    }
    output_flush(&output);
    buffer_free(&output.buffer);
    return output.failure ? output.failure : ftruncate(to, size) ? errno : 0;
}

static int copy_in(const struct replacement *replacement)
{
    AUTO_FREE u8 *block = xcalloc(COPY_SIZE, 1);
    int fd = open(replacement->target, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW);
    if (fd < 0)
        return errno;
    int problem = copy_bytes(replacement->fd, fd, block);
    return close(fd) && !problem ? errno : problem;
}

int replacement_commit(struct replacement *replacement)
{
    if (!replacement->draft)
        return copy_in(replacement);
    /* A file that is mounted by itself, as into a container, cannot be renamed over. */
    if (rename(replacement->draft, replacement->target))
        return errno == EBUSY || errno == EXDEV ? copy_in(replacement) : errno;
    forget_name(replacement);
    return 0;
}

void replacement_free(struct replacement *replacement)
{
    if (replacement->draft)
        unlink(replacement->draft);
    forget_name(replacement);
    if (replacement->fd >= 0)
        close(replacement->fd);
}

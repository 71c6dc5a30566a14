#include "cmd/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/text.h"

enum {
    MAX_LINKS = 40 /* as in Linux */
};

static bool is_same_file(const char *path, const struct stat *file)
{
    struct stat other;
    bool exists = strcmp(path, "-") ? !stat(path, &other) : !fstat(STDIN_FILENO, &other);
    return exists && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

/* The files of a recording that is a directory are called data and data.N. */
static bool is_part_of(const char *input, const char *target, const struct stat *file)
{
    const char *name = path_basename(target);
    AUTO_FREE char *member = xasprintf("%s/%s", input, name);
    return !strncmp(name, "data", 4) && is_same_file(member, file);
}

static bool is_read(const struct arguments *arguments, const char *target, const struct stat *file)
{
    static const char *const options[] = {"binary", "kallsyms", "guest-kallsyms", "vmlinux"};
    vec_each (input, &arguments->files)
        if (is_same_file(*input, file) || is_part_of(*input, target, file))
            return true;
    for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
        size_t position = 0;
        for (const char *value;
             (value = settings_next(&arguments->settings, options[i], &position));) {
            const char *bias = strrchr(value, '@');
            AUTO_FREE char *path =
                xspandup((struct span){(const u8 *)value, bias ? (size_t)(bias - value) : 0});
            if (is_same_file(value, file) || is_same_file(path, file))
                return true;
        }
    }
    return false;
}

/* N for /dev/fd/N and the like, or -1. */
static int descriptor_named(const char *path)
{
    static const char *const standard[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
    for (int fd = 0; fd < (int)ARRAY_SIZE(standard); fd++)
        if (!strcmp(path, standard[fd]))
            return fd;
    const char *name = path_basename(path);
    struct span folder = {(const u8 *)path, (size_t)(name - path)};
    u64 fd;
    return (span_equals(folder, "/dev/fd/") || span_equals(folder, "/proc/self/fd/")) &&
                   parse_u64(span_of(name), 10, &fd) && fd <= INT_MAX
               ? (int)fd
               : -1;
}

/* Such a link stands for a file that some process has open, whatever its text says. */
static bool is_link_in_proc(const char *path)
{
    int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct statfs system;
    bool is_in_proc = !fstatfs(fd, &system) && system.f_type == PROC_SUPER_MAGIC;
    close(fd);
    return is_in_proc;
}

/* Stops at the name of a descriptor. Unlike realpath, it also leads to a file that is yet to be. */
static char *follow_links(const char *start)
{
    char *path = xstrdup(start), text[PATH_MAX];
    for (int i = 0; i < MAX_LINKS && descriptor_named(path) < 0 && !is_link_in_proc(path); i++) {
        ssize_t size = readlink(path, text, sizeof text);
        if (size <= 0)
            break;
        int folder_size = *text == '/' ? 0 : (int)(path_basename(path) - path);
        char *next = xasprintf("%.*s%.*s", folder_size, path, (int)size, text);
        free(path);
        path = next;
    }
    return path;
}

/* Opening it again by name would start at the beginning of a log that others write to. */
static int share_descriptor(int fd)
{
    int flags = fcntl(fd, F_GETFL);
    if (flags >= 0 && (flags & O_ACCMODE) != O_RDONLY)
        return fcntl(fd, F_DUPFD_CLOEXEC, 0);
    errno = EBADF;
    return -1;
}

/* Returns -1 and sets errno on failure. */
static int open_target(struct destination *destination, const char *target, bool is_special)
{
    int fd = descriptor_named(target);
    if (fd >= 0)
        return share_descriptor(fd);
    if (is_special || is_link_in_proc(target))
        return open(target, O_WRONLY | O_CLOEXEC | O_NOCTTY | (is_special ? 0 : O_APPEND));
    destination->target = xstrdup(target);
    errno = replacement_begin(&destination->replacement, destination->target);
    /* A descriptor of its own, since closing one is when some file systems report a failed write.
     */
    return errno ? -1 : fcntl(destination->replacement.fd, F_DUPFD_CLOEXEC, 0);
}

bool destination_open(struct destination *destination, const struct arguments *arguments,
                      struct error *error)
{
    const char *path = settings_get(&arguments->settings, "output");
    *destination = (struct destination){{STDOUT_FILENO}, "standard output"};
    if (!path || !strcmp(path, "-"))
        return true;
    *destination = (struct destination){{-1}, path};
    struct stat status;
    bool exists = !stat(path, &status);
    /* The kernel refuses to follow some links, such as another user's in /tmp. */
    if (!exists && errno != ENOENT && descriptor_named(path) < 0)
        return fail(error, "cannot write %s: %s", path, strerror(errno));
    AUTO_FREE char *target = follow_links(path);
    if (exists && S_ISREG(status.st_mode) && is_read(arguments, target, &status))
        return fail_usage(error, "-o %s would overwrite an input", path);
    destination->output.fd = open_target(destination, target, exists && !S_ISREG(status.st_mode));
    return destination->output.fd >= 0 || fail(error, "cannot write %s: %s", path, strerror(errno));
}

bool destination_close(struct destination *destination, bool keep, struct error *error)
{
    struct output *output = &destination->output;
    if (output->fd >= 0) {
        output_flush(output);
        if (output->fd != STDOUT_FILENO && close(output->fd) && !output->failure)
            output->failure = errno;
        if (destination->target && keep && !output->failure)
            output->failure = replacement_commit(&destination->replacement);
    }
    if (destination->target)
        replacement_free(&destination->replacement);
    free(destination->target);
    buffer_free(&output->buffer);
    return !output->failure || output->failure == EPIPE ||
           fail(error, "cannot write %s: %s", destination->name, strerror(output->failure));
}

bool destination_is_terminal(const struct destination *destination)
{
    return isatty(destination->output.fd);
}

bool destination_style(const struct destination *destination, const struct settings *settings,
                       struct text_style *style, struct error *error)
{
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    struct winsize size = {0};
    u64 width = style->width;
    if (destination_is_terminal(destination)) {
        ioctl(destination->output.fd, TIOCGWINSZ, &size);
        width = size.ws_col ? size.ws_col : 80;
        style->colour = !(no_colour && *no_colour) && !(terminal && !strcmp(terminal, "dumb"));
    }
    bool valid = settings_number(settings, "width", 0, 10000, &width, error);
    style->width = width;
    return valid;
}

#include "cmd/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/signals.h"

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

static mode_t new_file_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

static int open_beside(struct destination *destination, mode_t mode)
{
    destination->temporary = xasprintf("%s.XXXXXX", destination->target);
    int fd = mkostemp(destination->temporary, O_CLOEXEC);
    if (fd >= 0) {
        delete_on_abort(destination->temporary);
        fchmod(fd, mode);
    }
    return fd;
}

bool destination_open(struct destination *destination, const struct arguments *arguments,
                      struct error *error)
{
    const char *path = settings_get(&arguments->settings, "output");
    *destination = (struct destination){{STDOUT_FILENO}, "standard output"};
    if (!path || !strcmp(path, "-") || !strcmp(path, "/dev/stdout"))
        return true;
    struct stat status;
    bool exists = !stat(path, &status);
    destination->name = path;
    if (exists && !S_ISREG(status.st_mode)) {
        destination->output.fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    } else {
        /* Through a link, it is the file behind it that is replaced. */
        destination->target = exists ? realpath(path, NULL) : NULL;
        destination->target = destination->target ? destination->target : xstrdup(path);
        destination->output.fd = -1;
        if (exists && is_read(arguments, destination->target, &status))
            return fail_usage(error, "-o %s would overwrite an input", path);
        destination->output.fd =
            open_beside(destination, exists ? status.st_mode & 0777 : new_file_mode());
    }
    return destination->output.fd >= 0 || fail(error, "cannot write %s: %s", path, strerror(errno));
}

bool destination_close(struct destination *destination, bool keep, struct error *error)
{
    struct output *output = &destination->output;
    if (output->fd >= 0) {
        output_flush(output);
        if (output->fd != STDOUT_FILENO && close(output->fd) && !output->failure)
            output->failure = errno;
    }
    if (output->fd >= 0 && destination->temporary) {
        if (keep && !output->failure && rename(destination->temporary, destination->target))
            output->failure = errno;
        if (!keep || output->failure)
            unlink(destination->temporary);
        delete_on_abort(NULL);
    }
    free(destination->temporary);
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

/*
 * The libFuzzer driver: it saves each input and runs one of bsdecode's commands on it, in this
 * process. FUZZ_TARGET names the target. The input's checksum picks among the target's command
 * lines, so that inputs are plain files; with FUZZ_REPLAY set, all of them are run.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "cmd/options.h"
#include "cmd/session.h"
#include "tests/fuzz/targets.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

extern const struct command info_command, report_command, annotate_command, dump_command,
    export_command, diff_command, script_command, buildid_list_command;

static _Noreturn void give_up(const char *what, const char *why)
{
    fprintf(stderr, "fuzz: %s: %s\n", what, why);
    abort();
}

static const struct command *find_command(const char *name)
{
    const struct command *const commands[] = {
        &info_command, &report_command, &annotate_command,     &dump_command,
        &diff_command, &script_command, &buildid_list_command, &export_command};
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        if (!strcmp(commands[i]->name, name))
            return commands[i];
    give_up(name, "no such command");
}

static void run(const char *command_line, const char *ending)
{
    AUTO_FREE char *line = xasprintf("%s --jobs 1 -o /dev/null %s", command_line, ending);
    if (getenv("FUZZ_REPLAY"))
        fprintf(stderr, "fuzz: %s\n", line);
    char *words[32], *rest = line;
    int count = 0;
    do
        words[count++] = strsep(&rest, " ");
    while (rest);
    const struct command *command = find_command(words[0]);
    CLEANUP(arguments_free) struct arguments arguments = {0};
    struct error error;
    if (!parse_arguments(command, count - 1, words + 1, &arguments, &error))
        give_up(command_line, error.message);
    struct session session;
    if (session_start(&session, &arguments))
        command->run(&session);
    session_end(&session);
}

static void save(const char *path, const u8 *data, size_t size)
{
    /* Not O_TRUNC, after which some file systems write the file out when it is closed. */
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || write(fd, data, size) != (ssize_t)size || ftruncate(fd, (off_t)size))
        give_up(path, strerror(errno));
    close(fd);
}

/* A file that has been read in part is treated as a pipe is. */
static void feed_standard_input(const u8 *data, size_t size)
{
    int fd = memfd_create("input", 0);
    if (fd < 0 || pwrite(fd, data, size, 1) != (ssize_t)size || lseek(fd, 1, SEEK_SET) != 1 ||
        dup2(fd, STDIN_FILENO) < 0)
        give_up("standard input", strerror(errno));
    if (fd != STDIN_FILENO)
        close(fd);
}

static size_t length(const char *const *list)
{
    size_t count = 1;
    while (list[count])
        count++;
    return count;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    const char *name = getenv("FUZZ_TARGET");
    const struct fuzz_target *target = name ? find_fuzz_target(name) : NULL;
    if (!target)
        give_up("FUZZ_TARGET", "no such target");
    /* libdw would follow this link itself, out of the reach of wrappers.c. */
    if (!strcmp(name, "elf") && memmem(data, size, "debugaltlink", strlen("debugaltlink")))
        return 0;
    save(target->file, data, size);
    size_t commands = length(target->commands), count = commands * length(target->endings);
    size_t chosen = crc32_z(0, data, size) % count;
    for (size_t i = 0; i < count; i++) {
        const char *ending = target->endings[i / commands];
        if (i != chosen && !getenv("FUZZ_REPLAY"))
            continue;
        if (strstr(ending, "-i -"))
            feed_standard_input(data, size);
        run(target->commands[i % commands], ending);
    }
    return 0;
}

/*
 * The init of kernel/test-lbr's guest. It loads /registers into the fake CPU, and prints the core
 * PMUs' caps and the branches that the driver reads. Every line of its report starts with "@ ".
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <termios.h>
#include <unistd.h>

#define FAKE_CPU "/sys/module/fake_cpu/parameters/"

/* Without ACPI the kernel cannot power off, so QEMU is told to exit on a reset. */
static _Noreturn void reset(void)
{
    fflush(stdout);
    tcdrain(STDOUT_FILENO);
    reboot(RB_AUTOBOOT);
    exit(1);
}

static void need(bool ok, const char *what)
{
    if (ok)
        return;
    printf("@ fatal %s: %s\n", what, strerror(errno));
    reset();
}

static void load_registers(void)
{
    FILE *registers = fopen("/registers", "r");
    int msr = open(FAKE_CPU "msr", O_WRONLY);
    need(registers && msr >= 0, "/registers");
    for (char line[64]; fgets(line, sizeof line, registers);)
        need(write(msr, line, strlen(line)) > 0, FAKE_CPU "msr");
    fclose(registers);
    close(msr);
}

static void print_file(const char *path)
{
    FILE *file = fopen(path, "r");
    need(file != NULL, path);
    for (char line[256]; fgets(line, sizeof line, file);)
        printf("@ %s %s", path, line);
    fclose(file);
}

static void print_files(const char *pattern)
{
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++)
        print_file(found.gl_pathv[i]);
    globfree(&found);
}

int main(void)
{
    if (getpid() != 1) {
        fprintf(stderr, "This program is only for the guest of kernel/test-lbr.\n");
        return 2;
    }
    need(mount("sysfs", "/sys", "sysfs", 0, NULL) == 0, "/sys");
    load_registers();
    print_files("/sys/bus/event_source/devices/cpu*/type");
    print_files("/sys/bus/event_source/devices/cpu*/caps/*");
    print_file(FAKE_CPU "branches");
    printf("@ end\n");
    reset();
}

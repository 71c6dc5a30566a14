/* Single-steps an x86-64 program, so that its exact control flow is known.
 *
 *     tracer [--aslr] OUTPUT PROGRAM [ARGUMENT...]
 *
 * OUTPUT gets a line for every instruction from the program's entry point on, with its address and
 * the stack pointer in hex. "signal" follows where one was delivered before the instruction could
 * run. Then comes an empty line, and the executable lines of /proc/PID/maps as they stood at the
 * end. The program must have one thread. Its exit status becomes the tracer's. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <elf.h>
#include <err.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FAILED = 125,
    INT3 = 0xcc,
    EXIT_STOP = SIGTRAP | PTRACE_EVENT_EXIT << 8,
};

static void request(enum __ptrace_request what, pid_t child, unsigned long address,
                    unsigned long data)
{
    if (ptrace(what, child, address, data) < 0)
        err(FAILED, "ptrace request %d", (int)what);
}

/* A signal's number, or EXIT_STOP, which is the last chance to read the child's mappings. */
static int wait_for_stop(pid_t child)
{
    int status;
    if (waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status))
        errx(FAILED, "the program ended before it could be traced");
    return status >> 8;
}

/* Each step is two wake-ups, which are far cheaper within a CPU than between two. */
static void stay_on_this_cpu(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET((unsigned)sched_getcpu(), &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

static pid_t start(char **command, bool aslr)
{
    pid_t child = fork();
    if (child < 0)
        err(FAILED, "fork");
    if (child == 0) {
        if (!aslr && personality(ADDR_NO_RANDOMIZE) < 0)
            warn("addresses stay random");
        request(PTRACE_TRACEME, 0, 0, 0);
        execv(command[0], command);
        err(FAILED, "%s", command[0]);
    }
    wait_for_stop(child);
    request(PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL);
    return child;
}

static FILE *open_proc(pid_t child, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", child, name);
    FILE *file = fopen(path, "r");
    if (!file)
        err(FAILED, "%s", path);
    return file;
}

static unsigned long entry_point(pid_t child)
{
    FILE *auxv = open_proc(child, "auxv");
    Elf64_auxv_t item;
    do {
        if (fread(&item, sizeof item, 1, auxv) != 1)
            errx(FAILED, "the program has no entry point");
    } while (item.a_type != AT_ENTRY);
    fclose(auxv);
    return item.a_un.a_val;
}

static struct user_regs_struct registers(pid_t child)
{
    struct user_regs_struct regs = {0};
    request(PTRACE_GETREGS, child, 0, (unsigned long)&regs);
    return regs;
}

/* The dynamic loader runs at full speed: it takes more steps than a small program does. */
static void run_to(pid_t child, unsigned long address)
{
    unsigned long code = (unsigned long)ptrace(PTRACE_PEEKTEXT, child, address, 0UL);
    request(PTRACE_POKETEXT, child, address, (code & ~0xffUL) | INT3);
    request(PTRACE_CONT, child, 0, 0);
    if (wait_for_stop(child) != SIGTRAP)
        errx(FAILED, "the program did not reach its entry point");
    request(PTRACE_POKETEXT, child, address, code);
    struct user_regs_struct regs = registers(child);
    regs.rip = address;
    request(PTRACE_SETREGS, child, 0, (unsigned long)&regs);
}

static void write_steps(pid_t child, FILE *out)
{
    unsigned long long previous = 0;
    for (int stop = SIGTRAP; stop != EXIT_STOP;) {
        struct user_regs_struct regs = registers(child);
        request(PTRACE_SINGLESTEP, child, 0, stop == SIGTRAP ? 0 : (unsigned long)stop);
        stop = wait_for_stop(child);
        /* A REP instruction traps after each round, but retires once. */
        if (regs.rip != previous)
            fprintf(out, "%llx %llx%s\n", regs.rip, regs.rsp,
                    stop == SIGTRAP || stop == EXIT_STOP ? "" : " signal");
        previous = regs.rip;
    }
}

static void write_mappings(pid_t child, FILE *out)
{
    FILE *maps = open_proc(child, "maps");
    char line[8192];
    fputc('\n', out);
    while (fgets(line, sizeof line, maps)) {
        char permissions[5];
        if (sscanf(line, "%*s %4s", permissions) == 1 && strchr(permissions, 'x'))
            fputs(line, out);
    }
    fclose(maps);
}

static int finish(pid_t child)
{
    int status;
    request(PTRACE_CONT, child, 0, 0);
    if (waitpid(child, &status, 0) < 0 || !WIFEXITED(status))
        errx(FAILED, "the program did not exit");
    return WEXITSTATUS(status);
}

int main(int argc, char **argv)
{
    bool aslr = argc > 1 && strcmp(argv[1], "--aslr") == 0;
    if (argc - aslr < 3)
        errx(FAILED, "usage: tracer [--aslr] OUTPUT PROGRAM [ARGUMENT...]");
    const char *path = argv[1 + aslr];
    stay_on_this_cpu();
    pid_t child = start(argv + 2 + aslr, aslr);
    FILE *out = fopen(path, "w");
    if (!out)
        err(FAILED, "%s", path);
    run_to(child, entry_point(child));
    write_steps(child, out);
    write_mappings(child, out);
    if (ferror(out) || fclose(out) != 0)
        err(FAILED, "%s", path);
    return finish(child);
}

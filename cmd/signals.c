#include "cmd/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "cmd/command.h"

/* The program's only mutable globals: a signal handler can be handed nothing. */
static const char *_Atomic unfinished_output;
static atomic_flag ending = ATOMIC_FLAG_INIT;

void delete_on_abort(const char *path)
{
    unfinished_output = path;
}

/* All workers may get here at once. The first speaks, and then ends the process. */
static void last_words(const char *message)
{
    while (atomic_flag_test_and_set(&ending))
        pause();
    const char *path = unfinished_output;
    if (path)
        unlink(path);
    UNUSED ssize_t written = write(STDERR_FILENO, message, strlen(message));
}

void out_of_memory(void)
{
    last_words("bsdecode: out of memory; fewer --jobs or a filter would need less\n");
    _exit(STATUS_INPUT);
}

static void on_bus_error(UNUSED int number)
{
    last_words("bsdecode: an input file shrank or became unreadable while it was being read\n");
    _exit(STATUS_INPUT);
}

/* Dying of the signal itself is what tells a shell to stop its loop. */
static void on_interrupt(int number)
{
    last_words("bsdecode: interrupted\n");
    signal(number, SIG_DFL);
    raise(number);
}

void catch_signals(void)
{
    static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = on_bus_error};
    sigfillset(&action.sa_mask);
    sigaction(SIGBUS, &action, NULL);
    action.sa_handler = on_interrupt;
    for (size_t i = 0; i < ARRAY_SIZE(interrupts); i++)
        if (signal(interrupts[i], SIG_IGN) != SIG_IGN) /* as under nohup */
            sigaction(interrupts[i], &action, NULL);
    /* These then show as failed writes. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

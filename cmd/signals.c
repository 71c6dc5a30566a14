#include "cmd/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cmd/command.h"

/* Globals, since a signal handler can be handed nothing. */
static const char *_Atomic unfinished_output;
static void (*_Atomic rescuer)(const void *context);
static const void *_Atomic rescuer_context;
static atomic_bool is_patient;
static atomic_flag ending = ATOMIC_FLAG_INIT;

void delete_on_abort(const char *path)
{
    unfinished_output = path;
}

void call_on_abort(void (*rescue)(const void *context), const void *context)
{
    rescuer = NULL;
    rescuer_context = context;
    rescuer = rescue;
}

void survive_one_interrupt(bool survives)
{
    is_patient = survives;
}

static void say(const char *message)
{
    int saved = errno;
    UNUSED ssize_t written = write(STDERR_FILENO, message, strlen(message));
    errno = saved;
}

/* All workers may get here at once. The first speaks, and then ends the process. */
static void last_words(const char *message)
{
    while (atomic_flag_test_and_set(&ending))
        pause();
    void (*rescue)(const void *context) = rescuer;
    if (rescue)
        rescue(rescuer_context);
    const char *path = unfinished_output;
    if (path)
        unlink(path);
    say(message);
}

void out_of_memory(void)
{
    struct rlimit limit;
    last_words(!getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur != RLIM_INFINITY
                   ? "bsdecode: out of memory under ulimit -v, which also counts the files that "
                     "are read; raise it, or try fewer --jobs\n"
                   : "bsdecode: out of memory; fewer --jobs or a filter would need less\n");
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
    if (number == SIGINT && atomic_exchange(&is_patient, false)) {
        say("bsdecode: reading to the end of the pipe; interrupt again to stop at once\n");
        return;
    }
    last_words("bsdecode: interrupted\n");
    signal(number, SIG_DFL);
    raise(number);
}

static void on_crash(int number)
{
    last_words("");
    signal(number, SIG_DFL);
    raise(number);
}

void catch_crashes(void)
{
    static const int numbers[] = {SIGABRT, SIGALRM, SIGFPE,  SIGILL, SIGQUIT,
                                  SIGSEGV, SIGUSR1, SIGUSR2, SIGXCPU};
    struct sigaction action = {.sa_handler = on_crash}, before;
    sigfillset(&action.sa_mask);
    /* One that is ignored stays so, and a sanitizer keeps its own handlers. */
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        if (!sigaction(numbers[i], NULL, &before) && before.sa_handler == SIG_DFL)
            sigaction(numbers[i], &action, NULL);
}

/*
 * Or the first files to be opened would take their numbers, and get the messages. Each is opened
 * the wrong way round, so that using it fails as it would have.
 */
static void reserve_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd ? O_RDONLY : O_WRONLY) < 0)
            open("/", O_PATH);
}

void catch_signals(void)
{
    reserve_standard_descriptors();
    static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = on_bus_error, .sa_flags = SA_RESTART};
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

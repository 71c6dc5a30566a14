#include "auxtrace/threads.h"

struct traced_thread find_traced_thread(const struct tasks *tasks, const struct run *run,
                                        enum moments moments, u64 moment)
{
    struct traced_thread thread = {.valid = {0, UINT64_MAX}};
    if (run->cpu >= 0 &&
        tasks_running(tasks, run->cpu, moment, &thread.pid, &thread.tid, &thread.valid))
        return thread;
    /* A CPU's buffer names the workload, whoever ran: the best guess only if there are no times. */
    thread.tid = run->cpu < 0 || threads_are_guessed(run, moments) ? run->tid : -1;
    thread.pid = thread.tid == -1 ? -1 : tasks_pid_of(tasks, thread.tid);
    return thread;
}

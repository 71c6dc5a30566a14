#include "browse/job.h"

#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct job {
    struct answerer *answerer;
    struct question question;
    pthread_t thread;
    bool has_thread;
    int descriptor;
    atomic_bool is_cancelled, is_done;
    atomic_uint percent;
    struct query_answer *answer;
    struct error error;
};

static void note_progress(void *context, size_t done, size_t total)
{
    ((struct job *)context)->percent = (unsigned)(done * 100 / MAX(total, MAX(done, 1)));
}

static void *work(void *context)
{
    struct job *job = context;
    struct scan hooks = {
        .progress = note_progress, .progress_context = job, .cancel = &job->is_cancelled};
    job->answer = job->answerer->answer(job->answerer, &job->question, hooks, &job->error);
    job->is_done = true;
    eventfd_write(job->descriptor, 1);
    return NULL;
}

/* The handlers of these signals write to the terminal, so they must run on the thread that draws.
 */
static bool start_thread(struct job *job)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
    sigset_t blocked, before;
    sigemptyset(&blocked);
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        sigaddset(&blocked, numbers[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    bool is_started = !pthread_create(&job->thread, NULL, work, job);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return is_started;
}

struct job *job_start(struct answerer *answerer, const struct question *question)
{
    struct job *job = NEW(struct job);
    job->answerer = answerer;
    job->question = *question;
    job->descriptor = eventfd(0, EFD_CLOEXEC);
    job->has_thread = start_thread(job);
    if (!job->has_thread)
        work(job);
    return job;
}

int job_descriptor(const struct job *job)
{
    return job->descriptor;
}

bool job_is_done(const struct job *job)
{
    return job->is_done;
}

unsigned job_percent(const struct job *job)
{
    return job->percent;
}

void job_cancel(struct job *job)
{
    job->is_cancelled = true;
}

struct query_answer *job_finish(struct job *job, struct error *error)
{
    if (job->has_thread)
        pthread_join(job->thread, NULL);
    if (job->descriptor >= 0)
        close(job->descriptor);
    struct query_answer *answer = job->answer;
    *error = job->error;
    free(job);
    return answer;
}

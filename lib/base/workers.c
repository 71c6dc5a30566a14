#include "base/workers.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/alloc.h"
#include "base/cpu_quota.h"

enum {
    MOST_CPUS = 8192 /* that Linux can be built for */
};

unsigned available_cpus(void)
{
    cpu_set_t sets[MOST_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof sets, sets))
        return 1;
    unsigned allowed = (unsigned)CPU_COUNT_S(sizeof sets, sets), quota = cpu_quota("");
    return MIN(MIN(allowed, quota), MAX_JOBS);
}

struct worker {
    pthread_t thread;
    unsigned number;
    void (*loop)(void *shared, unsigned worker);
    void *shared;
};

static void *start_worker(void *argument)
{
    struct worker *worker = argument;
    worker->loop(worker->shared, worker->number);
    return NULL;
}

/* Workers pull their tasks, so one that cannot be started costs only time. */
static void run_workers(size_t count, void (*loop)(void *shared, unsigned worker), void *shared)
{
    AUTO_FREE struct worker *workers = xcalloc(count, sizeof *workers);
    unsigned started = 1;
    for (; started < count; started++) {
        workers[started] = (struct worker){.number = started, .loop = loop, .shared = shared};
        if (pthread_create(&workers[started].thread, NULL, start_worker, &workers[started]))
            break;
    }
    loop(shared, 0);
    while (--started)
        pthread_join(workers[started].thread, NULL);
}

struct parallel {
    atomic_size_t next;
    size_t count;
    void (*task)(void *context, unsigned worker, size_t index);
    void *context;
};

static void parallel_loop(void *shared, unsigned worker)
{
    struct parallel *run = shared;
    for (size_t index; (index = atomic_fetch_add(&run->next, 1)) < run->count;)
        run->task(run->context, worker, index);
}

void run_parallel(unsigned jobs, size_t count,
                  void (*task)(void *context, unsigned worker, size_t index), void *context)
{
    struct parallel run = {.count = count, .task = task, .context = context};
    run_workers(MIN(jobs, count), parallel_loop, &run);
}

struct pipeline_run {
    const struct pipeline *pipeline;
    size_t count, slots;
    pthread_mutex_t lock;
    pthread_cond_t slot_freed;
    size_t claimed, consumed;
    bool *ready;
    bool consuming, stopped;
};

/* No thread is set aside for consuming: whoever completes the next result in line does it. */
static void consume_ready(struct pipeline_run *run)
{
    if (run->consuming)
        return;
    run->consuming = true;
    while (!run->stopped && run->ready[run->consumed % run->slots]) {
        size_t index = run->consumed;
        pthread_mutex_unlock(&run->lock);
        bool go_on = run->pipeline->consume(run->pipeline->context, index, index % run->slots);
        pthread_mutex_lock(&run->lock);
        run->stopped = !go_on;
        run->ready[run->consumed++ % run->slots] = false;
        pthread_cond_broadcast(&run->slot_freed);
    }
    run->consuming = false;
}

static void pipeline_loop(void *shared, unsigned worker)
{
    struct pipeline_run *run = shared;
    pthread_mutex_lock(&run->lock);
    while (!run->stopped && run->claimed < run->count) {
        if (run->claimed - run->consumed == run->slots) {
            pthread_cond_wait(&run->slot_freed, &run->lock);
            continue;
        }
        size_t index = run->claimed++;
        pthread_mutex_unlock(&run->lock);
        run->pipeline->produce(run->pipeline->context, worker, index, index % run->slots);
        pthread_mutex_lock(&run->lock);
        run->ready[index % run->slots] = true;
        consume_ready(run);
    }
    pthread_mutex_unlock(&run->lock);
}

bool run_pipeline(unsigned jobs, size_t count, const struct pipeline *pipeline)
{
    AUTO_FREE bool *ready = xcalloc(pipeline_slots(jobs), sizeof *ready);
    struct pipeline_run run = {
        .pipeline = pipeline,
        .count = count,
        .slots = pipeline_slots(jobs),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .slot_freed = PTHREAD_COND_INITIALIZER,
        .ready = ready,
    };
    run_workers(MIN(jobs, count), pipeline_loop, &run);
    return !run.stopped;
}

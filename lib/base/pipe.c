/* The feed of a file descriptor. perf loses samples while its pipe is full, hence the thread. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/feed.h"

enum {
    PIPE_SIZE = 1 << 20,
    READ_SIZE = 256 << 10, /* which is still in the cache when it is parsed */
    BILLION = 1000000000,
};

struct pipe_feed {
    struct feed feed;
    int fd;

    /* The rest is for reading ahead. */
    int stop; /* an eventfd that ends the thread; -1 if there is none */
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    char *ring;
    size_t capacity;
    u64 written, taken;
    bool is_drained, is_closing;
    int problem; /* an errno value */
};

static int milliseconds_until(u64 deadline)
{
    u64 now = monotonic_nanoseconds();
    return deadline == NO_DEADLINE ? -1 : (int)((MAX(deadline, now) - now + 999999) / 1000000);
}

/* As read(), with ETIMEDOUT at the deadline or when told to stop. */
static ssize_t read_in_time(const struct pipe_feed *self, void *to, size_t size, u64 deadline)
{
    for (;;) {
        struct pollfd watched[] = {{self->fd, POLLIN}, {self->stop, POLLIN}};
        int ready = poll(watched, ARRAY_SIZE(watched), milliseconds_until(deadline));
        if (!ready || watched[1].revents) {
            errno = ETIMEDOUT;
            return -1;
        }
        ssize_t got = ready < 0 ? -1 : read(self->fd, to, size);
        /* EAGAIN: somebody else made the shared pipe non-blocking. */
        if (got >= 0 || (errno != EINTR && errno != EAGAIN))
            return got;
    }
}

static void end_feed(struct feed *feed, int problem)
{
    feed->has_ended = true;
    feed->has_failed = problem;
    error_set(&feed->error, false, "%s", strerror(problem));
}

static bool read_directly(struct feed *feed, u64 deadline)
{
    ssize_t got = read_in_time(CONTAINER_OF(feed, struct pipe_feed, feed),
                               buffer_reserve(&feed->buffer, READ_SIZE), READ_SIZE, deadline);
    if (got < 0 && errno == ETIMEDOUT && deadline != NO_DEADLINE)
        return false;
    if (got > 0)
        feed->buffer.size += (size_t)got;
    else
        end_feed(feed, got ? errno : 0);
    return true;
}

static void *fill_ring(void *context)
{
    struct pipe_feed *self = context;
    pthread_mutex_lock(&self->lock);
    while (!self->is_closing && !self->is_drained) {
        size_t at = self->written % self->capacity;
        size_t room = MIN(self->capacity - (self->written - self->taken), self->capacity - at);
        if (!room) {
            pthread_cond_wait(&self->changed, &self->lock);
            continue;
        }
        pthread_mutex_unlock(&self->lock);
        ssize_t got = read_in_time(self, self->ring + at, room, NO_DEADLINE);
        int problem = got < 0 ? errno : 0;
        pthread_mutex_lock(&self->lock);
        self->written += got > 0 ? (size_t)got : 0;
        self->is_drained = got <= 0;
        self->problem = problem;
        pthread_cond_signal(&self->changed);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static bool await_change(struct pipe_feed *self, u64 deadline)
{
    if (deadline == NO_DEADLINE)
        return !pthread_cond_wait(&self->changed, &self->lock);
    struct timespec limit = {(time_t)(deadline / BILLION), (long)(deadline % BILLION)};
    return !pthread_cond_timedwait(&self->changed, &self->lock, &limit);
}

static bool take_from_ring(struct feed *feed, u64 deadline)
{
    struct pipe_feed *self = CONTAINER_OF(feed, struct pipe_feed, feed);
    pthread_mutex_lock(&self->lock);
    while (self->written == self->taken && !self->is_drained && await_change(self, deadline))
        continue;
    size_t at = self->taken % self->capacity;
    size_t size = MIN(MIN(self->written - self->taken, self->capacity - at), READ_SIZE);
    if (!size && self->is_drained)
        end_feed(feed, self->problem);
    pthread_mutex_unlock(&self->lock);

    put_bytes(&feed->buffer, self->ring + at, size);
    pthread_mutex_lock(&self->lock);
    self->taken += size;
    /* Not sooner, or a thread that is ahead would be woken for every read. */
    if (self->written - self->taken <= self->capacity / 2)
        pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
    return size || feed->has_ended;
}

/* Signals are left to the threads that do the work. */
static bool start_thread(struct pipe_feed *self)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool has_started = !pthread_create(&self->thread, NULL, fill_ring, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return has_started;
}

/* A short pipe touches little of it, and malloc would refuse more than the machine has. */
static char *map_ring(size_t capacity)
{
    void *ring = mmap(NULL, capacity, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (ring == MAP_FAILED)
        out_of_memory();
    return ring;
}

static void read_ahead_by(struct pipe_feed *self, size_t capacity)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&self->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&self->lock, NULL);
    self->ring = map_ring(capacity);
    self->capacity = capacity;
    self->stop = eventfd(0, EFD_CLOEXEC);
    if (self->stop >= 0 && start_thread(self))
        self->feed.fill = take_from_ring;
}

static void close_pipe(struct feed *feed)
{
    struct pipe_feed *self = CONTAINER_OF(feed, struct pipe_feed, feed);
    if (feed->fill == take_from_ring) {
        pthread_mutex_lock(&self->lock);
        self->is_closing = true;
        pthread_cond_signal(&self->changed);
        pthread_mutex_unlock(&self->lock);
        eventfd_write(self->stop, 1);
        pthread_join(self->thread, NULL);
    }
    if (self->stop >= 0)
        close(self->stop);
    close(self->fd);
    if (self->ring)
        munmap(self->ring, self->capacity);
}

struct feed *feed_from_fd(int fd, size_t read_ahead)
{
    struct pipe_feed *self = NEW(struct pipe_feed);
    *self = (struct pipe_feed){{read_directly, close_pipe}, fd, .stop = -1};
    fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
    if (read_ahead)
        read_ahead_by(self, read_ahead);
    return &self->feed;
}

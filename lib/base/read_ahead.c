#include "base/read_ahead.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/alloc.h"

enum {
    BILLION = 1000000000
};

struct read_ahead {
    byte_source *source;
    void *context;
    char *ring;
    size_t capacity;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    u64 written, taken;
    bool is_drained, is_closing;
};

static void *fill_ring(void *context)
{
    struct read_ahead *self = context;
    pthread_mutex_lock(&self->lock);
    while (!self->is_closing && !self->is_drained) {
        size_t at = self->written % self->capacity;
        size_t room = MIN(self->capacity - (self->written - self->taken), self->capacity - at);
        if (!room) {
            pthread_cond_wait(&self->changed, &self->lock);
            continue;
        }
        pthread_mutex_unlock(&self->lock);
        size_t got = self->source(self->context, self->ring + at, room);
        pthread_mutex_lock(&self->lock);
        self->written += got;
        self->is_drained = !got;
        pthread_cond_signal(&self->changed);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static bool await_change(struct read_ahead *self, u64 deadline)
{
    if (deadline == NO_DEADLINE)
        return !pthread_cond_wait(&self->changed, &self->lock);
    struct timespec limit = {(time_t)(deadline / BILLION), (long)(deadline % BILLION)};
    return !pthread_cond_timedwait(&self->changed, &self->lock, &limit);
}

bool read_ahead_fill(struct read_ahead *self, struct feed *feed, u64 deadline)
{
    pthread_mutex_lock(&self->lock);
    while (self->written == self->taken && !self->is_drained && await_change(self, deadline))
        continue;
    size_t at = self->taken % self->capacity;
    size_t size = MIN(MIN(self->written - self->taken, self->capacity - at), FILL_SIZE);
    feed->has_ended = !size && self->is_drained;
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

/* Signals are left to the threads that do the work. A fault's must not be blocked, or it would end
 * the program without its handler. */
static bool start_thread(struct read_ahead *self)
{
    static const int faults[] = {SIGBUS, SIGSEGV, SIGFPE, SIGILL};
    sigset_t all, before;
    sigfillset(&all);
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
        sigdelset(&all, faults[i]);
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

static void release(struct read_ahead *self)
{
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    munmap(self->ring, self->capacity);
    free(self);
}

struct read_ahead *read_ahead_start(size_t capacity, byte_source *source, void *context)
{
    struct read_ahead *self = NEW(struct read_ahead);
    *self = (struct read_ahead){source, context, map_ring(capacity), capacity,
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&self->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    if (start_thread(self))
        return self;
    release(self);
    return NULL;
}

void read_ahead_stop(struct read_ahead *self)
{
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->is_closing = true;
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
    release(self);
}

struct background_feed {
    struct feed feed;
    struct feed *source;
    struct read_ahead *ahead;
    size_t portion; /* waking the reader takes time, so it is done for no less */
};

static size_t copy_portion(void *context, void *to, size_t size)
{
    const struct background_feed *self = context;
    size_t done = 0;
    for (size = MIN(size, self->portion); done < size;) {
        struct span bytes = feed_peek(self->source, 1, NO_DEADLINE);
        if (!bytes.size)
            break;
        bytes.size = MIN(bytes.size, size - done);
        memcpy((char *)to + done, bytes.data, bytes.size);
        feed_skip(self->source, bytes.size);
        done += bytes.size;
    }
    return done;
}

static bool fill_from_background(struct feed *feed, u64 deadline)
{
    return read_ahead_fill(CONTAINER_OF(feed, struct background_feed, feed)->ahead, feed, deadline);
}

static void close_background(struct feed *feed)
{
    struct background_feed *self = CONTAINER_OF(feed, struct background_feed, feed);
    read_ahead_stop(self->ahead);
    feed_close(self->source);
}

struct feed *feed_in_background(struct feed *source, size_t capacity)
{
    struct background_feed *self = NEW(struct background_feed);
    *self = (struct background_feed){
        {fill_from_background, close_background}, source, .portion = capacity / 4 + 1};
    self->ahead = read_ahead_start(capacity, copy_portion, self);
    if (self->ahead)
        return &self->feed;
    free(self);
    return source;
}

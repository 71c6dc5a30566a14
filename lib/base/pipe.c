/* The feed of a file descriptor. perf loses samples while its pipe is full, hence the thread. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/read_ahead.h"

enum {
    PIPE_SIZE = 1 << 20,
};

struct pipe_feed {
    struct feed feed;
    int fd;

    /* The rest is for reading ahead. */
    int stop; /* an eventfd that ends the thread; -1 if there is none */
    struct read_ahead *ahead;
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
                               buffer_reserve(&feed->buffer, FILL_SIZE), FILL_SIZE, deadline);
    if (got < 0 && errno == ETIMEDOUT && deadline != NO_DEADLINE)
        return false;
    if (got > 0)
        feed->buffer.size += (size_t)got;
    else
        end_feed(feed, got ? errno : 0);
    return true;
}

static size_t read_for_ring(void *context, void *to, size_t size)
{
    struct pipe_feed *self = context;
    ssize_t got = read_in_time(self, to, size, NO_DEADLINE);
    self->problem = got < 0 ? errno : 0;
    return got < 0 ? 0 : (size_t)got;
}

static bool take_from_ring(struct feed *feed, u64 deadline)
{
    const struct pipe_feed *self = CONTAINER_OF(feed, struct pipe_feed, feed);
    bool is_in_time = read_ahead_fill(self->ahead, feed, deadline);
    if (feed->has_ended)
        end_feed(feed, self->problem);
    return is_in_time;
}

static void close_pipe(struct feed *feed)
{
    struct pipe_feed *self = CONTAINER_OF(feed, struct pipe_feed, feed);
    if (self->stop >= 0) {
        eventfd_write(self->stop, 1);
        read_ahead_stop(self->ahead);
        close(self->stop);
    }
    close(self->fd);
}

struct feed *feed_from_fd(int fd, size_t read_ahead)
{
    struct pipe_feed *self = NEW(struct pipe_feed);
    *self = (struct pipe_feed){{read_directly, close_pipe}, fd, .stop = -1};
    fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
    if (read_ahead)
        self->stop = eventfd(0, EFD_CLOEXEC);
    if (self->stop >= 0 && (self->ahead = read_ahead_start(read_ahead, read_for_ring, self)))
        self->feed.fill = take_from_ring;
    return &self->feed;
}

#include "base/output.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

static bool write_all(struct output *output, struct span bytes)
{
    for (size_t done = 0; done < bytes.size && !output->failure;) {
        ssize_t written = write(output->fd, bytes.data + done, bytes.size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EAGAIN) /* somebody else made the shared pipe non-blocking */
            poll(&(struct pollfd){.fd = output->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            output->failure = errno;
    }
    return !output->failure;
}

bool output_flush(struct output *output)
{
    struct span pending = buffer_span(&output->buffer);
    output->buffer.size = 0;
    return write_all(output, pending);
}

bool output_write(struct output *output, struct span bytes)
{
    if (bytes.size >= 1 << 15)
        return output_flush(output) && write_all(output, bytes);
    put_bytes(&output->buffer, bytes.data, bytes.size);
    return output_pace(output);
}

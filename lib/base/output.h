/* Buffered writing to a file descriptor. The first failure sticks, so check once, at the end. */
#pragma once

#include "base/buffer.h"

struct output {
    int fd;
    int failure;          /* an errno value */
    struct buffer buffer; /* append to it, and call output_pace now and then */
};

/* These return false once a write has failed. */
bool output_flush(struct output *output);
bool output_write(struct output *output, struct span bytes);

static inline bool output_pace(struct output *output)
{
    return output->buffer.size < 1 << 16 ? !output->failure : output_flush(output);
}

/* A progress bar on standard error, if that is a terminal and the work takes more than a second. */
#pragma once

#include <pthread.h>

#include "base/types.h"

struct progress {
    pthread_mutex_t lock;
    u64 next_drawing; /* on the monotonic clock, in milliseconds */
    bool is_drawn;
};

/* False if there is no terminal to draw on. */
bool progress_start(struct progress *progress);
/* A scan's `progress`, whose context is a struct progress. */
void progress_update(void *context, size_t done, size_t total);
/* In place of the bar, for work whose length is not known. */
void progress_say(struct progress *progress, const char *activity);
void progress_erase(struct progress *progress);

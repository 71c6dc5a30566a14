#include "cmd/progress.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 1000,
    FRAME_MS = 100,
    BAR_WIDTH = 30
};

static u64 milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (u64)now.tv_sec * 1000 + (u64)now.tv_nsec / 1000000;
}

bool progress_start(struct progress *progress)
{
    *progress = (struct progress){PTHREAD_MUTEX_INITIALIZER, milliseconds() + PATIENCE_MS};
    return isatty(STDERR_FILENO);
}

void progress_update(void *context, size_t done, size_t total)
{
    struct progress *progress = context;
    if (pthread_mutex_trylock(&progress->lock))
        return;
    if (milliseconds() >= progress->next_drawing) {
        progress->next_drawing = milliseconds() + FRAME_MS;
        progress->is_drawn = true;
        fprintf(stderr, "\rbsdecode: [%-*.*s] %3zu%%", BAR_WIDTH, (int)(done * BAR_WIDTH / total),
                "##############################", done * 100 / total);
    }
    pthread_mutex_unlock(&progress->lock);
}

void progress_say(struct progress *progress, const char *activity)
{
    progress_erase(progress);
    fprintf(stderr, "bsdecode: %s...", activity);
    progress->is_drawn = true;
}

void progress_erase(struct progress *progress)
{
    if (progress->is_drawn)
        fputs("\r\033[K", stderr);
    progress->is_drawn = false;
}

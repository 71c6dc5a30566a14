#include "symbols/fetcher.h"

#ifdef HAVE_DEBUGINFOD

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

static const struct note_kind unreachable = {
    "debuginfod_failed", SEVERITY_WARNING, "the debuginfod server failed, and was not asked again",
    "check DEBUGINFOD_URLS, or raise DEBUGINFOD_TIMEOUT"};

/* The library is loaded on demand: with libcurl and TLS, it would double every run's start-up. */
struct fetcher {
    __typeof__(debuginfod_begin) *begin;
    __typeof__(debuginfod_end) *end;
    __typeof__(debuginfod_find_debuginfo) *find[2]; /* by fetched_kind */
    pthread_mutex_t lock;
    debuginfod_client *client;
    int failure; /* an errno */
};

struct fetcher *fetcher_new(struct error *error)
{
    const char *servers = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!servers || !servers[strspn(servers, " ")]) {
        error_set(error, true, "--debuginfod needs the servers' addresses in DEBUGINFOD_URLS");
        return NULL;
    }
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);
    if (!library) {
        error_set(error, false, "--debuginfod: %s", dlerror());
        return NULL;
    }
    struct fetcher *fetcher = NEW(struct fetcher);
    fetcher->begin = dlsym(library, "debuginfod_begin");
    fetcher->end = dlsym(library, "debuginfod_end");
    fetcher->find[FETCH_EXECUTABLE] = dlsym(library, "debuginfod_find_executable");
    fetcher->find[FETCH_DEBUG_FILE] = dlsym(library, "debuginfod_find_debuginfo");
    pthread_mutex_init(&fetcher->lock, NULL);
    fetcher->client = fetcher->begin();
    if (!fetcher->client)
        out_of_memory();
    return fetcher;
}

void fetcher_free(struct fetcher *fetcher)
{
    if (!fetcher)
        return;
    fetcher->end(fetcher->client);
    pthread_mutex_destroy(&fetcher->lock);
    free(fetcher);
}

char *fetch(struct fetcher *fetcher, enum fetched_kind kind, const struct build_id *id)
{
    if (!fetcher || !id->size)
        return NULL;
    char *path = NULL;
    pthread_mutex_lock(&fetcher->lock);
    /* A server that is down or silent would cost its whole timeout again for each file. */
    int fd = fetcher->failure ? -ENOENT
                              : fetcher->find[kind](fetcher->client, id->bytes, id->size, &path);
    if (fd >= 0)
        close(fd);
    else if (fd != -ENOENT)
        fetcher->failure = -fd;
    pthread_mutex_unlock(&fetcher->lock);
    return fd >= 0 ? path : NULL;
}

void fetcher_explain(const struct fetcher *fetcher, struct notes *notes)
{
    if (fetcher && fetcher->failure)
        note_detail(notes, &unreachable, 0, NO_OFFSET, "%s",
                    fetcher->failure == ETIME ? "it did not answer in time"
                                              : strerror(fetcher->failure));
}

#else

struct fetcher *fetcher_new(struct error *error)
{
    error_set(error, true, "--debuginfod: this bsdecode was built without libdebuginfod");
    return NULL;
}

void fetcher_free(UNUSED struct fetcher *fetcher)
{
}

char *fetch(UNUSED struct fetcher *fetcher, UNUSED enum fetched_kind kind,
            UNUSED const struct build_id *id)
{
    return NULL;
}

void fetcher_explain(UNUSED const struct fetcher *fetcher, UNUSED struct notes *notes)
{
}

#endif

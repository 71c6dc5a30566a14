/* A recording with no input, and a worker to hand its made-up samples to a consumer. */
#pragma once

#include <unistd.h>

#include "scan/team.h"
#include "symbols/symbols.h"

/* Two files, mapped so that an offset is the address less the start. */
enum {
    APP = 0x400000,
    LIBRARY = 0x70000000,
    FILE_SIZE = 0x1000000,
    APP_MODULE = FIRST_NAMED_MODULE,
    LIBRARY_MODULE
};

struct fixture {
    struct catalog *catalog;
    struct recording *recording;
    struct settings settings;
    struct symbols *symbols;
    struct notes notes;
    struct scan_worker workers[2];
};

static inline void map_file(struct fixture *fixture, const char *path, u64 start)
{
    u32 module;
    struct error error;
    if (!catalog_add_module(fixture->catalog, &(struct module){path, MODULE_KIND_FILE}, &module,
                            &error))
        abort();
    tasks_map(&fixture->recording->tasks, 0, MODE_USER, 1,
              (struct region){start, start + FILE_SIZE, -start, module});
}

/* `option` and its value go to the symbols, and may be NULL. */
static inline struct fixture *fixture_new(const char *option, const char *value)
{
    struct fixture *fixture = NEW(struct fixture);
    struct error error;
    u32 event;
    fixture->catalog = catalog_new();
    fixture->recording = recording_new(&(struct input){0}, fixture->catalog);
    map_file(fixture, "/nowhere/app", APP);
    map_file(fixture, "/nowhere/library.so", LIBRARY);
    if (option)
        vec_push(&fixture->settings.given, (struct setting){option, value});
    fixture->symbols = symbols_open(&fixture->settings, fixture->catalog, &error);
    if (!fixture->symbols || !tasks_seal(&fixture->recording->tasks, &error) ||
        !recording_add_event(fixture->recording, "cycles", NULL, &event, &error))
        abort();
    for (unsigned i = 0; i < ARRAY_SIZE(fixture->workers); i++)
        scan_worker_init(&fixture->workers[i], i, fixture->recording, &fixture->notes);
    return fixture;
}

/* With kernel symbols, in the form of kallsyms. */
static inline struct fixture *fixture_with_kernel(const char *listing)
{
    char path[] = "/tmp/kallsyms.XXXXXX";
    int fd = mkstemp(path);
    if (fd < 0 || write(fd, listing, strlen(listing)) < 0 || close(fd))
        abort();
    struct fixture *fixture = fixture_new("kallsyms", path);
    unlink(path);
    return fixture;
}

static inline void fixture_free(struct fixture *fixture)
{
    symbols_close(fixture->symbols);
    recording_free(fixture->recording);
    catalog_free(fixture->catalog);
    vec_free(&fixture->settings.given);
    notes_free(&fixture->notes);
    free(fixture);
}

static inline struct sample in_process(struct sample sample)
{
    sample.has |= HAS_EVENT | HAS_PID;
    sample.pid = 1;
    sample.moment = 1;
    return sample;
}

static inline void feed(struct fixture *fixture, struct consumer *consumer, unsigned worker,
                        struct sample sample)
{
    sample = in_process(sample);
    fixture->workers[worker].is_selected = true;
    fixture->workers[worker].stack_state = STACK_IS_NEW;
    fixture->workers[worker].stack_sums = (struct stack_sums){0};
    consumer_take(consumer, &fixture->workers[worker], &sample);
}

/* Newest first. */
static inline struct sample with_branches(const struct branch *entries, u32 count,
                                          enum stack_kind kind)
{
    return (struct sample){
        .has = HAS_BRANCHES,
        .branches = {entries, count, .kind = kind, .known_flags = BRANCH_ALL_FLAGS}};
}

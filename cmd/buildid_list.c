#include <stdatomic.h>

#include "base/escape.h"
#include "cmd/messages.h"
#include "cmd/session.h"
#include "symbols/elf_file.h"

static const struct option_spec options[] = {
    {"with-hits", NULL, "only the files that a sample, its call chain or its branches lie in", 'H'},
    {"force", NULL, "always so: a file may belong to anybody", 'f'},
    /* perf has these, and we do not. */
    {"kernel", .letter = 'k'},
    {"kernel-maps", .letter = 'm'},
    {"verbose", .letter = 'v'},
    {0},
};

static void mark(atomic_bool *hits, struct place place)
{
    /* Read first, so that workers do not fight over the cache line. */
    if (!hits[place.module])
        hits[place.module] = true;
}

static void mark_hits(void *hits, struct scan_worker *worker, const struct sample *sample)
{
    struct locator *locator = &worker->locator;
    mark(hits, locate_sample(locator, sample));
    for (struct chain_entry entry = {0}; next_chain_entry(sample, &entry);)
        mark(hits, locate(locator, entry.address));
    for (u32 i = 0; (sample->has & HAS_BRANCHES) && i < sample->branches.count; i++) {
        mark(hits, locate(locator, sample->branches.entries[i].from));
        mark(hits, locate(locator, sample->branches.entries[i].to));
    }
}

struct id_key {
    u64 words[3];
};

static struct id_key key_of(const struct build_id *id)
{
    struct id_key key = {0};
    memcpy(key.words, id->bytes, sizeof id->bytes);
    return key;
}

/* By id, since the list may name the kernel by the path of its vmlinux. */
static void find_hits(struct session *session, struct recording *recording, struct hashmap *ids)
{
    const struct catalog *catalog = session->catalog;
    AUTO_FREE atomic_bool *hits = xcalloc(catalog->modules.count, sizeof *hits);
    static const struct consumer_type type = {KINDS(KIND_SAMPLE) | KINDS(KIND_FLOW),
                                              .take = mark_hits};
    CLEANUP(consumer_free) struct consumer marker;
    consumer_init(&marker, &type, hits, session->request.jobs);
    struct scan scan = session_scan(session, recording);
    scan_samples(&scan, &(struct consumer *){&marker}, 1);
    for (u32 i = 0; i < catalog->modules.count; i++)
        if (hits[i])
            hashmap_put(ids, key_of(&catalog_module(catalog, i)->build_id).words);
}

/* Older perf lists [vdso] again for each process. Paths are pooled, so their addresses compare. */
static bool is_repeated(struct hashmap *seen, const struct identified_file *file)
{
    struct id_key id = key_of(&file->build_id);
    return (*hashmap_put(seen,
                         (u64[]){id.words[0], id.words[1], id.words[2], (uintptr_t)file->path}))++;
}

static void put_build_id(struct buffer *out, const struct build_id *id)
{
    put_hex_bytes(out, (struct span){id->bytes, id->size});
}

static void list_files(struct session *session, struct recording *recording)
{
    struct buffer *out = &session->output->buffer;
    bool only_hits = settings_get(session->settings, "with-hits"), is_empty = true;
    CLEANUP(hashmap_free) struct hashmap hits;
    hashmap_init(&hits, sizeof(struct id_key) / sizeof(u64), 1);
    CLEANUP(hashmap_free) struct hashmap seen;
    hashmap_init(&seen, sizeof(struct id_key) / sizeof(u64) + 1, 1);
    if (only_hits)
        find_hits(session, recording, &hits);
    vec_each (file, &recording->identified_files) {
        if (!file->build_id.size || is_repeated(&seen, file) ||
            (only_hits && !hashmap_get(&hits, key_of(&file->build_id).words)))
            continue;
        size_t start = out->size;
        put_build_id(out, &file->build_id);
        align_left(out, start, (size_t)2 * MAX_BUILD_ID);
        put_char(out, ' ');
        put_printable(out, span_of(file->path));
        put_char(out, '\n');
        output_pace(session->output);
        is_empty = false;
    }
    if (is_empty)
        print_message("%s: the recording has no build ids%s", display_path(recording->input.path),
                      only_hits ? " of files with hits" : "");
}

/* Takes over `file`. */
static bool identify_elf(struct session *session, struct elf_file *file)
{
    bool has_id = file->build_id.size || fail(&session->error, "this ELF file has no build id");
    if (has_id) {
        put_build_id(&session->output->buffer, &file->build_id);
        put_char(&session->output->buffer, '\n');
    } else {
        session_fail(session, file->path);
    }
    elf_file_close(file);
    return has_id;
}

static bool run_buildid_list(struct session *session)
{
    const char *path = session->arguments->files.items[0];
    struct elf_file *file = strcmp(path, "-") ? elf_file_open(path, &session->error) : NULL;
    if (file)
        return identify_elf(session, file);
    enum pace pace = settings_get(session->settings, "with-hits") ? PACE_WHOLE : PACE_BATCHES;
    struct recording *recording = session_open_at(session, path, pace);
    if (!recording)
        return false;
    while (recording_next_batch(recording))
        continue;
    list_files(session, recording);
    session_close(session, recording, SEVERITY_DAMAGE);
    return true;
}

const struct command buildid_list_command = {
    .name = "buildid-list",
    .usage = "[OPTION...] [FILE]",
    .summary = "List the build ids in a recording, as perf buildid-list does",
    .options = options,
    .max_files = 1,
    .run = run_buildid_list,
};

/*
 * A recording that is cut at any byte gives its first records, unchanged, and never fewer than a
 * shorter cut did. tests/cli/test_properties.py checks where exactly each record becomes readable.
 */
#include <glob.h>

#include "decoders/registry.h"
#include "scan/scan.h"
#include "tests/unit/unit.h"

static const struct format {
    const char *files, *decoder;
    size_t unsure; /* last records that the cut may change */
} formats[] = {
    {"testdata/fuzz/perf/seed-*", "perf"},
    {"testdata/fuzz/perf-payloads/seed-i*", "perf"},
    {"testdata/fuzz/tracepoint/seed-*", "perf"},
    {"testdata/fuzz/imc/seed-*", "imc"},
    {"testdata/fuzz/ibs/seed-[tx]*", "ibs"},
    /* Only what follows the first op tells whether ops end in a branch target. */
    {"testdata/fuzz/ibs/seed-oprofile*", "ibs", 1},
    /* An event is given without its address if the packet with that is cut off. */
    {"testdata/fuzz/pt/seed-*", "pt", 1},
    /* Not snapshots: one that is cut within its overlap is not seen to repeat the one before. */
    {"testdata/fuzz/perf-payloads/seed-pt-[cf]*", "perf", 1},
    {"testdata/fuzz/spe/seed-*", "spe"},
    {"testdata/fuzz/perf-payloads/seed-spe*", "perf"},
    /* A number that is cut short is still a number. */
    {"testdata/fuzz/lbr/seed-arch", "lbr", 1},
    {"testdata/fuzz/edges/seed-*", "edges", 1},
};

/* One for each record, of what does not depend on the feature sections at the end of a file. */
struct digests {
    VEC(u64) list;
};

static u64 mix(u64 digest, u64 word)
{
    digest = (digest ^ word) * 0x9e3779b97f4a7c15;
    return digest ^ digest >> 32;
}

static void take(void *context, struct scan_worker *worker, const struct sample *sample)
{
    struct digests *digests = context;
    u64 digest = mix(sample->kind, sample->has & HAS_TIME ? sample->time : 0);
    /* A PMU's decoder may replace the address, once the features have named the PMU. */
    bool is_claimed = worker->recording->events.items[0].pmu && sample->kind == KIND_SAMPLE &&
                      worker->recording->events.items[0].pmu->type > 2;
    digest = mix(digest, sample->has & HAS_IP && !is_claimed ? sample->ip : 0);
    digest = mix(digest, sample->has & HAS_TID ? (u32)sample->tid : 0);
    for (u32 i = 0; sample->has & HAS_BRANCHES && !is_claimed && i < sample->branches.count; i++)
        digest = mix(mix(digest, sample->branches.entries[i].from), sample->branches.entries[i].to);
    if (sample->kind == KIND_EVENT)
        digest = mix(digest, sample->trace_event->type);
    if (sample->kind == KIND_EDGE)
        digest = mix(mix(digest, sample->edge->from.offset), sample->edge->count);
    vec_push(&digests->list, digest);
}

static struct digests decode(struct span bytes, const char *decoder)
{
    /* A block of just this size, so that ASan sees a read beyond the cut. */
    AUTO_FREE u8 *copy = memcpy(xreallocarray(NULL, bytes.size, 1), bytes.data, bytes.size);
    struct settings settings = {0};
    struct open_request request = {all_decoders, NULL, &settings, .jobs = 1};
    for (const struct decoder *const *each = request.decoders; *each; each++)
        if (!strcmp((*each)->name, decoder))
            request.selected = *each;
    struct catalog *catalog = catalog_new();
    struct error error = {0};
    struct recording *recording =
        recording_open(&(struct input){"cut", {{copy, bytes.size}}}, catalog, &request, &error);
    struct digests digests = {0};
    if (recording) {
        u32 kinds = KINDS(KIND_SAMPLE) | KINDS(KIND_EVENT) | KINDS(KIND_EDGE);
        const struct consumer_type type = {kinds, .take = take};
        CLEANUP(consumer_free) struct consumer consumer;
        consumer_init(&consumer, &type, &digests, 1);
        scan_samples(&(struct scan){recording, 1}, &(struct consumer *){&consumer}, 1);
    } else if (!*error.message) {
        ck_abort_msg("%zu bytes are refused without a reason", bytes.size);
    }
    recording_free(recording);
    catalog_free(catalog);
    return digests;
}

static void cut_everywhere(const char *path, const struct format *format)
{
    struct input input;
    ck_assert(input_open(&input, path, &(struct error){0}));
    struct span bytes = input.content.bytes;
    struct digests whole = decode(bytes, format->decoder);
    size_t before = 0;
    for (size_t size = 1; size <= bytes.size; size++) {
        struct digests part = decode((struct span){bytes.data, size}, format->decoder);
        size_t count = part.list.count;
        if (count + format->unsure < before || count > whole.list.count)
            ck_abort_msg("%s gives %zu records of %zu if cut at %zu, but %zu before", path, count,
                         whole.list.count, size, before);
        for (size_t i = 0; i + format->unsure < count; i++)
            if (part.list.items[i] != whole.list.items[i])
                ck_abort_msg("%s gives another record %zu if cut at %zu", path, i, size);
        before = MAX(before, count);
        vec_free(&part.list);
    }
    ck_assert_msg(before || strstr(path, "drained"), "%s gives no records", path);
    vec_free(&whole.list);
    input_close(&input);
}

START_TEST(any_cut_gives_the_first_records)
{
    glob_t files;
    ck_assert_int_eq(glob(formats[_i].files, 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        cut_everywhere(files.gl_pathv[i], &formats[_i]);
    globfree(&files);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, any_cut_gives_the_first_records, 0, ARRAY_SIZE(formats));
}

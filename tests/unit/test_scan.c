/* Any cutting into chunks and any number of jobs must give one result. */
#include "scan/scan.h"
#include "tests/unit/random.h"
#include "tests/unit/unit.h"

enum {
    RECORDS = 3000
};

/* Record n has ip n. Its moment rises with n, but only roughly, and often ties. */
struct made_up {
    struct source source;
    size_t chunk_size;
    u64 moments[RECORDS];
};

static void decode(struct source *source, size_t chunk, struct sink *sink)
{
    const struct made_up *input = CONTAINER_OF(source, struct made_up, source);
    for (size_t n = chunk * input->chunk_size; n < MIN((chunk + 1) * input->chunk_size, RECORDS);
         n++)
        deliver(sink,
                &(struct sample){KIND_EVENT, .has = HAS_IP, .moment = input->moments[n], .ip = n});
}

static u64 first_moment(const struct source *source, size_t chunk)
{
    const struct made_up *input = CONTAINER_OF(source, const struct made_up, source);
    u64 first = UINT64_MAX;
    for (size_t n = chunk * input->chunk_size; n < MIN((chunk + 1) * input->chunk_size, RECORDS);
         n++)
        first = MIN(first, input->moments[n]);
    return first;
}

static void close_source(struct source *source)
{
    free(source);
}

static struct catalog no_catalog = {REVISION_CURRENT};

static struct scan scan_of(u64 seed, const struct made_up **made)
{
    struct made_up *input = NEW(struct made_up);
    input->chunk_size = 1 + next_random(&seed) % 200;
    input->source =
        (struct source){(RECORDS + input->chunk_size - 1) / input->chunk_size, .decode = decode,
                        .first_moment = first_moment, .close = close_source};
    for (size_t n = 0; n < RECORDS; n++)
        input->moments[n] = next_random(&seed) % 100 ? (n + next_random(&seed) % 500) / 8 : 0;
    struct recording *recording = recording_new(&(struct input){0}, &no_catalog);
    vec_push(&recording->sources, &input->source);
    *made = input;
    return (struct scan){recording, 1 + (unsigned)(next_random(&seed) % 6)};
}

static void print_ip(UNUSED void *state, struct scan_worker *worker, const struct sample *sample)
{
    put_bytes(worker->out, &sample->ip, sizeof sample->ip);
}

START_TEST(time_order_is_a_stable_sort)
{
    const struct made_up *input;
    struct scan scan = scan_of((u64)_i, &input);
    /* All of it fits the output's buffer, so nothing is written to the descriptor. */
    struct output output = {.fd = -1};
    AUTO_BUFFER expected = {0};
    const struct consumer_type type = {ALL_KINDS, .take = print_ip};
    CLEANUP(consumer_free) struct consumer printer;
    consumer_init(&printer, &type, &output, scan.jobs);
    scan_in_time_order(&scan, &printer, &output);
    for (u64 moment = 0; moment < (RECORDS + 500) / 8 + 1; moment++)
        for (u64 n = 0; n < RECORDS; n++)
            put_bytes(&expected, &n, input->moments[n] == moment ? sizeof n : 0);
    ck_assert_uint_eq(output.buffer.size, RECORDS * sizeof(u64));
    ck_assert(!memcmp(buffer_text(&output.buffer), buffer_text(&expected), expected.size));
    buffer_free(&output.buffer);
    recording_free(scan.recording);
}
END_TEST

static void count_if_next(void *context, UNUSED struct scan_worker *worker,
                          const struct sample *sample)
{
    u64 *next = context;
    *next += sample->ip == *next;
}

START_TEST(an_ordered_handler_sees_the_input_order)
{
    const struct made_up *input;
    struct scan scan = scan_of((u64)_i, &input);
    u64 next = 0;
    const struct consumer_type type = {ALL_KINDS, .is_ordered = true, .take = count_if_next};
    CLEANUP(consumer_free) struct consumer consumer;
    consumer_init(&consumer, &type, &next, scan.jobs);
    scan_samples(&scan, &(struct consumer *){&consumer}, 1);
    ck_assert_uint_eq(next, RECORDS);
    recording_free(scan.recording);
}
END_TEST

struct tally {
    u64 samples, sum;
    bool is_flushed;
};

static void *create_tally(UNUSED void *context)
{
    return NEW(struct tally);
}

static void add_to_tally(void *state, UNUSED struct scan_worker *worker,
                         const struct sample *sample)
{
    struct tally *tally = state;
    tally->samples++;
    tally->sum += sample->ip;
}

static void flush_tally(void *state)
{
    ((struct tally *)state)->is_flushed = true;
}

static void merge_tallies(void *state, void *other)
{
    struct tally *into = state, *from = other;
    ck_assert(into->is_flushed && from->is_flushed);
    into->samples += from->samples;
    into->sum += from->sum;
}

static bool is_even(UNUSED void *context, UNUSED struct scan_worker *worker,
                    const struct sample *sample)
{
    return sample->ip % 2 == 0;
}

static bool is_below_ten(UNUSED void *context, UNUSED struct scan_worker *worker,
                         const struct sample *sample)
{
    return sample->ip < 10;
}

static const struct consumer_type tallying = {ALL_KINDS,
                                              .create = create_tally,
                                              .take = add_to_tally,
                                              .flush = flush_tally,
                                              .merge = merge_tallies,
                                              .destroy = free};

START_TEST(consumers_share_a_scan_and_get_only_what_they_ask_for)
{
    const struct made_up *input;
    struct scan scan = scan_of((u64)_i, &input);
    scan.accept = is_even;
    scan.select = is_below_ten;
    struct consumer_type types[] = {tallying, tallying, tallying, tallying};
    types[1].ignores_selection = true;
    types[2].kinds = KINDS(KIND_SAMPLE);
    types[3].needs = HAS_MEMORY;
    const u64 samples[] = {5, RECORDS / 2, 0, 0},
              sums[] = {2 + 4 + 6 + 8, RECORDS / 2 * (RECORDS / 2 - 1ULL), 0, 0};

    struct consumer consumers[ARRAY_SIZE(types)], *list[ARRAY_SIZE(types)];
    for (size_t i = 0; i < ARRAY_SIZE(types); i++)
        consumer_init(list[i] = &consumers[i], &types[i], NULL, scan.jobs);
    scan_samples(&scan, list, ARRAY_SIZE(types));
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        ck_assert(consumer_was_fed(&consumers[i]) == (samples[i] > 0));
        const struct tally *tally = consumer_result(&consumers[i]);
        ck_assert_uint_eq(tally->samples, samples[i]);
        ck_assert_uint_eq(tally->sum, sums[i]);
        consumer_free(&consumers[i]);
    }
    recording_free(scan.recording);
}
END_TEST

static void cancel_after_a_chunk(void *cancel, UNUSED size_t done, UNUSED size_t total)
{
    *(atomic_bool *)cancel = true;
}

START_TEST(a_cancelled_scan_takes_no_further_chunk)
{
    const struct made_up *input;
    struct scan scan = scan_of(1, &input);
    atomic_bool cancel = false;
    scan = (struct scan){scan.recording, 1, .progress = cancel_after_a_chunk, &cancel, &cancel};
    CLEANUP(consumer_free) struct consumer consumer;
    consumer_init(&consumer, &tallying, NULL, 1);
    scan_samples(&scan, &(struct consumer *){&consumer}, 1);
    ck_assert_uint_eq(((struct tally *)consumer_result(&consumer))->samples, input->chunk_size);
    recording_free(scan.recording);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, time_order_is_a_stable_sort, 0, 20);
    tcase_add_loop_test(tests, an_ordered_handler_sees_the_input_order, 0, 10);
    tcase_add_loop_test(tests, consumers_share_a_scan_and_get_only_what_they_ask_for, 0, 10);
    tcase_add_test(tests, a_cancelled_scan_takes_no_further_chunk);
}

/* Any cutting into chunks and any number of jobs must give one result. */
#include "model/scan.h"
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

static struct scan scan_of(u64 seed, const struct made_up **made)
{
    struct made_up *input = NEW(struct made_up);
    input->chunk_size = 1 + next_random(&seed) % 200;
    input->source =
        (struct source){(RECORDS + input->chunk_size - 1) / input->chunk_size, .decode = decode,
                        .first_moment = first_moment, .close = close_source};
    for (size_t n = 0; n < RECORDS; n++)
        input->moments[n] = next_random(&seed) % 100 ? (n + next_random(&seed) % 500) / 8 : 0;
    struct recording *recording = recording_new(&(struct input){0}, NULL);
    vec_push(&recording->sources, &input->source);
    *made = input;
    return (struct scan){recording, 1 + (unsigned)(next_random(&seed) % 6), ALL_KINDS};
}

static void print_ip(UNUSED void *context, UNUSED struct scan_worker *worker,
                     const struct sample *sample, struct buffer *out)
{
    put_bytes(out, &sample->ip, sizeof sample->ip);
}

START_TEST(time_order_is_a_stable_sort)
{
    const struct made_up *input;
    struct scan scan = scan_of((u64)_i, &input);
    /* All of it fits the output's buffer, so nothing is written to the descriptor. */
    struct output output = {.fd = -1};
    AUTO_BUFFER expected = {0};
    scan_in_time_order(&scan, print_ip, NULL, &output);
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
    scan_samples(&scan, NULL, count_if_next, &next);
    ck_assert_uint_eq(next, RECORDS);
    recording_free(scan.recording);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, time_order_is_a_stable_sort, 0, 20);
    tcase_add_loop_test(tests, an_ordered_handler_sees_the_input_order, 0, 10);
}

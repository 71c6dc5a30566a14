/* The oprofile walk must stay in bounds, move on, and not depend on where it is interrupted. */
#include "decoders/ibs/stream.h"
#include "tests/unit/unit.h"

enum {
    WORDS = 300,
    ROUNDS = 3000
};

static u64 next_random(u64 *state)
{
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return *state >> 33;
}

/* Mostly escapes and codes, so that every kind of item turns up, in and out of step. */
static u8 *random_stream(u64 *state, size_t word_size, size_t size)
{
    u8 *bytes = xcalloc(size, 1);
    for (size_t at = 0; at < size; at += word_size) {
        u64 roll = next_random(state) % 24;
        u8 word[8] = {roll < 15 ? (u8)roll : 2, 0, roll == 15 ? 2 : 0};
        if (roll >= 19)
            memset(word, 0xff, sizeof word);
        memcpy(bytes + at, word, MIN(word_size, size - at));
    }
    return bytes;
}

static u64 digest_of_walk(const struct stream *stream, size_t step, u64 *items)
{
    struct walk walk = {0};
    struct ibs_record record = {0};
    u64 digest = 0;
    while (walk.at < stream->bytes.size) {
        size_t before = walk.at, end = MIN(walk.at + step, stream->bytes.size);
        for (struct item item; stream_next(stream, &walk, end, &item, NULL); ++*items) {
            if (item.kind == ITEM_IBS)
                stream_registers(stream, &item, &record);
            digest = digest * 31 + item.offset + item.kind + walk.mode + walk.cookie;
        }
        ck_assert_uint_gt(walk.at, before);
    }
    ck_assert_uint_eq(walk.at, stream->bytes.size);
    return digest;
}

START_TEST(random_streams_read_alike_in_any_steps)
{
    u64 state = 1, items = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        size_t word_size = round & 1 ? 4 : 8, size = 1 + next_random(&state) % (WORDS * word_size);
        AUTO_FREE u8 *bytes = random_stream(&state, word_size, size);
        struct stream stream = stream_over((struct span){bytes, size}, word_size);
        stream.has_target = round & 2;
        u64 at_once = digest_of_walk(&stream, size, &items);
        ck_assert_uint_eq(digest_of_walk(&stream, 100, &items), at_once);
    }
    ck_assert_uint_gt(items, ROUNDS);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, random_streams_read_alike_in_any_steps);
}

/* The frames at a place in this very program, where the compiler itself gives the lines. */
#include <link.h>

#include "symbols/labels.h"
#include "tests/unit/fixture.h"
#include "tests/unit/unit.h"

struct sighting {
    u64 address;
    unsigned lines[3]; /* innermost first */
};

static __attribute__((noinline)) unsigned note_caller(struct sighting *sighting, unsigned line)
{
    sighting->address = (uintptr_t)__builtin_return_address(0) - 1;
    return line;
}

static ALWAYS_INLINE unsigned innermost(struct sighting *sighting, unsigned line)
{
    sighting->lines[0] = note_caller(sighting, __LINE__);
    return line;
}

static ALWAYS_INLINE unsigned middle(struct sighting *sighting, unsigned line)
{
    sighting->lines[1] = innermost(sighting, __LINE__);
    return line;
}

static __attribute__((noinline)) void outermost(struct sighting *sighting)
{
    sighting->lines[2] = middle(sighting, __LINE__);
}

static int take_bias(struct dl_phdr_info *program, UNUSED size_t size, void *bias)
{
    *(u64 *)bias = program->dlpi_addr;
    return 1;
}

/* Through a volatile pointer, so that the compiler makes no clone under another name. */
static struct place place_of_call(struct sighting *sighting)
{
    void (*volatile call)(struct sighting *) = outermost;
    u64 bias = 0;
    call(sighting);
    dl_iterate_phdr(take_bias, &bias);
    return (struct place){MODULE_BARE_USER, sighting->address - bias};
}

START_TEST(frames_come_innermost_first_with_their_lines)
{
    static const char *const names[] = {"innermost", "middle", "outermost"};
    struct fixture *fixture = fixture_new("binary", "/proc/self/exe");
    struct sighting sighting;
    struct location frame =
        resolve(fixture->symbols, place_of_call(&sighting), RESOLVE_INLINED | RESOLVE_LINES);
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        ck_assert_str_eq(location_name(fixture->symbols, &frame), names[i]);
        ck_assert_int_eq(location_function(&frame).kind,
                         i < 2 ? FUNCTION_INLINED : FUNCTION_SYMBOL);
        ck_assert_str_eq(path_basename(frame.line.file), "test_resolve.c");
        ck_assert_uint_eq(frame.line.number, sighting.lines[i]);
        ck_assert(location_step_out(fixture->symbols, &frame) == (i < 2));
    }
    fixture_free(fixture);
}
END_TEST

START_TEST(only_the_details_asked_for_are_given)
{
    struct fixture *fixture = fixture_new("binary", "/proc/self/exe");
    struct sighting sighting;
    struct location plain = resolve(fixture->symbols, place_of_call(&sighting), 0);
    ck_assert(!plain.call && !plain.line.number);
    ck_assert_str_eq(location_name(fixture->symbols, &plain), "outermost");
    fixture_free(fixture);
}
END_TEST

START_TEST(the_cache_gives_the_same_interned_frames)
{
    struct fixture *fixture = fixture_new("binary", "/proc/self/exe");
    struct sighting sighting;
    struct place place = place_of_call(&sighting);
    struct resolver resolver = {fixture->symbols, RESOLVE_INLINED};
    const struct inlined_call *call = resolve(fixture->symbols, place, RESOLVE_INLINED).call;
    ck_assert_ptr_nonnull(call);
    ck_assert_ptr_eq(resolve_cached(&resolver, place)->call, call);
    /* These take every entry over. */
    size_t named = 0;
    for (u64 offset = 0; offset < 100000; offset++)
        named += resolve_cached(&resolver, (struct place){MODULE_UNKNOWN, offset})->symbol != NULL;
    ck_assert_uint_eq(named, 0);
    ck_assert_ptr_eq(resolve_cached(&resolver, place)->call, call);
    resolver_free(&resolver);
    fixture_free(fixture);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, frames_come_innermost_first_with_their_lines);
    tcase_add_test(tests, only_the_details_asked_for_are_given);
    tcase_add_test(tests, the_cache_gives_the_same_interned_frames);
}

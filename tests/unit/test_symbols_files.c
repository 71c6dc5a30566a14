/* Code bytes and the export target, on the demo program. Addresses are those of nm and readelf. */
#include <unistd.h>

#include "symbols/elf_file.h"
#include "symbols/target.h"
#include "unit.h"

#define DEMO "testdata/demo/demo"

enum {
    TEXT_ADDRESS = 0x401000,
    TEXT_OFFSET = 0x1000
};

struct fixture {
    struct settings settings;
    struct catalog *catalog;
    struct symbols *symbols;
    struct elf_file *demo;
    struct span text;
};

static struct fixture set_up(const char *option, const char *value)
{
    struct error error;
    struct fixture fixture = {.catalog = catalog_new(), .demo = elf_file_open(DEMO, &error)};
    ck_assert_ptr_nonnull(fixture.demo);
    fixture.text = elf_file_section_bytes(fixture.demo, ".text");
    vec_push(&fixture.settings.given, (struct setting){option, value});
    fixture.symbols = symbols_open(&fixture.settings, fixture.catalog, &error);
    ck_assert_ptr_nonnull(fixture.symbols);
    return fixture;
}

static void tear_down(struct fixture *fixture)
{
    symbols_close(fixture->symbols);
    catalog_free(fixture->catalog);
    elf_file_close(fixture->demo);
    vec_free(&fixture->settings.given);
}

static u32 add(struct fixture *fixture, struct module module)
{
    struct error error;
    u32 number;
    ck_assert(catalog_add_module(fixture->catalog, &module, &number, &error));
    return number;
}

/* The code at `offset` must be the demo's text, less its first `skipped` bytes. */
static void expect_text(struct fixture *fixture, u32 module, u64 offset, size_t skipped)
{
    struct code_reader reader = symbols_code_reader(fixture->symbols);
    struct span bytes;
    u64 start;
    ck_assert(reader.read(reader.context, (struct place){module, offset + 9}, &bytes, &start));
    ck_assert_uint_eq(start, offset);
    ck_assert_uint_eq(bytes.size, fixture->text.size - skipped);
    ck_assert_mem_eq(bytes.data, fixture->text.data + skipped, bytes.size);
}

START_TEST(code_comes_from_executable_segments_only)
{
    struct fixture fixture = set_up("binary", DEMO "@0x7f0000000000");
    u32 file = add(&fixture, (struct module){"/opt/demo", MODULE_KIND_FILE});
    expect_text(&fixture, file, TEXT_OFFSET, 0);
    expect_text(&fixture, MODULE_BARE_USER, 0x7f0000000000 + TEXT_ADDRESS, 0);
    struct code_reader reader = symbols_code_reader(fixture.symbols);
    struct span bytes;
    u64 start;
    ck_assert(!reader.read(reader.context, (struct place){file, 0x2000}, &bytes, &start));
    tear_down(&fixture);
}
END_TEST

START_TEST(kernel_code_moves_with_the_anchor)
{
    struct fixture fixture = set_up("vmlinux", DEMO);
    u64 address = 0xffffffff9a000000;
    u32 kernel = add(&fixture, (struct module){"[kernel.kallsyms]", MODULE_KIND_KERNEL,
                                               .address = address, .anchor = "next_random"});
    expect_text(&fixture, kernel, address, 0);
    tear_down(&fixture);
}
END_TEST

START_TEST(kcore_serves_the_kernel_and_its_modules)
{
    char directory[] = "/tmp/bsdecode-kcore-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(directory));
    AUTO_FREE char *kcore = xasprintf("%s/kcore", directory), *demo = realpath(DEMO, NULL);
    ck_assert_int_eq(symlink(demo, kcore), 0);
    struct fixture fixture = set_up("no-demangle", "");
    u32 kernel = add(&fixture, (struct module){"[kernel.kallsyms]", MODULE_KIND_KERNEL,
                                               .kcore_directory = directory});
    u32 module = add(&fixture,
                     (struct module){"[e1000]", MODULE_KIND_KERNEL_MODULE,
                                     .address = TEXT_ADDRESS + 0x40, .kcore_directory = directory});
    expect_text(&fixture, kernel, TEXT_ADDRESS, 0);
    expect_text(&fixture, module, 0, 0x40);
    tear_down(&fixture);
    unlink(kcore);
    rmdir(directory);
}
END_TEST

START_TEST(target_is_matched_by_build_id_or_else_name)
{
    struct fixture fixture = set_up("binary", DEMO);
    struct build_id other = build_id_from(span_of("another build"));
    u32 renamed = add(
        &fixture, (struct module){"/a/server", MODULE_KIND_FILE, false, fixture.demo->build_id});
    u32 rebuilt = add(&fixture, (struct module){"/a/demo", MODULE_KIND_FILE, false, other});
    u32 named = add(&fixture, (struct module){"/b/demo", MODULE_KIND_FILE});
    u32 unrelated = add(&fixture, (struct module){"/b/demo2", MODULE_KIND_FILE});
    struct error error;
    struct target *target = target_open(fixture.symbols, &error);
    ck_assert_int_eq(target_match(target, renamed), TARGET_SAME);
    ck_assert_int_eq(target_match(target, rebuilt), TARGET_OTHER_BUILD);
    ck_assert_int_eq(target_match(target, named), TARGET_SAME);
    ck_assert_int_eq(target_match(target, unrelated), TARGET_UNRELATED);
    u64 address;

    ck_assert(!target_address(target, (struct place){renamed, 0x2000}, &address));
    ck_assert(target_address(target, (struct place){renamed, TEXT_OFFSET + 4}, &address));
    ck_assert_uint_eq(address, TEXT_ADDRESS + 4);
    ck_assert_str_eq(target_function(target, address)->raw_name, "next_random");
    ck_assert_uint_eq(target->segment_count, 1);
    ck_assert_uint_eq(target->segments->offset, TEXT_OFFSET);
    target_close(target);
    tear_down(&fixture);
}
END_TEST

START_TEST(target_needs_a_binary)
{
    struct fixture fixture = set_up("no-demangle", "");
    struct error error;
    ck_assert_ptr_null(target_open(fixture.symbols, &error));
    ck_assert(error.usage);
    tear_down(&fixture);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, code_comes_from_executable_segments_only);
    tcase_add_test(tests, kernel_code_moves_with_the_anchor);
    tcase_add_test(tests, kcore_serves_the_kernel_and_its_modules);
    tcase_add_test(tests, target_is_matched_by_build_id_or_else_name);
    tcase_add_test(tests, target_needs_a_binary);
}

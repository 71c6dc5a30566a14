/* Symbol tables, their text sources and demangling, against worked examples. */
#include "symbols/demangle.h"
#include "symbols/listing.h"
#include "unit.h"

static const char *name_at(const struct symtab *table, u64 offset)
{
    const struct symbol *symbol = symtab_find(table, offset);
    return symbol ? symbol->raw_name : "-";
}

START_TEST(overlapping_symbols_give_way_and_resume)
{
    struct symtab table = {0};
    symtab_add(&table, (struct listed_symbol){0x100000040, 0x10, "inner"});
    symtab_add(&table, (struct listed_symbol){0x100000000, 0x100, "outer"});
    symtab_add(&table, (struct listed_symbol){0x1000000f0, 0x20, "straddling"});
    symtab_add(&table, (struct listed_symbol){UINT64_MAX - 8, 0x20, "topmost"});
    symtab_add(&table, (struct listed_symbol){0x20, 0x1000, "label", .unsized = true});
    symtab_add(&table, (struct listed_symbol){0x30, 0x8, "last_label", .unsized = true});
    symtab_seal(&table);
    static const struct {
        u64 offset;
        const char *name;
    } expected[] = {
        {0x1f, "-"},
        {0x2f, "label"},
        {0x37, "last_label"},
        {0x38, "-"},
        {0x10000003f, "outer"},
        {0x100000040, "inner"},
        {0x100000050, "outer"},
        {0x10000010f, "straddling"},
        {0x100000110, "-"},
        {UINT64_MAX - 1, "topmost"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(expected); i++)
        ck_assert_str_eq(name_at(&table, expected[i].offset), expected[i].name);
    static const u64 stretches[][2] = {{0, 0x1f},
                                       {0x38, 0xffffffff},
                                       {0x100000000, 0x10000003f},
                                       {0x100000050, 0x1000000ef},
                                       {UINT64_MAX, UINT64_MAX}};
    for (size_t i = 0; i < 2 * ARRAY_SIZE(stretches); i++) {
        struct named_stretch stretch = symtab_stretch(&table, stretches[i / 2][i % 2]);
        ck_assert(stretch.first == stretches[i / 2][0] && stretch.last == stretches[i / 2][1]);
        ck_assert_ptr_eq(stretch.entry ? &stretch.entry->symbol : NULL,
                         symtab_find(&table, stretch.first));
    }
    symtab_free(&table);
}
END_TEST

static const struct {
    struct listed_symbol first, second;
    const char *chosen;
} aliases[] = {
    {{0, 8, "label", BINDING_GLOBAL, true}, {0, 8, "sized", BINDING_WEAK}, "sized"},
    {{0, 8, "weak", BINDING_WEAK}, {0, 8, "__local", BINDING_LOCAL}, "__local"},
    {{0, 8, "__global", BINDING_GLOBAL}, {0, 8, "local", BINDING_LOCAL}, "__global"},
    {{0, 8, "__libc_malloc"}, {0, 8, "malloc"}, "malloc"},
    {{0, 8, "free"}, {0, 8, "cfree"}, "cfree"},
    {{0, 8, "ab"}, {0, 8, "cd"}, "ab"},
    {{0, 8, "f"}, {0, 8, "_ZN1a1bEv"}, "_ZN1a1bEv"},
    {{0, 8, "_text", BINDING_GLOBAL, true}, {0, 8, "__last", BINDING_LOCAL, true}, "__last"},
    {{0, 8, "code", BINDING_LOCAL, true}, {0, 8, NULL, BINDING_GLOBAL, true}, "code"},
    {{0, 8, "earlier"}, {0, 8, "later", .supersedes = true}, "later"},
};

START_TEST(one_alias_is_chosen)
{
    struct symtab table = {0};
    symtab_add(&table, aliases[_i].first);
    symtab_add(&table, aliases[_i].second);
    symtab_seal(&table);
    ck_assert_str_eq(name_at(&table, 4), aliases[_i].chosen);
    symtab_free(&table);
}
END_TEST

static const char *const names[][3] = {
    {"_ZNK3geo5Shape4areaEid", "geo::Shape::area", "geo::Shape::area(int, double) const"},
    {"_Znwm@plt", "operator new@plt", "operator new(unsigned long)@plt"},
    {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write",
     "core::fmt::write::h0123456789abcdef"},
    {"_RNvCs1234_7mycrate7example", "mycrate::example", "mycrate[3c1c0]::example"},
};

START_TEST(names_are_demangled)
{
    AUTO_FREE char *brief = demangle(names[_i][0], false);
    AUTO_FREE char *full = demangle(names[_i][0], true);
    ck_assert_str_eq(brief, names[_i][1]);
    ck_assert_str_eq(full, names[_i][2]);
}
END_TEST

START_TEST(bad_and_explosive_names_stay_mangled)
{
    ck_assert_ptr_null(demangle("main", true));
    ck_assert_ptr_null(demangle("_ZN99short", true));
    /* Each parameter is a template of two copies of the one before. */
    AUTO_BUFFER name = {0};
    put_text(&name, "_Z1f1aIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++) {
        put_format(&name, "S_IS%c_S%c_E", *digit, *digit);
        AUTO_FREE char *text = demangle(buffer_text(&name), true);
        if (*digit == '3')
            ck_assert_ptr_nonnull(text);
        if (*digit == 'Z')
            ck_assert_ptr_null(text);
    }
}
END_TEST

START_TEST(kallsyms_lines_are_read_or_counted)
{
    struct error error;
    struct listing *listing = listing_parse(
        "k",
        span_of("ffffffff81000000 T _text\r\n\r\nnonsense\r\n"
                "ffffffffc0000010 t probe\t[e1000]\r\nffffffff82000000 D jiffies\r\nffffffff8"),
        LISTING_KALLSYMS, &error);
    ck_assert_uint_eq(listing->entries.count, 3);
    ck_assert_uint_eq(listing->unreadable_lines, 2);
    ck_assert_uint_eq(listing->first_unreadable_line, 3);
    ck_assert_str_eq(listing->entries.items[1].module, "e1000");
    ck_assert(!listing->entries.items[2].is_code);
    u64 address;
    ck_assert(listing_address(listing, "_text", &address));
    ck_assert_uint_eq(address, 0xffffffff81000000);
    listing_free(listing);
}
END_TEST

START_TEST(jit_names_keep_their_spaces)
{
    struct error error;
    struct listing *listing = listing_parse(
        "j", span_of("0x7f00 0x20 LazyCompile:*main app.js:1 \n"), LISTING_JIT, &error);
    ck_assert_str_eq(listing->entries.items->symbol.name, "LazyCompile:*main app.js:1");
    ck_assert_uint_eq(listing->entries.items->symbol.size, 0x20);
    listing_free(listing);
}
END_TEST

static const char *const useless[][2] = {
    {" \n", "empty"},
    {"<html>\n", "ADDRESS TYPE NAME"},
    {"0000000000000000 T _text\n0000000000000000 t f\n", "kptr_restrict"},
    {"ffffffff82000000 D jiffies\n", "no functions"},
};

START_TEST(useless_kallsyms_is_refused_with_the_cause)
{
    struct error error;
    ck_assert_ptr_null(listing_parse("k", span_of(useless[_i][0]), LISTING_KALLSYMS, &error));
    ck_assert_ptr_nonnull(strstr(error.message, useless[_i][1]));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, overlapping_symbols_give_way_and_resume);
    tcase_add_loop_test(tests, one_alias_is_chosen, 0, ARRAY_SIZE(aliases));
    tcase_add_loop_test(tests, names_are_demangled, 0, ARRAY_SIZE(names));
    tcase_add_test(tests, bad_and_explosive_names_stay_mangled);
    tcase_add_test(tests, kallsyms_lines_are_read_or_counted);
    tcase_add_test(tests, jit_names_keep_their_spaces);
    tcase_add_loop_test(tests, useless_kallsyms_is_refused_with_the_cause, 0, ARRAY_SIZE(useless));
}

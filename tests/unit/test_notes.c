#include "base/notes.h"
#include "tests/unit/unit.h"

static const struct note_kind lost = {"lost", SEVERITY_WARNING, "lost records", "buy a disk"};
static const struct note_kind cut = {"cut", SEVERITY_DAMAGE, "the file is cut"};

static void expect_notes(const struct notes *notes, const char *expected)
{
    AUTO_BUFFER text = {0};
    vec_each (entry, &notes->list) {
        put_note(&text, entry);
        put_char(&text, '|');
    }
    ck_assert_str_eq(buffer_text(&text), expected);
}

START_TEST(notes_add_up_alike_in_either_order)
{
    CLEANUP(notes_free) struct notes first = {0}, second = {0};
    note_detail(&first, &lost, 1000, 0x90, "late");
    note_detail(&second, &lost, 234, 0x10, "early");
    note(&first, &cut, 0, 0x99);
    struct notes *into = _i ? &first : &second;
    notes_merge(into, _i ? &second : &first);
    expect_notes(into, "the file is cut at offset 0x99|lost records: 1,234, first at offset 0x10 "
                       "(early); buy a disk|");
    ck_assert(notes_have_damage(into));
}
END_TEST

START_TEST(shares_add_up_with_their_wholes)
{
    CLEANUP(notes_free) struct notes first = {0}, second = {0};
    note_share(&first, &lost, 1, 10);
    note_share(&second, &lost, 4, 30);
    notes_merge(&first, &second);
    expect_notes(&first, "lost records: 5 of 40 (12.5%); buy a disk|");
}
END_TEST

START_TEST(remarks_keep_their_order_and_stay_apart)
{
    CLEANUP(notes_free) struct notes notes = {0}, copy = {0};
    AUTO_BUFFER text = {0};
    note(&notes, &lost, 1, NO_OFFSET);
    ck_assert(!put_remarks(&text, &notes));
    remark(&notes, "Zebras: %d.", 2);
    remark_count(&notes, "None", 0, ".");
    remark_count(&notes, "Ants", 5000, ".");
    notes_merge(&copy, &notes);
    ck_assert(put_remarks(&text, &copy));
    ck_assert_str_eq(buffer_text(&text), "Zebras: 2. Ants: 5,000.");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, notes_add_up_alike_in_either_order, 0, 2);
    tcase_add_test(tests, shares_add_up_with_their_wholes);
    tcase_add_test(tests, remarks_keep_their_order_and_stay_apart);
}

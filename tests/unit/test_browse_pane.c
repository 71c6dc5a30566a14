#include "browse/pane.h"
#include "tests/unit/unit.h"

enum {
    HEIGHT = 10,
    ROWS = 50,
    FIRST_ROW = 2,
    REMARK = FIRST_ROW + ROWS + 1
};

static void add(struct pane *pane, enum line_role role, const char *text)
{
    pane_add(pane, span_of(text), (struct pane_line){.meaning.role = role});
}

/* A heading, titles, the rows, a blank line and a remark. */
static struct pane sample_pane(void)
{
    struct pane pane = {.cursor = FIRST_ROW};
    add(&pane, LINE_HEADING, "Heading\n");
    add(&pane, LINE_TITLES, "Row titles\n");
    for (int i = 0; i < ROWS; i++) {
        AUTO_FREE char *text = xasprintf("Row %d\n", i);
        add(&pane, LINE_ROW, text);
    }
    add(&pane, LINE_TEXT, "\nA remark\n");
    return pane;
}

START_TEST(the_cursor_passes_over_titles_and_blank_lines)
{
    CLEANUP(pane_free) struct pane pane = sample_pane();
    pane_step(&pane, true, HEIGHT);
    ck_assert_uint_eq(pane.cursor, 0);
    pane_step(&pane, true, HEIGHT);
    ck_assert_uint_eq(pane.cursor, 0);
    pane_go_to_end(&pane, false, HEIGHT);
    pane_step(&pane, false, HEIGHT);
    ck_assert_uint_eq(pane.cursor, REMARK);
    ck_assert_uint_eq(pane.top, REMARK + 1 - HEIGHT);
    pane_step(&pane, true, HEIGHT);
    ck_assert_str_eq(pane_text(&pane, pane.cursor), "Row 49");
}
END_TEST

/* _i is the height. */
START_TEST(turning_pages_shows_every_line)
{
    CLEANUP(pane_free) struct pane pane = sample_pane();
    size_t height = (size_t)_i;
    bool was_shown[REMARK + 1] = {0};
    pane_go_to_end(&pane, true, height);
    for (int turn = 0; turn <= REMARK; turn++, pane_turn_page(&pane, false, height)) {
        size_t first = pane.top + (pane_pinned_titles(&pane) != NO_LINE);
        ck_assert(pane.cursor >= first && pane.cursor < pane.top + height);
        for (size_t line = first; line < MIN(pane.top + height, REMARK + 1); line++)
            was_shown[line] = true;
    }
    for (size_t row = FIRST_ROW; row < FIRST_ROW + ROWS; row++)
        ck_assert_msg(was_shown[row], "line %zu was never shown", row);
    ck_assert(was_shown[0] && was_shown[REMARK]);
}
END_TEST

START_TEST(titles_are_pinned_only_above_their_own_rows)
{
    CLEANUP(pane_free) struct pane pane = sample_pane();
    ck_assert_uint_eq(pane_pinned_titles(&pane), NO_LINE);
    pane_jump(&pane, 30, HEIGHT);
    ck_assert_uint_eq(pane.top, 30 - HEIGHT / 2);
    ck_assert_uint_eq(pane_pinned_titles(&pane), 1);
    pane_go_to_end(&pane, false, 2);
    ck_assert_uint_eq(pane_pinned_titles(&pane), NO_LINE);
}
END_TEST

START_TEST(a_search_wraps_and_minds_case_only_after_a_capital)
{
    CLEANUP(pane_free) struct pane pane = sample_pane();
    ck_assert_uint_eq(pane_find(&pane, "row", 0, false), FIRST_ROW);
    ck_assert_uint_eq(pane_find(&pane, "row 4", 10, false), FIRST_ROW + 40);
    ck_assert_uint_eq(pane_find(&pane, "row 4", 10, true), FIRST_ROW + 4);
    ck_assert_uint_eq(pane_find(&pane, "Row 7", 10, false), FIRST_ROW + 7);
    ck_assert_uint_eq(pane_find(&pane, "remark", 0, true), REMARK);
    ck_assert_uint_eq(pane_find(&pane, "ROW", 0, false), NO_LINE);
    ck_assert_uint_eq(pane_find(&pane, "R", 0, false), FIRST_ROW);
    ck_assert_uint_eq(pane_find(&pane, "new", 0, false), NO_LINE);
    pane_clear(&pane);
    add(&pane, LINE_TEXT, "newer");
    ck_assert_uint_eq(pane_find(&pane, "newer", 0, false), 0);
}
END_TEST

START_TEST(an_empty_pane_takes_any_move)
{
    CLEANUP(pane_free) struct pane pane = {.cursor = 7, .top = 5};
    pane_turn_page(&pane, false, HEIGHT);
    pane_step(&pane, true, HEIGHT);
    pane_go_to_end(&pane, false, HEIGHT);
    ck_assert(!pane.cursor && !pane.top && !pane_line(&pane).meaning.table);
    ck_assert_uint_eq(pane_find(&pane, "a", 0, true), NO_LINE);
}
END_TEST

static void write_number(UNUSED struct pane *pane, const struct pane_line *line, struct buffer *out)
{
    put_format(out, "Row %zu.\n", line->meaning.row);
}

START_TEST(lines_are_written_only_when_they_are_needed)
{
    const size_t many = 20000;
    CLEANUP(pane_free) struct pane pane = {.write = write_number};
    for (size_t row = 0; row < many; row++)
        pane_add_unwritten(&pane, (struct pane_line){.meaning = {LINE_ROW, .row = row}});
    ck_assert_uint_eq(pane_width(&pane, HEIGHT), strlen("Row 9."));
    pane_go_to_end(&pane, false, HEIGHT);
    ck_assert_str_eq(pane_text(&pane, pane.cursor), "Row 19999.");
    ck_assert_uint_eq(pane_find(&pane, "row 9010.", 9000, false), 9010);
    ck_assert_uint_lt(pane.text.size, 1000);
    ck_assert(pane_write_ahead(&pane));
    while (pane_write_ahead(&pane))
        continue;
    vec_each (line, &pane.lines)
        ck_assert(line->start != UNWRITTEN);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_cursor_passes_over_titles_and_blank_lines);
    tcase_add_loop_test(tests, turning_pages_shows_every_line, 1, 7);
    tcase_add_test(tests, titles_are_pinned_only_above_their_own_rows);
    tcase_add_test(tests, a_search_wraps_and_minds_case_only_after_a_capital);
    tcase_add_test(tests, an_empty_pane_takes_any_move);
    tcase_add_test(tests, lines_are_written_only_when_they_are_needed);
}

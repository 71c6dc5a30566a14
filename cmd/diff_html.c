#include "cmd/diff_html.h"

#include "aggregate/callers.h"
#include "cmd/messages.h"
#include "cmd/report.h"
#include "render/html.h"

bool request_compared_stacks(struct query *query, struct error *error)
{
    struct view_request request = {0, FOR_PROGRAMS, .is_implied = true, .is_compared = true};
    return query_add_view(query, &companion_tree_view, request, error);
}

/* No frame is wider than its caller on either side, so what is left is a tree. */
static void keep_widest(struct table *table)
{
    size_t count = table->rows.count, kept = 0, old = table_find_column(table, "old_share"),
           new = table_find_column(table, "new_share");
    AUTO_FREE double *widths = xcalloc(count, sizeof *widths);
    for (size_t row = 0; row < count; row++)
        widths[row] = MAX(table_get_real(table, row, old), table_get_real(table, row, new));
    double floor = priority_floor(widths, count, HTML_FRAMES);
    AUTO_FREE size_t *rows = xcalloc(count, sizeof *rows);
    for (size_t row = 0; row < count; row++)
        if (widths[row] > floor)
            rows[kept++] = row;
    table_select(table, rows, kept);
    if (kept < count)
        remark(&table->notes, "Frames of at most %.2g%% on both sides are left out.", floor);
}

/* The graph draws by shares even where amounts are compared, and draws no lines between rows. */
static void turn_into_flame(struct table *table)
{
    keep_widest(table);
    table->view = "changes";
    table->columns.items[table_find_column(table, "old_share")].spec.title = "Old share";
    table->columns.items[table_find_column(table, "new_share")].spec.title = "New share";
    table_give_to_page(table, (const char *[]){"depth", NULL});
    table->depth = NO_COLUMN;
}

/* Leaves the result empty if the sides have no stacks to compare. */
static void compare_stacks(struct comparison *flame, struct session *session,
                           const struct table *const stacks[SIDES],
                           struct comparison_options options)
{
    if (!stacks[OLD] || !stacks[OLD]->rows.count || !stacks[NEW] || !stacks[NEW]->rows.count)
        return;
    struct query_setup setup = session_query_setup(session);
    struct table *look = view_columns(&setup, &companion_tree_view);
    options =
        (struct comparison_options){"Flame graph, old and new", look,
                                    .is_absolute = options.is_absolute, .is_wait = options.is_wait};
    if (compare_tables(flame, stacks, &options, &(struct error){0})) {
        turn_into_flame(flame->table);
    } else {
        comparison_free(flame);
        *flame = (struct comparison){0};
    }
    table_free(look);
}

void diff_html(struct session *session, const struct comparison *comparison,
               const struct table *const stacks[SIDES], struct comparison_options options)
{
    CLEANUP(comparison_free) struct comparison flame = {0};
    compare_stacks(&flame, session, stacks, options);
    if (!flame.table)
        remark(&comparison->table->notes, "A flame graph needs call stacks on both sides; a saved "
                                          "report has them with --view tree.");
    /* Those of the stacks have the totals too, and then the causes. */
    CLEANUP(notes_free) struct notes findings = {0};
    notes_merge(&findings, &comparison->headlines);
    vec_each (finding, &flame.headlines.list) {
        bool is_new = true;
        vec_each (known, &comparison->headlines.list)
            is_new &= strcmp(known->detail, finding->detail) != 0;
        if (is_new)
            remark(&findings, "%s", finding->detail);
    }
    const char *const *paths = session->arguments->files.items;
    AUTO_BUFFER title = {0}, headline = {0};
    put_format(&title, "%s (old) and %s (new)", path_basename(display_path(paths[OLD])),
               path_basename(display_path(paths[NEW])));
    put_text(&headline, options.is_absolute ? "Amounts are compared" : "Shares are compared");
    put_filters(&headline, session->settings);
    render_html(&(struct page){buffer_text(&title), buffer_text(&headline),
                               session_all_notes(session), &findings, &comparison->table, 1,
                               &flame.table, flame.table != NULL},
                session->output);
}

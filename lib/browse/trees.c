/* Collapsing the rows of a tree, which only hides lines. */
#include "browse/browser.h"

static bool has_children(const struct table *table, size_t row)
{
    return row + 1 < table->rows.count &&
           table_get(table, row + 1, table->depth) > table_get(table, row, table->depth);
}

/* NULL if the part is no tree. */
static bool *marks_of(struct page_part *part)
{
    const struct table *table = part->answer->table;
    if (table && table->depth != NO_COLUMN && !part->is_collapsed)
        part->is_collapsed = xcalloc(table->rows.count, sizeof *part->is_collapsed);
    return part->is_collapsed;
}

void toggle_row(struct browser *browser)
{
    struct page *page = current_page(browser);
    struct pane_line line = pane_line(&page->pane);
    bool *is_collapsed = marks_of(&page->parts[line.part]);
    if (!is_collapsed || line.meaning.role != LINE_ROW ||
        !has_children(line.meaning.table, line.meaning.row)) {
        set_message(browser, "No rows lie under this line");
        return;
    }
    is_collapsed[line.meaning.row] = !is_collapsed[line.meaning.row];
    refresh_page(browser);
}

/* Every level collapses, so that each can then be opened on its own. */
void collapse_all(struct browser *browser)
{
    struct page *page = current_page(browser);
    struct pane *pane = &page->pane;
    for (struct page_part *part = page->parts; part < page->parts + page->part_count; part++)
        for (size_t row = 0; marks_of(part) && row < part->answer->table->rows.count; row++)
            part->is_collapsed[row] = has_children(part->answer->table, row);
    for (struct pane_line line;
         (line = pane_line(pane)).meaning.role == LINE_ROW && page->parts[line.part].is_collapsed &&
         table_get(line.meaning.table, line.meaning.row, line.meaning.table->depth);)
        pane->cursor--;
    pane->top = MIN(pane->top, pane->cursor);
    refresh_page(browser);
}

void expand_all(struct browser *browser)
{
    struct page *page = current_page(browser);
    for (struct page_part *part = page->parts; part < page->parts + page->part_count; part++) {
        free(part->is_collapsed);
        part->is_collapsed = NULL;
    }
    refresh_page(browser);
}

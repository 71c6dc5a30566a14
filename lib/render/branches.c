#include "render/branches.h"

/* Deeper forks are drawn at this depth, which keeps the drawing linear in the rows. */
enum {
    MOST_FORKS = 100
};

struct family {
    size_t parent; /* a row, plus one */
    size_t children, drawn;
    const char *indent; /* of what stands under the row */
    size_t forks;
};

static void count_children(const struct table *table, struct family *families)
{
    for (size_t row = 0; row < table->rows.count; row++) {
        u64 depth = table_get(table, row, table->depth);
        size_t parent = depth ? row : 0;
        while (parent && table_get(table, parent - 1, table->depth) >= depth)
            parent = families[parent - 1].parent;
        families[row].parent = parent;
        if (parent)
            families[parent - 1].children++;
    }
}

static const char *joined(struct tree_branches *branches, const char *indent, const char *ending)
{
    AUTO_FREE char *text = xasprintf("%s%s", indent, ending);
    return pool_intern(&branches->texts, span_of(text));
}

struct tree_branches tree_branches_of(const struct table *table)
{
    struct tree_branches branches = {0};
    if (table->depth == NO_COLUMN)
        return branches;
    branches.rows = xcalloc(table->rows.count, sizeof *branches.rows);
    AUTO_FREE struct family *families = xcalloc(table->rows.count, sizeof *families);
    count_children(table, families);
    for (size_t row = 0; row < table->rows.count; row++) {
        struct family *own = &families[row],
                      *parent = own->parent ? &families[own->parent - 1] : NULL;
        branches.rows[row] = own->indent = parent ? parent->indent : "";
        own->forks = parent ? parent->forks : 0;
        /* The child of a top row is always indented, or it would look like the next top row. */
        if (!parent || (parent->children == 1 && parent->parent))
            continue;
        bool is_last = ++parent->drawn == parent->children;
        branches.rows[row] = joined(&branches, parent->indent, is_last ? "└─ " : "├─ ");
        if (++own->forks < MOST_FORKS)
            own->indent = joined(&branches, parent->indent, is_last ? "   " : "│  ");
    }
    return branches;
}

void tree_branches_free(struct tree_branches *branches)
{
    pool_free(&branches->texts);
    free(branches->rows);
}

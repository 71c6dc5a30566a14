#include "views/branch_keys.h"

enum {
    TYPE_COLUMN,
    TAKEN_COLUMN,
    FROM_COLUMNS,
    TO_COLUMNS = FROM_COLUMNS + PLACE_COLUMNS
};

size_t add_branch_columns(struct table *table)
{
    size_t first =
        table_add_column(table, (struct column_spec){"type", "Type", COLUMN_TEXT, COLUMN_OPTIONAL});
    table_add_column(table, (struct column_spec){"taken", NULL, COLUMN_ID, COLUMN_KEY});
    add_place_columns(table, "from", "From", SHOW_LINE);
    add_place_columns(table, "to", "To", 0);
    return first;
}

size_t add_branch_row(struct table *table, size_t first, const struct catalog *catalog,
                      const u64 *key, u64 traits)
{
    size_t row = table_add_row(table, key_event(key));
    bool taken = !(key[0] & KEY_NOT_TAKEN);
    struct place to = pair_second(key);
    table_set_text(table, row, first + TYPE_COLUMN, branch_type_name(traits_type(traits)));
    table_set(table, row, first + TAKEN_COLUMN, taken);
    set_place(table, row, first + FROM_COLUMNS, catalog, pair_first(key), PLACE_OF_INSTRUCTION);
    /* A target of 0 was not recorded. */
    if (to.offset || to.module >= FIRST_NAMED_MODULE)
        set_place(table, row, first + TO_COLUMNS, catalog, to, PLACE_OF_INSTRUCTION);
    else if (!taken)
        table_set_text(table, row, first + TO_COLUMNS + PLACE_LABEL, "(not taken)");
    return row;
}

#include "columns/branches.h"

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

size_t add_branch_row(struct table *table, size_t first, struct symbols *symbols,
                      const struct branch_count *branch)
{
    size_t row = table_add_row(table, branch->event);
    table_set_text(table, row, first + TYPE_COLUMN, branch_type_name(branch->type));
    table_set(table, row, first + TAKEN_COLUMN, branch->is_taken);
    set_instruction(table, row, first + FROM_COLUMNS, symbols, branch->from);
    if (place_was_recorded(branch->to))
        set_instruction(table, row, first + TO_COLUMNS, symbols, branch->to);
    else if (!branch->is_taken)
        table_set_text(table, row, first + TO_COLUMNS + PLACE_LABEL, "(not taken)");
    return row;
}

void remark_on_call_stacks(struct table *table)
{
    remark(&table->notes,
           "These are entries of LBR call stacks: they count the samples taken under a call, not "
           "its executions. See --view calls and --view tree.");
}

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

size_t add_source_row(struct table *table, size_t first, struct symbols *symbols, u32 event,
                      struct place code, const char *name)
{
    size_t row = table_add_row(table, event);
    /* Its value means nothing, but gives the column its type. */
    table_set(table, row, first + TAKEN_COLUMN, true);
    set_function_start(table, row, first + FROM_COLUMNS, symbols, code);
    if (name)
        table_set(table, row, first + FROM_COLUMNS + PLACE_SYMBOL, (uintptr_t)name);
    return row;
}

struct place branch_row_source(const struct table *table, size_t row, size_t first)
{
    struct place source;
    get_place(table, row, first + FROM_COLUMNS, &source);
    return source;
}

void add_outcome_columns(struct table *table)
{
    static const struct column_spec columns[OUTCOME_COLUMNS] = {
        {"executions", "Executed", COLUMN_COUNT, COLUMN_ADDED | COLUMN_OPTIONAL},
        {"times_taken", NULL, COLUMN_COUNT, COLUMN_ADDED},
        {"times_not_taken", NULL, COLUMN_COUNT, COLUMN_ADDED},
        {"taken_rate", "Taken", COLUMN_PERCENT, COLUMN_ADDED},
        {"miss_rate", "Missed", COLUMN_PERCENT, COLUMN_ADDED},
    };
    table_add_columns(table, columns, OUTCOME_COLUMNS);
}

void set_miss_rate(struct table *table, size_t row, size_t first, double misses)
{
    u64 executions = table_get(table, row, first + OUTCOME_EXECUTIONS);
    if (executions)
        table_set_real(table, row, first + OUTCOME_MISS_RATE, 100 * misses / (double)executions);
}

void set_outcomes(struct table *table, size_t row, size_t first, const struct outcomes *outcomes)
{
    u64 executions = outcomes->taken + outcomes->not_taken;
    if (!executions)
        return;
    table_set(table, row, first + OUTCOME_EXECUTIONS, executions);
    table_set(table, row, first + OUTCOME_TAKEN, outcomes->taken);
    table_set(table, row, first + OUTCOME_NOT_TAKEN, outcomes->not_taken);
    table_set_ratio(table, row, first + OUTCOME_TAKEN_RATE, outcomes->taken, executions);
    if (outcomes->judged)
        set_miss_rate(table, row, first, outcomes_misses(outcomes));
}

void remark_on_call_stacks(struct table *table)
{
    remark(&table->notes,
           "These are entries of LBR call stacks: they count the samples taken under a call, not "
           "its executions. See --view calls and --view tree.");
}

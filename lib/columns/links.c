#include "columns/links.h"

#include "columns/places.h"

void set_functions(struct table *table, size_t row, size_t column, const struct function *functions,
                   size_t count)
{
    _Static_assert(sizeof *functions % sizeof(u64) == 0, "a function is whole words");
    table_set_list(table, row, column, functions, count * (sizeof *functions / sizeof(u64)));
}

void set_series(struct table *table, size_t row, size_t column, const struct timed_amount *amounts,
                size_t count)
{
    AUTO_FREE u64 *words = xcalloc(3 * count, sizeof *words);
    for (size_t i = 0; i < count; i++) {
        words[3 * i] = amounts[i].interval;
        words[3 * i + 1] = amounts[i].amount.weight;
        words[3 * i + 2] = amounts[i].amount.samples;
    }
    table_set_list(table, row, column, words, 3 * count);
}

void function_numbers_free(struct function_numbers *numbers)
{
    vec_free(&numbers->functions);
    map_free(&numbers->numbers);
}

static u64 number_of(struct function_numbers *numbers, struct function function)
{
    u64 *number = map_put(&numbers->numbers, named_or_file(function));
    if (!*number) {
        vec_push(&numbers->functions, named_or_file(function));
        *number = numbers->functions.count;
    }
    return *number - 1;
}

static void number_cell(struct table *table, size_t row, size_t column,
                        struct function_numbers *numbers)
{
    const u64 *words;
    size_t count =
        table_get_list(table, row, column, &words) * sizeof *words / sizeof(struct function);
    AUTO_FREE u64 *list = xcalloc(count, sizeof *list);
    for (size_t i = 0; i < count; i++) {
        struct function function;
        memcpy(&function, (const char *)words + i * sizeof function, sizeof function);
        list[i] = number_of(numbers, function);
    }
    if (table->columns.items[column].spec.type == COLUMN_LIST)
        table_set_list(table, row, column, list, count);
    else if (count)
        table_set(table, row, column, *list);
}

/* The address and the line let a click lead to the very instruction. */
static void link_place(struct table *table, size_t first, struct function_numbers *numbers)
{
    static const enum place_column leads[] = {PLACE_ADDRESS, PLACE_LINE};
    for (size_t i = 0; i < ARRAY_SIZE(leads); i++)
        table->columns.items[first + leads[i]].spec.flags |= COLUMN_FOR_PAGE;
    const char *module = table->columns.items[first].spec.name;
    AUTO_FREE char *name =
        xasprintf("%.*sfunction", (int)(strlen(module) - strlen("module")), module);
    size_t column =
        table_add_column(table, (struct column_spec){name, NULL, COLUMN_ID, COLUMN_FOR_PAGE});
    for (size_t row = 0; row < table->rows.count; row++)
        if (table_has(table, row, first + PLACE_MODULE) && !is_whole_file(table, row, first))
            table_set(table, row, column,
                      number_of(numbers, get_function(table, row, first, numbers->symbols)));
}

void link_functions(struct table *table, struct function_numbers *numbers)
{
    for (size_t column = 0, count = table->columns.count; column < count; column++) {
        unsigned flags = table->columns.items[column].spec.flags;
        if (flags & COLUMN_PLACE)
            link_place(table, column, numbers);
        for (size_t row = 0; (flags & COLUMN_FUNCTIONS) && row < table->rows.count; row++)
            number_cell(table, row, column, numbers);
    }
}

static const char *kind_of(struct symbols *symbols, struct function function)
{
    if (function.kind == FUNCTION_INLINED)
        return "inlined";
    return function.kind == FUNCTION_SYMBOL && function_name(symbols, function) ? NULL : "unnamed";
}

struct table *name_functions(const struct function_numbers *numbers)
{
    enum {
        NAME_COLUMN,
        FILE_COLUMN,
        KIND_COLUMN,
        KERNEL_COLUMN,
        COLUMNS
    };
    static const struct column_spec columns[COLUMNS] = {
        {"name", NULL, COLUMN_TEXT, COLUMN_FOR_PAGE | COLUMN_BRANCHES},
        {"file", NULL, COLUMN_TEXT, COLUMN_FOR_PAGE},
        {"kind", NULL, COLUMN_TEXT, COLUMN_FOR_PAGE},
        {"in_kernel", NULL, COLUMN_COUNT, COLUMN_FOR_PAGE},
    };
    struct table *table = table_new("names", "Functions");
    table_add_columns(table, columns, COLUMNS);
    table_add_event(table, "");
    CLEANUP(labeller_free) struct labeller labeller = {numbers->symbols};
    vec_each (function, &numbers->functions)
        labeller_add_function(&labeller, *function);
    labeller_settle(&labeller);
    AUTO_BUFFER label = {0};
    vec_each (function, &numbers->functions) {
        size_t row = table_add_row(table, 0);
        label.size = 0;
        put_function_label(&label, &labeller, *function);
        table_set_text(table, row, NAME_COLUMN, buffer_text(&label));
        if (function->kind != FUNCTION_TRUNCATED)
            table_set_text(table, row, FILE_COLUMN, module_label(&labeller, function->module));
        table_set_text(table, row, KIND_COLUMN, kind_of(numbers->symbols, *function));
        table_set(
            table, row, KERNEL_COLUMN,
            module_is_kernel(catalog_module(symbols_catalog(numbers->symbols), function->module)));
    }
    return table;
}

/*
 * On a page, one function is one thing in every table and picture. Tables refer to it by a number,
 * and one further table has the name for each number.
 */
#pragma once

#include "aggregate/stack_times.h"
#include "table/table.h"

/* Until link_functions, the cells of a column that has COLUMN_FUNCTIONS hold the functions
 * themselves. It is a COLUMN_ID for one function, and a COLUMN_LIST for several. */
void set_functions(struct table *table, size_t row, size_t column, const struct function *functions,
                   size_t count);

/* A COLUMN_LIST with the interval, the weight and the samples of each of the amounts. */
void set_series(struct table *table, size_t row, size_t column, const struct timed_amount *amounts,
                size_t count);

/* Set `symbols`, and leave the rest zero. */
struct function_numbers {
    struct symbols *symbols;
    VEC(struct function) functions;
    MAP(struct function, u64) numbers; /* plus one */
};

void function_numbers_free(struct function_numbers *numbers);

/* Turns those cells into numbers, and gives each place a column PREFIX_function. */
void link_functions(struct table *table, struct function_numbers *numbers);

/* After the last link: a row for each number. */
struct table *name_functions(const struct function_numbers *numbers);

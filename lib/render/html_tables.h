/*
 * Tables as the JSON that html/data.js reads. Cells go by column, and a text goes as its number in
 * one list for the whole page, since the names of C++ are long and come in many tables. A figure
 * that has a title goes with the very text that a terminal would show.
 */
#pragma once

#include "base/map.h"
#include "render/render.h"

/* All zero is empty. */
struct page_texts {
    struct pool pool;
    MAP(const char *, size_t) numbers; /* plus one */
    VEC(struct page_text {
        const char *text;
        bool is_name;
    }) list;
};

void put_page_table(struct page_texts *texts, const struct table *table, struct output *output);
/* After the last table. It frees them. A long name is [shortened, whole]. */
void put_page_texts(struct page_texts *texts, struct output *output);

/* Printable first, so that a browser shows what a terminal would. */
void put_page_string(struct buffer *out, const char *before, const char *text);

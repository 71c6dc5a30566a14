#include "browse/cache.h"

/* Of the answers that have no users. A cell takes 9 bytes. */
enum {
    MOST_IDLE_ANSWERS = 64,
    MOST_IDLE_CELLS = 4 << 20
};

bool has_all_rows(const struct table *table)
{
    const u32 *events = table->rows.items;
    for (size_t row = 0; row < table->rows.count; row++)
        if ((!row || events[row] != events[row - 1]) &&
            table_counted_rows(table, row) < table->events.items[events[row]].rows)
            return false;
    return true;
}

size_t column_to_sort_by(const struct table *table, const char *sort)
{
    return group_key_from(span_of(sort), &(enum group_key){0}) ? NO_COLUMN
                                                               : table_find_column(table, sort);
}

static struct query_answer *take_out(struct answer_cache *cache, size_t at)
{
    struct query_answer **answers = cache->answers.items, *answer = answers[at];
    memmove(answers + at, answers + at + 1, (--cache->answers.count - at) * sizeof *answers);
    return answer;
}

void cache_add(struct answer_cache *cache, struct query_answer *answer)
{
    size_t idle = 0, cells = 0;
    for (size_t at = cache->answers.count; at--;) {
        const struct query_answer *old = cache->answers.items[at];
        if (old->users || old->is_kept)
            continue;
        cells += old->table ? old->table->rows.count * old->table->columns.count : 0;
        if (++idle > MOST_IDLE_ANSWERS || cells > MOST_IDLE_CELLS)
            cache->release(take_out(cache, at));
    }
    vec_push(&cache->answers, answer);
}

static bool sort_to_suit(struct query_answer *answer, const struct question *question)
{
    const char *old = question_get(&answer->question, "sort"),
               *new = question_get(question, "sort");
    if (answer->users || !answer->table || !new ||
        !same_question(&answer->question, question, "sort") || question->view->orders_itself ||
        answer->table->depth != NO_COLUMN || !has_all_rows(answer->table))
        return false;
    size_t column = column_to_sort_by(answer->table, new);
    if (column == NO_COLUMN || (old && column_to_sort_by(answer->table, old) == NO_COLUMN))
        return false;
    /* By time, --top counts in each interval, so another order may keep fewer rows. */
    const char *top = question_get(question, "top");
    u64 most = top ? strtoull(top, NULL, 10) : 0;
    table_sort(answer->table, &column, 1, most);
    answer->question = *question;
    return true;
}

struct query_answer *cache_find(struct answer_cache *cache, const struct question *question)
{
    size_t count = cache->answers.count, at = 0;
    while (at < count && !same_question(&cache->answers.items[at]->question, question, NULL))
        at++;
    if (at == count)
        for (at = 0; at < count && !sort_to_suit(cache->answers.items[at], question);)
            at++;
    if (at == count)
        return NULL;
    struct query_answer *answer = take_out(cache, at);
    vec_push(&cache->answers, answer);
    return answer;
}

void cache_free(struct answer_cache *cache)
{
    vec_each (answer, &cache->answers)
        cache->release(*answer);
    vec_free(&cache->answers);
}

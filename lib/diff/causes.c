#include "diff/causes.h"

#include <float.h>
#include <math.h>

#include "diff/figures.h"
#include "table/leaders.h"

enum {
    MOST_CAUSES = 3
};

/* A callee that has this much of a frame's change explains it as well, and says more. */
static const double NEARLY_ALL = 0.9;
/* A further cause must have this much of the first one's change. */
static const double NOTABLE = 0.25;
/* In percent. Below this, unchanged code is mostly interrupts that happened to come there. */
static const double SLIGHT = 1;

struct search {
    const struct comparer *comparer;
    const struct compared_node *nodes;
    const u32 *next;    /* the event's following row, or NO_PARENT */
    bool *is_explained; /* the row is a cause, or lies above or below one */
    bool *is_inside;    /* it is a cause, or lies below one */
};

/* A share shrinks whenever another grows, so only an amount's shrinking has a cause of its own. */
static bool may_be_cause(const struct search *search, u32 row, double least)
{
    const struct judgement *judgement = &search->nodes[row].judgement;
    return !search->is_explained[row] && is_beyond_noise(judgement) &&
           fabs(judgement->change) >= least &&
           (judgement->change > 0 || search->comparer->options->is_absolute);
}

/* The kernel, its modules, and the libraries of C and C++ by which a program asks it to wait. */
static bool is_in_runtime(const struct table *result, u32 row)
{
    static const char *const starts[] = {"[",         "libc.",   "libc-",   "libpthread",
                                         "libstdc++", "libc++.", "ld-musl-"};
    size_t column = table_find_column(result, "dso");
    if (column == NO_COLUMN || !table_has(result, row, column))
        return false;
    const char *name = path_basename(table_get_text(result, row, column));
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
        if (span_starts_with(span_of(name), starts[i]))
            return true;
    return strstr(name, ".ko");
}

/* Every wait ends in the scheduler, which explains nothing. The code that asked for it does. */
static u32 waiter_of(const struct search *search, u32 cause, double least)
{
    const struct compared_node *nodes = search->nodes;
    for (u32 row = cause; row != NO_PARENT && may_be_cause(search, row, least) &&
                          nodes[row].judgement.change * nodes[cause].judgement.change > 0;
         row = nodes[row].parent)
        if (!is_in_runtime(search->comparer->result, row))
            return row;
    return cause;
}

static u32 next_cause(const struct search *search, u32 first, double least)
{
    const struct compared_node *nodes = search->nodes;
    u32 best = NO_PARENT;
    for (u32 row = first; row != NO_PARENT; row = search->next[row])
        if (may_be_cause(search, row, least) &&
            (best == NO_PARENT ||
             prominence(&nodes[row].judgement) > prominence(&nodes[best].judgement)))
            best = row;
    if (best == NO_PARENT)
        return best;
    double change = nodes[best].judgement.change;
    for (u32 row = best; row != NO_PARENT; row = search->next[row])
        if (nodes[row].parent == best && may_be_cause(search, row, least) &&
            nodes[row].judgement.change / change >= NEARLY_ALL)
            best = row;
    u32 event = search->comparer->result->rows.items[best];
    return is_of_waits(search->comparer, event) ? waiter_of(search, best, least) : best;
}

static void explain_by(struct search *search, u32 cause)
{
    search->is_inside[cause] = true;
    for (u32 row = cause; row != NO_PARENT; row = search->next[row]) {
        u32 parent = search->nodes[row].parent;
        search->is_inside[row] |= parent != NO_PARENT && search->is_inside[parent];
        search->is_explained[row] |= search->is_inside[row];
    }
    for (u32 row = cause; row != NO_PARENT; row = search->nodes[row].parent)
        search->is_explained[row] = true;
}

static void announce(const struct search *search, u32 cause, unsigned rank, struct notes *headlines)
{
    const struct comparer *comparer = search->comparer;
    const struct compared_node *node = &search->nodes[cause];
    struct table *result = comparer->result;
    table_set(result, cause, CAUSE_COLUMN, rank);
    table_set_text(result, cause, CAUSE_MARK_COLUMN, "HERE");

    AUTO_BUFFER text = {0};
    put_format(&text, "%s: %s", rank == 1 ? "Cause" : "Also", node->label);
    if (node->parent != NO_PARENT)
        put_format(&text, ", under %s,", search->nodes[node->parent].label);
    put_text(&text, node->judgement.change > 0 ? " grew " : " shrank ");
    put_from_and_to(&text, comparer, result, cause, comparer->options->is_absolute);
    if (result->events.count > 1)
        put_format(&text, " (%s)", result->events.items[result->rows.items[cause]].name);
    remark(headlines, "%s.", buffer_text(&text));
}

u32 find_causes(const struct comparer *comparer, const struct compared_node *nodes,
                struct notes *headlines)
{
    size_t count = comparer->result->rows.count;
    AUTO_FREE bool *is_explained = xcalloc(count, sizeof *is_explained),
                   *is_inside = xcalloc(count, sizeof *is_inside);
    AUTO_FREE u32 *next = xcalloc(count, sizeof *next),
                  *firsts = xcalloc(comparer->events.count, sizeof *firsts);
    for (u32 event = 0; event < comparer->events.count; event++)
        firsts[event] = NO_PARENT;
    for (u32 row = (u32)count; row--;) {
        u32 *first = &firsts[comparer->result->rows.items[row]];
        next[row] = *first;
        *first = row;
    }
    struct search search = {comparer, nodes, next, is_explained, is_inside};
    u32 chief = NO_PARENT;
    for (u32 event = 0; event < comparer->events.count; event++) {
        double least = 0;
        u32 cause;
        for (unsigned rank = 1; rank <= MOST_CAUSES &&
                                (cause = next_cause(&search, firsts[event], least)) != NO_PARENT;
             rank++) {
            announce(&search, cause, rank, headlines);
            explain_by(&search, cause);
            if (rank == 1)
                least = NOTABLE * fabs(nodes[cause].judgement.change);
            if (chief == NO_PARENT || nodes[cause].judgement.change > nodes[chief].judgement.change)
                chief = cause;
        }
    }
    return chief;
}

static bool is_slight(const struct compared_node *node)
{
    const struct judgement *judgement = &node->judgement;
    return node->parent != NO_PARENT && !is_beyond_noise(judgement) &&
           MAX(judgement->old, judgement->new) < SLIGHT;
}

/* A row's priority is the highest in its subtree, so the way to any row that is shown is shown. It
 * is 0 for one that is hidden. */
static double *priorities_of(const struct comparer *comparer, const struct compared_node *nodes)
{
    const struct table *result = comparer->result;
    double *priorities = xcalloc(result->rows.count, sizeof *priorities);
    for (size_t row = result->rows.count; row--;) {
        u64 rank = table_get(result, row, CAUSE_COLUMN);
        double own = rank ? DBL_MAX / (double)rank : 1 + table_get_real(result, row, SIZE_COLUMN);
        if (!comparer->options->hides_slight_rows || !is_slight(&nodes[row]))
            priorities[row] = MAX(priorities[row], own);
        if (nodes[row].parent != NO_PARENT)
            priorities[nodes[row].parent] = MAX(priorities[nodes[row].parent], priorities[row]);
    }
    return priorities;
}

struct ranking {
    const struct table *result;
    const double *priorities;
};

static int foremost_first(const void *left, const void *right, void *context)
{
    const struct ranking *ranking = context;
    u32 a = *(const u32 *)left, b = *(const u32 *)right;
    int order = COMPARE(ranking->result->rows.items[a], ranking->result->rows.items[b]);
    order = order ? order : COMPARE(ranking->priorities[b], ranking->priorities[a]);
    return order ? order : COMPARE(a, b);
}

/* Each row takes the first free position in its parent's stretch, and keeps room for its subtree.
 * Sorted by priority, parents come before their children and siblings are in order. */
static u32 *depth_first(struct ranking *ranking, const struct compared_node *nodes)
{
    size_t count = ranking->result->rows.count;
    AUTO_FREE u32 *sizes = xcalloc(count, sizeof *sizes), *ranked = xcalloc(count, sizeof *ranked),
                  *next_free = xcalloc(count, sizeof *next_free);
    for (u32 row = (u32)count; row--;) {
        ranked[row] = row;
        sizes[row]++;
        if (nodes[row].parent != NO_PARENT)
            sizes[nodes[row].parent] += sizes[row];
    }
    qsort_r(ranked, count, sizeof *ranked, foremost_first, ranking);
    u32 *order = xcalloc(count, sizeof *order), next_root = 0;
    for (size_t i = 0; i < count; i++) {
        u32 row = ranked[i], parent = nodes[row].parent;
        u32 *position = parent == NO_PARENT ? &next_root : &next_free[parent];
        order[*position] = row;
        next_free[row] = *position + 1;
        *position += sizes[row];
    }
    return order;
}

void arrange_tree(const struct comparer *comparer, const struct compared_node *nodes)
{
    struct table *result = comparer->result;
    size_t count = result->rows.count, top = comparer->options->top;
    AUTO_FREE double *priorities = priorities_of(comparer, nodes);
    AUTO_FREE u32 *order = depth_first(&(struct ranking){result, priorities}, nodes);
    AUTO_FREE bool *is_shown = xcalloc(count, sizeof *is_shown);
    for (size_t first = 0, size; first < count; first += size) {
        size = result->events.items[result->rows.items[order[first]]].rows;
        mark_foremost(priorities, order + first, size, top ? top : size, is_shown);
    }
    VEC(size_t) shown = {0};
    for (size_t i = 0; i < count; i++)
        if (is_shown[order[i]] && priorities[order[i]] > 0)
            vec_push(&shown, order[i]);
    table_select(result, shown.items, shown.count);
    vec_free(&shown);
}

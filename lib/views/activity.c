/*
 * For a page: what ran when. An event's first row has all of its samples by interval. The others
 * are for the real functions that had the most of them, of their own or with their callees, in any
 * one interval. So a function that is hot only briefly is among them.
 */
#include "columns/links.h"
#include "symbols/labels.h"
#include "views/view.h"

enum {
    FUNCTION_COLUMN,
    SELF_COLUMN,
    INCLUSIVE_COLUMN,
    /* These times are only in first rows. */
    FIRST_COLUMN,
    LAST_COLUMN,
    START_COLUMN,
    LENGTH_COLUMN,
    COLUMNS
};

static const struct column_spec columns[COLUMNS] = {
    {"function", NULL, COLUMN_ID, COLUMN_FOR_PAGE | COLUMN_FUNCTIONS},
    {"self", NULL, COLUMN_LIST, COLUMN_FOR_PAGE},
    {"inclusive", NULL, COLUMN_LIST, COLUMN_FOR_PAGE},
    {"first", NULL, COLUMN_COUNT, COLUMN_FOR_PAGE},
    {"last", NULL, COLUMN_COUNT, COLUMN_FOR_PAGE},
    {"start", NULL, COLUMN_COUNT, COLUMN_FOR_PAGE},
    {"length", NULL, COLUMN_COUNT, COLUMN_FOR_PAGE},
};

enum {
    SELF,
    INCLUSIVE,
    MEASURES
};

enum {
    COST_OF_A_NAME = 8 /* in the page, as a number of amounts */
};

struct event_function {
    u64 event;
    struct function function; /* FUNCTION_PLACE, which this tree lacks, stands for all */
};

struct subject {
    struct event_function key;
    u64 peaks[MEASURES];
    bool is_kept;
    VEC(struct timed_amount) series[MEASURES];
};

/* Every stack is walked for every interval that it was seen in. These two have just what that
 * takes, so that they stay in the cache. */
struct rung {
    u32 subject, parent;
};

struct tally {
    struct amount amounts[MEASURES]; /* in the interval in hand */
    size_t last_seen;                /* the timed amount that it last counted, plus one */
};

struct activity_table {
    struct stack_tree tree;
    struct timed_amounts times;
    struct rung *rungs; /* by node */
    VEC(struct subject) subjects;
};

static struct stack_shape shape_of(void)
{
    return (struct stack_shape){STACKS_BY_FUNCTION, TRAIT_INSTRUCTION | TRAIT_SELECTED, TRAIT_WAIT};
}

static void request(struct view_run *run)
{
    stacks_require(run->shared->stacks, shape_of());
    stacks_require_times(run->shared->stacks);
}

static void list_subjects(struct activity_table *activity)
{
    const struct stack_tree *tree = &activity->tree;
    MAP(struct event_function, u32) numbers = {0}; /* plus one */
    vec_each (node, &tree->nodes) {
        struct event_function key = {node_event(tree, node),
                                     node->depth ? node->function
                                                 : (struct function){.kind = FUNCTION_PLACE}};
        u32 *number = map_put(&numbers, key);
        if (!*number) {
            vec_push(&activity->subjects, (struct subject){key});
            *number = (u32)activity->subjects.count;
        }
        activity->rungs[node - tree->nodes.items] = (struct rung){*number - 1, node->parent};
    }
    map_free(&numbers);
}

static bool is_whole_event(const struct subject *subject)
{
    return subject->key.function.kind == FUNCTION_PLACE;
}

static void count_stack(const struct activity_table *activity, struct tally *tallies, size_t index)
{
    const struct timed_amount *time = &activity->times.list.items[index];
    const struct rung *rungs = activity->rungs;
    amount_add(&tallies[rungs[time->node].subject].amounts[SELF], time->amount);
    for (u32 node = time->node; node != NO_NODE; node = rungs[node].parent) {
        struct tally *tally = &tallies[rungs[node].subject];
        if (tally->last_seen != index + 1)
            amount_add(&tally->amounts[INCLUSIVE], time->amount);
        tally->last_seen = index + 1;
    }
}

static void end_interval(struct subject *subject, struct tally *tally, u32 interval)
{
    for (size_t i = 0; i < MEASURES; i++) {
        struct amount amount = tally->amounts[i];
        if (amount.samples)
            vec_push(&subject->series[i], (struct timed_amount){0, interval, amount});
        subject->peaks[i] = MAX(subject->peaks[i], amount.weight);
    }
    *tally = (struct tally){0};
}

static void sum_intervals(struct activity_table *activity)
{
    AUTO_FREE struct tally *tallies = xcalloc(activity->subjects.count, sizeof *tallies);
    /* A stack's nodes mostly lie together, so walking them in order spares cache misses. */
    timed_amounts_sum(&activity->times);
    timed_amounts_sort_by_interval(&activity->times);
    const struct timed_amount *times = activity->times.list.items;
    for (size_t i = 0, count = activity->times.list.count; i < count;) {
        u32 interval = times[i].interval;
        for (; i < count && times[i].interval == interval; i++)
            count_stack(activity, tallies, i);
        for (size_t k = 0; k < activity->subjects.count; k++)
            if (tallies[k].last_seen)
                end_interval(&activity->subjects.items[k], &tallies[k], interval);
    }
}

static int highest_peak_first(const void *left, const void *right, void *measure)
{
    const struct subject *a = left, *b = right;
    const size_t i = *(const size_t *)measure;
    return a->key.event != b->key.event             ? COMPARE(a->key.event, b->key.event)
           : is_whole_event(a) != is_whole_event(b) ? COMPARE(is_whole_event(b), is_whole_event(a))
           : a->peaks[i] != b->peaks[i]             ? COMPARE(b->peaks[i], a->peaks[i])
                                        : compare_functions(a->key.function, b->key.function);
}

/* Keeps each event's foremost, until their series have that many amounts. It sorts them. */
static void keep_foremost(struct activity_table *activity, size_t measure, size_t room)
{
    qsort_r(activity->subjects.items, activity->subjects.count, sizeof(struct subject),
            highest_peak_first, &measure);
    size_t used = 0;
    vec_each (subject, &activity->subjects) {
        used = is_whole_event(subject) ? 0 : used;
        if (subject->is_kept || used > room)
            continue;
        subject->is_kept = true;
        used += COST_OF_A_NAME + subject->series[SELF].count + subject->series[INCLUSIVE].count;
    }
}

static void add_row(struct table *table, const struct subject *subject,
                    const struct timed_amounts *times, bool has_stacks)
{
    size_t row = table_add_row(table, (u32)subject->key.event);
    for (size_t i = 0; i < MEASURES; i++)
        if (i == SELF || has_stacks || is_whole_event(subject))
            set_series(table, row, SELF_COLUMN + i, subject->series[i].items,
                       subject->series[i].count);
    if (!is_whole_event(subject)) {
        set_functions(table, row, FUNCTION_COLUMN, &subject->key.function, 1);
        return;
    }
    table_set(table, row, FIRST_COLUMN, times->first);
    table_set(table, row, LAST_COLUMN, times->last);
    table_set(table, row, START_COLUMN, times->start);
    table_set(table, row, LENGTH_COLUMN, times->length);
}

static void add_rows(struct table *table, struct activity_table *activity, size_t most,
                     bool has_stacks)
{
    size_t room = most / activity->tree.roots.count;
    keep_foremost(activity, INCLUSIVE, room / 3);
    keep_foremost(activity, SELF, room - room / 3);
    vec_each (subject, &activity->subjects) {
        if (!subject->series[INCLUSIVE].count || subject->key.function.kind == FUNCTION_TRUNCATED)
            continue;
        table->events.items[subject->key.event].rows++;
        if (subject->is_kept)
            add_row(table, subject, &activity->times, has_stacks);
    }
}

static bool finish(struct view_run *run, struct table *table)
{
    table_add_columns(table, columns, COLUMNS);
    if (!has_one_clock(run))
        return false;
    struct activity_table activity = {0};
    activity.tree = stacks_fold_with_times(run->shared->stacks, shape_of(), &activity.times);
    AUTO_FREE struct rung *rungs = xcalloc(activity.tree.nodes.count, sizeof *rungs);
    activity.rungs = rungs;
    if (activity.times.list.count && activity.times.first < activity.times.last) {
        list_subjects(&activity);
        sum_intervals(&activity);
        add_rows(table, &activity, run->shown, stacks_were_seen(run->shared->stacks, shape_of()));
    }
    vec_each (subject, &activity.subjects)
        for (size_t i = 0; i < MEASURES; i++)
            vec_free(&subject->series[i]);
    vec_free(&activity.subjects);
    vec_free(&activity.times.list);
    stack_tree_free(&activity.tree);
    return table->rows.count;
}

const struct view activity_view = {
    .name = "activity",
    .title = "Activity",
    .kinds = KINDS(KIND_SAMPLE),
    .needs = HAS_IP | HAS_PLACE,
    .orders_itself = true,
    .request = request,
    .finish = finish,
};

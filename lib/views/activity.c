/*
 * For a page: what ran when. An event's first row has all of its samples by interval. The others
 * are for the real functions that had the most of them, of their own or with their callees, in any
 * one interval. So a function that is hot only briefly is among them.
 */
#include "columns/links.h"
#include "symbols/labels.h"
#include "table/leaders.h"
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
    FEWEST_FUNCTIONS = 10 /* for an event, however many there are */
};

struct event_function {
    u64 event;
    struct function function; /* FUNCTION_PLACE, which this tree lacks, stands for all */
};

struct subject {
    struct event_function key;
    struct amount amounts[MEASURES]; /* in the interval in hand */
    double peaks[MEASURES];
    size_t last_seen; /* the timed amount that it last counted, plus one */
    bool is_kept;
    VEC(struct timed_amount) series[MEASURES];
};

struct activity_table {
    struct stack_tree tree;
    struct timed_amounts times;
    u32 *subject_of; /* by node */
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
        activity->subject_of[node - tree->nodes.items] = *number - 1;
    }
    map_free(&numbers);
}

static bool is_whole_event(const struct subject *subject)
{
    return subject->key.function.kind == FUNCTION_PLACE;
}

static void count_stack(struct activity_table *activity, size_t index)
{
    const struct timed_amount *time = &activity->times.list.items[index];
    struct subject *subjects = activity->subjects.items;
    amount_add(&subjects[activity->subject_of[time->node]].amounts[SELF], time->amount);
    for (u32 node = time->node; node != NO_NODE; node = activity->tree.nodes.items[node].parent) {
        struct subject *subject = &subjects[activity->subject_of[node]];
        if (subject->last_seen != index + 1)
            amount_add(&subject->amounts[INCLUSIVE], time->amount);
        subject->last_seen = index + 1;
    }
}

static void end_interval(struct activity_table *activity, u32 interval)
{
    vec_each (subject, &activity->subjects) {
        for (size_t i = 0; i < MEASURES; i++) {
            struct amount amount = subject->amounts[i];
            if (amount.samples)
                vec_push(&subject->series[i], (struct timed_amount){0, interval, amount});
            subject->peaks[i] = MAX(subject->peaks[i], (double)amount.weight);
            subject->amounts[i] = (struct amount){0};
        }
    }
}

static int by_interval(const void *a, const void *b)
{
    return COMPARE(((const struct timed_amount *)a)->interval,
                   ((const struct timed_amount *)b)->interval);
}

static void sum_intervals(struct activity_table *activity)
{
    vec_sort(&activity->times.list, by_interval);
    const struct timed_amount *times = activity->times.list.items;
    for (size_t i = 0, count = activity->times.list.count; i < count; i++) {
        count_stack(activity, i);
        if (i + 1 == count || times[i + 1].interval != times[i].interval)
            end_interval(activity, times[i].interval);
    }
}

static int compare_subjects(const void *left, const void *right)
{
    const struct subject *a = left, *b = right;
    return a->key.event != b->key.event ? COMPARE(a->key.event, b->key.event)
           : is_whole_event(a) != is_whole_event(b)
               ? COMPARE(is_whole_event(b), is_whole_event(a))
               : compare_functions(a->key.function, b->key.function);
}

static void keep_foremost(struct subject *subjects, size_t count, size_t most)
{
    AUTO_FREE double *peaks = xcalloc(count, sizeof *peaks);
    AUTO_FREE u32 *order = xcalloc(count, sizeof *order);
    AUTO_FREE bool *marks = xcalloc(count, sizeof *marks);
    for (size_t measure = 0; measure < MEASURES; measure++) {
        for (u32 i = 0; i < count; i++)
            peaks[order[i] = i] = subjects[i].peaks[measure];
        mark_foremost(peaks, order, count, most, marks);
    }
    for (size_t i = 0; i < count; i++)
        subjects[i].is_kept = marks[i] || is_whole_event(&subjects[i]);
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
    vec_sort(&activity->subjects, compare_subjects);
    struct subject *subjects = activity->subjects.items;
    size_t count = activity->subjects.count;
    most = MAX(most / MEASURES / activity->tree.roots.count, FEWEST_FUNCTIONS);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && subjects[end].key.event == subjects[first].key.event)
            end++;
        keep_foremost(subjects + first, end - first, most);
    }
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
    AUTO_FREE u32 *subject_of = xcalloc(activity.tree.nodes.count, sizeof *subject_of);
    activity.subject_of = subject_of;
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

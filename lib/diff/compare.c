/* Folds both sides' rows together, and judges each change. */
#include "diff/arcs.h"
#include "diff/causes.h"
#include "diff/figures.h"
#include "diff/keys.h"
#include "diff/noise.h"
#include "diff/totals.h"
#include "table/leaders.h"

/* The folded rows, in the order in which they were met. A tree's are also the result's. */
struct folding {
    struct comparer *comparer;
    size_t omitted; /* further rows, which can be neither shown nor over the limit */
    /* By key, whose first word has the event and the parent: a row, plus one. */
    struct hashmap rows;
    VEC(struct folded_row) sums;
    VEC(struct compared_node) nodes; /* of a tree */
};

static size_t inclusive_column(const struct table *table, size_t column)
{
    AUTO_FREE char *name = xasprintf(INCLUSIVE_PREFIX "%s", table->columns.items[column].spec.name);
    size_t found = table_find_column(table, name);
    return found != NO_COLUMN && table->columns.items[found].cells ? found : NO_COLUMN;
}

static bool find_side_weights(struct comparer *comparer, enum side side, struct error *error)
{
    const struct table *table = comparer->tables[side];
    size_t summed = table_find_column(table, SUMMED_COLUMN);
    bool is_longest = table->weight == table_find_column(table, LONGEST_COLUMN);
    size_t *weight = &comparer->weights[side], *observations = &comparer->observations[side];
    *weight = is_longest && summed != NO_COLUMN ? summed : table->weight;
    *observations = table->observations;
    if (!comparer->options->is_inclusive || comparer->is_tree)
        return true;
    *weight = inclusive_column(table, *weight);
    *observations = inclusive_column(table, *observations);
    return (*weight != NO_COLUMN && *observations != NO_COLUMN) ||
           fail(error,
                "the %s side has no inclusive figures in the %s view; --inclusive needs functions "
                "with call stacks, as from perf record -g",
                side == OLD ? "old" : "new", table->view);
}

static bool find_weights(struct comparer *comparer, struct error *error)
{
    if (table_is_tree(comparer->tables[OLD]) != comparer->is_tree)
        return fail(error, "the rows of one side are a tree, and those of the other are not");
    if (!find_side_weights(comparer, OLD, error) || !find_side_weights(comparer, NEW, error))
        return false;
    if (!has_one_weight(comparer))
        remark(&comparer->result->notes, "The old shares are of %s, and the new of %s.",
               weight_name(comparer, OLD), weight_name(comparer, NEW));
    return true;
}

static u32 folded_row_for(struct comparer *comparer, struct folding *folding, u64 *key, u32 event,
                          u32 parent)
{
    key[0] = (u64)parent << 32 | event;
    u64 *number = hashmap_put(&folding->rows, key);
    if (!*number) {
        *number = folding->sums.count + 1;
        comparer->result->events.items[event].rows++;
        vec_push(&folding->sums, (struct folded_row){0});
        if (comparer->is_tree) {
            table_add_row(comparer->result, event);
            vec_push(&folding->nodes, (struct compared_node){parent});
        }
    }
    return (u32)(*number - 1);
}

/* Two functions of one name may call each other, so their inclusive weights need not add up. Only
 * the greater is certain. */
static void add_to_side(struct folded_side *sum, u64 weight, u64 observations, bool may_overlap)
{
    sum->rows++;
    if (may_overlap) {
        sum->overlap = add_saturating(sum->overlap, MIN(sum->weight, weight));
        sum->weight = MAX(sum->weight, weight);
        sum->observations = MAX(sum->observations, observations);
    } else {
        sum->weight = add_saturating(sum->weight, weight);
        sum->observations += observations;
    }
}

static void fold_side(struct comparer *comparer, enum side side, struct folding *folding)
{
    const struct table *table = comparer->tables[side];
    VEC(u32) path = {0}; /* the result's rows for the frames above this one */
    for (size_t row = 0; row < table->rows.count; row++) {
        u32 event = comparer->event_of[side][table->rows.items[row]];
        if (event == UNPAIRED)
            continue;
        u64 key[MAX_KEY_WORDS];
        bool is_coarse = make_key(comparer, side, row, key);
        path.count = comparer->is_tree ? MIN(table_get(table, row, table->depth), path.count) : 0;
        u32 folded = folded_row_for(comparer, folding, key, event,
                                    path.count ? *vec_last(&path) : NO_PARENT);
        if (comparer->is_tree)
            table_set(comparer->result, folded, comparer->result->depth, path.count);
        vec_push(&path, folded);
        folding->sums.items[folded].is_coarse |= is_coarse;
        add_to_side(&folding->sums.items[folded].sides[side],
                    table_get(table, row, comparer->weights[side]),
                    table_get(table, row, comparer->observations[side]),
                    comparer->options->is_inclusive && !comparer->is_tree);
    }
    vec_free(&path);
}

static void add_joined_row(void *context, u32 event, u64 *key, const struct folded_row *row)
{
    struct folding *folding = context;
    u32 number = folded_row_for(folding->comparer, folding, key, event, NO_PARENT);
    folding->sums.items[number] = *row;
}

static char *describe_regression(const struct table *result, size_t row, const char *label)
{
    return xasprintf("%s (%s), by %.2f", label, result->events.items[result->rows.items[row]].name,
                     table_get_real(result, row, CHANGE_COLUMN));
}

/* The worst is the one that the table would show first. */
static void add_regression(struct comparison *comparison, double *largest, size_t row,
                           const char *label)
{
    comparison->regressions++;
    double size = table_get_real(comparison->table, row, SIZE_COLUMN);
    if (size < *largest)
        return;
    char *text = describe_regression(comparison->table, row, label);
    bool is_worst = !comparison->worst || size > *largest || strcmp(text, comparison->worst) < 0;
    free(is_worst ? comparison->worst : text);
    if (is_worst)
        comparison->worst = text;
    *largest = size;
}

static void judge_rows(struct comparer *comparer, struct folding *folding,
                       struct comparison *comparison)
{
    struct table *result = comparer->result;
    const struct comparison_options *options = comparer->options;
    double deviations = noise_deviations(folding->sums.count + folding->omitted), largest = 0;
    size_t undecided = 0;
    AUTO_BUFFER label = {0};
    AUTO_LEADERS leaders = leaders_start(result, comparer->is_tree ? 0 : options->top);
    hashmap_each (slot, &folding->rows) {
        size_t row = slot[folding->rows.key_words] - 1;
        const struct folded_row *sums = &folding->sums.items[row];
        u32 event = (u32)slot[0];
        struct judgement judgement = judge(comparer, event, sums, deviations);
        /* Rows over the limit are all needed, to count them and to name the worst. */
        if (!leaders_consider(&leaders, event, rank_of(comparer, &judgement)) &&
            !exceeds_limit(options, &judgement))
            continue;
        if (!comparer->is_tree)
            row = table_add_row(result, event);
        label.size = 0;
        set_key_cells(comparer, row, slot, &label);
        if (set_figures(comparer, result, row, sums, &judgement))
            add_regression(comparison, &largest, row, buffer_text(&label));
        else
            undecided += exceeds_limit(options, &judgement);
        if (comparer->is_tree) {
            folding->nodes.items[row].judgement = judgement;
            folding->nodes.items[row].label = table_keep(result, buffer_span(&label));
        }
    }
    if (options->limit > 0 && undecided)
        remark(&result->notes,
               "%s that grew by more than the limit, but within noise: %zu; record more "
               "samples to tell.",
               options->is_absolute ? "Amounts" : "Shares", undecided);
}

/* Every caller of a regression is over the limit too, so the cause is the one to name. */
static void finish_tree(struct comparer *comparer, const struct compared_node *nodes,
                        struct comparison *comparison)
{
    u32 cause = comparer->options->is_bottom_up
                    ? NO_PARENT
                    : find_causes(comparer, nodes, &comparison->headlines);
    if (cause != NO_PARENT && table_get(comparer->result, cause, REGRESSION_COLUMN)) {
        free(comparison->worst);
        comparison->worst = describe_regression(comparer->result, cause, nodes[cause].label);
    }
    arrange_tree(comparer, nodes);
}

static void fill_result(struct comparer *comparer, struct comparison *comparison)
{
    struct table *result = comparer->result;
    comparison->is_blind = pair_files(comparer);
    add_figure_columns(result, comparer->options);
    if (comparer->is_tree)
        result->depth = table_add_column(result, (struct column_spec){"depth", NULL, COLUMN_COUNT});
    add_key_columns(comparer);
    struct folding folding = {comparer};
    hashmap_init(&folding.rows, key_words(comparer), 1);
    if (comparer->tables[NEW]->arcs) {
        folding.omitted = fold_arcs(comparer, add_joined_row, &folding);
    } else {
        hashmap_reserve(&folding.rows, comparer->tables[NEW]->rows.count);
        fold_side(comparer, OLD, &folding);
        fold_side(comparer, NEW, &folding);
    }
    judge_rows(comparer, &folding, comparison);
    hashmap_free(&folding.rows);
    vec_free(&folding.sums);
    compare_totals(comparer, comparison);
    if (comparer->is_tree)
        finish_tree(comparer, folding.nodes.items, comparison);
    else
        table_sort(result, (size_t[]){SIZE_COLUMN}, 1, comparer->options->top);
    vec_free(&folding.nodes);
}

bool compare_tables(struct comparison *comparison, const struct table *const tables[SIDES],
                    const struct comparison_options *options, struct error *error)
{
    *comparison = (struct comparison){table_new(tables[NEW]->view, options->title)};
    struct comparer comparer = {{tables[OLD], tables[NEW]},
                                options,
                                comparison->table,
                                .is_tree = table_is_tree(tables[NEW])};
    hashmap_init(&comparer.file_numbers, 1, 1);
    hashmap_init(&comparer.texts, 1, 1);
    bool comparable = find_weights(&comparer, error) && find_keys(&comparer, error) &&
                      pair_events(&comparer, error);
    if (comparable)
        fill_result(&comparer, comparison);
    vec_free(&comparer.keys);
    free(comparer.event_of[OLD]);
    free(comparer.event_of[NEW]);
    vec_free(&comparer.events);
    vec_free(&comparer.files);
    hashmap_free(&comparer.file_numbers);
    hashmap_free(&comparer.texts);
    return comparable;
}

void comparison_free(struct comparison *comparison)
{
    table_free(comparison->table);
    table_free(comparison->totals);
    notes_free(&comparison->headlines);
    free(comparison->worst);
}

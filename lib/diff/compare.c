/* Folds both sides' rows together, and judges each change. */
#include <math.h>

#include "diff/keys.h"
#include "diff/noise.h"

/* What a folded row adds up. All but the last come once for each side. */
enum {
    WEIGHT = 0,
    OBSERVATIONS = WEIGHT + SIDES,
    ROWS = OBSERVATIONS + SIDES,
    IS_COARSE = ROWS + SIDES,
    SUMS
};

enum {
    SHARE_COLUMNS = 0,
    CHANGE_COLUMN = SHARE_COLUMNS + SIDES,
    NOISE_COLUMN,
    VERDICT_COLUMN,
    REGRESSION_COLUMN,
    MARK_COLUMN,
    SIZE_COLUMN,
    WEIGHT_COLUMNS,
    OBSERVATIONS_COLUMNS = WEIGHT_COLUMNS + SIDES,
    KEY_COLUMNS = OBSERVATIONS_COLUMNS + SIDES,
};

static const struct column_spec columns[KEY_COLUMNS] = {
    {"old_share", "Old", COLUMN_PERCENT},
    {"new_share", "New", COLUMN_PERCENT},
    {"change", "Change", COLUMN_PERCENT},
    {"noise", "Noise", COLUMN_PERCENT, COLUMN_OPTIONAL},
    {"verdict", "Verdict", COLUMN_TEXT},
    {"regression", NULL, COLUMN_COUNT},
    {"mark", "Limit", COLUMN_TEXT, COLUMN_NO_DATA},
    {"size", NULL, COLUMN_REAL, COLUMN_NO_DATA},
    {"old_weight", NULL, COLUMN_COUNT},
    {"new_weight", NULL, COLUMN_COUNT},
    {"old_observations", NULL, COLUMN_COUNT},
    {"new_observations", NULL, COLUMN_COUNT},
};

struct judgement {
    double change, noise; /* in percentage points */
    bool is_bounded;      /* a side left out rows that may belong here */
    const char *verdict;
};

static void find_weights(struct comparer *comparer)
{
    const char *names[SIDES];
    for (enum side side = OLD; side < SIDES; side++) {
        const struct table *table = comparer->tables[side];
        size_t summed = table_find_column(table, SUMMED_COLUMN);
        bool is_longest = table->weight == table_find_column(table, LONGEST_COLUMN);
        comparer->weights[side] = is_longest && summed != NO_COLUMN ? summed : table->weight;
        names[side] = table->columns.items[comparer->weights[side]].spec.name;
    }
    if (strcmp(names[OLD], names[NEW]) != 0)
        remark(&comparer->result->notes, "The old shares are of %s, and the new of %s.", names[OLD],
               names[NEW]);
}

static void fold_side(struct comparer *comparer, enum side side, struct hashmap *folded)
{
    const struct table *table = comparer->tables[side];
    for (size_t row = 0; row < table->rows.count; row++) {
        u64 key[MAX_KEY_WORDS];
        key[0] = comparer->event_of[side][table->rows.items[row]];
        if (key[0] == UNPAIRED)
            continue;
        bool is_coarse = make_key(comparer, side, row, key);
        size_t known = folded->count;
        u64 *sums = hashmap_put(folded, key);
        comparer->result->events.items[key[0]].rows += folded->count - known;
        sums[WEIGHT + side] =
            add_saturating(sums[WEIGHT + side], table_get(table, row, comparer->weights[side]));
        sums[OBSERVATIONS + side] += table_get(table, row, table->observations);
        sums[ROWS + side]++;
        sums[IS_COARSE] |= is_coarse;
    }
}

/* The most weight that the folded row can have among the rows that a side left out. */
static double slack(const struct population *population, const u64 *sums, enum side side)
{
    if (sums[IS_COARSE])
        return population->hidden;
    double missing = (double)sums[ROWS + !side] - (double)sums[ROWS + side];
    return MIN(MAX(missing, 0) * population->heaviest, population->hidden);
}

static struct estimate estimate(const struct population *population, const u64 *sums,
                                enum side side, double added_weight)
{
    double seen = (double)sums[OBSERVATIONS + side] / MAX(population->observations, 1);
    double added = added_weight / population->weight;
    return (struct estimate){MIN((double)sums[WEIGHT + side] / population->weight + added, 1),
                             (seen + added) * population->independent, population->independent};
}

/* What a side left out is taken to have gone wherever it makes the change smallest. */
static struct judgement judge(const struct compared_event *event, const u64 *sums,
                              double deviations)
{
    struct estimate sides[SIDES];
    for (enum side side = OLD; side < SIDES; side++)
        sides[side] = estimate(&event->sides[side], sums, side, 0);
    enum side lower = sides[OLD].share < sides[NEW].share ? OLD : NEW;
    const struct population *population = &event->sides[lower];
    double room = slack(population, sums, lower);
    sides[lower] = estimate(population, sums, lower, room);
    double size = 100 * MAX(sides[!lower].share - sides[lower].share, 0);

    struct judgement judgement = {lower == OLD ? size : -size,
                                  100 * noise_margin(sides[OLD], sides[NEW], deviations),
                                  room > 0 || slack(&event->sides[!lower], sums, !lower) > 0};
    if (size <= judgement.noise)
        judgement.verdict = judgement.is_bounded ? "unknown" : "noise";
    else if (!sums[ROWS + lower] && !(room > 0))
        judgement.verdict = lower == OLD ? "new" : "gone";
    else
        judgement.verdict = lower == OLD ? "grew" : "shrank";
    return judgement;
}

static void set_figures(struct table *result, size_t row, const struct compared_event *event,
                        const u64 *sums, const struct judgement *judgement)
{
    for (enum side side = OLD; side < SIDES; side++) {
        if (!sums[ROWS + side] && event->sides[side].hidden > 0)
            continue;
        table_set_real(result, row, SHARE_COLUMNS + side,
                       100 * (double)sums[WEIGHT + side] / event->sides[side].weight);
        table_set(result, row, WEIGHT_COLUMNS + side, sums[WEIGHT + side]);
        table_set(result, row, OBSERVATIONS_COLUMNS + side, sums[OBSERVATIONS + side]);
    }
    if (!judgement->is_bounded || fabs(judgement->change) > 0) {
        table_set_real(result, row, CHANGE_COLUMN, judgement->change);
        table_set_real(result, row, NOISE_COLUMN, judgement->noise);
        /* Rounded, so that changes which print alike are ordered by their keys on any machine. */
        table_set_real(result, row, SIZE_COLUMN, round(1e6 * fabs(judgement->change)));
    }
    table_set_text(result, row, VERDICT_COLUMN, judgement->verdict);
}

static void add_regression(struct comparison *comparison, double *largest, double change,
                           const char *label, const char *event)
{
    comparison->regressions++;
    if (change < *largest)
        return;
    char *text = xasprintf("%s (%s), by %.2f", label, event, change);
    bool is_worst = !comparison->worst || change > *largest || strcmp(text, comparison->worst) < 0;
    free(is_worst ? comparison->worst : text);
    if (is_worst)
        comparison->worst = text;
    *largest = change;
}

static void add_rows(struct comparer *comparer, const struct hashmap *folded,
                     struct comparison *comparison)
{
    struct table *result = comparer->result;
    const struct comparison_options *options = comparer->options;
    double deviations = noise_deviations(folded->count), largest = 0;
    /* The allowance keeps rounding from carrying a change that equals the limit over it. */
    double limit = options->limit + 1e-9;
    size_t undecided = 0;
    AUTO_BUFFER label = {0};
    hashmap_each (slot, folded) {
        const struct compared_event *event = &comparer->events.items[slot[0]];
        const u64 *sums = slot + folded->key_words;
        struct judgement judgement = judge(event, sums, deviations);
        size_t row = table_add_row(result, (u32)slot[0]);
        set_figures(result, row, event, sums, &judgement);
        label.size = 0;
        set_key_cells(comparer, row, slot, &label);
        bool is_over = judgement.change > MAX(judgement.noise, limit);
        undecided += !is_over && judgement.change > limit;
        if (options->has_limit)
            table_set(result, row, REGRESSION_COLUMN, is_over);
        if (options->has_limit && is_over) {
            table_set_text(result, row, MARK_COLUMN, "OVER");
            add_regression(comparison, &largest, judgement.change, buffer_text(&label),
                           result->events.items[slot[0]].name);
        }
    }
    if (options->has_limit && options->limit > 0 && undecided)
        remark(&comparer->result->notes,
               "Shares that grew by more than the limit, but within noise: %zu; record more "
               "samples to tell.",
               undecided);
}

static void fill_result(struct comparer *comparer, struct comparison *comparison)
{
    struct table *result = comparer->result;
    comparison->is_blind = pair_files(comparer);
    table_add_columns(result, columns, KEY_COLUMNS);
    add_key_columns(comparer);
    CLEANUP(hashmap_free) struct hashmap folded;
    hashmap_init(&folded, key_words(comparer), SUMS);
    fold_side(comparer, OLD, &folded);
    fold_side(comparer, NEW, &folded);
    add_rows(comparer, &folded, comparison);
}

bool compare_tables(struct comparison *comparison, const struct table *const tables[SIDES],
                    const struct comparison_options *options, struct error *error)
{
    *comparison = (struct comparison){table_new(tables[NEW]->view, options->title), SIZE_COLUMN};
    struct comparer comparer = {{tables[OLD], tables[NEW]}, options, comparison->table};
    hashmap_init(&comparer.file_numbers, 1, 1);
    hashmap_init(&comparer.texts, 1, 1);
    find_weights(&comparer);
    bool comparable = find_keys(&comparer, error) && pair_events(&comparer, error);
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
    free(comparison->worst);
}

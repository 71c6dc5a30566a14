#include "diff/totals.h"

#include <math.h>

#include "diff/figures.h"
#include "diff/noise.h"

/* In percent. Totals that differ by less distort the shares too little to mention. */
static const double NOTABLE = 5;

static u64 to_amount(double value)
{
    return value < 0x1p64 ? (u64)value : UINT64_MAX;
}

static void add_headline(const struct comparer *comparer, struct comparison *comparison, size_t row,
                         const char *name, const struct judgement *judgement)
{
    AUTO_BUFFER amounts = {0};
    put_from_and_to(&amounts, comparer, comparison->totals, row, true);
    remark(&comparison->headlines, "Total of %s: %s (%+.2f%%).", name, buffer_text(&amounts),
           judgement->change);
}

static void add_total(const struct comparer *comparer, struct comparison *comparison, u32 event)
{
    const char *name = comparer->result->events.items[event].name;
    table_add_event(comparison->totals, name);
    if (!comparer->events.items[event].has_one_unit)
        return;
    const struct population *whole = comparer->events.items[event].sides;
    struct folded_row all = {0};
    for (enum side side = OLD; side < SIDES; side++)
        all.sides[side] = (struct folded_side){to_amount(whole[side].weight),
                                               to_amount(whole[side].observations), 1};
    struct judgement judgement =
        judge(comparer, event, &all, noise_deviations(comparer->events.count));
    size_t row = table_add_row(comparison->totals, event);
    bool is_over = set_figures(comparer, comparison->totals, row, &all, &judgement);
    if (is_over && !comparison->regressions++)
        comparison->worst = xasprintf("the total (%s), by %.2f", name, judgement.change);
    comparison->has_other_total |= is_beyond_noise(&judgement) && fabs(judgement.change) >= NOTABLE;
    add_headline(comparer, comparison, row, name, &judgement);
}

void compare_totals(const struct comparer *comparer, struct comparison *comparison)
{
    /* Totals are amounts whatever the rows are, but a limit on shares is none on them. */
    struct comparison_options options = *comparer->options;
    options.has_limit &= options.is_absolute;
    options.is_absolute = true;
    struct comparer of_amounts = *comparer;
    of_amounts.options = &options;

    comparison->totals = table_new("totals", "Totals");
    add_figure_columns(comparison->totals, &options);
    for (u32 event = 0; event < comparer->events.count; event++)
        add_total(&of_amounts, comparison, event);
}

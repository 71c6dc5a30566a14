#include "diff/judge.h"

#include "diff/noise.h"

/* The most weight that the folded row can have beyond what a side shows. */
static double slack(const struct population *population, const struct folded_row *row,
                    enum side side)
{
    const struct folded_side *own = &row->sides[side];
    if (own->overlap)
        return MIN((double)own->overlap, MAX(population->weight - (double)own->weight, 0));
    if (row->is_coarse)
        return population->hidden;
    double missing = (double)row->sides[!side].rows - (double)own->rows;
    return MIN(MAX(missing, 0) * population->heaviest, population->hidden);
}

static struct estimate estimate(const struct population *population, const struct folded_side *own,
                                double added_weight)
{
    double seen = (double)own->observations / MAX(population->observations, 1);
    double added = added_weight / population->weight;
    return (struct estimate){MIN((double)own->weight / population->weight + added, 1),
                             (seen + added) * population->independent, population->independent};
}

static const char *verdict_on(const struct judgement *judgement, bool was_absent)
{
    if (!is_beyond_noise(judgement))
        return judgement->is_bounded ? "unknown" : "noise";
    if (was_absent)
        return judgement->change > 0 ? "new" : "gone";
    return judgement->change > 0 ? "grew" : "shrank";
}

/* Both sides of a row, with what the lower one left out added to it. */
struct weighing {
    struct estimate sides[SIDES];
    double scale, room;
    enum side lower;
    struct judgement judgement;
};

/* What a side left out is taken to have gone wherever it makes the change smallest. */
static ALWAYS_INLINE struct weighing weigh(const struct comparer *comparer, u32 event,
                                           const struct folded_row *row)
{
    const struct population *whole = comparer->events.items[event].sides;
    double scale = comparer->options->is_absolute ? whole[NEW].weight / whole[OLD].weight : 1;
    struct estimate sides[SIDES] = {estimate(&whole[OLD], &row->sides[OLD], 0),
                                    estimate(&whole[NEW], &row->sides[NEW], 0)};
    enum side lower = sides[OLD].share < scale * sides[NEW].share ? OLD : NEW;
    double room = slack(&whole[lower], row, lower);
    if (room > 0)
        sides[lower] = estimate(&whole[lower], &row->sides[lower], room);
    double change = 100 * (scale * sides[NEW].share - sides[OLD].share);
    struct judgement judgement = {
        .change = lower == OLD ? MAX(change, 0) : MIN(change, 0),
        .old = 100 * sides[OLD].share,
        .new = 100 * scale *sides[NEW].share,
        .is_bounded = room > 0 || slack(&whole[!lower], row, !lower) > 0,
    };
    return (struct weighing){{sides[OLD], sides[NEW]}, scale, room, lower, judgement};
}

struct judgement judge_change(const struct comparer *comparer, u32 event,
                              const struct folded_row *row)
{
    return weigh(comparer, event, row).judgement;
}

struct judgement judge(const struct comparer *comparer, u32 event, const struct folded_row *row,
                       double deviations)
{
    const struct weighing weighed = weigh(comparer, event, row);
    const struct estimate *sides = weighed.sides;
    double noise = noise_margin(sides[OLD], sides[NEW], weighed.scale, deviations);
    /* Or one idle thread, with a few long waits, would make every row uncertain. */
    if (comparer->options->is_absolute && is_of_waits(comparer, event))
        noise = MIN(noise, noise_of_sums(sides[OLD], sides[NEW], weighed.scale, deviations));
    struct judgement judgement = weighed.judgement;
    judgement.noise = 100 * noise;
    judgement.verdict =
        verdict_on(&judgement, !row->sides[weighed.lower].rows && !(weighed.room > 0));
    return judgement;
}

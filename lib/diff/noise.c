#include "diff/noise.h"

#include <math.h>

static const double FALSE_ALARMS = 0.001;

/* Bonferroni's bound, which holds however the rows depend on each other. */
double noise_deviations(size_t rows)
{
    double chance = FALSE_ALARMS / (double)MAX(rows, 1), low = 0, high = 16;
    for (int step = 0; step < 40; step++) {
        double middle = (low + high) / 2;
        *(erfc(middle / M_SQRT2) > chance ? &low : &high) = middle;
    }
    return high;
}

/*
 * The binomial variance, or more if the share rests on fewer draws than its size suggests: one long
 * interrupt, or one sample with a huge period, proves little. With equal weights, the second
 * formula is the binomial variance at the side's own share.
 */
static double variance(struct estimate side, double pooled)
{
    double spread = side.share * (1 - side.share);
    double own = spread * spread * (1 / MAX(side.hits, 1) + 1 / MAX(side.draws - side.hits, 1));
    return MAX(pooled * (1 - pooled) / side.draws, own);
}

double noise_margin(struct estimate old, struct estimate new, double scale, double deviations)
{
    old.draws = MAX(old.draws, 1);
    new.draws = MAX(new.draws, 1);
    /* The old share that both sides suggest, if the row did not change. */
    double hits = old.share * old.draws + new.share *new.draws;
    double pooled = hits / (old.draws + new.draws / scale);
    double spread =
        variance(old, MIN(pooled, 1)) + scale * scale * variance(new, MIN(pooled / scale, 1));
    double continuity = (1 / old.draws + scale / new.draws) / 2;
    return MIN(deviations * sqrt(spread) + continuity, MAX(scale, 1));
}

double noise_of_sums(struct estimate old, struct estimate new, double scale, double deviations)
{
    return deviations *
           hypot(old.share / sqrt(MAX(old.hits, 1)), scale * new.share / sqrt(MAX(new.hits, 1)));
}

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

double noise_margin(struct estimate old, struct estimate new, double deviations)
{
    old.draws = MAX(old.draws, 1);
    new.draws = MAX(new.draws, 1);
    double pooled = (old.share * old.draws + new.share *new.draws) / (old.draws + new.draws);
    double continuity = (1 / old.draws + 1 / new.draws) / 2;
    double margin = deviations * sqrt(variance(old, pooled) + variance(new, pooled)) + continuity;
    return MIN(margin, 1);
}

/* How far two shares may lie apart by the luck of sampling alone. */
#pragma once

#include "base/types.h"

/* A row on one side. Both counts are of independent draws, and need not be whole. */
struct estimate {
    double share; /* from 0 to 1 */
    double hits;
    double draws;
};

/* The standard deviations that chance exceeds in any of so many rows once in 1,000 comparisons. */
double noise_deviations(size_t rows);

/* As a share of the old side, where the new side's shares count `scale` times. */
double noise_margin(struct estimate old, struct estimate new, double scale, double deviations);

/*
 * The same for an amount that sums all of a row's waits, and so does not depend on how well the
 * other rows are known. Their lengths are taken to vary by as much as their mean.
 */
double noise_of_sums(struct estimate old, struct estimate new, double scale, double deviations);

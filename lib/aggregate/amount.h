/* How much of an event something stands for. */
#pragma once

#include "model/sample.h"

struct amount {
    u64 weight; /* the sum of the periods */
    u64 samples;
};

static inline struct amount amount_of(const struct sample *sample)
{
    return (struct amount){sample_weight(sample), 1};
}

static inline void amount_add(struct amount *into, struct amount more)
{
    into->weight = add_saturating(into->weight, more.weight);
    into->samples += more.samples;
}

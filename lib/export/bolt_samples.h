/* BOLT's profile without branches: an .fdata file of samples by function and offset. */
#pragma once

#include "export/sampled.h"

/* Fails if no sample is in a function that has a name. */
bool write_bolt_samples(struct export_run *run, const struct sampled *samples, struct error *error);

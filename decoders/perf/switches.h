/* The events and records that tell when a thread waited. */
#pragma once

#include "decoders/perf/sample.h"

/* After the events have their names: gives them their roles, and the recording its `scheduling`. */
bool find_scheduling(struct perf_data *perf, struct error *error);

/* Completes a sample whose event has a role. False drops it, and `sink` has then counted that. */
bool read_scheduling(const struct perf_data *perf, const struct record *record,
                     struct parsed_sample *parsed, struct sink *sink);

struct thread_switch switch_of_record(const struct perf_data *perf, const struct record *record);

/* losses.c: the source's function of that name. */
void find_losses(const struct source *source, struct moment_ranges *losses);

/* The three containers of IBS registers. Each has the part of a decoder that applies to it. */
#pragma once

#include "model/decoder.h"

enum {
    IBS_CHUNK_BYTES = 256 << 10
};

enum likelihood oprofile_probe(struct span bytes);
bool oprofile_open(struct recording *recording, const struct settings *settings,
                   struct error *error);

bool toolkit_probe(struct span bytes);
bool toolkit_open(struct recording *recording, const struct settings *settings,
                  struct error *error);

bool ibs_claim(struct recording *recording, const struct open_request *request,
               const struct pmu_event *event, struct span first_raw, struct claim **claim,
               struct error *error);

extern const struct decoder ibs_decoder;

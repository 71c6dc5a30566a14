/* One event's branches and ranges in one binary, at link-time addresses: an optimizer's profile. */
#pragma once

#include "export/of_edges.h"
#include "export/range_check.h"
#include "export/sampled.h"

/* Where the tools differ. Each rule makes a profile equal the one that the tool gets from perf. */
struct profile_rules {
    u64 outside;       /* the address that stands for anything outside the binary */
    bool keeps_exits;  /* branches that leave the binary count too */
    bool skips_kernel; /* entries that touch the kernel are taken out before ranges are paired */
    enum range_check check;    /* with one, ranges have their `last_length` */
    bool takes_branches_alone; /* if there are no ranges */
    bool takes_not_taken;      /* in that case, as branches to the next instruction */
    bool takes_operations;     /* where hardware samples each alike, in place of ranges */
    bool takes_samples;        /* plain ones, if there is nothing better */
};

struct profile {
    struct address_pairs branches; /* sorted and merged */
    struct address_pairs ranges;   /* sorted, and not merged */
    bool has_not_taken;            /* among the branches */
    struct sampled samples;        /* only in place of both */
};

/* They serve as an exporter's request: the second for rules that take samples. */
void profile_request(struct export_run *run);
void profile_request_with_samples(struct export_run *run);

/* Uses up the counts, and remarks on what was used and what was not. Fails if nothing was. */
bool profile_make(struct profile *profile, struct export_run *run,
                  const struct profile_rules *rules, struct error *error);
void profile_free(struct profile *profile);

#define AUTO_PROFILE CLEANUP(profile_free) struct profile

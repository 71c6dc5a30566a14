/* How SPE was recorded: from a perf.data's attribute and AUXTRACE_INFO, or from the options. */
#pragma once

#include "auxtrace/clock.h"
#include "base/map.h"
#include "decoders/spe/cores.h"

/* One PMU's event. A machine with several kinds of core has one for each kind. */
struct spe_event {
    struct pmu_event pmu;
    u64 period; /* in operations; 0 if not known */
};

struct cpu_setup {
    const struct core *core; /* NULL if its data sources are not known */
    const struct spe_event *event;
};

struct spe_setup {
    struct tick_rate counter;
    VEC(struct spe_event) events;
    MAP(u64, struct cpu_setup) cpus;
    struct cpu_setup otherwise; /* for a thread's buffer, or a CPU that is not listed */
};

extern const struct option_spec spe_options[];

/* Both fill a setup that is all zero, and add the facts that `info` shows. */
bool spe_setup_from_options(struct spe_setup *setup, struct recording *recording,
                            const struct settings *settings, struct error *error);
bool spe_setup_from_aux(struct spe_setup *setup, struct recording *recording,
                        const struct aux_data *aux, const struct settings *settings,
                        struct error *error);
void spe_setup_free(struct spe_setup *setup);

struct cpu_setup setup_of_cpu(const struct spe_setup *setup, i32 cpu);

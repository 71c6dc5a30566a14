/*
 * A POWER trace-IMC record, and the rules for reading it. The record is eight big-endian words on
 * every host. It does not say which processor wrote it or how fast its clock ran.
 */
#pragma once

#include "base/cursor.h"
#include "model/decoder.h"

enum imc_word {
    IMC_TIMEBASE,
    IMC_IP,
    IMC_VAL,
    IMC_CPMC,
    IMC_CHECK = 7, /* the timebase's low bits again, so that a half-written record shows */
};

enum {
    IMC_RECORD_SIZE = 64,
    IMC_COUNTERS = 4,
    IMC_CHECK_BITS = 42,
    IMC_MAX_COLUMNS = 12,
};

static inline u64 imc_word(const u8 *record, unsigned word)
{
    return load_u64(record + word * sizeof(u64), true);
}

/* Written in full, and not cleared since. */
static inline bool imc_is_whole(const u8 *record)
{
    u64 timebase = imc_word(record, IMC_TIMEBASE);
    return timebase && bits_of(timebase, 0, IMC_CHECK_BITS) == imc_word(record, IMC_CHECK);
}

/* The kernel marks a buffer as read by clearing its first word. */
static inline bool imc_is_drained(const u8 *record)
{
    u64 check = imc_word(record, IMC_CHECK);
    return !imc_word(record, IMC_TIMEBASE) && check && check < BIT(IMC_CHECK_BITS);
}

static inline bool imc_is_empty(const u8 *record)
{
    u64 any = 0;
    for (unsigned word = 0; word <= IMC_CHECK; word++)
        any |= imc_word(record, word);
    return !any;
}

/* MSR[HV] and MSR[PR], from POWER10 on. */
static inline bool imc_hv(const u8 *record)
{
    return imc_word(record, IMC_VAL) & BIT(63);
}

static inline bool imc_pr(const u8 *record)
{
    return imc_word(record, IMC_VAL) & BIT(62);
}

static inline bool imc_is_kernel_address(u64 address)
{
    return address >= UINT64_C(0xc000000000000000);
}

struct imc_rules {
    bool mode_from_address; /* POWER9 */
    bool mode_rule_assumed; /* neither the user nor the file has named the generation */
    enum mode host_kernel;  /* what HV=1 PR=0 is called */
    u64 timebase_hz;

    /* The fields that only some inputs have. */
    bool shows_nanoseconds, shows_buffer, shows_salvage;
    struct dump_column columns[IMC_MAX_COLUMNS];
};

/* From the options, else from `event` (NULL for a raw file). Tells `info` what it chose. */
bool imc_choose_rules(struct imc_rules *rules, struct recording *recording,
                      const struct settings *settings, const struct pmu_event *event,
                      struct error *error);

/* Call it once the shows_* members are set. The result points into `rules`. */
const struct dump_column *imc_columns(struct imc_rules *rules);

/* Rounded down. */
u64 imc_nanoseconds(const struct imc_rules *rules, u64 timebase);

static inline enum mode imc_mode_of_address(u64 address)
{
    return imc_is_kernel_address(address) ? MODE_KERNEL : MODE_USER;
}

static inline enum mode imc_mode(const struct imc_rules *rules, const u8 *record)
{
    if (rules->mode_from_address)
        return imc_mode_of_address(imc_word(record, IMC_IP));
    const enum mode modes[] = {MODE_GUEST_KERNEL, MODE_GUEST_USER, rules->host_kernel, MODE_USER};
    return modes[imc_hv(record) * 2 + imc_pr(record)];
}

struct imc_payload {
    const struct imc_rules *rules;
    const u8 *record;
    u64 timebase; /* restored, if a drain cleared the record's own */
    u64 buffer;
    const char *salvaged; /* why the kernel would have missed it, or NULL */
};

struct details imc_details(const struct imc_payload *payload);

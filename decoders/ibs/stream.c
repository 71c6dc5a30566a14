#include "decoders/ibs/stream.h"

enum code {
    CODE_CONTEXT = 1,
    CODE_CPU,
    CODE_COOKIE,
    CODE_KERNEL,
    CODE_USER,
    CODE_MODULE,
    CODE_TGID,
    CODE_TRACE_BEGIN,
    CODE_TRACE_END,
    CODE_XEN,
    CODE_DOMAIN, /* SPU profiling on the Cell, which has no IBS */
    CODE_SPU_CONTEXT,
    CODE_FETCH,
    CODE_OP,
    CODE_COUNT,
};

enum {
    MAX_CPU = 1 << 16,
    FIRST_HALF = 3, /* in an IBS item, after the escape, the code and the offset */
    FETCH_WORDS = 9,
    OP_WORDS = 15,
};

/* With the escape and the code. 0 for a code that is not known. */
static const u8 item_words[CODE_COUNT] = {
    [CODE_CONTEXT] = 4,   [CODE_CPU] = 3,    [CODE_COOKIE] = 3, [CODE_KERNEL] = 2,
    [CODE_USER] = 2,      [CODE_MODULE] = 2, [CODE_TGID] = 3,   [CODE_TRACE_BEGIN] = 2,
    [CODE_TRACE_END] = 2, [CODE_XEN] = 2,    [CODE_DOMAIN] = 3, [CODE_FETCH] = FETCH_WORDS,
    [CODE_OP] = OP_WORDS,
};

static const struct note_kind cut_item = {"oprofile_cut_item", SEVERITY_DAMAGE,
                                          "items that are cut short", NULL};
static const struct note_kind skipped_bytes = {
    "oprofile_skipped_bytes", SEVERITY_DAMAGE, "bytes skipped to get back in step at a CPU switch",
    "if the file is sound, check --word-size and --branch-target"};
static const struct note_kind garbled_item = {"oprofile_garbled_item", SEVERITY_DAMAGE,
                                              "garbled IBS items left out", NULL};
static const struct note_kind phantom_item = {
    "oprofile_phantom_item", SEVERITY_WARNING,
    "phantom IBS items left out, which xenoprof makes of a value of 13 or 14", NULL};
static const struct note_kind leaked_half = {
    "oprofile_leaked_half", SEVERITY_WARNING,
    "false samples left out, which a 32-bit xenoprof makes of IBS registers", NULL};

static bool is_ibs_code(u64 code)
{
    return code == CODE_FETCH || code == CODE_OP;
}

/* The code of the item at `at`, or 0 if none starts there. */
static ALWAYS_INLINE u64 code_at(const struct stream *stream, size_t at)
{
    return stream_word(stream, at, 0) == stream->escape ? stream_word(stream, at, 1) : 0;
}

static size_t past(const struct stream *stream, size_t at, size_t words)
{
    return at + words * stream->word_size;
}

bool stream_has_item(const struct stream *stream, size_t at)
{
    u64 code = code_at(stream, at);
    return code < CODE_COUNT && item_words[code];
}

static bool has_cpu_switch(const struct stream *stream, size_t at)
{
    return code_at(stream, at) == CODE_CPU && stream_word(stream, at, 2) < MAX_CPU;
}

bool stream_has_op(const struct stream *stream, size_t at)
{
    return code_at(stream, at) == CODE_OP;
}

bool stream_opens_with_flush(const struct stream *stream)
{
    size_t at = 0;
    while (code_at(stream, at) == CODE_MODULE)
        at = past(stream, at, 2);
    return has_cpu_switch(stream, at);
}

/* The end of the stream if there is none. By bytes, since a damaged file may have lost any number.
 */
static size_t find_cpu_switch(const struct stream *stream, size_t from)
{
    u8 pattern[16] = {0};
    memset(pattern, 0xff, stream->word_size);
    pattern[stream->word_size] = CODE_CPU;
    struct span bytes = stream->bytes;
    for (const u8 *found; from < bytes.size; from++) {
        found = memmem(bytes.data + from, bytes.size - from, pattern, 2 * stream->word_size);
        if (!found)
            break;
        from = (size_t)(found - bytes.data);
        if (has_cpu_switch(stream, from))
            return from;
    }
    return bytes.size;
}

static void forget_xen_faults(struct walk *walk)
{
    walk->phantoms = 0;
    walk->leak_end = 0;
}

static void report(struct notes *notes, const struct note_kind *kind, size_t offset)
{
    if (notes)
        note(notes, kind, 1, offset);
}

/* A flush announces its task and domain again, and the lost words may have ended the last ones. */
static void resume_at(struct walk *walk, size_t at)
{
    forget_xen_faults(walk);
    walk->at = at;
    walk->faults++;
    walk->trace = OUTSIDE_TRACE;
    walk->has = 0;
    walk->domain = 0;
}

static void resynchronize(const struct stream *stream, struct walk *walk, const char *what,
                          u64 value, struct notes *notes)
{
    size_t next = find_cpu_switch(stream, walk->at + 1);
    if (notes)
        note_detail(notes, &skipped_bytes, next - walk->at, walk->at, "%s 0x%" PRIx64, what, value);
    resume_at(walk, next);
}

/*
 * A full buffer ends a read anywhere, and the next read follows at once. Where all ones can be data
 * (a cookie, a domain, a half in 4-byte words), it takes a further item to prove a new read.
 */
static bool skip_if_cut(const struct stream *stream, struct walk *walk, size_t words,
                        struct notes *notes)
{
    size_t end = past(stream, walk->at, words), at = past(stream, walk->at, 1);
    bool is_proof = stream->word_size == 8 && words >= FETCH_WORDS;
    for (; at < end; at += stream->word_size)
        if (UNLIKELY(has_cpu_switch(stream, at)) &&
            (is_proof || stream_has_item(stream, past(stream, at, 3))))
            break;
    if (LIKELY(at == end && end <= stream->bytes.size))
        return false;
    report(notes, &cut_item, walk->at);
    resume_at(walk, MIN(at, stream->bytes.size));
    return true;
}

static void apply(const struct stream *stream, struct walk *walk, u64 code, u64 value)
{
    if (code != CODE_USER && code != CODE_COOKIE)
        walk->leak_end = 0;
    switch (code) {
    case CODE_CONTEXT:
        walk->tid = (i32)value;
        walk->has = (walk->has & HAS_CPU) | HAS_TID;
        walk->trace = walk->trace == BEFORE_LEAF ? BEFORE_LEAF : OUTSIDE_TRACE;
        break;
    case CODE_TGID:
        walk->pid = (i32)value;
        walk->has |= HAS_PID;
        break;
    case CODE_CPU:
        walk->cpu = (i32)value;
        walk->has |= HAS_CPU;
        walk->trace = OUTSIDE_TRACE;
        forget_xen_faults(walk);
        break;
    case CODE_COOKIE:
        walk->cookie = value == stream->escape ? 0 : value;
        break;
    case CODE_KERNEL:
    case CODE_USER:
        walk->mode = code == CODE_USER ? MODE_USER : MODE_KERNEL;
        break;
    case CODE_XEN:
        walk->mode = MODE_HYPERVISOR;
        walk->saw_xen = true;
        break;
    case CODE_DOMAIN:
        walk->domain = (i32)value == -1 ? 0 : (i32)value;
        walk->saw_xen = walk->saw_domains = true;
        break;
    case CODE_TRACE_BEGIN:
    case CODE_TRACE_END:
        walk->trace = code == CODE_TRACE_BEGIN ? BEFORE_LEAF : OUTSIDE_TRACE;
        break;
    default:
        break;
    }
}

/* Xen's producer writes a mode before every IBS item, and at most a cookie between the two. */
static u64 code_of_next_xen_item(const struct stream *stream, size_t at)
{
    u64 mode = code_at(stream, at);
    if (mode != CODE_KERNEL && mode != CODE_USER && mode != CODE_XEN)
        return 0;
    at = past(stream, at, 2);
    return code_at(stream, code_at(stream, at) == CODE_COOKIE ? past(stream, at, 3) : at);
}

/*
 * xenoprof takes any half that equals 13 or 14 for the start of an item: it puts an escape before
 * it, and later writes a phantom item. Returns how many such escapes the item has. A true half of
 * all ones, in 4-byte words, is taken for a mode switch instead, and the rest may leak as samples.
 */
static unsigned inspect_escapes(const struct stream *stream, struct walk *walk, size_t at,
                                size_t words)
{
    unsigned inserted = 0;
    u64 next = code_of_next_xen_item(stream, walk->at);
    for (size_t i = FIRST_HALF; i < words; i++) {
        if (stream_word(stream, at, i) != stream->escape)
            continue;
        bool is_last = i + 1 == words;
        if (inserted ? is_last || is_ibs_code(stream_word(stream, at, i + 1))
                     : is_ibs_code(next) && (is_last || stream_word(stream, at, i + 1) == next)) {
            inserted++;
        } else if (stream->word_size == 4 && !walk->leak_end &&
                   code_at(stream, walk->at) == CODE_USER) {
            walk->leak_at = past(stream, at, i + 1);
            walk->leak_end = past(stream, at, words);
            walk->mode_before_leak = walk->mode;
        }
    }
    return inserted;
}

/* The item is at `at`, and the walk has passed it. NULL if nothing is wrong with it. */
static const struct note_kind *judge_ibs_item(const struct stream *stream, struct walk *walk,
                                              size_t at, u64 code, bool is_odd)
{
    walk->leak_end = 0;
    if (walk->phantoms) {
        walk->phantoms--;
        return &phantom_item;
    }
    /* The id of domain 13 or 14 is mistaken in the same way. */
    if (code_at(stream, walk->at) == CODE_DOMAIN && stream_word(stream, walk->at, 2) == code)
        return &phantom_item;
    if (is_odd) {
        walk->phantoms = inspect_escapes(stream, walk, at, item_words[code]);
        if (walk->phantoms || stream->word_size == 8)
            return &garbled_item;
    }
    const u64 fetch_valid = BIT(49 - 32);
    if (code == CODE_FETCH && !(stream_word(stream, at, FIRST_HALF + 3) & fetch_valid))
        return &garbled_item;
    return NULL;
}

/* Whether any half is all ones or wider than 32 bits. Nearly every item is spared a closer look. */
static bool has_odd_half(const struct stream *stream, size_t at, size_t words)
{
    const u8 *item = stream->bytes.data + at;
    u64 odd = 0;
    if (stream->word_size == 8)
        for (size_t i = FIRST_HALF; i < words; i++)
            odd |= load_u64(item + 8 * i, false) >> 32;
    else
        for (size_t i = FIRST_HALF; i < words; i++)
            odd |= load_u32(item + 4 * i, false) == UINT32_MAX;
    return odd;
}

static bool take_ibs_item(const struct stream *stream, struct walk *walk, u64 code,
                          struct item *item, struct notes *notes)
{
    size_t at = walk->at, words = item_words[code];
    bool has_target = code == CODE_OP && stream->has_target;
    bool is_whole = past(stream, at, words + has_target) <= stream->bytes.size;
    bool is_odd = !is_whole || has_odd_half(stream, at, words);
    bool lacks_target = has_target && stream_word(stream, at, words) == stream->escape;
    u64 value = stream_word(stream, at, 2);
    if ((is_odd || lacks_target || value == stream->escape) &&
        skip_if_cut(stream, walk, words + has_target, notes))
        return false;
    if (lacks_target) {
        resynchronize(stream, walk, "no branch target in an item of code", code, notes);
        return false;
    }
    walk->at = past(stream, at, words + has_target);
    walk->trace = OUTSIDE_TRACE;
    walk->escapes++;
    const struct note_kind *fault = judge_ibs_item(stream, walk, at, code, is_odd);
    if (fault) {
        report(notes, fault, at);
        return false;
    }
    *item = (struct item){ITEM_IBS, at, code == CODE_OP ? IBS_OP : IBS_FETCH, value};
    return true;
}

/* A leaked half has been turned into a file offset if it fell in a mapping, keeping its low bits.
 */
static bool is_leak(const struct stream *stream, struct walk *walk, u64 value, u64 counter)
{
    for (; walk->leak_at < walk->leak_end && !counter; walk->leak_at += stream->word_size) {
        u64 half = stream_word(stream, walk->leak_at, 0);
        if (half == value || (walk->cookie && half > 0xfff && !((half ^ value) & 0xfff))) {
            walk->leak_at += stream->word_size;
            walk->mode = walk->mode_before_leak;
            return true;
        }
    }
    return false;
}

static bool take_sample(const struct stream *stream, struct walk *walk, struct item *item,
                        struct notes *notes)
{
    size_t at = walk->at;
    u64 value = stream_word(stream, at, 0), counter = stream_word(stream, at, 1);
    if (UNLIKELY(counter >= MAX_COUNTERS || past(stream, at, 2) > stream->bytes.size)) {
        if (!skip_if_cut(stream, walk, 2, notes))
            resynchronize(stream, walk, "a sample of counter", counter, notes);
        return false;
    }
    walk->at = past(stream, at, 2);
    if (UNLIKELY(is_leak(stream, walk, value, counter))) {
        report(notes, &leaked_half, at);
        return false;
    }
    forget_xen_faults(walk);
    *item = (struct item){ITEM_SAMPLE, at, .value = value, .counter = counter};
    if (walk->trace != OUTSIDE_TRACE) {
        item->kind = walk->trace == BEFORE_LEAF ? ITEM_LEAF : ITEM_CALLER;
        walk->trace = AFTER_LEAF;
    }
    return true;
}

static void take_switch(const struct stream *stream, struct walk *walk, u64 code,
                        struct notes *notes)
{
    size_t words = code < CODE_COUNT ? item_words[code] : 0;
    u64 value = stream_word(stream, walk->at, 2);
    /* A known code with nothing after it is whole. */
    if (words != 2 && skip_if_cut(stream, walk, MAX(words, 2), notes))
        return;
    if (!words) {
        resynchronize(stream, walk, "unknown code", code, notes);
    } else if (code == CODE_CPU && value >= MAX_CPU) {
        resynchronize(stream, walk, "a switch to CPU", value, notes);
    } else {
        apply(stream, walk, code, value);
        walk->at = past(stream, walk->at, words);
        walk->escapes++;
    }
}

bool stream_next(const struct stream *stream, struct walk *walk, size_t end, struct item *item,
                 struct notes *notes)
{
    while (walk->at < end) {
        u64 code = stream_word(stream, walk->at, 1);
        if (stream_word(stream, walk->at, 0) != stream->escape) {
            if (take_sample(stream, walk, item, notes))
                return true;
        } else if (!is_ibs_code(code)) {
            take_switch(stream, walk, code, notes);
        } else if (take_ibs_item(stream, walk, code, item, notes)) {
            return true;
        }
    }
    return false;
}

/* Each register is two words of 32 bits, the low one first, whatever the size of a word. */
static u64 register_at(const struct stream *stream, const struct item *item, size_t index)
{
    const u8 *low = stream->bytes.data + past(stream, item->offset, FIRST_HALF + 2 * index);
    return load_u32(low, false) | (u64)load_u32(low + stream->word_size, false) << 32;
}

void stream_registers(const struct stream *stream, const struct item *item,
                      struct ibs_record *record)
{
    if (item->type == IBS_FETCH) {
        ibs_set(record, REG_FETCH_LINEAR, register_at(stream, item, 0));
        ibs_set(record, REG_FETCH_CTL, register_at(stream, item, 1));
        ibs_set(record, REG_FETCH_PHYSICAL, register_at(stream, item, 2));
        return;
    }
    for (enum ibs_register which = REG_OP_RIP; which <= REG_DATA_PHYSICAL; which++)
        ibs_set(record, which, register_at(stream, item, which - REG_OP_RIP));
    if (stream->has_target)
        ibs_set(record, REG_BRANCH_TARGET, stream_word(stream, item->offset, OP_WORDS));
}

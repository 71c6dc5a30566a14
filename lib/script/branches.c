/*
 * Branch stacks as text: FROM/TO/PREDICTION/TRANSACTION/ABORT/CYCLES/TYPE/SPECULATION. This is
 * nearly all of the work for perf2bolt, so the flags come ready-made from tables, and every piece
 * is stored at a fixed size, for the next to overwrite its excess.
 */
#include <stdio.h>

#include "base/vectors.h"
#include "script/printer.h"

enum {
    OUTCOME_BITS = 4,
    KIND_BITS = 10, /* the type, the speculation and the second type, which are adjacent */
    READY_CYCLES = 1000,
    ENTRY_ROOM = 128,
};

struct branch_text {
    char outcomes[1 << OUTCOME_BITS][8];
    char cycles[READY_CYCLES][4]; /* the last byte is the length */
    struct kind_text {
        char text[63];
        u8 size;
    } kinds[1 << KIND_BITS];
    char *(*write_entries)(const struct branch_text *text, const struct branch_stack *stack,
                           char *at);
};

static ALWAYS_INLINE char *write_flags(const struct branch_text *text, u64 flags, char *at)
{
    memcpy(at, text->outcomes[bits_of(flags, 0, OUTCOME_BITS)], 8);
    at += 7;
    u64 cycles = branch_cycles(flags);
    if (LIKELY(cycles < READY_CYCLES)) {
        memcpy(at, text->cycles[cycles], 4);
        at += text->cycles[cycles][3];
    } else {
        at = write_decimal(at, cycles);
    }
    const struct kind_text *kind = &text->kinds[bits_of(flags, BRANCH_TYPE_SHIFT, KIND_BITS)];
    size_t size = kind->size;
    memcpy(at, kind->text, 16);
    if (UNLIKELY(size > 16))
        memcpy(at + 16, kind->text + 16, 32);
    return at + size;
}

static char *write_entries(const struct branch_text *text, const struct branch_stack *stack,
                           char *at)
{
    for (size_t i = 0; i < stack->count; i++) {
        at = write_hex(write_literal(at, " 0x"), stack->entries[i].from);
        at = write_hex(write_literal(at, "/0x"), stack->entries[i].to);
        at = write_flags(text, branch_flags(stack, i), at);
    }
    return at;
}

#ifdef __x86_64__
#define WITH_LZCNT __attribute__((target("avx2,bmi2,lzcnt")))

/* `digits` has the lowest first. One shuffle turns them round and drops the leading zeros. */
static ALWAYS_INLINE WITH_LZCNT char *write_address(char *at, const char *prefix, u64 value,
                                                    __m128i digits)
{
    static const u8 descending[32] = {15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1};
    size_t zeros = _lzcnt_u64(value | 1) / 4;
    memcpy(at, prefix, 4);
    _mm_storeu_si128((void *)(at + 3),
                     _mm_shuffle_epi8(digits, _mm_loadu_si128((const void *)(descending + zeros))));
    return at + (3 + 16 - zeros);
}

static WITH_LZCNT char *write_entries_avx2(const struct branch_text *text,
                                           const struct branch_stack *stack, char *at)
{
    const __m128i alphabet = _mm_loadu_si128((const void *)"0123456789abcdef");
    const __m128i nibble = _mm_set1_epi8(15);
    const struct branch *entry = stack->entries, *end = entry + stack->count;
    for (u64 known = stack->known_flags; entry < end; entry++) {
        const struct branch copy = *entry;
        __m128i both = _mm_loadu_si128((const void *)entry);
        __m128i low = _mm_shuffle_epi8(alphabet, _mm_and_si128(both, nibble));
        __m128i high = _mm_shuffle_epi8(alphabet, _mm_and_si128(_mm_srli_epi64(both, 4), nibble));
        __builtin_prefetch((const char *)entry + 2048);
        at = write_address(at, " 0x", copy.from, _mm_unpacklo_epi8(low, high));
        at = write_address(at, "/0x", copy.to, _mm_unpackhi_epi8(low, high));
        at = write_flags(text, copy.flags & known, at);
    }
    return at;
}
#endif

static void describe_kind(struct kind_text *kind, u64 flags)
{
    static const char *const types[BRANCH_TYPE_COUNT] = {
        "",           "COND",    "UNCOND", "IND",       "CALL",       "IND_CALL",
        "RET",        "SYSCALL", "SYSRET", "COND_CALL", "COND_RET",   "ERET",
        "IRQ",        "SERROR",  "NO_TX",  "",          "FAULT_ALGN", "FAULT_DATA",
        "FAULT_INST", "ARCH_1",  "ARCH_2", "ARCH_3",    "ARCH_4",     "ARCH_5"};
    static const char *const speculations[] = {"-", "SPEC_WRONG_PATH", "NON_SPEC_CORRECT_PATH",
                                               "SPEC_CORRECT_PATH"};
    const char *type = types[branch_type(flags)];
    kind->size = (u8)snprintf(kind->text, sizeof kind->text, "/%s/%s ", type ? type : "",
                              speculations[branch_speculation(flags)]);
}

struct branch_text *branch_text_new(void)
{
    struct branch_text *text = NEW(struct branch_text);
    for (u64 flags = 0; flags < ARRAY_SIZE(text->outcomes); flags++)
        snprintf(text->outcomes[flags], sizeof *text->outcomes, "/%c/%c/%c/",
                 "-MPP"[flags & BRANCH_PREDICTION_MASK], flags & BRANCH_IN_TRANSACTION ? 'X' : '-',
                 flags & BRANCH_ABORT ? 'A' : '-');
    for (u64 cycles = 0; cycles < READY_CYCLES; cycles++) {
        char *digits = text->cycles[cycles];
        digits[3] = (char)(write_decimal(digits, cycles) - digits);
    }
    for (u64 kind = 0; kind < ARRAY_SIZE(text->kinds); kind++)
        describe_kind(&text->kinds[kind], kind << BRANCH_TYPE_SHIFT);
    text->write_entries = write_entries;
#ifdef __x86_64__
    /* LZCNT is older than BMI2 in every vendor's line. */
    if (widest_vectors() >= VECTORS_AVX2)
        text->write_entries = write_entries_avx2;
#endif
    return text;
}

/* As in perf, the first of brstack, brstacksym and brstackoff decides. */
static void put_end(struct printer *printer, u64 address, u32 fields, struct buffer *out)
{
    struct place place = locate(&printer->worker->locator, address);
    if (printer->options->rebases_files)
        put_address(out, rebased_address(printer->worker->recording->catalog, place, address));
    else if (fields & SHOW_BRSTACK)
        put_address(out, address);
    else if (fields & SHOW_BRSTACKSYM)
        put_function(printer, &(struct location){place, symbols_function(printer->symbols, place)},
                     place, SHOW_SYMOFF, out);
    else
        put_address(out, place.offset);
    put_dso(printer, place, fields, out);
}

void put_branch_stack(struct printer *printer, const struct branch_stack *stack, u32 fields,
                      struct buffer *out)
{
    const struct branch_text *text = printer->branch_text;
    if ((fields & SHOW_BRSTACK) && !(fields & SHOW_DSO) && !printer->options->rebases_files) {
        char *at = buffer_reserve(out, (size_t)stack->count * ENTRY_ROOM);
        buffer_commit(out, text->write_entries(text, stack, at));
        return;
    }
    for (size_t i = 0; i < stack->count; i++) {
        if ((fields & SHOW_BRSTACK) || !(fields & SHOW_BRSTACKSYM))
            put_char(out, ' ');
        put_end(printer, stack->entries[i].from, fields, out);
        put_char(out, '/');
        put_end(printer, stack->entries[i].to, fields, out);
        buffer_commit(out,
                      write_flags(text, branch_flags(stack, i), buffer_reserve(out, ENTRY_ROOM)));
    }
}

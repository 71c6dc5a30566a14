/* x86's lengths and branches, against Zydis for all that it knows. */
#include <Zydis/Zydis.h>

#include "code/x86.h"
#include "tests/unit/random.h"
#include "tests/unit/unit.h"

enum {
    ROUNDS = 300000
};

#define ADDRESS UINT64_C(0x40000000)

static const struct {
    unsigned bits;
    ZydisMachineMode mode;
    ZydisStackWidth width;
} modes[] = {
    {64, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64},
    {32, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32},
    {16, ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16},
};

/* Random bytes, steered to prefixes and to the opcode maps. */
static void make_instruction(u64 *state, u8 *bytes)
{
    static const u8 prefixes[] = {0x66, 0x67, 0xf2, 0xf3, 0x2e, 0x48, 0x44};
    static const struct {
        u8 size, set[4], free[4];
    } leads[] = {
        {0},
        {0},
        {1, {0x0f}},
        {2, {0x0f, 0x38}, {0, 2}},
        {2, {0xc5, 0xf8}, {0, 7}},
        {3, {0xc4, 0xe0, 0x78}, {0, 3, 0x87}},
        {3, {0x8f, 0xe8, 0x78}, {0, 3, 0x84}},
        {4, {0x62, 0xf0, 0x7c, 0x08}, {0, 7, 0x83, 0x41}},
    };
    for (unsigned i = 0; i < LONGEST_X86; i++)
        bytes[i] = (u8)next_random(state);
    unsigned count = (unsigned)(next_random(state) % 5) / 2;
    for (unsigned i = 0; i < count; i++)
        *bytes++ = prefixes[next_random(state) % sizeof prefixes];
    size_t lead = next_random(state) % ARRAY_SIZE(leads);
    for (unsigned i = 0; i < leads[lead].size; i++)
        bytes[i] = leads[lead].set[i] | (bytes[i] & leads[lead].free[i]);
}

static enum branch_type type_by_zydis(const ZydisDecodedInstruction *decoded)
{
    bool is_direct = decoded->raw.imm[0].is_relative;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return is_direct ? BRANCH_JUMP : BRANCH_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return is_direct ? BRANCH_CALL : BRANCH_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_RET:
        return BRANCH_RETURN;
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UIRET:
        return BRANCH_EXCEPTION_RETURN;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_INT:
        return BRANCH_SYSCALL;
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_SYSEXIT:
        return BRANCH_SYSRET;
    default:
        return is_direct ? BRANCH_CONDITIONAL : BRANCH_UNKNOWN;
    }
}

/* Knights Corner has encodings of its own. */
static bool is_xeon_phi(const ZydisDecodedInstruction *decoded)
{
    return !strncmp(ZydisISAExtGetString(decoded->meta.isa_ext), "KNC", 3);
}

static bool agree(const struct instruction *ours, const ZydisDecodedInstruction *theirs)
{
    return !ours->is_data && ours->length == theirs->length &&
           ours->type == type_by_zydis(theirs) &&
           ours->has_target == theirs->raw.imm[0].is_relative &&
           (!ours->has_target ||
            (u32)ours->target == (u32)(ADDRESS + theirs->length + theirs->raw.imm[0].value.u));
}

START_TEST(it_agrees_with_zydis)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, modes[_i].mode, modes[_i].width);
    u64 state = 1, compared = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        u8 bytes[LONGEST_X86];
        enum x86_trait trait;
        make_instruction(&state, bytes);
        struct instruction ours =
            decode_x86(modes[_i].bits, (struct span){bytes, LONGEST_X86}, ADDRESS, &trait);
        ZydisDecodedInstruction theirs;
        if (ZYAN_FAILED(
                ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, LONGEST_X86, &theirs)) ||
            is_xeon_phi(&theirs))
            continue;
        compared++;
        struct span cut = {bytes, theirs.length - 1U};
        if (!agree(&ours, &theirs) ||
            (cut.size && !decode_x86(modes[_i].bits, cut, ADDRESS, &trait).is_data))
            ck_abort_msg("%s, %02x %02x %02x %02x %02x %02x: %d bytes, not %d",
                         ZydisMnemonicGetString(theirs.mnemonic), bytes[0], bytes[1], bytes[2],
                         bytes[3], bytes[4], bytes[5], ours.length, theirs.length);
    }
    ck_assert_uint_gt(compared, ROUNDS / 4);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, it_agrees_with_zydis, 0, ARRAY_SIZE(modes));
}

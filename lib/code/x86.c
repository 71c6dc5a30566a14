/* x86, by Zydis. */
#include <Zydis/Zydis.h>

#include "code/sets.h"

const bool decodes_x86 = true;

static ZydisDecoder decoder_for(enum instruction_set set)
{
    ZydisDecoder decoder;
    if (set == ISA_X86_64)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
    return decoder;
}

static enum branch_type type_of(const ZydisDecodedInstruction *decoded)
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
        /* Zydis files xend here too. An xbegin branches only when its transaction aborts. */
        return is_direct && decoded->meta.category == ZYDIS_CATEGORY_COND_BR ? BRANCH_CONDITIONAL
                                                                             : BRANCH_UNKNOWN;
    }
}

struct instruction decode_x86(enum instruction_set set, struct span bytes, u64 address)
{
    ZydisDecoder decoder = decoder_for(set);
    ZydisDecodedInstruction decoded;
    if (ZYAN_FAILED(
            ZydisDecoderDecodeInstruction(&decoder, NULL, bytes.data, bytes.size, &decoded)))
        return (struct instruction){address, .length = 1, .is_data = true};
    struct instruction instruction = {address, .type = type_of(&decoded), .length = decoded.length};
    instruction.has_target = instruction.type && decoded.raw.imm[0].is_relative;
    if (instruction.has_target)
        instruction.target = bits_of(address + decoded.length + (u64)decoded.raw.imm[0].value.s, 0,
                                     set == ISA_X86_64 ? 64 : 32);
    return instruction;
}

static ZydisFormatter formatter_for(bool att_syntax)
{
    static const ZydisFormatterProperty unpadded[] = {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                                                      ZYDIS_FORMATTER_PROP_DISP_PADDING,
                                                      ZYDIS_FORMATTER_PROP_IMM_PADDING};
    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter,
                       att_syntax ? ZYDIS_FORMATTER_STYLE_ATT : ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    for (size_t i = 0; i < ARRAY_SIZE(unpadded); i++)
        ZydisFormatterSetProperty(&formatter, unpadded[i], ZYDIS_PADDING_DISABLED);
    return formatter;
}

bool put_x86(struct buffer *out, enum instruction_set set, bool att_syntax, struct span bytes,
             u64 address)
{
    ZydisDecoder decoder = decoder_for(set);
    ZydisFormatter formatter = formatter_for(att_syntax);
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    char text[256];
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes.data, bytes.size, &decoded, operands)))
        return false;
    /* Zydis gives a long nop a register, which no assembler writes. */
    if (decoded.mnemonic == ZYDIS_MNEMONIC_NOP)
        decoded.operand_count_visible = MIN(decoded.operand_count_visible, 1);
    if (ZYAN_FAILED(ZydisFormatterFormatInstruction(&formatter, &decoded, operands,
                                                    decoded.operand_count_visible, text,
                                                    sizeof text, address, NULL)))
        return false;
    /* Zydis leaves out the star that marks an indirect branch in AT&T's syntax. */
    enum branch_type type = type_of(&decoded);
    const char *operand = strrchr(text, ' ');
    if (att_syntax && (type == BRANCH_INDIRECT_JUMP || type == BRANCH_INDIRECT_CALL) && operand &&
        operand[1] != '*')
        put_format(out, "%.*s *%s", (int)(operand - text), text, operand + 1);
    else
        put_text(out, text);
    return true;
}

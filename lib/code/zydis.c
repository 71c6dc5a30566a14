/* The text of x86 instructions, by Zydis. */
#include <Zydis/Zydis.h>

#include "code/sets.h"

const char *const missing_x86_library = NULL;

static ZydisDecoder decoder_for(enum instruction_set set)
{
    ZydisDecoder decoder;
    if (set == ISA_X86_64)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
    return decoder;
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
             const struct instruction *instruction)
{
    ZydisDecoder decoder = decoder_for(set);
    ZydisFormatter formatter = formatter_for(att_syntax);
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    char text[256];
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes.data, bytes.size, &decoded, operands)) ||
        decoded.length != bytes.size)
        return false;
    /* Zydis gives a long nop a register, which no assembler writes. */
    if (decoded.mnemonic == ZYDIS_MNEMONIC_NOP)
        decoded.operand_count_visible = MIN(decoded.operand_count_visible, 1);
    if (ZYAN_FAILED(ZydisFormatterFormatInstruction(&formatter, &decoded, operands,
                                                    decoded.operand_count_visible, text,
                                                    sizeof text, instruction->address, NULL)))
        return false;
    /* Zydis leaves out the star that marks an indirect branch in AT&T's syntax. */
    enum branch_type type = instruction->type;
    const char *operand = strrchr(text, ' ');
    if (att_syntax && (type == BRANCH_INDIRECT_JUMP || type == BRANCH_INDIRECT_CALL) && operand &&
        operand[1] != '*')
        put_format(out, "%.*s *%s", (int)(operand - text), text, operand + 1);
    else
        put_text(out, text);
    return true;
}

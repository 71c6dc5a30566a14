/*
 * The lengths and branches of x86. A length follows from the prefixes, the opcode and the ModRM
 * byte alone, and the newer opcode maps are regular. So this measures instructions that the
 * disassembler does not know, such as APX's, and is many times faster.
 */
#include "code/x86.h"

#include "base/cursor.h"

enum {
    /* Parsing reads without checking, from a copy with room for any run of prefixes and more. */
    ROOM = 2 * LONGEST_X86 + 8,
    ESCAPE = 0x0f,
};

/*
 * What follows each opcode:
 *   .  nothing              m  ModRM            r  ModRM that can only name a register
 *   b  one byte             B  ModRM and a byte
 *   z  two or four bytes    Z  ModRM and those  t  ModRM, and for TEST a byte; T: or two or four
 *   w  two bytes            e  three bytes      v  as many as an operand has
 *   j  a short jump         J  a near jump      a  an address      p  a far pointer
 *   x  there is no such opcode
 */
/* clang-format off */
static const char one_byte_map[] =
    "mmmmbz..mmmmbz.x" "mmmmbz..mmmmbz.." "mmmmbzx.mmmmbzx." "mmmmbzx.mmmmbzx."
    "................" "................" "..mmxxxxzZbB...." "jjjjjjjjjjjjjjjj"
    "BZBBmmmmmmmmmmmm" "..........p....." "aaaa....bz......" "bbbbbbbbvvvvvvvv"
    "BBw.mmBZe.w..b.." "mmmmbb..mmmmmmmm" "jjjjbbbbJJpj...." "x.xx..tT......mm";
static const char two_byte_map[] =
    "mmmmx.....x.xm.B" "mmmmmmmmmmmmmmmm" "rrrrxxxxmmmmmmmm" "......x.xxxxxxxx"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmxxmmmm"
    "JJJJJJJJJJJJJJJJ" "mmmmmmmmmmmmmmmm" "...mBmmm...mBmmm" "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
static const u8 not_in_64_bits[] = {
    0x06, 0x07, 0x0e, 0x16, 0x17, 0x1e, 0x1f, 0x27, 0x2f, 0x37,
    0x3f, 0x60, 0x61, 0x82, 0x9a, 0xce, 0xd4, 0xd6, 0xea};
/* clang-format on */

struct parse {
    const u8 *at;
    unsigned bits; /* of the mode */
    bool other_operand_size, other_address_size, is_wide, extends_register;
    bool has_rex2, is_vector;
    u8 repeat; /* the last F2 or F3 */
    u8 map, opcode, modrm;
};

static void take_prefixes(struct parse *parse)
{
    for (u8 rex = 0;; parse->at++) {
        u8 byte = *parse->at;
        if (byte == 0x66) {
            parse->other_operand_size = true;
        } else if (byte == 0x67) {
            parse->other_address_size = true;
        } else if (byte == 0xf2 || byte == 0xf3) {
            parse->repeat = byte;
        } else if ((byte & 0xe7) != 0x26 && (byte & 0xfe) != 0x64 && byte != 0xf0 &&
                   !(parse->bits == 64 && byte >> 4 == 4)) {
            parse->is_wide = rex & 8;
            parse->extends_register = rex & 4;
            return;
        }
        /* A REX counts only as the last of them. */
        rex = byte >> 4 == 4 ? byte : 0;
    }
}

/* VEX, EVEX and XOP reuse opcodes, with a second byte that those cannot have. */
static bool take_vector_prefix(struct parse *parse)
{
    const u8 *at = parse->at;
    bool is_free = parse->bits == 64 || at[1] >> 6 == 3;
    if (at[0] == 0xc5 && is_free) {
        parse->map = 1;
        parse->at += 2;
    } else if ((at[0] == 0xc4 && is_free) || (at[0] == 0x8f && (at[1] & 0x1f) >= 8)) {
        parse->map = at[1] & 0x1f;
        parse->at += 3;
    } else if (at[0] == 0x62 && is_free) {
        parse->map = at[1] & 7;
        parse->is_wide = at[2] >> 7;
        parse->other_operand_size = (at[2] & 3) == 1;
        parse->at += 4;
    }
    return parse->is_vector = parse->at != at;
}

static void take_opcode(struct parse *parse)
{
    const u8 *at = parse->at;
    if (at[0] == 0xd5 && parse->bits == 64) {
        parse->has_rex2 = true;
        parse->map = at[1] >> 7;
        parse->is_wide = at[1] & 8;
        parse->extends_register = at[1] & 0x44;
        parse->at += 2;
    } else if (!take_vector_prefix(parse) && at[0] == ESCAPE) {
        parse->map = at[1] == 0x38 ? 2 : at[1] == 0x3a ? 3 : 1;
        parse->at += parse->map == 1 ? 1 : 2;
    }
    parse->opcode = *parse->at++;
    parse->modrm = *parse->at;
}

static bool is_absolute_jump(const struct parse *parse)
{
    return parse->has_rex2 && !parse->map && parse->opcode == 0xa1 && !parse->is_wide &&
           !parse->other_operand_size && !parse->other_address_size;
}

/* APX's map 4 has the old integer instructions in new forms, with their old operands. */
static char promoted_form(u8 opcode)
{
    static const u8 as_before[] = {0x69, 0x6b, 0x80, 0x81, 0x83, 0xc0, 0xc1, 0xf6, 0xf7};
    if (memchr(as_before, opcode, sizeof as_before))
        return one_byte_map[opcode];
    return opcode == 0x24 || opcode == 0x2c ? 'B' : 'm';
}

static char vector_form(const struct parse *parse)
{
    static const char by_map[] = "x?mB?mmZBmZ";
    u8 opcode = parse->opcode;
    if (parse->map == 1 && opcode == 0x77)
        return '.';
    if (parse->map == 1)
        return two_byte_map[opcode] == 'B' ? 'B' : 'm';
    if (parse->map == 4)
        return promoted_form(opcode);
    return (char)(parse->map < sizeof by_map - 1 ? by_map[parse->map] : 'x');
}

static char form_of(const struct parse *parse)
{
    unsigned operation = parse->modrm >> 3 & 7, row = parse->opcode >> 4;
    if (parse->is_vector)
        return vector_form(parse);
    if (parse->map > 1)
        return parse->map == 2 ? 'm' : 'B';
    /* The rows that name no register cannot follow a REX2. */
    if (parse->has_rex2 && (parse->map ? 0x0108 : 0x4490) >> row & 1)
        return is_absolute_jump(parse) ? 'a' : 'x';
    if (parse->map)
        return two_byte_map[parse->opcode];
    if ((parse->bits == 64 && memchr(not_in_64_bits, parse->opcode, sizeof not_in_64_bits)) ||
        (parse->opcode == 0xfe && operation > 1) || (parse->opcode == 0xff && operation == 7))
        return 'x';
    return one_byte_map[parse->opcode];
}

static unsigned operand_bytes(const struct parse *parse)
{
    return parse->is_wide ? 8 : (parse->bits == 16) != parse->other_operand_size ? 2 : 4;
}

static unsigned address_bytes(const struct parse *parse)
{
    return (!parse->other_address_size ? parse->bits : parse->bits == 32 ? 16 : 32) / 8;
}

/* With the SIB byte and the displacement. */
static unsigned modrm_bytes(const struct parse *parse)
{
    unsigned mod = parse->modrm >> 6, base = parse->modrm & 7;
    if (mod == 3)
        return 1;
    if (address_bytes(parse) == 2)
        return 1 + (mod ? mod : base == 6 ? 2 : 0);
    bool has_sib = base == 4;
    base = has_sib ? parse->at[1] & 7U : base;
    return 1U + has_sib + (mod == 1 ? 1 : mod == 2 || base == 5 ? 4 : 0);
}

static unsigned immediate_bytes(const struct parse *parse, char form)
{
    unsigned full = parse->is_vector && parse->map != 4 ? 4 : MIN(operand_bytes(parse), 4U);
    bool is_test = (parse->modrm >> 3 & 7) < 2;
    switch (form) {
    case 'b':
    case 'B':
    case 'j':
        return 1;
    case 'z':
    case 'Z':
        return full;
    case 't':
        return is_test;
    case 'T':
        return is_test * full;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'v':
        return operand_bytes(parse);
    case 'J':
        return parse->bits == 64 ? 4 : full;
    case 'a':
        return address_bytes(parse);
    case 'p':
        return 2 + full;
    default:
        /* AMD's EXTRQ and INSERTQ share their opcode with VMREAD. */
        return !parse->is_vector && parse->map == 1 && parse->opcode == 0x78 &&
                       (parse->other_operand_size || parse->repeat == 0xf2)
                   ? 2
                   : 0;
    }
}

struct kind {
    enum branch_type type;
    enum x86_trait trait;
};

static struct kind one_byte_kind(const struct parse *parse, char form)
{
    static const struct kind by_opcode[256] = {
        [0x9a] = {BRANCH_INDIRECT_CALL, TRAIT_FAR_CALL},
        [0xc2] = {BRANCH_RETURN},
        [0xc3] = {BRANCH_RETURN},
        [0xca] = {BRANCH_RETURN, TRAIT_FAR_RETURN},
        [0xcb] = {BRANCH_RETURN, TRAIT_FAR_RETURN},
        [0xcc] = {.trait = TRAIT_FAR_CALL},
        [0xcd] = {BRANCH_SYSCALL, TRAIT_FAR_CALL},
        [0xcf] = {BRANCH_EXCEPTION_RETURN, TRAIT_FAR_RETURN},
        [0xe8] = {BRANCH_CALL},
        [0xe9] = {BRANCH_JUMP},
        [0xea] = {BRANCH_INDIRECT_JUMP, TRAIT_FAR_JUMP},
        [0xeb] = {BRANCH_JUMP},
        [0xf1] = {.trait = TRAIT_FAR_CALL},
    };
    static const struct kind after_ff[8] = {
        [2] = {BRANCH_INDIRECT_CALL},
        [3] = {BRANCH_INDIRECT_CALL, TRAIT_FAR_CALL},
        [4] = {BRANCH_INDIRECT_JUMP},
        [5] = {BRANCH_INDIRECT_JUMP, TRAIT_FAR_JUMP},
    };
    if (parse->opcode == 0xff)
        return after_ff[parse->modrm >> 3 & 7];
    if (parse->opcode == 0xc7 && parse->modrm == 0xf8)
        return (struct kind){BRANCH_CONDITIONAL, TRAIT_BEGINS_TRANSACTION};
    if (is_absolute_jump(parse))
        return (struct kind){BRANCH_JUMP, TRAIT_ABSOLUTE_JUMP};
    return form == 'j' && parse->opcode != 0xeb ? (struct kind){BRANCH_CONDITIONAL}
                                                : by_opcode[parse->opcode];
}

/* After 0F 01. */
static struct kind system_kind(const struct parse *parse)
{
    bool is_eret = parse->modrm == 0xca && parse->repeat;
    if (is_eret || (parse->modrm == 0xec && parse->repeat == 0xf3))
        return (struct kind){BRANCH_EXCEPTION_RETURN, TRAIT_FAR_RETURN};
    if (parse->modrm == 0xc2 || parse->modrm == 0xc3)
        return (struct kind){.trait = TRAIT_ENTERS_GUEST};
    return (struct kind){.trait = parse->modrm == 0xc1 ? TRAIT_FAR_CALL : TRAIT_NONE};
}

static struct kind two_byte_kind(const struct parse *parse, char form)
{
    switch (parse->opcode) {
    case 0x01:
        return system_kind(parse);
    case 0x05:
    case 0x34:
        return (struct kind){BRANCH_SYSCALL, TRAIT_FAR_CALL};
    case 0x07:
    case 0x35:
        return (struct kind){BRANCH_SYSRET, TRAIT_FAR_RETURN};
    case 0x22:
        return (struct kind){.trait = (parse->modrm >> 3 & 7) == 3 && !parse->extends_register
                                          ? TRAIT_WRITES_CR3
                                          : TRAIT_NONE};
    default:
        return (struct kind){form == 'J' ? BRANCH_CONDITIONAL : BRANCH_UNKNOWN};
    }
}

/* `size` bytes at the instruction's end say where it goes. */
static u64 target_of(const struct parse *parse, u64 after, unsigned size)
{
    u64 word = load_u64(parse->at, false), sign = BIT(8 * size - 1);
    if (is_absolute_jump(parse))
        return word;
    u64 target = after + ((bits_of(word, 0, 8 * size) ^ sign) - sign);
    return parse->bits == 64 ? target : (u32)target;
}

struct instruction decode_x86(unsigned bits, struct span bytes, u64 address, enum x86_trait *trait)
{
    const struct instruction data = {address, .length = 1, .is_data = true};
    u8 copy[ROOM] = {0};
    size_t available = MIN(bytes.size, (size_t)LONGEST_X86);
    memcpy(copy, bytes.data, available);
    struct parse parse = {copy, bits};
    take_prefixes(&parse);
    take_opcode(&parse);
    char form = form_of(&parse);
    unsigned immediate = immediate_bytes(&parse, form);
    parse.at += form == 'r' ? 1 : strchr("mBZtT", form) ? modrm_bytes(&parse) : 0;
    size_t length = (size_t)(parse.at - copy) + immediate;
    if (form == 'x' || length > available)
        return data;

    struct kind kind = parse.is_vector || parse.map > 1 ? (struct kind){0}
                       : parse.map                      ? two_byte_kind(&parse, form)
                                                        : one_byte_kind(&parse, form);
    *trait = kind.trait;
    struct instruction instruction = {address, .type = kind.type, .length = (u8)length};
    instruction.has_target =
        kind.type == BRANCH_CONDITIONAL || kind.type == BRANCH_JUMP || kind.type == BRANCH_CALL;
    if (instruction.has_target && immediate)
        instruction.target = target_of(&parse, address + length, immediate);
    return instruction;
}

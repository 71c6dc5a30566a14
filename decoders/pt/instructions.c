#include "decoders/pt/instructions.h"

#include <intel-pt.h>

#include "decoders/pt/packet.h"

enum {
    MAX_BLOCK_INSTRUCTIONS = 256,
    WIDTH_AT = PSB_SIZE + 1,
    ADDRESS_AT = PSB_SIZE + 3,
};

const bool can_read_instructions = true;

/* After the PSB: MODE.Exec, FUP, PSBEND, and a TNT, so that the trace does not end at once. */
static const u8 trace_template[] = {0x99, 0, 0xdd, 0, 0, 0, 0, 0, 0, 0, 0, 0x02, 0x23, 0x04};

struct instruction_reader {
    struct code_reader code;
    struct pt_insn_decoder *decoder;
    const struct region *region;
    struct span stretch; /* of the region's module, from `stretch_start` */
    u64 stretch_start;
    u8 trace[PSB_SIZE + sizeof trace_template];
};

static int read_code(u8 *buffer, size_t size, UNUSED const struct pt_asid *space, u64 address,
                     void *context)
{
    struct instruction_reader *reader = context;
    const struct region *region = reader->region;
    if (address < region->start || address >= region->end)
        return -pte_nomap;
    struct place place = {region->module, address + region->bias};
    if (place.offset - reader->stretch_start >= reader->stretch.size &&
        !reader->code.read(reader->code.context, place, &reader->stretch, &reader->stretch_start))
        reader->stretch.size = 0;
    u64 skipped = place.offset - reader->stretch_start;
    if (skipped >= reader->stretch.size)
        return -pte_nomap;
    size = MIN(size, MIN(reader->stretch.size - skipped, region->end - address));
    memcpy(buffer, reader->stretch.data + skipped, size);
    return (int)size;
}

struct instruction_reader *instruction_reader_new(struct code_reader code)
{
    struct instruction_reader *reader = NEW(struct instruction_reader);
    reader->code = code;
    memcpy(reader->trace, psb_bytes, PSB_SIZE);
    memcpy(reader->trace + PSB_SIZE, trace_template, sizeof trace_template);
    struct pt_config config;
    pt_config_init(&config);
    config.begin = reader->trace;
    config.end = reader->trace + sizeof reader->trace;
    reader->decoder = pt_insn_alloc_decoder(&config);
    if (!reader->decoder)
        out_of_memory();
    pt_image_set_callback(pt_insn_get_image(reader->decoder), read_code, reader);
    return reader;
}

void instruction_reader_free(struct instruction_reader *reader)
{
    pt_insn_free_decoder(reader->decoder);
    free(reader);
}

/* The instruction's bytes from its opcode on. */
static struct span without_prefixes(const struct pt_insn *instruction)
{
    static const u8 prefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3};
    struct span bytes = {instruction->raw, instruction->size};
    while (bytes.size > 1 && (memchr(prefixes, *bytes.data, sizeof prefixes) ||
                              (instruction->mode == ptem_64bit && *bytes.data >> 4 == 4)))
        bytes = (struct span){bytes.data + 1, bytes.size - 1};
    return bytes;
}

/* A relative branch ends with its displacement. */
static u64 relative_target(const struct pt_insn *instruction, struct span opcode)
{
    size_t first = *opcode.data == 0x0f ? 2 : 1;
    u64 displacement = opcode.data[opcode.size - 1] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = opcode.size; i > first; i--)
        displacement = displacement << 8 | opcode.data[i - 1];
    u64 target = instruction->ip + instruction->size + displacement;
    return instruction->mode == ptem_64bit ? target : (u32)target;
}

/* ERETS, ERETU and UIRET, which older libipt takes for instructions that do not branch. */
static bool is_event_return(const struct pt_insn *instruction)
{
    const u8 *raw = instruction->raw;
    return instruction->size == 4 && raw[1] == 0x0f && raw[2] == 0x01 &&
           ((raw[0] == 0xf3 && raw[3] == 0xec) || ((raw[0] | 1) == 0xf3 && raw[3] == 0xca));
}

static enum branch_type type_of(const struct pt_insn *instruction, u8 opcode)
{
    const u8 indirect = 0xff, iret = 0xcf;
    if (is_event_return(instruction))
        return BRANCH_EXCEPTION_RETURN;
    switch (instruction->iclass) {
    case ptic_cond_jump:
        return BRANCH_CONDITIONAL;
    case ptic_jump:
        return opcode == indirect ? BRANCH_INDIRECT_JUMP : BRANCH_JUMP;
    case ptic_call:
        return opcode == indirect ? BRANCH_INDIRECT_CALL : BRANCH_CALL;
    case ptic_return:
        return BRANCH_RETURN;
    case ptic_far_call:
        return BRANCH_SYSCALL;
    case ptic_far_return:
        return opcode == iret ? BRANCH_EXCEPTION_RETURN : BRANCH_SYSRET;
    case ptic_far_jump:
        return BRANCH_INDIRECT_JUMP;
    default:
        return BRANCH_UNKNOWN;
    }
}

static void add_instruction(struct block *block, const struct pt_insn *instruction)
{
    struct span opcode = without_prefixes(instruction);
    enum branch_type type = type_of(instruction, *opcode.data);
    block->instructions++;
    block->last = instruction->ip;
    block->after = instruction->ip + instruction->size;
    block->flags = (u32)type << BRANCH_TYPE_SHIFT;
    if (type == BRANCH_UNKNOWN) {
        block->kind = BLOCK_LONG;
    } else if (type == BRANCH_CONDITIONAL || type == BRANCH_JUMP || type == BRANCH_CALL) {
        block->kind = type == BRANCH_CONDITIONAL ? BLOCK_CONDITIONAL : BLOCK_DIRECT;
        block->target = relative_target(instruction, opcode);
    } else {
        block->kind = type == BRANCH_RETURN ? BLOCK_RETURN : BLOCK_INDIRECT;
    }
    /* A call to the next instruction only reads the IP, and the hardware expects no return. */
    block->pushes =
        type == BRANCH_INDIRECT_CALL || (type == BRANCH_CALL && block->target != block->after);
}

struct block decode_block(struct instruction_reader *reader, const struct region *region,
                          unsigned width, u64 address, u64 end)
{
    reader->region = region;
    reader->stretch.size = 0;
    reader->trace[WIDTH_AT] = (u8)width;
    for (unsigned i = 0; i < sizeof address; i++)
        reader->trace[ADDRESS_AT + i] = (u8)(address >> 8 * i);

    struct block block = {.start = address, .kind = BLOCK_MISSING};
    int status = pt_insn_sync_set(reader->decoder, 0);
    while (block.instructions < MAX_BLOCK_INSTRUCTIONS && block.kind >= BLOCK_LONG) {
        struct pt_event event;
        while (status >= 0 && (status & pts_event_pending))
            status = pt_insn_event(reader->decoder, &event, sizeof event);
        if (status < 0)
            break;
        /* At a branch this fails for want of trace, but only after it has filled in the result. */
        struct pt_insn instruction = {0};
        status = pt_insn_next(reader->decoder, &instruction, sizeof instruction);
        if (instruction.iclass == ptic_error || !instruction.size || instruction.ip >= end)
            break;
        add_instruction(&block, &instruction);
    }
    return block;
}

#include "decoders/pt/instructions.h"

#include "decoders/pt/packet.h"

struct fetcher {
    struct code_reader code;
    const struct patches *patches;
    const struct code_region *region;
    struct span stretch; /* the last one that the reader gave, from the address `start` */
    u64 start;
};

static bool read_stretch(struct fetcher *fetcher, u32 module, u64 bias, u64 address)
{
    u64 offset;
    if (!fetcher->code.read(fetcher->code.context, (struct place){module, address + bias},
                            &fetcher->stretch, &offset))
        return false;
    fetcher->start = offset - bias;
    return address - fetcher->start < fetcher->stretch.size;
}

/* From the address on; empty if there are none. They may go on past the region, as its file does.
 */
static struct span bytes_at(struct fetcher *fetcher, u64 address)
{
    const struct region *region = &fetcher->region->region;
    struct span patch;
    if (patches_read(fetcher->patches, fetcher->region->patches, address, &patch))
        return patch;
    if (address - fetcher->start >= fetcher->stretch.size &&
        !read_stretch(fetcher, region->module, region->bias, address) &&
        !read_stretch(fetcher, MODULE_UNKNOWN, 0, address))
        return fetcher->stretch = (struct span){0};
    u64 skipped = address - fetcher->start;
    return (struct span){fetcher->stretch.data + skipped,
                         MIN(fetcher->stretch.size - skipped, patch.size)};
}

static struct instruction fetch(struct fetcher *fetcher, u64 address, enum x86_trait *trait)
{
    unsigned bits = exec_bits(fetcher->region->width);
    u8 bytes[LONGEST_X86];
    size_t size = 0;
    for (struct span part;
         size < sizeof bytes && (part = bytes_at(fetcher, address + size)).size;) {
        size_t taken = MIN(part.size, sizeof bytes - size);
        memcpy(bytes + size, part.data, taken);
        size += taken;
    }
    if (!size || !bits)
        return (struct instruction){.is_data = true};
    return decode_x86(bits, (struct span){bytes, size}, address, trait);
}

/* As perf calls them in a trace. */
static enum branch_type traced_type(const struct instruction *instruction, enum x86_trait trait)
{
    if (trait == TRAIT_FAR_CALL)
        return BRANCH_SYSCALL;
    if (trait == TRAIT_ENTERS_GUEST ||
        (trait == TRAIT_FAR_RETURN && instruction->type != BRANCH_EXCEPTION_RETURN))
        return BRANCH_SYSRET;
    return trait == TRAIT_BEGINS_TRANSACTION ? BRANCH_UNKNOWN : instruction->type;
}

static void add_instruction(struct block *block, const struct instruction *instruction,
                            enum x86_trait trait)
{
    enum branch_type type = traced_type(instruction, trait);
    block->instructions++;
    block->last = instruction->address;
    block->after = instruction->address + instruction->length;
    block->flags = (u32)type << BRANCH_TYPE_SHIFT;
    block->trait = (u8)trait;
    if (type == BRANCH_UNKNOWN) {
        block->kind = BLOCK_LONG;
    } else if (instruction->has_target && trait != TRAIT_ABSOLUTE_JUMP) {
        block->kind = type == BRANCH_CONDITIONAL ? BLOCK_CONDITIONAL : BLOCK_DIRECT;
        block->target = instruction->target;
    } else {
        block->kind = type == BRANCH_RETURN ? BLOCK_RETURN : BLOCK_INDIRECT;
    }
    /* A call to the next instruction only reads the IP, and the hardware expects no return. */
    block->pushes =
        type == BRANCH_INDIRECT_CALL || (type == BRANCH_CALL && block->target != block->after);
}

struct block decode_block(struct code_reader code, const struct patches *patches,
                          const struct code_region *region, u64 address, u64 end, unsigned most)
{
    struct fetcher fetcher = {code, patches, region};
    struct block block = {
        .start = address, .after = address, .kind = BLOCK_MISSING, .region = region};
    while (block.kind >= BLOCK_LONG && block.trait != TRAIT_WRITES_CR3 &&
           block.instructions < most && block.after >= address &&
           block.after < MIN(end, region->region.end)) {
        enum x86_trait trait = TRAIT_NONE;
        struct instruction instruction = fetch(&fetcher, block.after, &trait);
        if (instruction.is_data)
            break;
        add_instruction(&block, &instruction, trait);
    }
    return block;
}

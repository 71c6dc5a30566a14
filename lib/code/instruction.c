#include <elf.h>

#include "base/alloc.h"
#include "code/sets.h"
#include "code/x86.h"

enum {
    WORD = 4
};

enum instruction_set instruction_set_for(u16 elf_machine, bool big_endian)
{
    switch (elf_machine) {
    case EM_X86_64:
        return ISA_X86_64;
    case EM_386:
        return ISA_X86_32;
    case EM_AARCH64:
        return ISA_AARCH64;
    case EM_PPC64:
        return big_endian ? ISA_PPC64_BIG : ISA_PPC64_LITTLE;
    default:
        return ISA_UNKNOWN;
    }
}

static bool is_x86(enum instruction_set set)
{
    return set == ISA_X86_64 || set == ISA_X86_32;
}

static u32 first_word(enum instruction_set set, struct span bytes)
{
    u32 word = 0;
    for (unsigned i = 0; i < WORD; i++)
        word = word << 8 | bytes.data[set == ISA_PPC64_BIG ? i : WORD - 1 - i];
    return word;
}

struct instruction decode_instruction(enum instruction_set set, struct span bytes, u64 address)
{
    if (is_x86(set))
        return decode_x86(set == ISA_X86_64 ? 64 : 32, bytes, address, &(enum x86_trait){0});
    if (bytes.size >= WORD) {
        u32 word = first_word(set, bytes);
        struct instruction instruction =
            set == ISA_AARCH64 ? decode_aarch64(word, address) : decode_ppc64(word, address);
        if (instruction.length <= bytes.size)
            return instruction;
    }
    return (struct instruction){address, .length = (u8)bytes.size, .is_data = true};
}

struct instruction_printer {
    bool att_syntax, tried_x86, tried_capstone;
    struct capstone *capstone;
};

struct instruction_printer *instruction_printer_new(bool att_syntax)
{
    struct instruction_printer *printer = NEW(struct instruction_printer);
    printer->att_syntax = att_syntax;
    return printer;
}

void instruction_printer_free(struct instruction_printer *printer)
{
    capstone_close(printer->capstone);
    free(printer);
}

const char *instruction_printer_lacks(const struct instruction_printer *printer)
{
    if (printer->tried_x86 && missing_x86_library)
        return missing_x86_library;
    return printer->tried_capstone && !printer->capstone ? capstone_library : NULL;
}

static bool put_decoded(struct buffer *out, struct instruction_printer *printer,
                        enum instruction_set set, struct span bytes,
                        const struct instruction *instruction)
{
    printer->tried_x86 |= is_x86(set);
    if (is_x86(set))
        return put_x86(out, set, printer->att_syntax, bytes, instruction);
    if (!printer->tried_capstone)
        printer->capstone = capstone_open();
    printer->tried_capstone = true;
    return printer->capstone &&
           put_by_capstone(out, printer->capstone, set, bytes, instruction->address);
}

void put_instruction(struct buffer *out, struct instruction_printer *printer,
                     enum instruction_set set, struct span bytes,
                     const struct instruction *instruction)
{
    size_t start = out->size;
    bytes.size = instruction->length;
    if (instruction->is_data || !put_decoded(out, printer, set, bytes, instruction)) {
        for (size_t i = 0; i < bytes.size; i++)
            put_format(out, "%s0x%02x", i ? ", " : ".byte ", bytes.data[i]);
        put_text(out, instruction->has_target ? " to " : "");
    } else if (instruction->has_target) {
        /* Each library spells a target in a way of its own. */
        const char *space = memrchr(out->data + start, ' ', out->size - start);
        out->size = space ? (size_t)(space - out->data) : out->size;
        put_char(out, ' ');
    }
    if (instruction->has_target)
        put_address(out, instruction->target);
}

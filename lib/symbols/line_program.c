#include "symbols/line_program.h"

#include <dwarf.h>

#include "symbols/leb128.h"

struct machine {
    struct cursor code;
    u8 instruction_size, line_range, first_special;
    int line_base;
    struct span operand_counts;
    struct program_row row;
    struct program_rows *rows;
    size_t sequence; /* the index of its first row */
};

static const struct program_row initial_row = {.file = 1, .number = 1};

static bool read_header(struct machine *machine, struct cursor whole)
{
    u64 size = cursor_u32(&whole);
    bool is_64 = size == UINT32_MAX;
    struct cursor unit =
        cursor_over(cursor_bytes(&whole, is_64 ? cursor_u64(&whole) : size), whole.big_endian);
    u16 version = cursor_u16(&unit);
    cursor_skip(&unit, version >= 5 ? 2 : 0); /* the sizes of addresses and segments */
    struct cursor header = cursor_over(
        cursor_bytes(&unit, is_64 ? cursor_u64(&unit) : cursor_u32(&unit)), whole.big_endian);
    machine->instruction_size = cursor_u8(&header);
    cursor_skip(&header, version >= 4 ? 2 : 1); /* operations in an instruction, is_stmt */
    machine->line_base = (cursor_u8(&header) ^ 0x80) - 0x80;
    machine->line_range = cursor_u8(&header);
    machine->first_special = cursor_u8(&header);
    machine->operand_counts = cursor_bytes(&header, (u64)machine->first_special - 1);
    machine->code = unit;
    return !header.overrun && machine->line_range;
}

static void emit(struct machine *machine)
{
    machine->row.order = (u32)machine->rows->list.count + 1;
    vec_push(&machine->rows->list, machine->row);
    machine->row.discriminator = 0;
}

static void end_sequence(struct machine *machine)
{
    struct program_rows *rows = machine->rows;
    /* A row at the very end covers nothing, and must not outlast the end. */
    while (rows->list.count > machine->sequence &&
           vec_last(&rows->list)->address == machine->row.address)
        rows->list.count--;
    vec_push(&rows->list, (struct program_row){machine->row.address});
    if (rows->list.items[machine->sequence].address <= 1)
        rows->list.count = machine->sequence;
    machine->sequence = rows->list.count;
    machine->row = initial_row;
}

static void run_extended(struct machine *machine)
{
    struct cursor *code = &machine->code;
    struct cursor body =
        cursor_over(cursor_bytes(code, read_leb128(code, false)), code->big_endian);
    u8 opcode = cursor_u8(&body);
    if (opcode == DW_LNE_end_sequence)
        end_sequence(machine);
    else if (opcode == DW_LNE_set_address)
        machine->row.address = body.left == 8 ? cursor_u64(&body) : cursor_u32(&body);
    else if (opcode == DW_LNE_set_discriminator)
        machine->row.discriminator = (u32)read_leb128(&body, false);
}

static void advance(struct machine *machine, u64 instructions)
{
    machine->row.address += instructions * machine->instruction_size;
}

static void run_standard(struct machine *machine, u8 opcode)
{
    struct cursor *code = &machine->code;
    switch (opcode) {
    case DW_LNS_copy:
        emit(machine);
        break;
    case DW_LNS_advance_pc:
        advance(machine, read_leb128(code, false));
        break;
    case DW_LNS_advance_line:
        machine->row.number += (u32)read_leb128(code, true);
        break;
    case DW_LNS_set_file:
        machine->row.file = (u32)read_leb128(code, false);
        break;
    case DW_LNS_const_add_pc:
        advance(machine, (255U - machine->first_special) / machine->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        machine->row.address += cursor_u16(code);
        break;
    default:
        for (u8 left = machine->operand_counts.data[opcode - 1]; left; left--)
            read_leb128(code, false);
    }
}

/* Where one sequence ends and another starts, the start comes last, and so holds. */
static int compare_rows(const void *left, const void *right)
{
    const struct program_row *a = left, *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(a->order, b->order);
}

bool run_line_program(struct span program, bool big_endian, struct program_rows *rows)
{
    struct machine machine = {.row = initial_row, .rows = rows};
    if (!read_header(&machine, cursor_over(program, big_endian)))
        return false;
    while (machine.code.left) {
        u8 opcode = cursor_u8(&machine.code);
        if (opcode >= machine.first_special) {
            int step = opcode - machine.first_special;
            advance(&machine, (u64)(step / machine.line_range));
            machine.row.number += (u32)(machine.line_base + step % machine.line_range);
            emit(&machine);
        } else if (opcode) {
            run_standard(&machine, opcode);
        } else {
            run_extended(&machine);
        }
    }
    rows->list.count = machine.sequence;
    vec_sort(&rows->list, compare_rows);
    return !machine.code.overrun;
}

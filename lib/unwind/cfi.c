#include "unwind/cfi.h"

#include <dwarf.h>

enum {
    LONGEST_EXPRESSION = 64,
    POWER_STACK_POINTER = 1,
};

static Dwarf_Frame *find_frame(struct image *image, u64 address)
{
    Dwarf_Frame *frame = NULL;
    if (!image->tried_eh_frame && !image->file->is_debug_only)
        image->eh_frame = dwarf_getcfi_elf(image->file->elf);
    image->tried_eh_frame = true;
    if (image->eh_frame && !dwarf_cfi_addrframe(image->eh_frame, address, &frame))
        return frame;
    /* Opening the debug information decompresses all of it, so see first whether that can help. */
    const struct elf_file *debug = image->debug ? image->debug : image->file;
    GElf_Shdr header;
    if (!elf_file_section(debug, ".debug_frame", &header) &&
        !elf_file_section(debug, ".zdebug_frame", &header))
        return NULL;
    Dwarf_CFI *debug_frame = dwarf_getcfi(image_dwarf(image));
    return debug_frame &&
                   !dwarf_cfi_addrframe(debug_frame, image_debug_address(image, address), &frame)
               ? frame
               : NULL;
}

/* One that is too long becomes empty, which has no value. */
static struct expression copy_expression(struct frame_rules *rules, const Dwarf_Op *operations,
                                         size_t count)
{
    struct expression copy = {(u32)rules->operations.count,
                              count <= LONGEST_EXPRESSION ? (u32)count : 0};
    for (size_t i = 0; i < copy.count; i++)
        vec_push(&rules->operations, operations[i]);
    return copy;
}

static struct frame_rules *copy_rules(Dwarf_Frame *frame)
{
    bool is_signal;
    int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    Dwarf_Op room[3], *operations;
    size_t count;
    if (return_register < 0 || dwarf_frame_cfa(frame, &operations, &count))
        return NULL;
    struct frame_rules *rules = NEW(struct frame_rules);
    rules->return_register = (unsigned)return_register;
    rules->is_signal = is_signal;
    rules->cfa = copy_expression(rules, operations, count);
    rules->has_frame = count != 1 || operations->atom != DW_OP_bregx ||
                       operations->number != POWER_STACK_POINTER || operations->number2;
    rules->saves_return =
        !dwarf_frame_register(frame, return_register, room, &operations, &count) && count &&
        operations[count - 1].atom != DW_OP_regx;
    for (int number = 0; number < MAX_REGISTERS; number++) {
        if (dwarf_frame_register(frame, number, room, &operations, &count))
            vec_push(&rules->changed, (struct register_rule){(unsigned)number});
        else if (count)
            vec_push(&rules->changed,
                     (struct register_rule){(unsigned)number,
                                            copy_expression(rules, operations, count)});
        /* libdw also calls a register undefined if nothing mentions it, x86-64's rbx among them. */
        else if (operations && number == return_register)
            rules->is_outermost = true;
    }
    return rules;
}

struct frame_rules *image_frame_rules(struct image *image, u64 address)
{
    pthread_mutex_lock(&image->lock);
    AUTO_FREE Dwarf_Frame *frame = find_frame(image, address);
    struct frame_rules *rules = frame ? copy_rules(frame) : NULL;
    pthread_mutex_unlock(&image->lock);
    return rules;
}

void frame_rules_free(struct frame_rules *rules)
{
    if (!rules)
        return;
    vec_free(&rules->changed);
    vec_free(&rules->operations);
    free(rules);
}

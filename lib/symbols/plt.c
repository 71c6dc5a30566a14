/*
 * Names for the stubs that call into other libraries. Linkers order and size them in many ways, so
 * each stub is decoded: it jumps through a slot, and that slot's relocation names the function.
 */
#include "base/cursor.h"
#include "symbols/elf_symbols.h"
#include "symbols/image.h"

enum {
    LONGEST_STUB = 24,
    LONGEST_NAME = 4096,
};

struct stub {
    u64 slot, address, room;
};

struct stubs {
    VEC(struct stub) list;
    struct hashmap names; /* by slot; 0 until its relocation is found */
    size_t unnamed;
};

/* Both decoders give the stub's length up to the end of what they read, or 0 if it is none. */
static size_t decode_x86_64(struct span code, u64 address, u64 *slot)
{
    struct cursor cursor = cursor_over(code, false);
    if (span_starts_with(code, "\xf3\x0f\x1e\xfa")) /* endbr64 */
        cursor_skip(&cursor, 4);
    if (cursor.left && *cursor.at == 0xf2) /* bnd */
        cursor_skip(&cursor, 1);
    bool jumps = cursor_u16(&cursor) == 0x25ff; /* jmp *displacement(%rip) */
    i32 displacement = (i32)cursor_u32(&cursor);
    size_t length = code.size - cursor.left;
    *slot = address + length + (u64)(i64)displacement;
    return jumps && !cursor.overrun ? length : 0;
}

static size_t decode_aarch64(struct span code, u64 address, u64 *slot)
{
    struct cursor cursor = cursor_over(code, false);
    u32 adrp = cursor_u32(&cursor);
    if (adrp == 0xd503245f) { /* bti c */
        adrp = cursor_u32(&cursor);
        address += 4;
    }
    u32 ldr = cursor_u32(&cursor);
    /* adrp x16, page; ldr x17, [x16, #offset] */
    if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
        return 0;
    u64 pages = bits_of(adrp, 5, 19) << 2 | bits_of(adrp, 29, 2);
    pages = (pages ^ BIT(20)) - BIT(20);
    *slot = (address & ~(u64)0xfff) + (pages << 12) + 8 * bits_of(ldr, 10, 12);
    return code.size - cursor.left;
}

static void find_stubs(const struct elf_file *file, const char *section, struct stubs *stubs)
{
    GElf_Shdr header;
    struct span code;
    if (!elf_file_section(file, section, &header) ||
        !span_slice(file->bytes, header.sh_offset, header.sh_size, &code))
        return;
    for (size_t at = 0; at < code.size;) {
        struct span rest = {code.data + at, code.size - at};
        struct stub stub = {.address = header.sh_addr + at, .room = MIN(rest.size, LONGEST_STUB)};
        size_t length = file->machine == EM_X86_64 ? decode_x86_64(rest, stub.address, &stub.slot)
                                                   : decode_aarch64(rest, stub.address, &stub.slot);
        if (length) {
            vec_push(&stubs->list, stub);
            hashmap_put(&stubs->names, &stub.slot);
        }
        at += length > 8 ? 16 : 8;
    }
}

static void name_slots(const struct elf_file *file, const char *section, struct stubs *stubs,
                       struct symtab *table)
{
    GElf_Shdr header;
    struct elf_symbols symbols;
    Elf_Data *data = elf_getdata(elf_file_section(file, section, &header), NULL);
    if (!data)
        return;
    elf_symbols_open(&symbols, file, SHT_DYNSYM);
    /* Backwards, since a large library starts with hundreds of thousands that name nothing. */
    size_t count = data->d_size / MAX(gelf_fsize(file->elf, ELF_T_RELA, 1, EV_CURRENT), 1);
    for (int i = (int)MIN(count, INT32_MAX); stubs->unnamed && i--;) {
        GElf_Rela relocation;
        GElf_Sym symbol;
        if (!gelf_getrela(data, i, &relocation))
            return;
        u64 *kept = hashmap_get(&stubs->names, &relocation.r_offset);
        if (!kept || *kept)
            continue;
        const char *name = elf_symbols_get(&symbols, GELF_R_SYM(relocation.r_info), &symbol);
        /* An indirect function has only its resolver's address, and this is objdump's name for it.
         */
        char *made = name && *name ? xasprintf("%.*s@plt", LONGEST_NAME, name)
                                   : xasprintf("*ABS*+0x%" PRIx64 "@plt", (u64)relocation.r_addend);
        *kept = (uintptr_t)symtab_keep(table, made);
        stubs->unnamed--;
    }
}

void image_list_stubs(const struct image *image, struct symtab *table)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    const struct elf_file *file = image->file;
    if (file->machine != EM_X86_64 && file->machine != EM_AARCH64)
        return;
    struct stubs stubs = {0};
    hashmap_init(&stubs.names, 1, 1);
    for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
        find_stubs(file, sections[i], &stubs);
    stubs.unnamed = stubs.names.count;
    name_slots(file, ".rela.plt", &stubs, table);
    name_slots(file, ".rela.dyn", &stubs, table);
    vec_each (stub, &stubs.list) {
        const char *name = (const char *)*hashmap_put(&stubs.names, &stub->slot);
        u64 start;
        if (name && image_offset(image, stub->address, &start))
            symtab_add(table,
                       (struct listed_symbol){start, stub->room, name, BINDING_GLOBAL, true});
    }
    hashmap_free(&stubs.names);
    vec_free(&stubs.list);
}

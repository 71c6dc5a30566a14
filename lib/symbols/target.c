#include "symbols/target.h"

#include "symbols/store.h"

struct open_target {
    struct target target;
    struct symbols *symbols;
    const struct given_binary *binary;
    struct loaded_module *loaded; /* its offsets are link-time addresses */
    VEC(struct code_segment) segments;
    atomic_bool *assumed_no_slide; /* which queries of a constant target set */
};

static const struct open_target *opened(const struct target *target)
{
    return (const struct open_target *)target;
}

static struct code_segment layout_of(const struct segment *segment)
{
    return (struct code_segment){segment->address, segment->offset, segment->size,
                                 segment->alignment};
}

static bool choose_binary(const struct symbols *symbols, const struct given_binary **binary,
                          struct error *error)
{
    if (symbols->is_disabled)
        return fail_usage(error, "this export reads its --binary, which --no-symbols forbids");
    if (symbols->binaries.count != 1 || symbols->binaries.items->jit_map)
        return fail_usage(
            error, "this export is for one program, library or kernel: name it with a single "
                   "--binary PATH");
    *binary = symbols->binaries.items;
    return true;
}

struct target *target_open(struct symbols *symbols, struct error *error)
{
    const struct given_binary *binary;
    if (!choose_binary(symbols, &binary, error))
        return NULL;
    struct elf_file *file = elf_file_open(binary->path, error);
    if (!file)
        return NULL;
    if (file->type == ET_REL) {
        elf_file_close(file);
        error_set(error, false,
                  "%s is a kernel module or an object file; this export is for a "
                  "program, a shared library or a vmlinux",
                  binary->path);
        return NULL;
    }
    struct open_target *open = NEW(struct open_target);
    open->symbols = symbols;
    open->binary = binary;
    open->assumed_no_slide = NEW(atomic_bool);
    open->loaded = loaded_module_new(&(struct module){binary->path, MODULE_KIND_FILE});
    struct image *image = add_image(symbols, open->loaded, file);
    image->by_address = true;
    image_list_symbols(image, &open->loaded->table);
    symtab_seal(&open->loaded->table);
    vec_each (segment, &file->segments)
        if (segment->is_executable)
            vec_push(&open->segments, layout_of(segment));
    open->target = (struct target){binary->path,         file->build_id,       file->machine,
                                   open->segments.items, open->segments.count, binary->is_kernel,
                                   file->big_endian};
    return &open->target;
}

void target_close(struct target *target)
{
    struct open_target *open = (struct open_target *)target;
    if (!open)
        return;
    loaded_module_free(open->loaded);
    vec_free(&open->segments);
    free(open->assumed_no_slide);
    free(open);
}

enum target_match target_match(const struct target *target, u32 module)
{
    const struct open_target *open = opened(target);
    const struct module *recorded = catalog_module(open->symbols->catalog, module);
    if (module == MODULE_BARE_USER && !target->is_kernel)
        return TARGET_SAME;
    if (recorded->kind != (target->is_kernel ? MODULE_KIND_KERNEL : MODULE_KIND_FILE))
        return TARGET_UNRELATED;
    if (binary_is_module(open->binary, recorded))
        return TARGET_SAME;
    return binary_has_name_of(open->binary, recorded) ? TARGET_OTHER_BUILD : TARGET_UNRELATED;
}

static bool is_code(const struct target *target, u64 address)
{
    for (size_t i = 0; i < target->segment_count; i++)
        if (address - target->segments[i].address < target->segments[i].size)
            return true;
    return false;
}

/* The symbols know how far each boot moved the kernel. */
static bool kernel_address(const struct target *target, struct place place, u64 *address)
{
    const struct open_target *open = opened(target);
    u64 linked;
    bool is_inside = symbols_address(open->symbols, place, &linked) && is_code(target, linked);
    /* Bare addresses that miss it are usually code that the kernel generated. */
    if ((is_inside || place.module != MODULE_BARE_KERNEL) &&
        !symbols_module(open->symbols, place.module)->has_slide)
        *open->assumed_no_slide = true;
    if (is_inside)
        *address = linked;
    return is_inside;
}

bool target_assumed_no_slide(const struct target *target)
{
    return *opened(target)->assumed_no_slide;
}

bool target_address(const struct target *target, struct place place, u64 *address)
{
    if (target->is_kernel)
        return kernel_address(target, place, address);
    for (size_t i = 0; i < target->segment_count; i++) {
        const struct code_segment *segment = &target->segments[i];
        u64 start = place.module == MODULE_BARE_USER
                        ? segment->address + opened(target)->binary->bias
                        : segment->offset;
        if (place.offset - start < segment->size) {
            *address = segment->address + (place.offset - start);
            return true;
        }
    }
    return false;
}

const struct symbol *target_function(const struct target *target, u64 address)
{
    return symtab_find(&opened(target)->loaded->table, address);
}

struct span target_code(const struct target *target, u64 address)
{
    const struct segment *segment = segment_at_address(target_image(target)->file, address);
    u64 offset = segment ? address - segment->address : 0;
    if (!segment || !segment->is_executable || offset >= segment->bytes.size)
        return (struct span){0};
    return (struct span){segment->bytes.data + offset, segment->bytes.size - offset};
}

struct image *target_image(const struct target *target)
{
    return *opened(target)->loaded->images.items;
}

struct source_paths *target_source_paths(const struct target *target)
{
    return &opened(target)->symbols->source_paths;
}

const struct symtab *target_symbols(const struct target *target)
{
    return &opened(target)->loaded->table;
}

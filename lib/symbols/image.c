#include "symbols/image.h"

#include "symbols/debug_sections.h"
#include "symbols/inlined_names.h"
#include "symbols/units.h"

#include <elfutils/libdw.h>

struct image *image_new(struct elf_file *file)
{
    struct image *image = NEW(struct image);
    image->file = file;
    pthread_mutex_init(&image->lock, NULL);
    return image;
}

void image_free(struct image *image)
{
    units_free(image->units);
    inlined_names_free(image->inlined_names);
    if (image->eh_frame)
        dwarf_cfi_end(image->eh_frame);
    Dwarf *supplement = image->dwarf && image->supplement ? dwarf_getalt(image->dwarf) : NULL;
    dwarf_end(image->dwarf);
    dwarf_end(supplement);
    elf_file_close(image->plain[0]);
    elf_file_close(image->plain[1]);
    elf_file_close(image->mini);
    free(image->go);
    elf_file_close(image->supplement);
    elf_file_close(image->debug);
    elf_file_close(image->file);
    pthread_mutex_destroy(&image->lock);
    free(image);
}

/* From a link-time address in the segment to the module's offset. */
static u64 distance(const struct image *image, const struct segment *segment)
{
    return image->bias + (image->by_address ? 0 : segment->offset - segment->address);
}

const struct segment *image_address(const struct image *image, u64 offset, u64 *address)
{
    const struct segment *segment = image->by_address
                                        ? segment_at_address(image->file, offset - image->bias)
                                        : segment_at_offset(image->file, offset - image->bias);
    if (segment)
        *address = offset - distance(image, segment);
    return segment;
}

bool image_offset(const struct image *image, u64 address, u64 *offset)
{
    const struct segment *segment = segment_at_address(image->file, address);
    if (segment)
        *offset = address + distance(image, segment);
    return segment;
}

u64 image_debug_address(const struct image *image, u64 address)
{
    return address + (image->file->type == ET_REL ? MODULE_DEBUG_BASE : 0);
}

bool image_has_debug_info(const struct image *image)
{
    const struct elf_file *file = image->debug ? image->debug : image->file;
    GElf_Shdr header;
    return elf_file_section(file, ".debug_info", &header) ||
           elf_file_section(file, ".zdebug_info", &header);
}

void image_release_pages(const struct image *image)
{
    const struct elf_file *file = image->debug ? image->debug : image->file;
    mapped_release(&(struct mapped){file->bytes, !file->copy}, 0, file->bytes.size);
}

static Dwarf *open_dwarf(const struct image *image, const struct elf_file *file,
                         struct elf_file **plain)
{
    if (!image->is_first_revision && needs_plain_copy(file))
        file = *plain = plain_copy(file);
    return file ? dwarf_begin_elf(file->elf, DWARF_C_READ, NULL) : NULL;
}

Dwarf *image_dwarf(struct image *image)
{
    if (image->tried_dwarf || image->bars_dwarf ||
        (image->file->type == ET_REL && (image->is_first_revision || !image_has_debug_info(image))))
        return image->dwarf;
    image->tried_dwarf = true;
    const struct elf_file *file = image->debug ? image->debug : image->file;
    /* Compressed sections, and .dwo files, hold more ranges than this file has bytes. */
    image->range_allowance = file->bytes.size + (4 << 20);
    Dwarf *dwarf = open_dwarf(image, file, &image->plain[0]);
    image->has_broken_dwarf = !dwarf && image_has_debug_info(image);
    if (dwarf && image->supplement) {
        Dwarf *supplement = open_dwarf(image, image->supplement, &image->plain[1]);
        if (!supplement) {
            dwarf_end(dwarf);
            image->has_broken_dwarf = true;
            return NULL;
        }
        dwarf_setalt(dwarf, supplement);
    }
    return image->dwarf = dwarf;
}

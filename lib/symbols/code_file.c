#include "symbols/code_file.h"

#include "symbols/store.h"

struct code_file symbols_code_file(struct symbols *symbols, struct place place)
{
    u64 address;
    const struct loaded_module *loaded = symbols_module(symbols, place.module);
    if (loaded && loaded->jit_code) {
        const struct jitdump *dump = &loaded->jit_code->dump;
        return (struct code_file){source_path(loaded), dump->machine, dump->records.big_endian};
    }
    const struct image *image = symbols_image(symbols, place, &address);
    const struct elf_file *file = image ? image->file : loaded ? loaded->kcore : NULL;
    return file ? (struct code_file){file->path, file->machine, file->big_endian}
                : (struct code_file){0};
}

#include "symbols/running.h"

#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/mapped.h"
#include "symbols/listing.h"

enum {
    /* Only per-CPU variables come before the start of the code. */
    LINES_SEARCHED = 8192
};

/* 0 if it is hidden. The kernel takes a tenth of a second to list all, so this stops early. */
static u64 running_address(const char *name)
{
    int fd = open_regular_file("/proc/kallsyms");
    FILE *kallsyms = fd < 0 ? NULL : fdopen(fd, "r");
    if (!kallsyms) {
        if (fd >= 0)
            close(fd);
        return 0;
    }
    u64 found = 0;
    char line[1024];
    for (int i = 0; i < LINES_SEARCHED && fgets(line, sizeof line, kallsyms); i++) {
        line[strcspn(line, "\n")] = 0;
        const char *last_word = strrchr(line, ' ');
        if (last_word && !strcmp(last_word + 1, name)) {
            found = strtoull(line, NULL, 16);
            break;
        }
    }
    fclose(kallsyms);
    return found;
}

static u64 running_anchor(const struct module *module)
{
    return module->kernel_address && module->anchor ? running_address(module->anchor) : 0;
}

bool is_same_boot(const struct module *module)
{
    return module->is_local && module->kernel_address &&
           running_anchor(module) == module->kernel_address;
}

bool kernel_is_running(const struct module *kernel)
{
    if (!kernel->build_id.size)
        return is_same_boot(kernel);
    AUTO_BUFFER notes = {0};
    if (!read_regular_file("/sys/kernel/notes", &notes))
        return false;
    struct build_id running = build_id_in_notes(buffer_span(&notes), HOST_IS_BIG_ENDIAN);
    return build_ids_equal(&kernel->build_id, &running);
}

/* Users who may not see the kernel's addresses have only the host and the release to go by. */
static bool may_be_same_boot(const struct module *module)
{
    u64 running = module->is_local ? running_anchor(module) : 0;
    return module->is_local && (!running || running == module->kernel_address);
}

struct elf_file *running_vdso(const struct module *vdso)
{
    const u8 *start = (const u8 *)getauxval(AT_SYSINFO_EHDR);
    if (!start || start[EI_CLASS] != ELFCLASS64 || !(vdso->build_id.size || may_be_same_boot(vdso)))
        return NULL;
    /* The section headers come last. */
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)start;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    struct elf_file *file = elf_file_from("[vdso]", (struct span){start, size});
    if (file && (!vdso->build_id.size || build_ids_equal(&vdso->build_id, &file->build_id)))
        return file;
    elf_file_close(file);
    return NULL;
}

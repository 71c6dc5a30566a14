/* The text of AArch64 and POWER instructions, by Capstone, which is loaded when first needed. */
#include <capstone/capstone.h>
#include <dlfcn.h>

#include "base/alloc.h"
#include "code/sets.h"

#define QUOTED(text) #text
#define LIBRARY_OF_VERSION(major) "libcapstone.so." QUOTED(major)

const char capstone_library[] = LIBRARY_OF_VERSION(CS_API_MAJOR);

struct capstone {
    void *library;
    __typeof__(cs_open) *open;
    __typeof__(cs_close) *close;
    __typeof__(cs_disasm) *disassemble;
    __typeof__(cs_free) *free;
    csh handles[ISA_PPC64_BIG + 1]; /* by set; 0 until used */
};

struct capstone *capstone_open(void)
{
    /* Capstone keeps tables in globals that it never frees, so it has to stay. */
    void *library = dlopen(capstone_library, RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return NULL;
    struct capstone *capstone = NEW(struct capstone);
    *capstone = (struct capstone){library, dlsym(library, "cs_open"), dlsym(library, "cs_close"),
                                  dlsym(library, "cs_disasm"), dlsym(library, "cs_free")};
    if (capstone->open && capstone->close && capstone->disassemble && capstone->free)
        return capstone;
    capstone_close(capstone);
    return NULL;
}

void capstone_close(struct capstone *capstone)
{
    if (!capstone)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(capstone->handles); i++)
        if (capstone->handles[i])
            capstone->close(&capstone->handles[i]);
    dlclose(capstone->library);
    free(capstone);
}

bool put_by_capstone(struct buffer *out, struct capstone *capstone, enum instruction_set set,
                     struct span bytes, u64 address)
{
    csh *handle = &capstone->handles[set];
    cs_mode mode = set == ISA_AARCH64        ? CS_MODE_LITTLE_ENDIAN
                   : set == ISA_PPC64_LITTLE ? CS_MODE_64
                                             : CS_MODE_64 | CS_MODE_BIG_ENDIAN;
    if (!*handle && capstone->open(set == ISA_AARCH64 ? CS_ARCH_ARM64 : CS_ARCH_PPC, mode, handle))
        return false;
    cs_insn *decoded;
    if (!capstone->disassemble(*handle, bytes.data, bytes.size, address, 1, &decoded))
        return false;
    bool is_whole = decoded->size == bytes.size;
    if (is_whole)
        put_format(out, "%s%s%s", decoded->mnemonic, *decoded->op_str ? " " : "", decoded->op_str);
    capstone->free(decoded, 1);
    return is_whole;
}

#include "symbols/origin.h"

#include "symbols/store.h"

static const struct origin sources[] = {
    [SOURCE_NONE] = {"none", "no symbols"},
    [SOURCE_NAMELESS] = {"none", "no symbols"},
    [SOURCE_EH_FRAME] = {"eh_frame", "function bounds from .eh_frame"},
    [SOURCE_DYNSYM] = {"dynsym", "exported symbols"},
    [SOURCE_RECORDING] = {"recording", "symbols stored in the recording"},
    [SOURCE_MINI] = {"gnu_debugdata", "symbols from .gnu_debugdata"},
    [SOURCE_GO] = {"pclntab", "symbols from Go's pclntab"},
    [SOURCE_SYMTAB] = {"symtab", "symbol table"},
    [SOURCE_DEBUG_FILE] = {"debug_file", "symbols from the debug file"},
    [SOURCE_KALLSYMS] = {"kallsyms", "kernel symbols"},
    [SOURCE_JIT_MAP] = {"jit_map", "JIT map"},
    [SOURCE_JITDUMP] = {"jitdump", "jitdump"},
};

static const char *remedy_for(const struct loaded_module *loaded, u32 number)
{
    const struct module *module = &loaded->module;
    if (module_is_kernel(module))
        return module->is_guest ? "give the guest's /proc/kallsyms with --guest-kallsyms"
                                : "give the recorded kernel's --kallsyms or --vmlinux";
    if (module->kind == MODULE_KIND_JIT)
        return "have the runtime write a perf map or a jitdump, or give its map with --binary";
    if (module->kind == MODULE_KIND_NONE)
        return number == MODULE_BARE_USER ? "give the program with --binary" : NULL;
    if (module->is_replaced)
        return "record with --buildid-mmap, and give each build with --binary";
    if (!strncmp(module->path, "[vdso", 5))
        return loaded->source ? NULL : "give the recording machine's ~/.debug with --buildid-dir";
    if (loaded->source)
        return "install its debug symbols, give them with --binary, or use --debuginfod";
    return module->build_id.size ? "give it with --binary or --symfs, or use --debuginfod"
                                 : "give it with --binary or --symfs";
}

static char *why_none(const struct loaded_module *loaded)
{
    if (loaded->module.is_replaced)
        return xstrdup("another file had the same path during the recording");
    if (loaded->mismatch)
        return xasprintf("another build: %s", loaded->mismatch);
    if (loaded->unusable)
        return xstrdup(loaded->unusable);
    return xstrdup(loaded->module.kind == MODULE_KIND_NONE  ? "the addresses are in no known file"
                   : loaded->module.kind == MODULE_KIND_JIT ? "generated code, and no map was found"
                   : module_is_kernel(&loaded->module) ? "no symbols were found for this kernel"
                                                       : "the file was not found");
}

static char *trouble_with(const struct loaded_module *loaded)
{
    if (loaded->suspect)
        return xasprintf("probably not the recorded file: %s", loaded->suspect);
    if (!loaded->source)
        return why_none(loaded);
    if (loaded->unusable && loaded->source < SOURCE_RECORDING)
        return xstrdup(loaded->unusable);
    return loaded->source < SOURCE_RECORDING ? xstrdup("the file is stripped") : NULL;
}

struct origin symbols_origin(struct symbols *symbols, u32 module)
{
    struct loaded_module *loaded = symbols_module(symbols, module);
    if (!loaded)
        return (struct origin){"none", "no symbols", .trouble = xstrdup("--no-symbols was given")};
    loaded->is_explained = true;
    struct origin origin = sources[loaded->source];
    if (loaded->source > SOURCE_NAMELESS && loaded->source != SOURCE_RECORDING)
        origin.path = source_path(loaded);
    origin.trouble = trouble_with(loaded);
    origin.remedy = loaded->suspect  ? "give the recorded build with --binary"
                    : origin.trouble ? remedy_for(loaded, module)
                                     : NULL;
    return origin;
}
